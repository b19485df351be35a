//! What crosses the wire. Testing a connection and preparing a statement count as round trips.

use std::time::Duration;

use skillstack_core::backend::{Change, Manifest, SkillRepository, SkillWriter, Write};
use skillstack_sql::SqlRepository;
use skillstack_test_support::generate_skills;

use crate::{database::Database, proxy::Proxy, skills::*};

/// One connection that is open already, so that no login is counted.
async fn behind_proxy(mut database: Database) -> (Database, Proxy, SqlRepository) {
    let proxy = Proxy::to(&database).await;
    database.url.clone_from(&proxy.url);
    let repository = SqlRepository::from_pool(database.pool(1));
    repository.migrate(&cx()).await.unwrap();
    (database, proxy, repository)
}

pub async fn batches_take_a_few_round_trips(database: Database) {
    let (_database, proxy, repository) = behind_proxy(database).await;
    let ((), writing) = proxy.measure(create_all(&repository, generate_skills(300))).await;
    assert!(writing.round_trips <= 50, "{writing:?}");

    let listing = list(&repository).await;
    let entries: Vec<_> = listing.entries().iter().map(|entry| &**entry).collect();
    let (manifests, loading) = proxy.measure(repository.load_many(&entries, &cx())).await;
    let manifests: Vec<_> = manifests.into_iter().map(Result::unwrap).collect();
    assert!(loading.round_trips <= 15, "{loading:?}");

    let files: Vec<_> = manifests.iter().flat_map(|it| it.files.iter().map(move |file| (it, file))).collect();
    let (contents, reading) = proxy.measure(repository.read_many(&files, &cx())).await;
    assert!(contents.len() > 300 && contents.iter().all(Result::is_ok));
    assert!(reading.round_trips <= 15, "{reading:?}");

    let removal = |manifest: &Manifest| {
        Write::new(manifest.key.clone(), Some(manifest.revision.clone()).into(), Change::Remove)
    };
    let (removed, removing) =
        proxy.measure(repository.write(manifests.iter().map(removal).collect(), &cx())).await;
    assert!(removed.is_ok() && removing.round_trips <= 50, "{removing:?}");
    let (_, searching) = proxy.measure(repository.former_key("never there", &cx())).await;
    assert!(searching.round_trips <= 20, "{searching:?}");

    for version in 0..20 {
        put(&repository, "busy", &version.to_string()).await;
    }
    let (versions, recalling) = proxy.measure(repository.history(&repository.key_for("busy"), &cx())).await;
    assert!(versions.unwrap().len() == 19 && recalling.round_trips <= 6, "{recalling:?}");
    let (freed, cleaning) = proxy.measure(forget_history(&repository)).await;
    assert!(freed.items > 600 && cleaning.round_trips <= 30, "{cleaning:?}");
}

pub async fn listing_reads_no_body_and_no_unchanged_skill(database: Database) {
    let (_database, proxy, repository) = behind_proxy(database).await;
    create_all(&repository, generate_skills(500)).await;
    let (listing, first) = proxy.measure(list(&repository)).await;
    assert!(first.received < 500 * 500, "{first:?}");

    // The pool tests the connection as it leaves and as it comes back, which may be counted late.
    let (unchanged, again) = proxy.measure(refresh(&repository, &listing)).await;
    assert!(unchanged.is_none() && again.round_trips <= 4 && again.received < 1500, "{again:?}");

    put(&repository, "one-more", "1").await;
    let (changed, after) = proxy.measure(refresh(&repository, &listing)).await;
    assert!(changed.unwrap().entries().len() == 501 && after.received < 4000, "{after:?}");
}

pub async fn an_unchanged_refresh_waits_for_one_round_trip(database: Database) {
    put(&database.repository(), "a", "1").await;
    let proxy = Proxy::to(&database).await;
    let repository = SqlRepository::new(&proxy.url).unwrap();
    let listing = list(&repository).await;
    // sqlx tests a connection on its way back to the pool, which is counted but which nobody waits for.
    let mut fewest = usize::MAX;
    for _ in 0..5 {
        let refreshing = async {
            assert!(refresh(&repository, &listing).await.is_none());
            tokio::time::sleep(Duration::from_millis(100)).await;
        };
        fewest = fewest.min(proxy.measure(refreshing).await.1.round_trips);
    }
    assert!(fewest <= 2, "{fewest}");
}
