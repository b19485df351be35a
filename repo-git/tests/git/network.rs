//! Servers that fail, proxies, TLS and the other transports.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use skillstack_core::{ErrorKind, LayerState, SkillStack, backend::Change};
use skillstack_test_support::{GitRemote, GitServer, SilentSocket, git_command};
use tempfile::TempDir;

use crate::support::*;

/// A tunnelling proxy for one loopback port alone. Gives its URL and the first line of each connection.
fn proxy_to(port: u16) -> (String, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let own_port = listen(move |mut client| {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && (&client).take(1).read_to_end(&mut head).unwrap() == 1 {}
        log.lock().unwrap().extend(String::from_utf8_lossy(&head).lines().next().map(String::from));
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        relay(&client, &server, u64::MAX);
    });
    (format!("http://127.0.0.1:{own_port}"), seen)
}

/// Passes bytes both ways, and hangs up once the server has sent `most`.
fn relay(mut client: &TcpStream, mut server: &TcpStream, most: u64) {
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut server.take(most), &mut client);
            let _ = client.shutdown(Shutdown::Both);
        });
        let _ = io::copy(&mut client, &mut server);
        let _ = server.shutdown(Shutdown::Both);
    });
}

#[tokio::test]
async fn each_failure_has_its_kind() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(repository(server.url_with_password()));
    for (head, kind) in [
        ("500 Broken", ErrorKind::Unavailable),
        ("503 Busy", ErrorKind::Unavailable),
        ("429 Slow down", ErrorKind::Unavailable),
        ("403 Forbidden", ErrorKind::Denied),
        ("404 Not found", ErrorKind::Config),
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
async fn https_checks_the_certificate_and_goes_through_a_proxy() {
    let Some(home) = own_home(&[("SSL_CERT_FILE", "~/trusted.pem")]) else { return };
    let server = Arc::new(server_with(&[skill("pdf", "1")]));
    let [trusted, stranger] = ["trusted", "stranger"].map(|name| {
        let (certificate, key) = (home.join(format!("{name}.pem")), home.join(format!("{name}.key")));
        let mut openssl = Command::new("openssl");
        openssl
            .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test".split(' '));
        openssl
            .args(["-addext", "subjectAltName=IP:127.0.0.1", "-out"])
            .arg(&certificate)
            .arg("-keyout")
            .arg(&key);
        assert!(openssl.output().unwrap().status.success());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
        let config = config
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap());
        let (config, server) = (Arc::new(config.unwrap()), server.clone());
        listen(move |socket| {
            server.answer(rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket,
            ));
        })
    });
    let at = |port| repository(format!("https://127.0.0.1:{port}/skills.git")).token(GitServer::PASSWORD);
    assert_fails(Client::new(at(stranger)).list().await, ErrorKind::Config, "certificate");
    assert_eq!(server.take_traffic().logins, [""; 0]);

    Client::new(at(trusted)).put("pdf", "2").await.unwrap();
    let (proxy, seen) = proxy_to(trusted);
    let tunnels = || std::mem::take(&mut *seen.lock().unwrap());
    let connect = format!("CONNECT 127.0.0.1:{trusted} HTTP/1.1");
    Client::new(at(trusted).proxy(&proxy)).put("pdf", "3").await.unwrap();
    assert!(tunnels().iter().filter(|line| **line == connect).count() >= 3);

    fs::write(home.join(".gitconfig"), format!("[http]\nproxy = {proxy}\n")).unwrap();
    assert_eq!(Client::new(at(trusted)).notes("pdf").await, "3");
    assert!(tunnels().contains(&connect));
    assert_eq!(Client::new(at(trusted).proxy("")).notes("pdf").await, "3");
    assert_eq!(tunnels(), [""; 0]);

    let malformed = format!("http://me:{}@", GitServer::PASSWORD);
    for repository in [over_http(&server).proxy(proxy), at(trusted).proxy(&malformed)] {
        assert_fails(Client::new(repository).list().await, ErrorKind::Config, "proxy");
    }
    fs::write(home.join(".gitconfig"), format!("[http]\nproxy = {malformed}\n")).unwrap();
    assert_fails(Client::new(at(trusted)).list().await, ErrorKind::Config, "not valid");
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
    assert!(client.change("pdf", Change::Remove).await.is_err());
    let other = Client::new(repository(format!("git://127.0.0.1:{port}/other.git")));
    assert_fails(other.list().await, ErrorKind::Config, "no git repository");
}
