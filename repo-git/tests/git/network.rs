//! Servers that fail, and the `git://` transport.

use std::{
    net::TcpStream,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use skillstack_core::{ErrorKind, LayerState, SkillStack, backend::Change};
use skillstack_test_support::{GitRemote, GitServer, SilentSocket, git_command};
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn each_failure_has_its_kind() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(repository(server.url_with_password()));
    for (head, kind) in [
        ("500 Broken", ErrorKind::Unavailable),
        ("503 Busy", ErrorKind::Unavailable),
        ("429 Slow down", ErrorKind::Unavailable),
        ("403 Forbidden", ErrorKind::Denied),
        ("401 Who\r\nProxy-Authenticate: Basic\r\nWWW-Authenticate: Basic", ErrorKind::Denied),
        ("407 Who\r\nProxy-Authenticate: Basic", ErrorKind::Denied),
        ("404 Not found", ErrorKind::Config),
        ("302 Nowhere", ErrorKind::Config),
        ("302 Again\r\nLocation: refs", ErrorKind::Config),
        ("302 Log in\r\nLocation: /login", ErrorKind::Config),
        ("302 Away\r\nLocation: file:///skills.git/info/refs", ErrorKind::Config),
        ("200 OK\r\nContent-Type: text/html", ErrorKind::Config),
    ] {
        server.answer_with(Some(head));
        assert_fails(client.list().await, kind, "");
    }
    server.answer_with(None);
    let folder = TempDir::new().unwrap();
    let [plain, absent] = ["", "absent"].map(|name| folder.path().join(name).display().to_string());
    for (url, words) in [
        (server.url_with_password().replace("skills", "other"), "no git repository"),
        (plain, "name the folder that holds it"),
        (absent, "absent; the path does not exist"),
    ] {
        assert_fails(Client::new(repository(url)).list().await, ErrorKind::Config, words);
    }
    server.stop();
    assert_fails(client.list().await, ErrorKind::Unavailable, "cannot be reached");
}

#[tokio::test]
async fn a_silent_socket_times_out_on_every_transport() {
    let Some(_home) = own_home(&[]) else { return };
    let socket = SilentSocket::on(0);
    for scheme in ["http", "https", "ssh", "git"] {
        let url = format!("{scheme}://127.0.0.1:{}/skills.git", socket.port());
        let client = Client::new(repository(url).timeout(Duration::from_millis(300)));
        assert_fails(client.list().await, ErrorKind::Unavailable, "did not answer within 300ms");
    }
}

#[tokio::test]
async fn a_stack_opens_from_the_mirror_while_the_server_is_down_and_then_recovers() {
    let (server, cache) = (server_with(&[skill("pdf", "1")]), TempDir::new().unwrap());
    let open = || SkillStack::builder().cache_dir(cache.path()).layer("git", over_http(&server)).open_once();
    drop(open().await.unwrap());
    server.stop();
    let stack = open().await.unwrap();
    assert_eq!(stack.health()[0].state, LayerState::Stale);
    assert_eq!(stack.snapshot().load("pdf").await.unwrap().read("notes.md").await.unwrap(), "1");

    let commit = server.commit_skills(&[skill("pdf", "2")]);
    server.restart();
    stack.refresh().await.unwrap();
    assert_eq!((stack.health()[0].state, &stack.health()[0].version), (LayerState::Fresh, &Some(commit)));
    server.set_password(Some("another"));
    assert_fails(open().await, ErrorKind::Denied, "layer git");
}

#[tokio::test]
async fn a_fetch_reports_its_progress() {
    let (server, cache) = (server_with(&[skill("pdf", "1")]), TempDir::new().unwrap());
    let last = Arc::new(Mutex::new(None));
    let seen = last.clone();
    let builder = SkillStack::builder().cache_dir(cache.path()).layer("git", over_http(&server));
    builder.on_progress(move |_, progress| *seen.lock().unwrap() = Some(progress)).open_once().await.unwrap();
    let progress = last.lock().unwrap().unwrap();
    assert_eq!((progress.unit, progress.done, progress.total), ("objects", 5, 5));
}

#[tokio::test]
async fn a_download_past_the_limit_is_stopped_and_leaves_nothing() {
    let server = server_with(&[skill("pdf", "1").with_files([noise("big", 2 << 20)])]);
    let client = Client::new(over_http(&server).download_limit(1 << 20));
    assert_fails(client.list().await, ErrorKind::TooLarge, "download_limit");
    assert!(files_below(client.cache.path()).iter().all(|file| file.metadata().unwrap().len() < 1000));
}

#[tokio::test]
async fn a_download_that_breaks_off_costs_nothing_that_was_mirrored() {
    let server = server_with(&[skill("pdf", "1")]);
    let target = server.port();
    let port =
        listen(move |client| relay(&client, &TcpStream::connect(("127.0.0.1", target)).unwrap(), 50_000));
    let client =
        Client::new(repository(format!("http://127.0.0.1:{port}/skills.git")).token(GitServer::PASSWORD));
    client.list().await.unwrap();
    server.commit_skills(&[skill("pdf", "2").with_files([noise("big", 100_000)])]);
    assert_fails(client.list().await, ErrorKind::Unavailable, "");
    assert_eq!(client.offline().notes("pdf").await, "1");
}

#[tokio::test]
async fn the_git_protocol_works() {
    let remote = GitRemote::empty();
    remote.commit_skills(&[skill("pdf", "1")]);
    let base = format!("--base-path={}", remote.path().parent().unwrap().display());
    let port = listen(move |socket| {
        let stdio = || Stdio::from(std::os::fd::OwnedFd::from(socket.try_clone().unwrap()));
        let daemon = ["daemon", "--inetd", "--export-all", "--log-destination=none", &base];
        git_command().args(daemon).stdin(stdio()).stdout(stdio()).stderr(Stdio::null()).status().unwrap();
    });
    let client = Client::new(repository(format!("git://127.0.0.1:{port}/skills.git")));
    assert_eq!(client.notes("pdf").await, "1");
    remote.commit_skills(&[skill("pdf", "2")]);
    assert_eq!(client.notes("pdf").await, "2");
    assert_fails(client.change("pdf", Change::Remove).await, ErrorKind::Denied, "takes no push");
    remote.git(&["config", "daemon.receivepack", "true"]);
    client.put("pdf", "3").await.unwrap();
    remote.git(&["config", "receive.maxInputSize", "100000"]);
    let large = Change::Replace(skill("pdf", "4").with_files([noise("big", 9 << 20)]));
    // The reset of the connection usually overtakes the server's reason.
    let said = client.change("pdf", large).await.unwrap_err().to_string();
    assert!(said.contains("may be too large") || said.contains("exceeds maximum allowed size"), "{said}");
    let other = Client::new(repository(format!("git://127.0.0.1:{port}/other.git")));
    assert_fails(other.list().await, ErrorKind::Config, "no git repository");
}
