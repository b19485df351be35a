//! Servers that go away and come back.

use std::time::Duration;

use futures_util::future::join_all;
use skillstack_core::{ErrorKind, Layer, SkillStack, backend::SkillRepository};
use skillstack_sql::SqlRepository;
use skillstack_test_support::{PrivateServer, SilentSocket, eventually};
use tokio::time::timeout;

use crate::{database::Database, proxy::Proxy, skills::*};

pub async fn a_layer_recovers_from_each_outage(mut database: Database) {
    let server = PrivateServer::start(database.server.unwrap());
    database.url = server.url();
    let password = url::Url::parse(&database.url).unwrap().password().unwrap().to_owned();
    let (own, hosts) = (database.repository(), SqlRepository::from_pool(database.pool(2)));
    put(&own, "a", "0").await;
    let layer = Layer::new("db", hosts.clone()).refresh_every(Duration::from_millis(200));
    let stack = SkillStack::builder().add_layer(layer).open().await.unwrap();

    let fails = async |kind, words| {
        for repository in [&own, &hosts] {
            // The last outage may be remembered for a moment.
            eventually(words, async || {
                // sqlx alone would take 30 seconds.
                let listed = timeout(Duration::from_secs(25), repository.list(None, &cx())).await.unwrap();
                let error = listed.unwrap_err();
                assert!(!error.to_string().contains(&password));
                error.kind() == kind && error.message().contains(words)
            })
            .await;
        }
        assert!(stack.snapshot().get("a").is_some());
    };
    let recovers = async |version| {
        eventually("a write succeeds", async || try_put(&own, &skill("a", version)).await.is_ok()).await;
        eventually("the stack shows it", async || {
            stack.snapshot().get("a").unwrap().description() == format!("Version {version}.")
        })
        .await;
    };

    server.kill();
    fails(ErrorKind::Unavailable, "refused").await;
    let silent = SilentSocket::on(server.port());
    fails(ErrorKind::Unavailable, "did not answer").await;
    drop(silent);
    server.restart();
    recovers("1").await;

    server.change_password();
    fails(ErrorKind::Denied, "password").await;
    server.restore_password();
    recovers("2").await;
}

pub async fn connections_that_go_silent_are_replaced(database: Database) {
    let proxy = Proxy::to(&database).await;
    let repository = SqlRepository::new(&proxy.url).unwrap();
    put(&repository, "a", "1").await;
    join_all((0..3).map(|_| list(&repository))).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    proxy.silence_open_connections();
    assert_eq!(keys(&timeout(SOON, list(&repository)).await.unwrap()), ["a"]);
}
