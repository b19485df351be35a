//! Commits, pushes and history, beyond what every backend does.

use skillstack_core::{
    ErrorKind, FilePath, Layer, SaveOptions, SkillStack,
    backend::{Change, Expect, Key, Write},
};
use skillstack_test_support::{GitRemote, GitServer};
use tempfile::TempDir;

use crate::support::*;

fn paths(remote: &GitRemote) -> String {
    remote.git(&["ls-tree", "-r", "--name-only", "HEAD"]).replace('\n', " ")
}

#[tokio::test]
async fn a_batch_is_one_commit_with_its_author_and_message() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(over_http(&server).author("Release Bot", "bot@example.com"));
    let add = |name| Write::new(Key::new(name), Expect::Absent, Change::Replace(skill(name, "1")));
    let batch = ["a", "b"].map(|name| add(name).with_message("Publish two\n\nBecause."));
    client.writer().write(batch.into(), &client.cx).await.unwrap();
    assert_eq!(
        server.git(&["log", "-1", "--format=%an <%ae>: %B"]),
        "Release Bot <bot@example.com>: Publish two\n\nBecause."
    );
    client.put("a", "2").await.unwrap();
    client.put("a", "2").await.unwrap();
    assert_eq!(server.git(&["log", "--format=%s"]), "Replace a\nPublish two\nUpdate the skills");

    let version = client.writer().history(&Key::new("a"), &client.cx).await.unwrap().remove(0);
    assert_eq!(version.author.unwrap(), "Release Bot <bot@example.com>");
    assert_eq!(version.message.unwrap(), "Publish two");
    assert!(version.time.is_some());
    assert_fails(
        client.writer().write(vec![add("c"), add("c")], &client.cx).await,
        ErrorKind::Invalid,
        "twice",
    );
}

#[tokio::test]
async fn a_rejected_push_is_an_error_with_the_hooks_reason() {
    let server = server_with(&[skill("pdf", "1")]);
    server.set_hook("pre-receive", "echo 'Skills need a review.' >&2; exit 1");
    for repository in [over_http(&server), repository(GitRemote::url(&server))] {
        let client = Client::new(repository);
        assert_fails(client.put("pdf", "2").await, ErrorKind::Denied, "Skills need a review.");
        assert_eq!(client.notes("pdf").await, "1");
    }
}

#[tokio::test]
async fn a_lost_race_is_retried_unless_it_was_for_the_same_skill() {
    for is_local in [false, true] {
        for (rival, is_conflict) in [("other", false), ("pdf", true)] {
            let server = GitServer::start();
            let first = server.commit_skills(&[skill("pdf", "1")]);
            let second = server.commit_skills(&[skill("pdf", "1"), skill(rival, "rival")]);
            server.git(&["update-ref", "HEAD", &first]);
            // The rival's commit lands while the first push is under way.
            let land = format!(
                "unset GIT_QUARANTINE_PATH; git update-ref HEAD {second} {first} 2>/dev/null; exit 0"
            );
            server.set_hook("pre-receive", &land);
            let client =
                Client::new(if is_local { repository(GitRemote::url(&server)) } else { over_http(&server) });
            let written = client.put("pdf", "mine").await;
            if is_conflict {
                assert_fails(written, ErrorKind::Conflict, "has changed");
            } else {
                assert_eq!((written.map(drop), client.notes("pdf").await), (Ok(()), "mine".into()));
            }
            assert_eq!(client.notes(rival).await, "rival");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_writers_that_make_the_same_commit_one_wins() {
    let server = server_with(&[skill("pdf", "0")]);
    for repository in [over_http(&server), repository(GitRemote::url(&server))] {
        let [one, two] = [(); 2].map(|()| Client::new(repository.clone().subfolder("")));
        for _ in 0..10 {
            let read = one.writer().revision(&Key::new("pdf"), &one.cx).await.unwrap();
            let change = Change::Replace(skill("pdf", &fastrand::u64(..).to_string()));
            let (first, second) =
                tokio::join!(one.write("pdf", read.clone(), change.clone()), two.write("pdf", read, change));
            assert_fails(first.clone().and(second.clone()), ErrorKind::Conflict, "has changed");
            assert!(first.or(second).is_ok());
        }
    }
}

#[tokio::test]
async fn a_push_works_from_a_mirror_with_gaps_in_its_history() {
    let server = GitServer::start();
    let client = Client::new(over_http(&server));
    for version in 0..6 {
        server.commit_skills(&[skill("pdf", &version.to_string())]);
        if version % 2 == 1 {
            server.git(&["tag", &format!("v{version}")]);
            client.list().await.unwrap();
        }
    }
    server.take_traffic();
    client.put("pdf", "mine").await.unwrap();
    assert!(!server.take_traffic().served.contains(&"git-upload-pack".to_owned()));
    server.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn another_branch_gathers_writes_until_it_is_merged() {
    let (server, cache) = (server_with(&[skill("pdf", "1")]), TempDir::new().unwrap());
    let layer = Layer::new("git", over_http(&server).push_branch("review")).writable(true);
    let stack = SkillStack::builder().cache_dir(cache.path()).add_layer(layer).open_once().await.unwrap();
    let layer = stack.layer("git").unwrap();
    let save = async |name, version| {
        layer.save(vec![skill(name, version)], &SaveOptions::default().force(true)).await
    };
    let notes = |branch: &str, name: &str| server.git(&["show", &format!("{branch}:{name}/notes.md")]);
    for (name, version) in [("pdf", "2"), ("new", "1"), ("pdf", "3"), ("new", "2")] {
        save(name, version).await.unwrap();
        assert_eq!(notes("review", name), version);
    }
    assert_eq!((notes("main", "pdf"), stack.snapshot().len()), ("1".into(), 1));

    let read = stack.snapshot().load("pdf").await.unwrap().revision().clone();
    let edit =
        |path| vec![Write::new(Key::new("pdf"), Some(read.clone()).into(), Change::PutFile(file(path, "x")))];
    assert_fails(layer.write(edit("notes.md")).await, ErrorKind::Conflict, "merge that branch");
    layer.write(edit("more.md")).await.unwrap();
    assert_eq!(notes("review", "pdf"), "3");

    server.git(&["update-ref", "HEAD", "review"]);
    let moved_on = server.commit_skills(&[skill("pdf", "4")]);
    save("later", "1").await.unwrap();
    assert_eq!(server.git(&["rev-parse", "review^"]), moved_on);
}

#[tokio::test]
async fn what_is_not_part_of_a_skill_comes_back_with_it() {
    let server = GitServer::start();
    commit_files(
        &server,
        &[("s/pdf/SKILL.md", &skill_md("pdf", "1")), ("s/pdf/.env", "KEY=1"), ("README.md", "")],
    );
    let client = Client::new(over_http(&server).subfolder("s"));
    for change in [Change::Replace(skill("pdf", "2")), Change::Remove] {
        client.change("pdf", change).await.unwrap();
        assert!(!paths(&server).contains(".env") && client.list().await.is_ok());
        client.undo("pdf").await;
        assert_eq!(server.git(&["show", "HEAD:s/pdf/.env"]), "KEY=1");
    }
    assert_eq!(paths(&server), "README.md s/.gitkeep s/pdf/.env s/pdf/SKILL.md");
}

#[tokio::test]
async fn no_write_takes_the_place_of_another_skill_or_of_other_files() {
    let (server, text) = (GitServer::start(), skill_md("pdf", "1"));
    let commit = commit_files(
        &server,
        &[("SKILL.md", &text), ("tools/pdf/SKILL.md", &text), ("docs/a.md", ""), ("LICENSE", "")],
    );
    let client = Client::new(over_http(&server));
    for key in [".", "tools", "docs", "LICENSE", "LICENSE/below", "tools/pdf/within"] {
        assert_fails(client.put(key, "2").await, ErrorKind::Conflict, "");
    }
    assert_fails(client.change(".", Change::Remove).await, ErrorKind::Conflict, "tools/pdf");
    let into_other = Change::PutFile(file("tools/pdf/SKILL.md", "x"));
    assert_fails(client.change(".", into_other).await, ErrorKind::Invalid, "another skill");
    for key in ["../up", "/root", ".git", "a//b", "git~1"] {
        assert_fails(client.write(key, None, Change::Replace(skill("x", "1"))).await, ErrorKind::Invalid, "");
    }
    assert_eq!(server.git(&["rev-parse", "HEAD"]), commit);
    client.change(".", Change::PutFile(file("docs/a.md", "edited"))).await.unwrap();
}

#[tokio::test]
async fn edits_go_through_links_and_removals_do_not() {
    let (server, text) = (GitServer::start(), skill_md("pdf", "1"));
    commit_files(
        &server,
        &[
            ("real/skill.md", &text),
            ("real/notes.md", "-> ../s/shared/notes.md"),
            ("s/shared/notes.md", "1"),
            ("s/pdf", "-> ../real"),
        ],
    );
    let (client, before) = (Client::new(over_http(&server).subfolder("s")), paths(&server));
    let show = |path: &str| server.git(&["show", &format!("HEAD:{path}")]);
    client.change("pdf", Change::PutFile(file("SKILL.md", &skill_md("pdf", "2")))).await.unwrap();
    client.change("pdf", Change::PutFile(file("notes.md", "2"))).await.unwrap();
    assert_eq!((show("s/shared/notes.md"), paths(&server)), ("2".into(), before.clone()));
    assert!(show("real/skill.md").contains("Version 2"));

    client.change("pdf", Change::Remove).await.unwrap();
    assert_eq!(paths(&server), before.replace("s/pdf ", ""));
    client.undo("pdf").await;
    assert_eq!(show("s/pdf"), "../real");
    client.change("pdf", Change::DeleteFile(FilePath::new("notes.md").unwrap())).await.unwrap();
    assert_eq!(paths(&server), before.replace("real/notes.md ", ""));

    // Others may share the file behind the link, so a restore does not turn it back.
    let versions = client.writer().history(&Key::new("pdf"), &client.cx).await.unwrap();
    client.change("pdf", Change::Restore(versions.last().unwrap().revision.clone())).await.unwrap();
    assert_eq!((client.notes("pdf").await, show("s/shared/notes.md")), ("1".into(), "2".into()));
}

#[tokio::test]
async fn a_skill_that_was_removed_with_git_is_found_by_its_name() {
    let server = GitServer::start();
    commit_files(&server, &[("tools/documents/SKILL.md", &skill_md("PDF", "1"))]);
    // More than libgit2 names in one round of negotiation.
    let client = Client::new(over_http(&server));
    for version in 0..25 {
        server.commit_skills(&[skill("other", &version.to_string())]);
    }
    assert_eq!(client.writer().former_key("pdf", &client.cx).await, Ok(Key::new("tools/documents")));
    server.commit_skills(&[skill("other", "last")]);
    client.undo("tools/documents").await;
    assert_eq!(client.keys().await, ["other", "tools/documents"]);
}

#[tokio::test]
async fn a_folder_that_holds_a_linked_skill_is_kept_until_the_link_goes() {
    let (remote, outer, inner) = (GitRemote::empty(), skill_md("outer", "1"), skill_md("inner", "1"));
    commit_files(
        &remote,
        &[("outer/SKILL.md", &outer), ("outer/sub/SKILL.md", &inner), ("inner", "-> outer/sub")],
    );
    let client = Client::new(repository(remote.url()));
    assert_fails(client.change("outer", Change::Remove).await, ErrorKind::Conflict, "`inner`");
    assert_fails(client.put("outer", "2").await, ErrorKind::Conflict, "`inner`");
    client.change("inner", Change::Remove).await.unwrap();
    client.change("outer", Change::Remove).await.unwrap();
    assert_eq!(paths(&remote), "");
}

#[tokio::test]
async fn a_new_skill_is_not_put_beside_a_folder_of_its_name_in_another_case() {
    let remote = GitRemote::empty();
    commit_files(&remote, &[("docs/guide.md", "")]);
    let client = Client::new(repository(remote.url()));
    assert_fails(client.put("Docs", "1").await, ErrorKind::Conflict, "letter case");
    assert_eq!(paths(&remote), "docs/guide.md");
}
