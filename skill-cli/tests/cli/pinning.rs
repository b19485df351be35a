//! `lock` and `--locked`.

use std::fs;

use skillstack::Package;
use skillstack_test_support::{GitServer, Server, sample_skill, unique_name, write_folders};

use crate::user::{User, column};

fn read(user: &User, path: &str) -> String {
    fs::read_to_string(user.folder.join(path)).unwrap()
}

fn config(user: &User, layers: &[(&str, &str)]) {
    let layers =
        layers.iter().map(|(name, source)| format!("[[layer]]\nname = {name:?}\nsource = {source:?}\n"));
    user.write("skillstack.toml", layers.collect::<String>());
    user.run("trust");
}

#[test]
fn a_teams_day() {
    let server = GitServer::start();
    let team = format!("git+{}#ref=main", server.url_with_password());
    let layers = [("mine", "skills"), ("team", &team), ("builtin", "builtin:")];

    // One of the team publishes two skills, and pins them.
    let author = User::new();
    write_folders(&author.folder.join("skills"), &[sample_skill()]).unwrap();
    author.skill("skills/pdf", "First.");
    config(&author, &layers);
    author.run("copy --all --from mine --to team");
    assert_eq!(author.json("lock")["outcome"], "created");
    let lock = read(&author, "skillstack.lock");
    assert!(lock.contains(&format!("sample = \"{}\"", sample_skill().digest())), "{lock}");
    assert!(!lock.contains(GitServer::PASSWORD), "{lock}");
    let first = read(&author, "skills/pdf/SKILL.md");

    // The branch moves on, twice.
    author.skill("skills/pdf", "Second.");
    author.skill("skills/xlsx", "New.");
    author.run("copy pdf xlsx --from mine --to team --force");
    author.run("remove sample --from team");

    // Another has only the two committed files, and an empty cache.
    let mut colleague = User::new();
    colleague.write("skills/.gitkeep", "");
    config(&colleague, &layers);
    colleague.write("skillstack.lock", &lock);
    assert_eq!(colleague.run("--locked cat pdf").stdout, first);
    assert_eq!(column(&colleague.json("list --locked --from team")["skills"], "name"), ["pdf", "sample"]);
    assert_eq!(colleague.json("show pdf")["description"], "Second.");

    colleague.variables.push(("SKILLSTACK_CACHE_DIR", colleague.home.join("empty").display().to_string()));
    assert_eq!(column(&colleague.json("sync .claude/skills")["skills"], "folder"), ["pdf", "sample"]);
    assert_eq!(read(&colleague, ".claude/skills/pdf/SKILL.md"), first);
    assert!(Package::read(colleague.folder.join(".claude/skills/sample")).unwrap() == sample_skill());

    // The pinned commit is there without the server, too.
    server.stop();
    assert_eq!(colleague.run("--locked --offline cat pdf").stdout, first);
    colleague.run("sync --check --offline .claude/skills");
    server.restart();

    // Taking the update is one step that shows what changed.
    colleague.fails("lock --locked", "outdated");
    assert_eq!(read(&colleague, "skillstack.lock"), lock);
    let shown = colleague.run("lock").stdout;
    let changes: Vec<&str> = shown.lines().map(|line| line.rsplit_once('\t').unwrap().0).collect();
    let expected = [
        "changed\tteam\tcommit",
        "changed\tteam\tskill pdf",
        "removed\tteam\tskill sample",
        "added\tteam\tskill xlsx",
    ];
    assert_eq!(changes, expected);
    assert_eq!(colleague.json("lock --locked")["outcome"], "unchanged");
    colleague.exits(1, "sync --check .claude/skills");
    assert_eq!(
        column(&colleague.json("sync .claude/skills")["skills"], "action"),
        ["update", "create", "remove"]
    );
}

/// A source that has no commits can only be refused once it has changed.
fn drift_is_refused(source: &str) {
    let mut user = User::new();
    user.variables.push(("REMOTE", source.to_owned()));
    ["same", "edited", "gone"].iter().for_each(|name| user.skill(&format!("low/{name}"), "First."));
    config(&user, &[("db", "${REMOTE}"), ("low", "low")]);
    user.run("copy --all --from low --to db");
    user.run("lock");
    assert!(read(&user, "skillstack.lock").contains("source = \"${REMOTE}\""));
    user.run("--locked list");
    user.fails("--locked remove gone --from db", "pinned");

    user.write("low/edited/notes.md", "A new file.");
    user.skill("low/new", "Added.");
    user.run("copy edited new --from low --to db --force");
    user.run("remove gone --from db");
    user.run("list");

    let listed = user.exits(1, "--locked list");
    assert_eq!(listed.stdout, "same\tdb\tFirst.\n");
    for command in [
        "list",
        "status",
        "cat same",
        "fetch",
        "watch",
        "sync out",
        "export same -o out",
        "copy same --to low",
    ] {
        let refused = user.exits(1, &format!("--locked {command}"));
        for cause in ["`edited` differs", "`gone` is in the lock, but missing", "`new` is not in the lock"] {
            assert!(refused.stderr.contains(cause), "{command}: {}", refused.stderr);
        }
    }
    assert_eq!(user.exits(1, "--locked cat edited").stdout, "");
    user.fails("sync out", "`edited` differs");
    assert!(!user.folder.join("out").exists());
    assert_eq!(column(&user.json("lock")["changes"], "change"), ["changed", "removed", "added"]);
    user.run("--locked list");
}

#[test]
fn drift_in_sqlite_is_refused() {
    drift_is_refused("sqlite:skills.db");
}

#[test]
#[ignore = "needs Postgres, MySQL and Nacos; run scripts/test"]
fn drift_on_a_server_is_refused() {
    let name = unique_name("lock");
    for database in [Server::Postgres, Server::MySql] {
        drift_is_refused(&format!("{}#prefix=cli&scope={name}", database.url()));
    }
    drift_is_refused(&format!("{}/{name}", Server::Nacos.url()));
}

#[test]
fn a_missing_lock_a_new_layer_and_a_changed_source_are_refused() {
    let user = User::new();
    user.skill("a/pdf", "First.");
    user.commit(&user.folder.join("a"), "team.git");
    let team = format!("-s 'team=git+{}'", user.folder.join("team.git").display());
    user.fails(&format!("{team} --locked list"), "no lock file");
    user.run(&format!("{team} lock"));
    assert!(read(&user, "skillstack.lock").contains("source = \"git+.../team.git\""));

    user.run(&format!("-s a {team} --locked list"));
    user.fails(
        &format!("{team} -s more=git+team.git --locked list"),
        "layer more: the layer is not in the lock",
    );
    for source in [format!("{team}#ref=main").replace("'#ref=main", "#ref=main'"), "-s team=a".to_owned()] {
        user.fails(&format!("{source} --locked list"), "layer team: its source has changed");
    }
}

#[test]
fn a_pinned_layer_that_is_no_longer_declared_is_refused() {
    let user = User::new();
    user.skill("low/pdf", "Is hidden.");
    config(&user, &[("db", "sqlite:skills.db"), ("low", "low")]);
    user.run("new pdf --to db -d Pinned.");
    user.run("lock");
    user.run("sync out");
    user.run("--locked list --from low");

    config(&user, &[("low", "low")]);
    for line in ["--locked list", "--locked list --from low", "-s low --locked list", "sync out"] {
        user.fails(line, "layer db: the layer is in the lock, but no longer declared");
    }
    assert_eq!(user.json("-s out show pdf")["description"], "Pinned.");
    user.run("-s low sync elsewhere");
    assert_eq!(column(&user.json("lock")["changes"], "change"), ["removed", "removed"]);
    user.run("--locked list");
}

#[test]
fn the_lock_lies_beside_the_config_and_is_kept_when_a_layer_is_down() {
    let mut user = User::new();
    user.skill("a/pdf", "First.");
    user.commit(&user.folder.join("a"), "team.git");
    user.write("skillstack.toml", "[[layer]]\nname = 'team'\nsource = 'git+team.git'\noptional = true\n");
    user.run("trust");
    user.folder.push("a");
    user.run("lock");
    user.folder.pop();
    let lock = read(&user, "skillstack.lock");

    fs::rename(user.folder.join("team.git"), user.folder.join("away.git")).unwrap();
    user.variables.push(("SKILLSTACK_CACHE_DIR", user.home.join("empty").display().to_string()));
    user.run("list");
    user.fails("--locked list", "layer team");
    user.fails("lock", "layer team is unavailable");
    assert_eq!(user.json("lock --offline")["outcome"], "unchanged");
    assert_eq!(read(&user, "skillstack.lock"), lock);
}

#[test]
fn only_lock_gets_past_a_malformed_lock_and_nothing_past_a_newer_one() {
    let user = User::new();
    user.write("skillstack.lock", "format = 1\n<<<<<<< HEAD\n");
    user.run("list");
    user.fails("--locked list", "skillstack.lock:2: it holds the markers of a merge conflict");
    user.fails("sync out", "merge conflict");
    assert_eq!(user.json("lock")["outcome"], "created");
    user.run("--locked list");

    user.write("skillstack.lock", "format = 3\noldest_reader = 2\n");
    user.fails("lock", "upgrade skillstack");
}

#[test]
fn fetch_prepares_an_offline_sync_after_the_branch_has_moved() {
    let (server, author, colleague) = (GitServer::start(), User::new(), User::new());
    let team = format!("-s team=git+{}", server.url_with_password());
    author.skill("skills/pdf", "Pinned.");
    author.run(&format!("{team} import skills --to team"));
    author.run(&format!("{team} lock"));
    author.run(&format!("{team} remove pdf --from team"));
    colleague.write("skillstack.lock", read(&author, "skillstack.lock"));
    colleague.run(&format!("{team} fetch"));
    server.stop();
    colleague.run(&format!("{team} --offline sync out"));
    assert!(read(&colleague, "out/pdf/SKILL.md").contains("Pinned."));
}

#[test]
fn gc_spares_the_copy_of_a_layer_whose_variable_is_unset() {
    let mut user = User::new();
    user.skill("a/pdf", "A skill.");
    user.write("own.toml", "[[layer]]\nname = 'db'\nsource = '${DB}'\noptional = true\nallow_missing = true");
    let set = vec![("DB", "sqlite:a.db".to_owned())];
    user.variables.clone_from(&set);
    // Before it exists, it is fetched as empty.
    user.run("--config own.toml fetch");
    user.run("--config own.toml --offline list --from db");
    user.run("--config own.toml import a --to db");
    user.run("--config own.toml fetch");
    user.variables.clear();
    assert!(user.run("--config own.toml gc").stderr.contains("without the variable DB"));
    user.variables = set;
    assert_eq!(user.json("--config own.toml --offline show pdf")["description"], "A skill.");
}
