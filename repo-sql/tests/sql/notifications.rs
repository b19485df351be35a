//! Postgres's LISTEN and NOTIFY.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use skillstack_core::{Layer, SkillStack, backend::SkillRepository};
use skillstack_sql::SqlRepository;
use skillstack_test_support::eventually;
use tokio::time::timeout;

use crate::{database::Database, skills::*};

pub async fn scopes_share_one_listening_connection(mut database: Database) {
    let (writer, name) = (database.repository(), database.name.clone());
    database.url += &format!("&application_name={name}");
    let listeners = format!("pg_stat_activity WHERE application_name = '{name}' AND query LIKE 'LISTEN%'");
    let pool = database.pool(1);
    let subscribe = async |scope: usize| {
        let repository = SqlRepository::from_pool(pool.clone()).scoped(&format!("{name}{scope}"));
        (repository.changes(&cx()).await.unwrap().unwrap(), repository)
    };
    let mut tenants = futures_util::future::join_all((0..1000).map(subscribe)).await;
    assert_eq!(database.count(&listeners).await, 1);

    put(&writer.scoped(&format!("{name}7")), "a", "1").await;
    assert_eq!(timeout(SOON, tenants[7].0.next()).await, Ok(Some(())));
    assert_eq!(tenants[8].0.next().now_or_never(), None);

    // Notifications may be lost with the connection, so the streams end and the stack starts over.
    database.sql(&format!("SELECT pg_terminate_backend(pid) FROM {listeners}")).await;
    assert_eq!(timeout(SOON, tenants[8].0.next()).await, Ok(None));
    let (mut changes, repository) = subscribe(8).await;
    put(&repository, "a", "1").await;
    assert_eq!(timeout(SOON, changes.next()).await, Ok(Some(())));

    drop(changes);
    let sessions = format!("pg_stat_activity WHERE application_name = '{name}' AND pid <> pg_backend_pid()");
    eventually("only the pool's connection is left", async || database.count(&sessions).await == 1).await;
}

pub async fn a_write_reaches_another_replicas_snapshot(database: Database) {
    let writer = database.repository();
    put(&writer, "a", "1").await;
    let never_polled = Layer::new("db", database.repository()).refresh_every(Duration::from_secs(3600));
    let stack = SkillStack::builder().add_layer(never_polled).open().await.unwrap();
    for name in ["b", "c"] {
        put(&writer, name, "1").await;
        eventually("the replica has the skill", async || stack.snapshot().get(name).is_some()).await;
    }
}
