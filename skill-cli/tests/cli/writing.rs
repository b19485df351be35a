use serde_json::json;

use crate::user::{User, column};

#[test]
fn new_creates_a_valid_skill_once() {
    let user = User::new();
    assert_eq!(user.json("new kiln-log -d 'Logs firings: cones and times.'")["layer"], "skills");
    user.run("validate --strict skills/kiln-log");
    assert_eq!(user.json("show kiln-log")["description"], "Logs firings: cones and times.");
    user.fails("new KILN-LOG", "exists already");
    assert!(user.run("new 'My Skill' --to claude").stderr.contains("lower case"));
    assert!(user.folder.join(".claude/skills/My Skill/SKILL.md").is_file());
    user.exits(2, "new ../outside");
}

#[test]
fn a_conflict_writes_nothing_and_force_can_be_undone() {
    let user = User::new();
    user.skill("a/one", "New.");
    user.skill("a/two", "Other.");
    user.skill("b/one", "Old.");
    user.fails("-s a -s b copy --all --from a --to b", "--force");
    assert!(!user.folder.join("b/two").exists());

    let copied = user.json("-s a -s b copy one two ONE --from a --to b --force");
    assert_eq!(column(&copied["skills"], "outcome"), ["replaced", "created"]);
    assert_eq!(user.run("-s a -s b copy one --from a --to b").stdout, "unchanged\tb\tone\n");
    let history = user.run("-s b history one --from b").stdout;
    user.run(&format!("-s b restore one --from b --revision {}", history.split('\t').next().unwrap()));
    assert_eq!(user.json("-s b show one")["description"], "Old.");
}

#[test]
fn copy_takes_the_winners_and_creates_its_target() {
    let user = User::new();
    user.skill("a/one", "High.");
    user.skill("b/one", "Low.");
    user.skill("b/two", "Only here.");
    user.write("b/broken/SKILL.md", "no front matter");
    let printed = user.run("-s a -s b -s out=new/out copy --all --to out");
    assert!(printed.stderr.contains("broken/SKILL.md") && printed.stderr.contains("left out 1 skill"));
    assert_eq!(column(&user.json("-s new/out list")["skills"], "description"), ["High.", "Only here."]);
    user.fails("-s b -s out copy broken --to out", "broken/SKILL.md");
    user.fails("-s b -s out copy two --to oot", "the layers are: b, out");
    user.fails("-s b -s builtin: copy two --to builtin", "read-only");
}

#[test]
fn copy_all_stops_at_a_skill_that_cannot_be_read_whole() {
    let user = User::new();
    user.skill("a/large", "Has too many files.");
    user.skill("a/small", "Fits.");
    user.write("a/large/one", "");
    user.write("a/large/two", "");
    user.write(
        "skillstack.toml",
        "[[layer]]\nsource = 'a'\n[[layer]]\nsource = 'b'\n[limits]\nskill_files = 1",
    );
    user.fails("copy --all --from a --to b", "skill_files");
    assert!(!user.folder.join("b").exists());
}

#[test]
fn a_command_needs_only_its_own_layers() {
    let user = User::new();
    user.skill("a/one", "Here.");
    let layers = "[[layer]]\nsource = 'gone'\noptional = true\n[[layer]]\nsource = 'a'\nwritable = false\n[[layer]]\nsource = 'b'";
    user.write("skillstack.toml", layers);
    user.fails("copy --all --to b", "layer gone is unavailable");
    assert_eq!(user.run("copy --all --from a --to b").stderr, "");
    user.run("copy --all --to b --offline");
    user.fails("copy --all --from gone --to b", "layer gone");
    user.fails("remove one --from a", "writable = false");
}

#[test]
fn a_removed_skill_comes_back_until_gc_is_given_an_age() {
    let user = User::new();
    user.skill("skills/one", "Here.");
    user.run("remove one --from skills");
    user.fails("show one", "no skill named");
    user.run("gc");
    user.run("gc --older-than 30d");
    assert_eq!(user.json("history one --from skills")["versions"].as_array().unwrap().len(), 1);
    user.run("restore one --from skills");
    assert_eq!(user.json("show one")["description"], "Here.");

    user.run("remove one --from skills");
    assert_ne!(user.json("gc --older-than 0s")["items"], json!(0));
    user.exits(1, "restore one --from skills");
}

#[test]
fn a_warning_that_the_library_logs_is_printed() {
    let user = User::new();
    user.skill("skills/one", "Here.");
    user.write("skills/.skillstack/work/left/version.json", r#"{"format":7,"oldest_reader":7}"#);
    let printed = user.run("remove one --from skills").stderr;
    assert!(printed.contains("warning: cannot clear away") && printed.contains("format 7"), "{printed}");
}

#[test]
fn what_was_removed_by_its_path_comes_back_by_it() {
    let user = User::new();
    user.skill("skills/a/pdf", "Wins.");
    user.skill("skills/b/pdf", "Is hidden.");
    for path in ["b/pdf/SKILL.md", "b/pdf"] {
        user.run(&format!("remove {path} --from skills"));
        user.run(&format!("restore {path} --from skills"));
        assert_eq!(user.json("which pdf")["hidden"][0]["path"], "b/pdf/SKILL.md");
    }
    user.fails("restore c/pdf --from skills", "no skill named");
}

#[test]
fn force_is_not_suggested_where_it_would_not_help() {
    let user = User::new();
    user.skill("a/tools", "Is named as a folder of skills.");
    user.skill("b/tools/pdf", "Lies in that folder.");
    let stderr = user.exits(1, "-s a -s b copy tools --to b").stderr;
    assert!(stderr.contains("at this path") && !stderr.contains("--force"), "{stderr}");
}

/// Layers that can hold a skill in a folder of another name.
fn with_pdf_in_tools(user: &User) -> Vec<&'static str> {
    user.write("folder/tools/SKILL.md", "---\nname: pdf\ndescription: Fills forms.\n---\n");
    #[cfg(feature = "git")]
    user.commit(&user.folder.join("folder"), "team.git");
    if cfg!(feature = "git") { vec!["folder", "git+team.git"] } else { vec!["folder"] }
}

#[test]
fn a_restore_by_name_neither_replaces_nor_brings_back_another_skill() {
    let user = User::new();
    user.skill("new/tools", "Is called tools.");
    for source in with_pdf_in_tools(&user) {
        let run = |line: &str| user.run(&format!("-s l={source} {line}"));
        run("remove pdf --from l");
        run("import new --to l");
        user.fails(&format!("-s l={source} restore pdf --from l"), "another skill now lies where it did");
        user.fails(&format!("-s l={source} restore tools --from l"), "was named `pdf`");
        run("remove tools --from l");
        run("restore pdf --from l");
        assert_eq!(column(&user.json(&format!("-s l={source} list"))["skills"], "name"), ["pdf"]);
    }
}

#[test]
fn a_skill_that_is_named_like_the_state_of_a_volume_is_listed() {
    let user = User::new();
    user.write("new/one/SKILL.md", "---\nname: ..data\ndescription: Odd.\n---\n");
    user.run("-s l import new --to l");
    assert_eq!(column(&user.json("-s l list")["skills"], "name"), ["..data"]);
}

#[test]
fn a_restore_after_a_removal_can_be_repeated() {
    let user = User::new();
    for source in with_pdf_in_tools(&user) {
        user.skill("new/pdf", "Second.");
        for line in [
            "import new --force --to l",
            "remove pdf --from l",
            "restore pdf --from l",
            "restore pdf --from l",
        ] {
            user.run(&format!("-s l={source} {line}"));
        }
        assert_eq!(user.json(&format!("-s l={source} show pdf"))["description"], "Second.", "{source}");
    }
}

#[test]
fn removing_one_of_two_namesakes_says_how_to_undo_it() {
    let user = User::new();
    user.skill("l/x/tool", "First.");
    user.skill("l/y/tool", "Second.");
    let said = user.run("-s l remove tool --from l").stdout;
    assert!(
        said.contains("y/tool/SKILL.md has the name too") && said.contains("restore x/tool/SKILL.md"),
        "{said}"
    );
    user.run("-s l restore x/tool/SKILL.md --from l");
    assert_eq!(user.json("-s l show tool")["description"], "First.");
}
