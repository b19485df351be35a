//! Logging in over HTTP, and keeping the secret.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use skillstack_core::{ErrorKind, backend::SkillRepository};
use skillstack_git::Credential;
use skillstack_test_support::GitServer;

use crate::support::*;

const PASSWORD: &str = GitServer::PASSWORD;

#[tokio::test]
async fn a_token_is_taken_in_every_form_and_kept_nowhere() {
    let server = server_with(&[skill("pdf", "1")]);
    for repository in [
        over_http(&server),
        repository(server.url()).token(format!("{PASSWORD}\n")),
        repository(server.url()).credential(Credential::password("tester", PASSWORD)),
        repository(server.url_with_password()),
        repository(server.url().replace("://", &format!("://{PASSWORD}@"))),
    ] {
        let client = Client::new(repository);
        client.put("new", &fastrand::u64(..).to_string()).await.unwrap();
        assert_eq!(client.notes("pdf").await, "1");
        assert_eq!(client.repository.origin().location(), server.url());
        assert!(!format!("{:?}", client.repository).contains(PASSWORD));
        for path in files_below(client.cache.path()) {
            let stored = format!("{path:?} {}", String::from_utf8_lossy(&fs::read(&path).unwrap()));
            assert!(!stored.contains(PASSWORD), "{path:?}");
        }
    }
    assert!(!format!("{:?}", Credential::password(PASSWORD, PASSWORD)).contains(PASSWORD));
}

#[tokio::test]
async fn a_wrong_token_is_offered_once_and_denied_even_with_a_mirror() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(repository(server.url_with_password()));
    client.list().await.unwrap();
    server.set_password(Some("another"));
    server.take_traffic();
    assert_fails(client.list().await, ErrorKind::Denied, "did not accept");
    assert_eq!(server.take_traffic().logins, [format!("tester:{PASSWORD}")]);
    assert_fails(client.put("pdf", "2").await, ErrorKind::Denied, "did not accept");
}

#[tokio::test]
async fn a_public_repository_needs_no_login_and_a_private_one_says_so() {
    let server = server_with(&[skill("pdf", "1")]);
    let client = Client::new(repository(server.url()));
    assert_fails(client.list().await, ErrorKind::Denied, "give a token");
    server.set_password(None);
    assert_eq!(client.keys().await, ["pdf"]);
}

#[tokio::test]
async fn the_callback_is_asked_again_for_each_call() {
    let server = server_with(&[skill("pdf", "1")]);
    let tokens = Arc::new(Mutex::new(vec!["renewed", PASSWORD]));
    let expected_url = server.url();
    let client = Client::new(repository(server.url()).credential_callback(move |url| {
        assert_eq!(url, expected_url);
        tokens.lock().unwrap().pop().map(Credential::token)
    }));
    assert_eq!(client.keys().await, ["pdf"]);
    server.set_password(Some("renewed"));
    assert_eq!(client.keys().await, ["pdf"]);
    assert_fails(client.list().await, ErrorKind::Denied, "needs a login");
}

#[tokio::test]
async fn a_redirect_to_another_server_gets_no_token() {
    let (old, new) = (GitServer::start(), server_with(&[skill("pdf", "1")]));
    old.answer_with(Some(&format!("302 Found\r\nLocation: {}/info/refs?service=git-upload-pack", new.url())));
    let client = Client::new(over_http(&old));
    assert_fails(client.list().await, ErrorKind::Denied, "redirects");
    new.set_password(None);
    assert_eq!(client.keys().await, ["pdf"]);
    assert_eq!(new.take_traffic().logins, [""; 0]);
}

#[tokio::test]
async fn a_server_that_takes_no_basic_login_gets_no_token() {
    let server = server_with(&[skill("pdf", "1")]);
    server.set_password(None);
    server.answer_with(Some("401 Who\r\nWWW-Authenticate: Negotiate"));
    assert_fails(Client::new(over_http(&server)).list().await, ErrorKind::Denied, "no Basic login");
    assert_eq!(server.take_traffic().logins, [""; 0]);
}

#[tokio::test]
async fn a_hook_that_repeats_the_token_does_not_leak_it() {
    let server = server_with(&[skill("pdf", "1")]);
    server.set_hook("pre-receive", &format!("echo 'token {PASSWORD} is read-only'; exit 1"));
    let written = Client::new(over_http(&server)).put("pdf", "2").await;
    assert_fails(written, ErrorKind::Denied, "token *** is read-only");
}

#[tokio::test]
async fn credential_helpers_are_asked_in_turn_but_not_after_a_given_token() {
    let Some(home) = own_home(&[]) else { return };
    let server = server_with(&[skill("pdf", "1")]);
    fs::write(home.join(".gitconfig"), "[credential]\nhelper = !true\nhelper = store\n").unwrap();
    fs::write(home.join(".git-credentials"), format!("http://me:{PASSWORD}@127.0.0.1:{}\n", server.port()))
        .unwrap();
    assert_eq!(Client::new(repository(server.url())).keys().await, ["pdf"]);
    let wrong = Client::new(repository(server.url()).token("wrong"));
    assert_fails(wrong.list().await, ErrorKind::Denied, "did not accept");
}

#[tokio::test]
async fn nothing_prompts_and_a_helper_that_hangs_is_ended() {
    use std::os::unix::fs::PermissionsExt;

    let Some(home) = own_home(&[("GIT_ASKPASS", "~/ask"), ("SSH_ASKPASS", "~/ask")]) else { return };
    let ask = home.join("ask");
    fs::write(&ask, format!("#!/bin/sh\ntouch ~/asked\necho {PASSWORD}\n")).unwrap();
    fs::set_permissions(&ask, PermissionsExt::from_mode(0o755)).unwrap();
    let server = server_with(&[skill("pdf", "1")]);
    for helper in ["!true", "!sleep 1000 && true"] {
        let config = format!("[core]\naskPass = {}\n[credential]\nhelper = {helper}\n", ask.display());
        fs::write(home.join(".gitconfig"), config).unwrap();
        let client = Client::new(repository(server.url()).timeout(Duration::from_secs(16)));
        assert_fails(client.list().await, ErrorKind::Denied, "needs a login");
    }
    assert!(!home.join("asked").exists());
}

#[tokio::test]
async fn the_users_url_rewrites_and_name_apply() {
    let Some(home) = own_home(&[]) else { return };
    let server = server_with(&[skill("pdf", "1")]);
    let alias = format!("http://127.0.0.1:{}/alias", server.port());
    let user = "[user]\nname = Configured\nemail = configured@example.com";
    let config = format!("[url \"{}\"]\ninsteadOf = {alias}\n{user}\n", server.url_with_password());
    fs::write(home.join(".gitconfig"), config).unwrap();
    let client = Client::new(repository(alias));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(server.git(&["log", "-1", "--format=%an"]), "Configured");
    server.set_password(Some("another"));
    assert_fails(client.list().await, ErrorKind::Denied, "refused");
}

#[tokio::test]
async fn the_users_rewrite_for_pushes_applies() {
    let Some(home) = own_home(&[]) else { return };
    let server = server_with(&[skill("pdf", "1")]);
    let config = format!("[url \"{}\"]\npushInsteadOf = {}\n", server.path().display(), server.url());
    fs::write(home.join(".gitconfig"), config).unwrap();
    let client = Client::new(over_http(&server));
    client.put("pdf", "2").await.unwrap();
    assert_eq!(client.notes("pdf").await, "2");
    assert!(!server.take_traffic().served.contains(&"git-receive-pack".to_owned()));

    let other = GitServer::start();
    for (elsewhere, kind) in [(other.url(), ErrorKind::Denied), ("no-push://".to_owned(), ErrorKind::Config)]
    {
        let config = format!("[url \"{elsewhere}\"]\npushInsteadOf = {}\n", server.url());
        fs::write(home.join(".gitconfig"), config).unwrap();
        let client = Client::new(repository(server.url_with_password()));
        assert_eq!(client.keys().await, ["pdf"]);
        assert_fails(client.put("pdf", "3").await, kind, "");
    }
    assert_eq!(other.take_traffic().logins, [""; 0]);
}
