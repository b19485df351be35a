//! `sync`.

use std::{fs, path::Path};

use skillstack::Package;

use crate::user::{User, column};

/// Each step as `action folder`.
fn sync(user: &User, line: &str) -> Vec<String> {
    let steps = &user.json(line)["skills"];
    let pairs = column(steps, "action").into_iter().zip(column(steps, "folder"));
    pairs.map(|(action, folder)| format!("{action} {folder}")).collect()
}

fn description(user: &User, folder: &str) -> String {
    let package = Package::read(user.folder.join(folder)).unwrap();
    package.document().unwrap().front_matter().description().to_owned()
}

/// Every path below a folder, with its time of change.
fn state(path: &Path) -> Vec<String> {
    let metadata = path.symlink_metadata().unwrap();
    let entries = metadata.is_dir().then(|| fs::read_dir(path).unwrap()).into_iter().flatten();
    let mut all: Vec<String> = entries.flat_map(|entry| state(&entry.unwrap().path())).collect();
    all.push(format!("{} {:?}", path.display(), metadata.modified().unwrap()));
    all.sort();
    all
}

#[test]
fn a_target_follows_the_stack_and_a_second_run_touches_nothing() {
    let user = User::new();
    user.skill("a/pdf", "Mine.");
    user.skill("b/pdf", "Hidden.");
    user.skill("b/deep/浇花", "Waters.");
    user.write("b/odd/SKILL.md", "---\nname: ../odd\ndescription: Has an awkward name.\n---\n");
    user.skill("out/own", "Not from sync.");
    let line = "-s a -s b -s builtin: sync out";

    user.exits(1, &format!("{line} other --check"));
    assert!(!user.folder.join("other").exists());
    assert_eq!(sync(&user, line), ["create ..%2Fodd", "create pdf", "create 浇花"]);
    let before = state(&user.folder);
    assert_eq!(user.json(line)["changed"], false);
    user.run(&format!("{line} --check"));
    assert_eq!(state(&user.folder), before);

    user.run(&format!("{line} other"));
    let [one, other] =
        ["out", "other"].map(|it| fs::read(user.folder.join(it).join(".skillstack-sync.toml")).unwrap());
    assert_eq!(one, other);

    user.write("out/pdf/__pycache__/x.pyc", "Running a script is no edit.");
    assert_eq!(sync(&user, "-s a sync out"), ["keep pdf", "remove ..%2Fodd", "remove 浇花"]);
    assert_eq!(sync(&user, "-s b sync out")[1], "update pdf");
    assert_eq!([description(&user, "out/pdf"), description(&user, "out/own")], ["Hidden.", "Not from sync."]);
}

#[test]
fn what_is_edited_or_foreign_needs_force_and_can_be_restored() {
    let user = User::new();
    ["a/edited", "a/dropped"].iter().for_each(|folder| user.skill(folder, "From the stack."));
    user.run("-s a sync out");
    fs::remove_dir_all(user.folder.join("a/dropped")).unwrap();
    ["a/foreign", "a/new"].iter().for_each(|folder| user.skill(folder, "From the stack."));
    ["out/edited", "out/dropped", "out/foreign"].iter().for_each(|folder| user.skill(folder, "By hand."));
    user.write("out/foreign/.env", "KEY=1");

    let before = state(&user.folder);
    let refused = user.exits(1, "-s a sync out").stderr;
    for cause in
        ["edited: the skill was edited", "dropped: the skill was edited", "foreign: sync did not write"]
    {
        assert!(refused.contains(cause), "{refused}");
    }
    assert_eq!(state(&user.folder), before);

    assert_eq!(
        sync(&user, "-s a sync out --force"),
        ["update edited", "update foreign", "create new", "remove dropped"]
    );
    user.run("-s a sync out --check");
    for name in ["edited", "dropped", "foreign"] {
        user.run(&format!("-s old=out restore {name} --from old"));
        assert_eq!(description(&user, &format!("out/{name}")), "By hand.");
    }
    assert!(user.folder.join("out/foreign/.env").exists());
}

#[test]
fn an_equal_skill_that_was_there_first_stays_its_owners() {
    let user = User::new();
    ["a/pdf", "out/pdf"].iter().for_each(|folder| user.skill(folder, "The same."));
    user.write("out/renamed/SKILL.md", "---\nname: PDF\ndescription: A namesake.\n---\n");
    assert!(user.run("-s a sync out").stderr.contains("renamed: this skill, which sync did not write"));
    fs::remove_dir_all(user.folder.join("a/pdf")).unwrap();
    assert!(sync(&user, "-s a sync out --force").is_empty());
    assert!(user.folder.join("out/pdf").exists() && user.folder.join("out/renamed").exists());
}

#[test]
fn a_change_of_letter_case_moves_the_skill() {
    let user = User::new();
    user.skill("a/PDF", "Loud.");
    user.skill("b/pdf", "Quiet.");
    user.run("-s a sync out");
    assert_eq!(sync(&user, "-s b sync out"), ["remove PDF", "create pdf"]);
}

#[test]
fn a_fault_removes_nothing() {
    let user = User::new();
    ["a/pdf", "a/large", "b/xlsx"].iter().for_each(|folder| user.skill(folder, "Works."));
    user.write("skillstack.toml", "[[layer]]\nsource = 'a'\n[[layer]]\nsource = 'b'\noptional = true\n");
    user.run("sync out");
    user.write("a/pdf/SKILL.md", "Broken.");
    user.write("a/large/data", vec![0; (10 << 20) + 1]);
    assert_eq!(user.json("sync out")["problems"].as_array().unwrap().len(), 2);

    fs::rename(user.folder.join("b"), user.folder.join("away")).unwrap();
    user.fails("sync out", "layer b is unavailable");
    user.run("sync out --offline");
    assert_eq!(
        ["pdf", "large", "xlsx"].map(|name| description(&user, &format!("out/{name}"))),
        ["Works."; 3]
    );
    fs::create_dir(user.folder.join("b")).unwrap();
    assert_eq!(sync(&user, "sync out"), ["remove xlsx"]);
}

#[test]
fn default_layers_feed_neither_the_home_folder_nor_earlier_copies_into_a_target() {
    let user = User::new();
    user.skill("skills/pdf", "The project's.");
    user.skill(".agents/skills/by-hand", "Also the project's.");
    user.skill("../.claude/skills/private", "The user's.");
    assert_eq!(sync(&user, "sync .agents/skills"), ["create pdf"]);
    assert_eq!(sync(&user, "sync ./.claude/skills/"), ["create by-hand", "create pdf"]);
    fs::remove_dir_all(user.folder.join("skills/pdf")).unwrap();
    assert_eq!(sync(&user, "sync .claude/skills"), ["keep by-hand", "remove pdf"]);
}

#[test]
fn a_run_in_a_folder_without_any_source_removes_nothing() {
    let mut user = User::new();
    user.skill("skills/pdf", "The project's.");
    user.write("docs/notes.md", "");
    user.run("sync out");
    user.folder.push("docs");
    user.fails("sync ../out", "run it in the project's folder");
    assert_eq!(description(&user, "../out/pdf"), "The project's.");
    assert_eq!(sync(&user, "sync ../out --force"), ["remove pdf"]);
}

#[test]
fn a_target_must_be_apart_from_every_layer() {
    let user = User::new();
    user.skill("work/a/pdf", "Works.");
    user.write("file", "");
    for (targets, cause) in [
        ("work/a", "is the layer a"),
        ("missing/../work/a/", "is the layer a"),
        ("work/a/out", "lies in the layer a"),
        ("work", "holds the layer a"),
        ("out out/pdf", "lies in the target out"),
        ("file", "not a folder"),
    ] {
        user.fails(&format!("-s work/a sync --force {targets}"), cause);
    }
    assert!(!user.folder.join("out").exists());
}

#[test]
fn what_is_no_skill_is_never_replaced() {
    let user = User::new();
    ["a/file", "a/group", "a/empty", "out/group/inner"]
        .iter()
        .for_each(|folder| user.skill(folder, "Works."));
    user.write("out/file", "");
    fs::create_dir(user.folder.join("out/empty")).unwrap();
    user.fails("-s a sync out --force", "2 conflicts");
    fs::remove_file(user.folder.join("out/file")).unwrap();
    fs::remove_dir_all(user.folder.join("out/group")).unwrap();
    assert_eq!(sync(&user, "-s a sync out"), ["create empty", "create file", "create group"]);
}

#[cfg(unix)]
#[test]
fn no_link_and_no_record_leads_out_of_the_target() {
    let user = User::new();
    let link =
        |to: &str, at: &str| std::os::unix::fs::symlink(user.folder.join(to), user.folder.join(at)).unwrap();
    user.skill("a/pdf", "From the stack.");
    ["elsewhere/pdf", "elsewhere/old"].iter().for_each(|folder| user.skill(folder, "Not to be touched."));
    let digest = Package::read(user.folder.join("elsewhere/old")).unwrap().digest();
    let outside = user.folder.join("elsewhere/old").display().to_string();
    let claims =
        ["../elsewhere/old", &outside, "..", ".", "old"].map(|it| format!("{it:?}.digest = '{digest}'\n"));
    user.write(
        "out/.skillstack-sync.toml",
        format!("format = 1\noldest_reader = 1\n[skills]\n{}", claims.concat()),
    );
    link("elsewhere/pdf", "out/pdf");
    link("elsewhere/old", "out/old");
    link("out", "alias");
    let before = state(&user.folder.join("elsewhere"));

    user.fails("-s a sync out", "2 conflicts");
    assert_eq!(sync(&user, "-s a sync out alias --force"), ["update pdf", "remove old"]);
    user.run("-s old=out restore pdf --from old");
    assert!(user.folder.join("out/pdf").is_symlink());

    for (state, to) in [(".skillstack", "elsewhere"), (".skillstack-sync.toml", "elsewhere/pdf/SKILL.md")] {
        fs::create_dir(user.folder.join("cloned")).unwrap();
        link(to, &format!("cloned/{state}"));
        user.fails("-s a sync cloned --force", "must not be a link");
        fs::remove_dir_all(user.folder.join("cloned")).unwrap();
    }
    assert_eq!(state(&user.folder.join("elsewhere")), before);
}

/// Without an exchange of folders, a skill is missing between two renames.
#[cfg(unix)]
#[test]
fn a_run_that_is_killed_leaves_whole_skills_and_needs_no_force() {
    use skillstack_test_support::{generate_skills, write_folders};

    use crate::user::Running;

    let user = User::new();
    let first = generate_skills(200);
    let marked = |mark: &'static str| -> Vec<Package> {
        first.iter().map(|it| it.clone().with_files([skillstack::File::new("mark", mark).unwrap()])).collect()
    };
    let versions = [("a", marked("a")), ("b", marked("b")), ("c", marked("c"))];
    versions.iter().for_each(|(layer, skills)| write_folders(&user.folder.join(layer), skills).unwrap());
    user.run("-s a sync out");

    // The kill comes once a skill has changed: the first, one in the middle, or the last.
    let mut names: Vec<&str> = first.iter().map(Package::folder_name).collect();
    names.sort_unstable();
    for (layer, watched) in [("b", 0), ("c", 100), ("a", 199)] {
        let mut running = Running(
            user.command(&format!("-s {layer} sync out"))
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        );
        let mark = user.folder.join("out").join(names[watched]).join("mark");
        while fs::read(&mark).unwrap_or_default() != layer.as_bytes() {
            assert!(running.0.try_wait().unwrap().is_none_or(|status| status.success()));
        }
        drop(running);
        for (at, skill) in first.iter().enumerate() {
            let found = Package::read(user.folder.join("out").join(skill.folder_name())).unwrap();
            assert!(versions.iter().any(|(_, skills)| skills[at].digest() == found.digest()));
        }
    }
    user.run("-s b sync out");
    user.run("-s b sync out --check");
}

#[cfg(unix)]
#[test]
fn an_original_whose_name_is_lost_keeps_its_copy() {
    let (user, long) = (User::new(), format!("Meeting {}", "会".repeat(80)));
    let skill_md = |name: &str| format!("---\nname: {name}\ndescription: A skill.\n---\n");
    for (folder, name) in
        [("a/pdf-tools", "pdf"), ("a/long", &long), ("away/linked", "far"), ("a/old", "old")]
    {
        user.write(&format!("{folder}/SKILL.md"), skill_md(name));
    }
    std::os::unix::fs::symlink("../away", user.folder.join("a/group")).unwrap();
    assert_eq!(sync(&user, "-s a sync out").len(), 4);

    user.write("a/pdf-tools/SKILL.md", format!("<<<<<<< HEAD\n{}", skill_md("pdf")));
    user.write("a/long/SKILL.md", format!("---\nname: {long}\n---\n"));
    for gone in ["away", "a/old"] {
        fs::remove_dir_all(user.folder.join(gone)).unwrap();
    }
    assert_eq!(sync(&user, "-s a sync out"), ["remove old"]);
    fs::remove_dir_all(user.folder.join("a/pdf-tools")).unwrap();
    assert_eq!(sync(&user, "-s a sync out"), ["remove pdf"]);
}

#[test]
fn a_source_string_is_no_target() {
    for source in ["postgres://me:MARK7@localhost/db", "sqlite:a.db", "git+a.git"] {
        let printed = User::new().exits(2, &format!("sync {source}"));
        assert!(printed.stderr.contains("copy --all") && !printed.stderr.contains("MARK7"));
    }
}
