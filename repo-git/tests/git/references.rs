//! Branches, tags, commits and subfolders.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use skillstack_core::{
    ErrorKind,
    backend::{Change, SkillRepository},
};
use skillstack_git::GitRepository;
use skillstack_test_support::{GitRemote, GitServer, git_command};
use tempfile::TempDir;

use crate::support::*;

fn transports(server: &GitServer) -> [GitRepository; 2] {
    [over_http(server), repository(GitRemote::url(server))]
}

#[tokio::test]
async fn a_reference_names_a_branch_a_tag_or_a_commit() {
    let server = GitServer::start();
    let [one, two, three, _] =
        ["1", "2", "3", "4"].map(|version| server.commit_skills(&[skill("pdf", version)]));
    server.git(&["branch", "release/old", &two]);
    server.git(&["tag", "light", &two]);
    server.git(&["tag", "--annotate", "--message=Release", "v3", &three]);
    let upper = one.to_uppercase();
    for repository in transports(&server) {
        for (reference, version, commit) in [
            ("release/old", "2", &two),
            ("refs/heads/release/old", "2", &two),
            ("light", "2", &two),
            ("v3", "3", &three),
            (&one, "1", &one),
            (&upper, "1", &one),
            (&one[..8], "1", &one),
        ] {
            let client = Client::new(repository.clone().reference(reference));
            assert_eq!(client.list().await.unwrap().version.as_ref(), Some(commit), "{reference}");
            assert_eq!(client.offline().notes("pdf").await, version, "{reference}");
        }
        let tree = server.git(&["rev-parse", "HEAD^{tree}"]);
        for missing in ["nope", "abcdef12", &"a".repeat(40), &"a".repeat(64), "a b", "a:b", "*", &tree] {
            let listed = Client::new(repository.clone().reference(missing)).list().await;
            assert_fails(listed, ErrorKind::Config, missing);
        }
    }
}

#[tokio::test]
async fn a_pinned_commit_that_is_mirrored_needs_no_network() {
    let server = GitServer::start();
    let commit = server.commit_skills(&[skill("pdf", "1")]);
    let client = Client::new(over_http(&server));
    client.list().await.unwrap();
    server.stop();
    assert_eq!(client.beside(over_http(&server).reference(commit)).notes("pdf").await, "1");
}

#[tokio::test]
async fn a_tag_or_a_commit_cannot_be_written() {
    let server = server_with(&[skill("pdf", "1")]);
    server.git(&["tag", "v1"]);
    assert!(over_http(&server).reference(server.git(&["rev-parse", "HEAD"])).writer().is_none());
    let tagged = Client::new(over_http(&server).reference("v1"));
    assert_fails(
        tagged.write("new", None, Change::Replace(skill("new", "1"))).await,
        ErrorKind::ReadOnly,
        "tag",
    );
}

#[tokio::test]
async fn a_branch_is_followed_through_a_rewrite_and_missed_when_deleted() {
    let server = GitServer::start();
    let [one, _] = ["1", "2"].map(|version| server.commit_skills(&[skill("pdf", version)]));
    server.git(&["branch", "other"]);
    let client = Client::new(over_http(&server).reference("other"));
    assert_eq!(client.notes("pdf").await, "2");
    server.git(&["branch", "--force", "other", &one]);
    assert_eq!(client.notes("pdf").await, "1");
    server.git(&["branch", "-D", "other"]);
    assert_fails(client.list().await, ErrorKind::Config, "its branches include: main");
}

#[tokio::test]
async fn the_default_branch_may_have_any_name_or_be_unborn() {
    let trunk = GitServer::serving(GitRemote::with_options(&["--initial-branch=trunk"]));
    trunk.commit_skills(&[skill("pdf", "1")]);
    trunk.git(&["branch", "main"]);
    for (repository, version) in transports(&trunk).into_iter().zip(["2", "3"]) {
        Client::new(repository).put("pdf", version).await.unwrap();
        assert_eq!(trunk.git(&["show", "trunk:pdf/notes.md"]), version);
    }

    let empty = GitServer::serving(GitRemote::with_options(&["--initial-branch=master"]));
    let client = Client::new(over_http(&empty));
    assert_fails(client.list().await, ErrorKind::SourceMissing, "empty");
    client.put("pdf", "1").await.unwrap();
    assert_eq!(client.notes("pdf").await, "1");
}

#[tokio::test]
async fn a_branch_whose_name_is_not_utf8_is_passed_over() {
    // A panic that is caught would still be printed, and would end a program that aborts on one.
    let Some(_home) = own_home(&[]) else { return };
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1)
    }));
    let server = server_with(&[skill("pdf", "1")]);
    let mut git = git_command();
    git.current_dir(server.path()).arg("branch").arg(OsStr::from_bytes(b"caf\xe9"));
    // Some disks cannot hold the name, and then there is nothing to pass over.
    assert!(git.status().unwrap().success() || cfg!(target_os = "macos"));
    let client = Client::new(over_http(&server));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(client.notes("pdf").await, "2");

    let mut git = git_command();
    git.current_dir(server.path())
        .args(["symbolic-ref", "HEAD"])
        .arg(OsStr::from_bytes(b"refs/heads/caf\xe9"));
    if git.status().unwrap().success() && cfg!(target_os = "linux") {
        assert_eq!(client.notes("pdf").await, "1", "it can still be the default branch");
    }
}

#[tokio::test]
async fn a_subfolder_narrows_the_source() {
    let (server, text) = (GitServer::start(), skill_md("pdf", "1"));
    let commit =
        commit_files(&server, &[("a/b/pdf/SKILL.md", &text), ("other/SKILL.md", &text), ("file", "")]);
    let at = |path| over_http(&server).subfolder(path);
    for path in ["a/b", "/a/b/", "./a//b", r"a\b"] {
        assert_eq!(Client::new(at(path)).keys().await, ["pdf"]);
    }
    assert_fails(Client::new(at("new")).list().await, ErrorKind::SourceMissing, "new");
    assert_fails(Client::new(at("new").reference(commit)).list().await, ErrorKind::Config, "new");
    assert_fails(Client::new(at("file")).list().await, ErrorKind::Config, "not a folder");
    assert_fails(Client::new(at("a/../..")).list().await, ErrorKind::Config, "not within");
}

#[tokio::test]
async fn a_working_copy_is_read_as_committed_and_its_checked_out_branch_is_not_pushed_to() {
    let (remote, folder) = (GitRemote::empty(), TempDir::new().unwrap());
    remote.commit_skills(&[skill("pdf", "0")]);
    remote.commit_skills(&[skill("pdf", "1")]);
    let copy = folder.path().join("my skills é");
    assert!(
        git_command()
            .args(["clone", "-q", "--depth=1", &remote.url()])
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    std::fs::write(copy.join("pdf/notes.md"), "not committed").unwrap();

    let client = Client::new(repository(copy.to_str().unwrap()));
    assert_eq!(client.notes("pdf").await, "1");
    assert_fails(client.put("pdf", "2").await, ErrorKind::Denied, "checked out");
    let proposing = client.beside(client.repository.clone().push_branch("proposal"));
    proposing.put("pdf", "2").await.unwrap();
    proposing.undo("pdf").await;
    drop(folder);
    assert_eq!(client.offline().notes("pdf").await, "1");
}

#[tokio::test]
async fn a_sha256_repository_is_read_and_written() {
    let server = GitServer::serving(GitRemote::with_options(&["--object-format=sha256"]));
    for repository in transports(&server) {
        let client = Client::new(repository);
        client.put("pdf", "1").await.unwrap();
        client.put("pdf", "2").await.unwrap();
        client.undo("pdf").await;
        assert_eq!(client.notes("pdf").await, "1");
        assert_eq!(client.list().await.unwrap().version.unwrap().len(), 64);
    }
}

#[tokio::test]
async fn a_local_repository_may_have_a_colon_in_its_path_any_first_branch_and_a_broken_ref() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("backup 10:30.git");
    let git = |arguments: &[&str]| {
        assert!(git_command().arg("--git-dir").arg(&path).args(arguments).output().unwrap().status.success());
    };
    git(&["init", "--bare", "--initial-branch=trunk"]);
    let client = Client::new(repository(path.to_str().unwrap()));
    client.put("pdf", "1").await.unwrap();
    git(&["cat-file", "-e", "HEAD:pdf/SKILL.md"]);
    git(&["tag", "-a", "-m", "One", "v1"]);
    client.put("pdf", "2").await.unwrap();

    std::fs::write(path.join("refs/heads/broken"), "1".repeat(40) + "\n").unwrap();
    assert_eq!(client.notes("pdf").await, "2");
    assert_eq!(Client::new(client.repository.clone().reference("v1")).notes("pdf").await, "1");
    assert!(Client::new(client.repository.clone().reference("broken")).list().await.is_err());
}
