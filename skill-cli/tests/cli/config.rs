//! Which layers a command gets, and trust.

use std::fs;

use crate::user::{User, column};

const OUTSIDE: &str = "[[layer]]\nsource = '../outside'\n";

fn layers(user: &User, flags: &str) -> String {
    column(&user.json(&format!("list {flags}"))["layers"], "name").join(" ")
}

#[cfg(unix)]
fn builtin_as(name: &str) -> String {
    format!("[[layer]]\nname = '{name}'\nsource = 'builtin:'\n")
}

#[test]
fn the_default_layers_are_those_that_exist_and_each_comes_once() {
    let mut user = User::new();
    assert_eq!(layers(&user, ""), "skills builtin");
    assert_eq!(fs::read_dir(&user.folder).unwrap().count(), 0);
    for folder in [".agents", ".claude", "../.agents", "../.claude"] {
        user.skill(&format!("{folder}/skills/pdf"), "Fills in forms.");
    }
    assert_eq!(layers(&user, ""), "skills agents claude user-agents user-claude builtin");
    user.folder = user.home.clone();
    assert_eq!(layers(&user, ""), "skills agents claude builtin");
    assert_eq!(layers(&user, "--from user-claude"), "user-claude");
}

#[test]
fn a_broken_default_layer_stops_nothing() {
    let user = User::new();
    user.write("skills", "a file of the same name");
    assert_eq!(column(&user.json("list")["layers"], "state"), ["unavailable", "fresh"]);
    assert!(user.run("list").stderr.contains("layer skills is unavailable"));
    user.fails("new pdf --to skills", "not a folder");
}

#[test]
#[cfg(unix)]
fn the_file_comes_from_the_flag_the_variable_a_folder_upward_or_the_user() {
    let mut user = User::new();
    user.skill("../.config/outside/pdf", "Needs no trust.");
    user.write("../.config/skillstack/skillstack.toml", OUTSIDE);
    assert_eq!(layers(&user, ""), "outside");
    user.write("skillstack.toml", builtin_as("upward"));
    user.write("deep/er/variable.toml", builtin_as("variable"));
    user.write("deep/er/flag.toml", builtin_as("flag"));
    user.folder.push("deep/er");
    assert_eq!(layers(&user, ""), "upward");
    user.variables.push(("SKILLSTACK_CONFIG", "variable.toml".into()));
    assert_eq!(layers(&user, ""), "variable");
    assert_eq!(layers(&user, "--config flag.toml"), "flag");
    assert_eq!(layers(&user, "--config flag.toml -s source=builtin:"), "source");
    user.write("empty.toml", "");
    user.fails("list --config empty.toml", "declares no layer");
    user.fails("list --config missing.toml", "missing.toml");
}

#[test]
fn trust_is_for_one_content_in_one_place() {
    let mut user = User::new();
    user.skill("../outside/pdf", "Lies outside.");
    user.write("skillstack.toml", OUTSIDE);
    user.fails("list", "skillstack trust");
    assert_eq!(layers(&user, "-s builtin:"), "builtin");
    assert_eq!(layers(&user, "--config skillstack.toml"), "outside");
    assert!(user.run("trust").stdout.contains("../outside"));
    assert_eq!(layers(&user, ""), "outside");

    user.write("skillstack.toml", format!("{OUTSIDE}optional = true"));
    user.fails("list", "has changed");
    user.run("trust");
    user.run("trust --revoke");
    user.fails("list", "not trusted");

    user.run("trust");
    user.write("../other/skillstack.toml", format!("{OUTSIDE}optional = true"));
    user.folder.set_file_name("other");
    user.fails("list", "not trusted");
}

#[test]
fn nothing_is_touched_before_trust() {
    let mut user = User::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    user.variables.push(("TOKEN", "MARK7".into()));
    let address = server.local_addr().unwrap();
    user.write(
        "skillstack.toml",
        format!("[[layer]]\nsource = 'git+http://me:MARK7@{address}/a'\ntoken = '${{TOKEN}}'"),
    );
    for line in ["list", "status", "fetch", "gc", "watch", "new pdf", "migrate git", "copy --all --to git"] {
        user.fails(line, "not trusted");
    }
    let shown = user.run("trust").stdout;
    assert!(
        shown.contains(&address.to_string()) && shown.contains("TOKEN") && !shown.contains("MARK7"),
        "{shown}"
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
#[cfg(unix)]
fn what_init_writes_works_at_once() {
    let user = User::new();
    user.skill("../outside/pdf", "Lies behind a link.");
    std::os::unix::fs::symlink("../outside", user.folder.join("skills")).unwrap();
    user.skill(".claude/skills/notes", "Was in use before.");
    user.run("init");
    assert_eq!(layers(&user, ""), "workspace claude builtin");
    user.fails("init", "exists already");

    let user = User::new();
    user.run("init");
    assert_eq!(layers(&user, ""), "workspace builtin");
    assert_eq!(user.json("new pdf")["layer"], "workspace");
}

#[test]
fn a_password_in_a_mistyped_source_is_not_shown() {
    let user = User::new();
    user.skill("a/pdf", "A skill.");
    assert!(!user.exits(1, "-s a show Server=localhost;Password=MARK7").stderr.contains("MARK7"));
    for source in ["postgres:/localhost/db?password=MARK7", "sqlite:a.db?key=MARK7"] {
        user.write("skillstack.toml", format!("[[layer]]\nsource = '{source}'"));
        let output = user.command("trust").output().unwrap();
        assert!(!String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains("MARK7"));
    }
}

#[test]
fn a_file_in_another_letter_case_is_read_and_one_with_a_further_ending_is_refused() {
    let mut user = User::new();
    user.skill("mine/pdf", "Fills in forms.");
    user.write("SkillStack.TOML", "[[layer]]\nsource = 'mine'");
    user.fails("init", "exists");
    let (project, mine) = (user.folder.clone(), user.folder.join("mine"));
    user.folder = mine;
    assert_eq!(column(&user.json("list")["layers"], "name"), ["mine"]);
    fs::rename(project.join("SkillStack.TOML"), project.join("skillstack.toml.txt")).unwrap();
    user.fails("list", "skillstack.toml.txt is not read under that name");
}

#[test]
fn a_name_in_only_or_except_that_matches_nothing_is_a_warning() {
    let user = User::new();
    ["mine/pdf", "mine/old-report"].iter().for_each(|folder| user.skill(folder, "Is here."));
    user.write(
        "skillstack.toml",
        "[[layer]]\nsource = 'mine'\nonly = ['PDF', 'cvs']\nexcept = ['old_report']",
    );
    let warnings = ["`only` names `cvs`", "`except` names `old_report`"]
        .map(|it| format!("warning: layer mine: {it}, but the layer has no such skill\n"));
    assert_eq!(user.run("list").stderr, warnings.concat());
}

#[test]
fn a_tilde_that_the_shell_has_left_is_the_home_folder() {
    let user = User::new();
    user.skill("skills/pdf", "Fills in forms.");
    user.write("../own.toml", "[[layer]]\nsource = 'project/skills'");
    for line in ["sync ~/out", "validate ~/out", "export pdf -o ~/a.zip", "import ~/a.zip --to skills"] {
        user.run(&format!("--config=~/own.toml {line}"));
    }
    assert!(user.home.join("out/pdf").exists() && !user.folder.join("~").exists());
}
