use std::{
    collections::HashMap,
    path::{Component, Path},
    sync::{Arc, Mutex},
    time::Duration,
};

use skillstack_core::{ErrorKind, SaveOptions, Tenants, TenantsBuilder};
use skillstack_test_support::eventually;

use crate::support::*;

type Stores = Arc<Mutex<HashMap<String, Flaky>>>;

async fn tenants_over(shared: &Flaky) -> (TenantsBuilder, Stores) {
    let (stack, stores) = (stack_of([("shared", shared)]).open().await.unwrap(), Stores::default());
    let held = stores.clone();
    let builder = Tenants::builder(&stack, move |key| {
        Ok(held.lock().unwrap().entry(key.to_string()).or_insert_with(|| Flaky::new([])).clone())
    });
    (builder, stores)
}

#[tokio::test]
async fn each_tenant_sees_its_own_skills_over_the_shared_ones() {
    let shared = Flaky::new([with_notes("pdf", "shared")]);
    let tenants = tenants_over(&shared).await.0.build();
    for key in ["a", "b"] {
        let packages = vec![with_notes("pdf", key), skill(&format!("secret-{key}"))];
        tenants.layer(key).await.unwrap().save(packages, &SaveOptions::default()).await.unwrap();
    }
    for (key, notes) in [("a", "a"), ("b", "b"), ("A", "shared")] {
        let snapshot = tenants.snapshot(key).await.unwrap();
        assert_eq!(snapshot.load("pdf").await.unwrap().read("notes.md").await.unwrap(), notes);
    }
    let before = tenants.snapshot("a").await.unwrap();
    assert_eq!(winners(&before), ["pdf@tenant", "secret-a@tenant"]);
    assert!(tenants.snapshot("a").await.unwrap().is_same(&before));

    shared.content.insert(skill("csv"));
    while tenants.snapshot("a").await.unwrap().is_same(&before) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(
        winners(&tenants.snapshot("a").await.unwrap()),
        ["csv@shared", "pdf@tenant", "secret-a@tenant"]
    );
}

#[tokio::test]
async fn a_key_is_one_folder_name_that_no_other_key_has_on_any_disk() {
    let (builder, stores) = tenants_over(&Flaky::new([])).await;
    let tenants = builder.build();
    let keys = [
        "acme", "Acme", "%41cme", "..", "../acme", "/etc", r"C:\x", "a\0", "con", ".git", "\u{e9}",
        "e\u{301}", " ",
    ];
    for key in keys {
        tenants.snapshot(key).await.unwrap();
    }
    for key in ["", &"x".repeat(201), &"X".repeat(100)] {
        assert_eq!(tenants.snapshot(key).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    let folders: std::collections::HashSet<String> =
        stores.lock().unwrap().keys().map(|it| it.to_lowercase()).collect();
    assert_eq!(folders.len(), keys.len());
    for folder in folders {
        let parts: Vec<_> = Path::new(&folder).components().collect();
        assert!(folder.is_ascii() && matches!(parts[..], [Component::Normal(_)]), "{folder}");
    }
}

#[tokio::test]
async fn a_tenant_whose_source_is_down_gets_an_error_and_not_the_shared_skills() {
    let (builder, stores) = tenants_over(&Flaky::new([skill("pdf")])).await;
    let own = Flaky::new([skill("pdf")]);
    stores.lock().unwrap().insert("a".into(), own.clone());
    let tenants = builder.build();
    own.set(DOWN);
    assert_eq!(tenants.snapshot("a").await.unwrap_err().kind(), ErrorKind::Unavailable);
    own.set(Fault::None);
    assert_eq!(winners(&tenants.snapshot("a").await.unwrap()), ["pdf@tenant"]);
}

#[tokio::test]
async fn open_tenants_follow_their_source_and_the_others_are_closed() {
    let (builder, stores) = tenants_over(&Flaky::new([])).await;
    let often = Duration::from_millis(20);
    let tenants = builder.capacity(5).configure(move |layer| layer.refresh_every(often)).build();
    for key in 0..50 {
        tenants.snapshot(&key.to_string()).await.unwrap();
    }
    // The shared stack's two tasks, the one that tidies, and one for each open tenant.
    let open = || tokio::runtime::Handle::current().metrics().num_alive_tasks() - 3;
    eventually("five tenants stay open", async || open() == 5).await;
    tenants.evict("48").await;
    eventually("the evicted tenant closes", async || open() == 4).await;

    let last = tenants.layer("49").await.unwrap();
    stores.lock().unwrap()["49"].content.insert(skill("late"));
    eventually("the late skill arrives", async || last.snapshot().len() == 1).await;
}

#[tokio::test]
async fn idle_tenants_close_while_nobody_asks_for_any() {
    let tenants = tenants_over(&Flaky::new([])).await.0.idle_time(Duration::from_millis(50)).build();
    tenants.snapshot("a").await.unwrap();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let with_tenant = tasks();
    eventually("the idle tenant closes", async || tasks() == with_tenant - 1).await;
}

#[tokio::test]
async fn tenants_on_a_hung_disk_leave_threads_for_the_shared_layers() {
    let (stack, disk) = (stack_of([("shared", &Flaky::new([]))]).open_once().await.unwrap(), Flaky::new([]));
    disk.set(Fault::Blocks);
    let on_disk = disk.clone();
    let tenants = Tenants::builder(&stack, move |_| Ok(on_disk.clone())).build();
    let open = |key: usize| {
        let tenants = tenants.clone();
        async move { tenants.snapshot(&key.to_string()).await }
    };
    let opening: tokio::task::JoinSet<_> = (0..600).map(open).collect();
    let blocked = || disk.state.blocked.load(std::sync::atomic::Ordering::SeqCst);
    eventually("every tenant waits for the disk", async || disk.calls()[0] == 600 && blocked() >= 64).await;

    stack.layer("shared").unwrap().save(vec![skill("pdf")], &SaveOptions::default()).await.unwrap();
    assert_eq!(blocked(), 64);
    disk.set(Fault::None);
    assert!(opening.join_all().await.iter().all(Result::is_ok));
}
