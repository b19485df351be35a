//! Layers in git, databases and Nacos.

use std::{fs, path::Path};

use skillstack::{Config, Digest, Skill};
use skillstack_test_support::{Server, corpus, sample_skill, unique_name, write_folders};

use crate::user::{User, column};

/// The digest of each winning skill of a folder.
fn digests(folder: &Path) -> Vec<(String, Digest)> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let builder = Config::from_sources([folder.to_str().unwrap()]).builder().unwrap();
        let snapshot = builder.open_once().await.unwrap().snapshot();
        let loaded = Skill::load_many(snapshot.iter().map(|skill| skill.candidate())).await;
        let skills: Vec<Skill> = loaded.into_iter().map(Result::unwrap).collect();
        let digests = Skill::digests(&skills).await.into_iter().map(Result::unwrap);
        skills.iter().map(|skill| skill.name().to_owned()).zip(digests).collect()
    })
}

/// Copies each collection, and the sample skill, through `servers`, SQLite and git to a new folder.
fn round_trip(servers: impl Fn() -> Vec<String>) {
    let (user, collections) = (User::new(), corpus());
    let sample = user.folder.join("sample");
    write_folders(&sample, &[sample_skill()]).unwrap();
    let folders = collections.iter().map(|it| (it.path.as_path(), it.skills)).chain([(sample.as_path(), 1)]);
    for (number, (folder, count)) in folders.enumerate() {
        user.git(&["init", "--bare", &format!("{number}.git")]);
        let mut route = vec![folder.display().to_string()];
        route.extend(servers());
        route.extend([format!("sqlite:{number}.db"), format!("git+{number}.git"), format!("back-{number}")]);
        for hop in route.windows(2) {
            let copied =
                user.json(&format!("-s 'from={}' -s 'to={}' copy --all --from from --to to", hop[0], hop[1]));
            assert_eq!(column(&copied["skills"], "outcome"), vec!["created"; count]);
        }
        assert_eq!(digests(&user.folder.join(format!("back-{number}"))), digests(folder));
    }
}

#[test]
#[ignore = "needs Postgres, MySQL and Nacos; run scripts/test"]
fn every_digest_survives_all_backends() {
    round_trip(|| {
        let name = unique_name("cli");
        let databases =
            [Server::Postgres, Server::MySql].map(|it| format!("{}#prefix=cli&scope={name}", it.url()));
        databases.into_iter().chain([format!("{}/{name}", Server::Nacos.url())]).collect()
    });
}

#[test]
fn what_fetch_stored_is_served_offline_until_gc_frees_it() {
    let user = User::new();
    user.skill("a/in-git", "From git.");
    user.write("a/in-git/notes.md", "git notes");
    user.commit(&user.folder.join("a"), "team.git");
    user.skill("b/in-db", "From SQLite.");
    user.write("b/in-db/notes.md", "db notes");
    user.run("-s b -s db=sqlite:skills.db copy --all --from b --to db");
    user.run("-s builtin: gc");

    let stack = "-s team=git+team.git -s db=sqlite:skills.db";
    user.fails(&format!("{stack} --offline list"), "never fetched");
    assert_eq!(column(&user.json(&format!("{stack} -s missing fetch"))["layers"], "name"), ["team", "db"]);
    user.run(&format!("{stack} gc"));
    fs::remove_dir_all(user.folder.join("team.git")).unwrap();
    fs::remove_file(user.folder.join("skills.db")).unwrap();

    assert_eq!(column(&user.json(&format!("{stack} --offline list"))["layers"], "state"), ["stale", "stale"]);
    for (skill, notes) in [("in-git", "git notes"), ("in-db", "db notes")] {
        let printed = user.run(&format!("{stack} cat {skill} notes.md --offline"));
        assert!(printed.stdout == notes && printed.stderr.contains("layer db is stale"));
    }
    user.run(&format!("{stack} -s out copy --all --to out --offline"));
    user.fails(&format!("{stack} remove in-db --from db --offline"), "offline");
    user.run("-s builtin: gc");
    user.fails(&format!("{stack} --offline list"), "never fetched");
}

#[test]
fn reading_creates_no_tables_and_migrate_does() {
    let user = User::new();
    user.fails("-s db=sqlite:skills.db list", "migrate");
    assert!(!user.folder.join("skills.db").exists());
    user.run("-s db=sqlite:skills.db migrate db");
    assert_eq!(column(&user.json("-s db=sqlite:skills.db list")["layers"], "state"), ["fresh"]);
}

#[test]
fn a_git_layer_takes_its_author_and_the_message() {
    let user = User::new();
    user.git(&["init", "--bare", "team.git"]);
    user.skill("a/pdf", "Fills in forms.");
    let team = "[[layer]]\nname = 'team'\nsource = 'git+team.git'\nauthor = 'Release Bot <bot@example.com>'";
    user.write("skillstack.toml", format!("[[layer]]\nsource = 'a'\n{team}"));
    user.run("trust");
    user.run("copy pdf --to team -m 'Publish the forms'");
    user.run("remove pdf --from team");
    let version = &user.json("history pdf --from team")["versions"][0];
    assert!(version["author"].as_str().unwrap().contains("Release Bot"), "{version}");
    assert_eq!(version["message"], "Publish the forms");
    user.run("restore pdf --from team");
    assert_eq!(user.json("which pdf")["hidden"][0]["layer"], "team");
}

#[test]
fn a_state_that_the_history_shows_twice_is_restored_by_its_short_revision() {
    let user = User::new();
    user.git(&["init", "--bare", "team.git"]);
    user.skill("a/pdf", "Fills in forms.");
    user.fails("-s a -s team=team.git copy pdf --to team", "put `git+` before");
    let stack = "-s a -s team=git+team.git";
    for command in ["copy pdf --to", "remove pdf --from", "restore pdf --from", "remove pdf --from"] {
        user.run(&format!("{stack} {command} team"));
    }
    let history = user.run(&format!("{stack} history pdf --from team")).stdout;
    user.run(&format!("{stack} restore pdf --from team --revision {}", history.split('\t').next().unwrap()));
    user.fails("-s git+team.git#path=typo --offline list", "no such folder");
}

#[test]
fn a_cache_that_cannot_be_written_is_a_warning() {
    let mut user = User::new();
    user.run("-s db=sqlite:skills.db new pdf --to db");
    user.write("file", "");
    user.variables.push(("SKILLSTACK_CACHE_DIR", "file".into()));
    assert!(user.run("-s db=sqlite:skills.db list").stderr.contains("layer db: cannot keep an offline copy"));
}

#[test]
fn gc_says_which_layers_keep_their_history() {
    let user = User::new();
    user.skill("a/pdf", "Lies in a folder.");
    user.run("-s sqlite:skills.db new pdf --to sqlite");
    user.run("-s sqlite:skills.db remove pdf --from sqlite");
    user.fails("-s sqlite:skills.db gc --older-than 0s", "`gc sqlite --older-than AGE`");
    assert_eq!(user.json("-s a -s sqlite:skills.db gc --older-than 0s")["kept"][0], "sqlite");
    assert_eq!(user.run("-s sqlite:skills.db gc").stderr, "");
    assert_ne!(user.run("-s sqlite:skills.db history pdf --from sqlite").stdout, "");
    assert_eq!(user.run("-s sqlite:skills.db gc sqlite --older-than 0s").stderr, "");
    user.exits(1, "-s sqlite:skills.db restore pdf --from sqlite");
}
