//! SSH against OpenSSH's server. Each test has a home folder of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use skillstack_core::{ErrorKind, backend::Change};
use skillstack_git::Credential;
use skillstack_test_support::{GitSshServer, generate_ssh_key};

use crate::support::*;

fn known_server(home: &Path) -> GitSshServer {
    let server = GitSshServer::start();
    server.commit_skills(&[skill("pdf", "1")]);
    fs::create_dir(home.join(".ssh")).unwrap();
    fs::write(home.join(".ssh/known_hosts"), server.known_hosts_line()).unwrap();
    server
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn a_key_reads_and_writes() {
    let Some(home) = own_home(&[]) else { return };
    let server = known_server(&home);
    let key = server.authorize_key("open sesame");
    let client = Client::new(repository(server.url()).ssh_key(&key, Some("open sesame")));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(client.notes("pdf").await, "2");
    client.undo("pdf").await;
    let text = Credential::ssh_key_text(fs::read_to_string(&key).unwrap(), Some("open sesame"));
    assert_eq!(Client::new(repository(server.url()).credential(text)).notes("pdf").await, "1");

    server.set_hook("pre-receive", "echo frozen; exit 1");
    assert_fails(client.put("pdf", "3").await, ErrorKind::Denied, "frozen");
    let other = repository(server.url().replace("skills", "other")).ssh_key(&key, Some("open sesame"));
    let said = "other.git' does not appear to be a git repository)";
    assert_fails(Client::new(other).list().await, ErrorKind::Config, said);

    fs::rename(server.path(), server.path().with_file_name("Équipe A.git")).unwrap();
    let spaced =
        repository(server.url().replace("skills.git", "Équipe A.git")).ssh_key(&key, Some("open sesame"));
    assert_eq!(Client::new(spaced).notes("pdf").await, "1");
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn a_shallow_repository_is_read_and_written_at_an_address_that_git_rewrites() {
    let Some(home) = own_home(&[]) else { return };
    let server = known_server(&home);
    let tip = server.commit_skills(&[skill("pdf", "2")]);
    fs::write(server.path().join("shallow"), format!("{tip}\n")).unwrap();
    fs::write(home.join(".gitconfig"), format!("[url \"{}\"]\ninsteadOf = team:skills.git\n", server.url()))
        .unwrap();
    let client = Client::new(repository("team:skills.git").ssh_key(server.authorize_key(""), None));
    assert_eq!(client.notes("pdf").await, "2");
    client.put("pdf", "3").await.unwrap();
    assert_eq!(client.notes("pdf").await, "3");
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn a_key_that_is_missing_locked_or_unknown_is_denied() {
    let Some(home) = own_home(&[]) else { return };
    let server = known_server(&home);
    let locked = server.authorize_key("open sesame");
    generate_ssh_key(&home.join("unknown"), "");
    assert_fails(Client::new(repository(server.url())).list().await, ErrorKind::Denied, "needs a login");
    let with_password = repository(server.url().replace('@', ":secret@"));
    assert_fails(Client::new(with_password).list().await, ErrorKind::Denied, "takes no password");
    for (key, passphrase) in [
        (home.join("missing"), None),
        (locked.clone(), None),
        (locked, Some("wrong")),
        (home.join("unknown"), None),
    ] {
        let client = Client::new(repository(server.url()).ssh_key(key, passphrase));
        assert_fails(client.list().await, ErrorKind::Denied, "");
    }
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn the_usual_key_files_are_tried_past_a_dead_agent_and_a_locked_key() {
    let Some(home) = own_home(&[("SSH_AUTH_SOCK", "~/agent")]) else { return };
    let server = known_server(&home);
    generate_ssh_key(&home.join(".ssh/id_ed25519"), "locked");
    generate_ssh_key(&home.join(".ssh/id_ecdsa"), "");
    fs::copy(server.authorize_key(""), home.join(".ssh/id_rsa")).unwrap();
    let client = Client::new(repository(server.url()));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(client.notes("pdf").await, "2");
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn the_agent_logs_in() {
    struct Agent(Child);
    impl Drop for Agent {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }

    let Some(home) = own_home(&[("SSH_AUTH_SOCK", "~/agent")]) else { return };
    let server = known_server(&home);
    let mut command = Command::new("ssh-agent");
    let mut agent =
        Agent(command.args(["-D", "-a"]).arg(home.join("agent")).stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(agent.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let client = Client::new(repository(server.url()));
    assert_fails(client.list().await, ErrorKind::Denied, "");
    assert!(Command::new("ssh-add").arg("-q").arg(server.authorize_key("")).status().unwrap().success());
    assert_eq!(client.notes("pdf").await, "1");
    let named = repository(server.url()).credential(Credential::ssh_agent());
    assert_eq!(Client::new(named).keys().await, ["pdf"]);
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn an_unknown_host_key_is_refused_unless_it_is_pinned() {
    let Some(home) = own_home(&[]) else { return };
    let server = GitSshServer::start();
    server.commit_skills(&[skill("pdf", "1")]);
    let with_key = repository(server.url()).ssh_key(server.authorize_key(""), None);
    assert_fails(Client::new(with_key.clone()).list().await, ErrorKind::Config, "host key");
    let wrong = with_key.clone().ssh_host_key("SHA256:other");
    assert_fails(Client::new(wrong).list().await, ErrorKind::Config, &server.fingerprint());
    assert_eq!(Client::new(with_key.ssh_host_key(server.fingerprint())).keys().await, ["pdf"]);
    assert!(!home.join(".ssh").exists());
}

#[tokio::test]
#[ignore = "needs sshd; run scripts/test"]
async fn a_server_that_stops_reading_a_push_is_quoted() {
    let Some(home) = own_home(&[]) else { return };
    let server = known_server(&home);
    server.git(&["config", "receive.maxInputSize", "100000"]);
    let client = Client::new(repository(server.url()).ssh_key(server.authorize_key(""), None));
    let large = Change::Replace(skill("pdf", "2").with_files([noise("big", 9 << 20)]));
    assert_fails(client.change("pdf", large).await, ErrorKind::Denied, "exceeds maximum allowed size");
}
