//! TLS, proxies, redirects and connections, in front of a real `git http-backend`.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use skillstack_core::{ErrorKind, backend::Change};
use skillstack_git::GitRepository;
use skillstack_test_support::GitServer;

use crate::support::*;

/// `me:secret`
const PROXY_LOGIN: &str = "Proxy-Authorization: Basic bWU6c2VjcmV0";

/// What a listener has noted of each connection since it was last asked.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<String>>>);

impl Seen {
    fn note(&self, text: &str) {
        self.0.lock().unwrap().push(text.to_owned());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn read_bytes(client: impl Read, count: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = client.take(count).read_to_end(&mut bytes);
    bytes
}

fn read_head(mut client: impl Read) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && (&mut client).take(1).read_to_end(&mut head).unwrap() == 1 {}
    String::from_utf8(head).unwrap()
}

fn at(scheme: &str, port: u16) -> GitRepository {
    repository(format!("{scheme}://127.0.0.1:{port}/skills.git")).token(GitServer::PASSWORD)
}

/// Serves over TLS with a new certificate, made the way people make a self-signed one. Gives the port.
fn behind_tls(certificate: &Path, answer: impl Fn(&mut dyn Socket) + Send + Sync + 'static) -> u16 {
    let key = certificate.with_extension("key");
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test".split(' '));
    openssl
        .args(["-addext", "subjectAltName=IP:127.0.0.1", "-out"])
        .arg(certificate)
        .arg("-keyout")
        .arg(&key);
    assert!(openssl.output().unwrap().status.success());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let (chain, key) = (CertificateDer::from_pem_file(certificate), PrivateKeyDer::from_pem_file(key));
    let config = config.unwrap().with_no_client_auth().with_single_cert(vec![chain.unwrap()], key.unwrap());
    let config = Arc::new(config.unwrap());
    listen(move |socket| {
        answer(&mut rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket));
    })
}

trait Socket: Read + Write {}
impl<T: Read + Write> Socket for T {}

fn git_behind_tls(certificate: &Path, server: &Arc<GitServer>) -> u16 {
    let server = server.clone();
    behind_tls(certificate, move |socket| server.answer(socket))
}

/// An HTTP proxy with a password, for one loopback port alone. Gives its address and each first head.
fn proxy_to(port: u16) -> (String, Seen) {
    let seen = Seen::default();
    let log = seen.clone();
    let own_port = listen(move |mut client| {
        let head = read_head(&client);
        log.note(&head);
        if !head.contains(PROXY_LOGIN) {
            return client.write_all(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        if head.starts_with("CONNECT") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        } else {
            server.write_all(head.as_bytes()).unwrap();
        }
        relay(&client, &server, u64::MAX);
    });
    (format!("127.0.0.1:{own_port}"), seen)
}

#[tokio::test]
async fn https_checks_the_certificate_and_its_name() {
    let Some(home) = own_home(&[("SSL_CERT_FILE", "~/trusted.pem")]) else { return };
    let server = Arc::new(server_with(&[skill("pdf", "1")]));
    let [trusted, stranger] =
        ["trusted.pem", "stranger.pem"].map(|it| git_behind_tls(&home.join(it), &server));
    let misnamed = repository(format!("https://localhost:{trusted}/skills.git")).token(GitServer::PASSWORD);
    for repository in [at("https", stranger), misnamed] {
        assert_fails(Client::new(repository).list().await, ErrorKind::Config, "certificate is not trusted");
    }
    assert_eq!(server.take_traffic().logins, [""; 0]);
    Client::new(at("https", trusted)).put("pdf", "2").await.unwrap();
    assert_eq!(Client::new(at("https", trusted)).notes("pdf").await, "2");
}

#[tokio::test]
async fn https_goes_through_a_tunnel_that_sees_no_token() {
    let Some(home) = own_home(&[("SSL_CERT_FILE", "~/trusted.pem")]) else { return };
    let port = git_behind_tls(&home.join("trusted.pem"), &Arc::new(server_with(&[skill("pdf", "1")])));
    let (proxy, seen) = proxy_to(port);
    let went_through = || {
        let (heads, start) = (seen.take(), format!("CONNECT 127.0.0.1:{port} HTTP/1.1"));
        assert!(heads.iter().all(|head| head.starts_with(&start) && !head.contains("\nAuthorization")));
        !heads.is_empty()
    };
    Client::new(at("https", port).proxy(format!("http://me:secret@{proxy}"))).put("pdf", "2").await.unwrap();
    assert!(went_through());

    fs::write(home.join(".gitconfig"), format!("[http]\nproxy = me:secret@{proxy}\n")).unwrap();
    assert!(Client::new(at("https", port)).notes("pdf").await == "2" && went_through());
    assert!(Client::new(at("https", port).proxy("")).notes("pdf").await == "2" && !went_through());

    let refused = at("https", port).proxy(format!("http://me:{}@{proxy}", GitServer::PASSWORD));
    assert_fails(Client::new(refused).list().await, ErrorKind::Denied, "the proxy refused");
    let malformed = at("https", port).proxy(format!("http://me:{}@", GitServer::PASSWORD));
    assert_fails(Client::new(malformed).list().await, ErrorKind::Config, "`proxy` setting is not valid");
}

#[tokio::test]
async fn plain_http_is_forwarded_by_a_proxy() {
    let server = server_with(&[skill("pdf", "1")]);
    let (proxy, seen) = proxy_to(server.port());
    Client::new(over_http(&server).proxy(format!("me:secret@{proxy}"))).put("pdf", "2").await.unwrap();
    let heads = seen.take();
    assert!(heads[0].starts_with(&format!("GET {}/info/refs?service=git-upload-pack ", server.url())));
    assert!(heads.iter().any(|head| head.starts_with(&format!("POST {}/git-receive-pack ", server.url()))));
    let anonymous = Client::new(over_http(&server).proxy(proxy));
    assert_fails(anonymous.list().await, ErrorKind::Denied, "the proxy refused");
}

#[tokio::test]
async fn a_socks_proxy_is_given_the_login_and_the_hosts_name() {
    let (server, seen) = (server_with(&[skill("pdf", "1")]), Seen::default());
    let (log, port) = (seen.clone(), server.port());
    let proxy = listen(move |client| {
        let counted = |skip: u64| {
            let length = read_bytes(&client, skip + 1)[skip as usize];
            String::from_utf8(read_bytes(&client, length.into())).unwrap()
        };
        let answer = |bytes: &[u8]| (&client).write_all(bytes).unwrap();
        counted(1);
        answer(&[5, 2]);
        let login = [counted(1), counted(0)].join(":");
        answer(&[1, 0]);
        log.note(&format!("{login}@{}", counted(4)));
        assert_eq!(read_bytes(&client, 2), port.to_be_bytes());
        answer(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        relay(&client, &TcpStream::connect(("127.0.0.1", port)).unwrap(), u64::MAX);
    });
    let named = repository(server.url_with_password().replace("127.0.0.1", "localhost"));
    let client = Client::new(named.proxy(format!("socks5h://me:secret@127.0.0.1:{proxy}")));
    assert_eq!(client.keys().await, ["pdf"]);
    assert_eq!(seen.take()[0], "me:secret@localhost");
}

#[tokio::test]
async fn a_redirect_never_leaves_tls() {
    let Some(home) = own_home(&[("SSL_CERT_FILE", "~/trusted.pem")]) else { return };
    let server = server_with(&[skill("pdf", "1")]);
    server.set_password(None);
    let moved = format!("HTTP/1.1 301 Moved\r\nLocation: {}/info/refs\r\n\r\n", server.url());
    let port = behind_tls(&home.join("trusted.pem"), move |socket| {
        read_head(&mut *socket);
        socket.write_all(moved.as_bytes()).and_then(|()| socket.flush()).unwrap();
    });
    assert_fails(Client::new(at("https", port)).list().await, ErrorKind::Config, "which is less safe");
    assert_eq!(server.take_traffic().served, [""; 0]);
}

/// Hands each connection to `server`, one request at a time, and hangs up unannounced after `most`.
/// `/old.git` has moved.
fn in_front_of(server: &Arc<GitServer>, most: usize) -> (u16, Seen) {
    let (server, seen) = (server.clone(), Seen::default());
    let log = seen.clone();
    let port = listen(move |mut client| {
        log.note("connected");
        for _ in 0..most {
            let head = read_head(&client);
            let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
            let request = [head.as_bytes(), &read_bytes(&client, length.unwrap_or(0))].concat();
            if head.starts_with("GET /old.git/") {
                let moved =
                    "HTTP/1.1 301 Moved\r\nLocation: /skills.git/info/refs\r\nContent-Length: 0\r\n\r\n";
                client.write_all(moved.as_bytes()).unwrap();
            } else {
                server.answer(OneRequest(&request, &client));
            }
        }
    });
    (port, seen)
}

struct OneRequest<'a>(&'a [u8], &'a TcpStream);

impl Read for OneRequest<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for OneRequest<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.1.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_renamed_repository_is_read_and_written_with_its_token() {
    let server = Arc::new(server_with(&[skill("pdf", "1")]));
    let (port, _) = in_front_of(&server, 20);
    let client =
        Client::new(repository(format!("http://127.0.0.1:{port}/old.git/")).token(GitServer::PASSWORD));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(client.notes("pdf").await, "2");
}

#[tokio::test]
async fn a_connection_is_used_again_until_the_server_drops_it() {
    let server = Arc::new(server_with(&[skill("pdf", "1")]));
    let [(kept, few), (dropped, many)] = [20, 1].map(|most| in_front_of(&server, most));
    for port in [kept, dropped] {
        assert_eq!(Client::new(at("http", port)).keys().await, ["pdf"]);
    }
    assert!(few.take().len() < many.take().len());
    Client::new(at("http", dropped)).put("pdf", "2").await.unwrap();
    assert_eq!(server.take_traffic().served.iter().filter(|it| *it == "git-receive-pack").count(), 1);
}

#[tokio::test]
async fn a_shallow_repository_is_read_and_written() {
    let server = server_with(&[skill("pdf", "1")]);
    let tip = server.commit_skills(&[skill("pdf", "2")]);
    fs::write(server.path().join("shallow"), format!("{tip}\n")).unwrap();
    let client = Client::new(over_http(&server));
    assert_eq!(client.notes("pdf").await, "2");
    client.put("pdf", "3").await.unwrap();
    assert_eq!(client.notes("pdf").await, "3");
}

#[tokio::test]
async fn a_large_push_first_finds_out_that_it_needs_a_login() {
    let (server, seen) = (server_with(&[skill("pdf", "1")]), Seen::default());
    server.set_password(None);
    let log = seen.clone();
    let port = listen(move |mut client| {
        let head = read_head(&client);
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        if head.starts_with("POST /skills.git/git-receive-pack") && !head.contains("\nAuthorization") {
            log.note(&format!("{length:?}"));
            let refusal = b"HTTP/1.1 401 Who\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
            read_bytes(&client, 4);
            return client.write_all(refusal).unwrap();
        }
        let request = [head.as_bytes(), &read_bytes(&client, length.unwrap_or(0))].concat();
        server.answer(OneRequest(&request, &client));
    });
    let large = skill("pdf", "2").with_files([noise("large", 2 << 20)]);
    Client::new(at("http", port)).change("pdf", Change::Replace(large)).await.unwrap();
    assert_eq!(seen.take(), ["Some(4)"]);
}

#[tokio::test]
async fn gits_settings_decide_on_a_redirect_and_on_the_proxy_after_it() {
    let Some(home) = own_home(&[]) else { return };
    let (old, new) = (GitServer::start(), server_with(&[skill("pdf", "1")]));
    old.answer_with(Some(&format!("302 Found\r\nLocation: {}/info/refs", new.url())));
    new.set_password(None);
    let ((proxy, seen), client) = (proxy_to(new.port()), Client::new(over_http(&old)));
    fs::write(home.join(".gitconfig"), format!("[http \"{}\"]\nproxy = me:secret@{proxy}", new.url()))
        .unwrap();
    assert!(client.keys().await == ["pdf"] && !seen.take().is_empty());
    fs::write(home.join(".gitconfig"), "[http]\nfollowRedirects = false").unwrap();
    assert_fails(client.list().await, ErrorKind::Config, "not followed");
}
