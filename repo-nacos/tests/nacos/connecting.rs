//! Logins, dialects, retries, and servers that misbehave.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Redirect},
};
use futures_util::{StreamExt, future::join_all, stream};
use skillstack_core::{Bytes, ErrorKind};
use skillstack_nacos::{Dialect, NacosClient, NacosRepository};
use skillstack_test_support::SilentSocket;

use crate::{
    fake::{Fake, Fault, GROUP, PASSWORD, Version, answer},
    support::*,
};

fn logins(fake: &Fake) -> usize {
    fake.take_calls().iter().filter(|call| call.contains("/login")).count()
}

fn over(client: NacosClient) -> NacosRepository {
    NacosRepository::new(client, GROUP).unwrap()
}

#[tokio::test]
async fn making_a_repository_sends_nothing_and_a_source_string_logs_in() {
    let fake = Fake::start(Version::V2_5).await;
    let source = format!("nacos://tester:p@ss w%2Ford%231@127.0.0.1:{}/skills#namespace=prod", fake.port);
    let repository = NacosRepository::from_url(&source).unwrap();
    assert!(fake.take_calls().is_empty());
    put(&repository, &skill("pdf", "1")).await;
    assert_eq!(summary(&list(&repository).await.unwrap()), ["pdf=1"]);
    assert!(list(&fake.repository()).await.unwrap().entries().is_empty());
}

#[tokio::test]
async fn callers_share_one_login_until_its_token_is_refused_or_old() {
    let fake = Fake::start(Version::V3_1).await;
    let repository = fake.repository();
    let list_at_once =
        async || assert!(join_all((0..32).map(|_| list(&repository))).await.iter().all(Result::is_ok));
    list_at_once().await;
    assert_eq!(logins(&fake), 1);
    fake.state().tokens.clear();
    list_at_once().await;
    assert_eq!(logins(&fake), 1);

    fake.state().tokens.clear();
    fake.state().token_seconds = 1;
    list(&repository).await.unwrap();
    fake.state().token_seconds = 18000;
    tokio::time::sleep(Duration::from_secs(1)).await;
    fake.take_calls();
    list(&repository).await.unwrap();
    assert!(fake.take_calls()[0].contains("/login"));
}

#[tokio::test]
async fn refused_credentials_are_denied_without_a_flood_of_logins() {
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        assert_fails(list(&over(fake.anonymous())).await, ErrorKind::Denied, "needs a login");
        let stranger = over(fake.anonymous().with_login("Stranger", PASSWORD));
        assert_fails(list(&stranger).await, ErrorKind::Denied, "refused the user name");
        fake.take_calls();
        let repository = fake.repository();
        fake.state().password = "changed".into();
        for listed in join_all((0..32).map(|_| list(&repository))).await {
            assert_fails(listed, ErrorKind::Denied, "refused the user name or the password");
        }
        assert!(logins(&fake) <= 4);

        fake.state().password = PASSWORD.into();
        tokio::time::sleep(Duration::from_millis(1100)).await;
        list(&repository).await.unwrap();
        fake.intercept(|call, _| {
            answer(403, "authorization failed!").filter(|_| !call.route.ends_with("/login"))
        });
        assert_fails(list(&repository).await, ErrorKind::Denied, "permission");
    }
}

#[tokio::test]
async fn a_server_that_echoes_secrets_does_not_get_them_into_an_error() {
    for echoing_route in ["/v1/auth/users/login", "/v1/cs/configs"] {
        let fake = Fake::start(Version::V2_5).await;
        fake.intercept(move |call, _| {
            let echo = format!("\x1b[2J{PASSWORD} {:?}", call.header("authorization"));
            answer(500, &echo).filter(|_| call.route == echoing_route)
        });
        let error = assert_fails(list(&fake.repository()).await, ErrorKind::Unavailable, "HTTP 500");
        assert!([PASSWORD, "token-", "\x1b"].iter().all(|it| !error.message().contains(it)), "{error}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (fake, elsewhere) = (Fake::start(Version::V3_1).await, Fake::start(Version::V3_1).await);
    let target = format!("http://127.0.0.1:{}/nacos/v3/auth/user/login", elsewhere.port);
    fake.intercept(move |_, _| Some(Fault::Answer(Redirect::temporary(&target).into_response())));
    assert_fails(list(&fake.repository()).await, ErrorKind::Config, "redirects");
    assert!(elsewhere.take_calls().is_empty());
}

#[tokio::test]
async fn a_wrong_path_dialect_or_server_is_a_wrong_setting() {
    let fake = Fake::start(Version::V3_1).await;
    let astray = NacosClient::new(&format!("http://127.0.0.1:{}/wrong", fake.port)).unwrap();
    for client in
        [astray.clone(), astray.with_login("tester", PASSWORD), fake.client().with_dialect(Dialect::V1)]
    {
        assert_fails(list(&over(client)).await, ErrorKind::Config, "context path");
    }
    for page in ["<html>Welcome</html>", "{}", ""] {
        fake.intercept(move |_, _| answer(200, page));
        for client in [fake.client(), fake.anonymous(), fake.anonymous().with_dialect(Dialect::V1)] {
            assert_fails(list(&over(client)).await, ErrorKind::Config, "does not answer as Nacos does");
        }
    }
}

#[tokio::test]
async fn tls_on_a_plain_port_and_the_reverse_are_named() {
    let fake = Fake::start(Version::V2_5).await;
    let secure = NacosRepository::from_url(&format!("nacos+https://127.0.0.1:{}/skills", fake.port)).unwrap();
    assert_fails(list(&secure).await, ErrorKind::Config, "does not speak TLS on this port");
    fake.intercept(|_, _| answer(400, "Bad Request\r\nThis combination of host and port requires TLS.\r\n"));
    assert_fails(list(&fake.repository()).await, ErrorKind::Config, "add `+https`");
}

#[tokio::test]
async fn an_upgraded_server_is_followed() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    let listing = list(&repository).await.unwrap();
    fake.state().version = Version::V3_3;
    fake.state().paste(GROUP, "pdf.md", &skill_md("pdf", "1"));
    assert_eq!(summary(&relist(&repository, &listing).await.unwrap()), ["pdf=1"]);
}

#[tokio::test]
async fn a_busy_server_is_asked_again_a_few_times() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    put(&repository, &skill("pdf", "1")).await;
    let mut statuses = [409, 503, 0].into_iter().cycle();
    fake.intercept(move |_, _| {
        statuses.next().filter(|status| *status > 0).and_then(|status| answer(status, "busy"))
    });
    assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "1")));

    fake.intercept(|_, _| answer(503, "busy"));
    fake.take_calls();
    assert_fails(list(&repository).await, ErrorKind::Unavailable, "HTTP 503, busy");
    assert_eq!(fake.take_calls().len(), 5);
}

#[tokio::test]
async fn a_silent_or_absent_server_is_unavailable() {
    let socket = SilentSocket::on(0);
    let client = NacosClient::new(&format!("http://127.0.0.1:{}/nacos", socket.port())).unwrap();
    let hasty = over(client.clone().with_timeout(Duration::from_millis(200)));
    assert_fails(list(&hasty).await, ErrorKind::Unavailable, "did not answer");
    drop(socket);
    assert_fails(list(&over(client)).await, ErrorKind::Unavailable, "cannot be reached");
}

#[tokio::test]
async fn a_reply_without_end_is_cut_off() {
    let fake = Fake::start(Version::V2_5).await;
    let endless = |chunk: Bytes, pause: Duration| {
        let chunks = stream::repeat(chunk).then(move |chunk| async move {
            tokio::time::sleep(pause).await;
            Ok::<_, Infallible>(chunk)
        });
        Some(Fault::Answer(Body::from_stream(chunks).into_response()))
    };
    fake.intercept(move |_, _| endless(vec![b' '; 1 << 20].into(), Duration::ZERO));
    for client in [fake.client(), fake.anonymous().with_dialect(Dialect::V1)] {
        assert_fails(list(&over(client)).await, ErrorKind::TooLarge, "more than");
    }
    fake.intercept(move |_, _| endless(" ".into(), Duration::from_millis(10)));
    let hasty = over(fake.client().with_timeout(Duration::from_millis(200)));
    assert_fails(list(&hasty).await, ErrorKind::Unavailable, "did not");
}

/// Runs itself again in a process whose proxy variables name a socket that never answers.
#[tokio::test]
async fn loopback_is_not_sent_through_a_proxy() {
    const IS_CHILD: &str = "SKILLSTACK_TEST_BEHIND_PROXY";
    if std::env::var_os(IS_CHILD).is_some() {
        list(&Fake::start(Version::V2_5).await.repository()).await.unwrap();
        return;
    }
    let proxy = SilentSocket::on(0);
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "connecting::loopback_is_not_sent_through_a_proxy"])
        .envs(["HTTP_PROXY", "http_proxy"].map(|name| (name, format!("http://127.0.0.1:{}", proxy.port()))))
        .envs([("NO_PROXY", ""), ("no_proxy", ""), (IS_CHILD, "1")])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
