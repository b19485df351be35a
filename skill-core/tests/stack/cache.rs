//! The cache folder: skills as folders, and clean-up.

use std::fs;

use skillstack_core::{ErrorKind, File, Layer, SkillStack, backend::Locality};
use tempfile::tempdir;

use crate::{offline::*, support::*};

async fn collect_from_elsewhere(cache: &std::path::Path) -> u64 {
    SkillStack::builder()
        .cache_dir(cache)
        .open_once()
        .await
        .unwrap()
        .collect_garbage(None)
        .await
        .unwrap()
        .items
}

#[tokio::test]
async fn a_skill_becomes_one_folder_for_each_digest_that_lasts_while_a_snapshot_holds_it() {
    let script = File::new("scripts/run.sh", "echo old").unwrap().executable(cfg!(unix));
    let (layer, cache) = (Flaky::new([skill("pdf").with_files([script])]), tempdir().unwrap());
    let stack = over(&layer, cache.path()).open_once().await.unwrap();
    let turn = stack.snapshot();
    let folder = async || turn.load("pdf").await.unwrap().folder().await.unwrap();
    let mut folders = futures_util::future::join_all((0..8).map(|_| folder())).await;
    folders.dedup();
    let [old] = &folders[..] else { panic!("{folders:?}") };
    assert_eq!(
        skillstack_core::Package::read(old).unwrap().digest(),
        turn.load("pdf").await.unwrap().digest().await.unwrap()
    );

    layer.content.insert(with_notes("pdf", "new"));
    stack.refresh().await.unwrap();
    let new = stack.snapshot().load("pdf").await.unwrap().folder().await.unwrap();
    assert_eq!(collect_from_elsewhere(cache.path()).await, 0);
    assert_eq!(stack.collect_garbage(None).await.unwrap().items, 0);
    assert_eq!(fs::read_to_string(old.join("scripts/run.sh")).unwrap(), "echo old");

    drop(turn);
    assert_eq!(stack.collect_garbage(None).await.unwrap().items, 1);
    assert!(!old.exists() && new.exists());
}

#[tokio::test]
async fn clean_up_spares_the_copy_of_a_running_stack_and_files_that_are_not_ours() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    fs::create_dir_all(cache.path().join("skills/mine")).unwrap();
    over(&layer, cache.path()).open_once().await.unwrap().preload().await.unwrap();
    layer.content.insert(with_notes("csv", "newer"));

    let running = over(&layer, cache.path()).open_once().await.unwrap();
    assert_eq!(collect_from_elsewhere(cache.path()).await, 1, "the older csv");
    layer.set(DOWN);
    assert_eq!(notes(&running, "pdf").await.unwrap(), "p");
    drop(running);
    assert_eq!(collect_from_elsewhere(cache.path()).await, 2, "the listing and pdf");
    assert!(cache.path().join("skills/mine").exists());
}

#[tokio::test]
async fn clean_up_spares_the_copy_of_a_layer_whose_login_is_refused() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    over(&layer, cache.path()).open_once().await.unwrap().preload().await.unwrap();
    layer.set(Fault::Fails(ErrorKind::Denied));
    let optional = Layer::new("team", layer.clone()).optional(true);
    let refused =
        SkillStack::builder().cache_dir(cache.path()).add_layer(optional).open_once().await.unwrap();
    assert_eq!(refused.collect_garbage(None).await.unwrap().items, 0);
    layer.set(DOWN);
    assert_eq!(notes(&over(&layer, cache.path()).open_once().await.unwrap(), "pdf").await.unwrap(), "p");
}

#[tokio::test]
async fn the_cache_folder_stays_near_its_bound() {
    let (layer, cache) = (Flaky::at(Locality::Remote, []), tempdir().unwrap());
    let stack = over(&layer, cache.path()).disk_cache_bytes(100_000).open_once().await.unwrap();
    for round in 0..60 {
        layer.content.insert(with_notes("pdf", &format!("{round:10000}")));
        stack.refresh().await.unwrap();
        notes(&stack, "pdf").await.unwrap();
    }
    let bytes: u64 = files_below(cache.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!((50_000..130_000).contains(&bytes), "{bytes}");
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_enter_the_cache() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let cache = parent.path().join("cache");
    over(&remote(), &cache).open_once().await.unwrap();
    for folder in [cache.join("skillstack-cache-v1"), cache] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[tokio::test]
async fn a_folder_that_has_lost_files_gets_them_back() {
    let script = File::new("scripts/run.sh", "echo").unwrap().executable(cfg!(unix));
    let (layer, cache) = (Flaky::new([with_notes("pdf", "notes").with_files([script])]), tempdir().unwrap());
    let stack = over(&layer, cache.path()).open_once().await.unwrap();
    let pdf = stack.snapshot().load("pdf").await.unwrap();
    let folder = pdf.folder().await.unwrap();
    let damages: [&dyn Fn() -> std::io::Result<()>; 3] =
        [&|| fs::remove_dir_all(folder.join("scripts")), &|| fs::write(folder.join("notes.md"), ""), &|| {
            fs::remove_file(folder.join("SKILL.md"))
        }];
    for damage in damages {
        damage().unwrap();
        assert_eq!(pdf.folder().await.unwrap(), folder);
        assert_eq!(skillstack_core::Package::read(&folder).unwrap().digest(), pdf.digest().await.unwrap());
    }
}

#[tokio::test]
async fn the_record_of_leases_does_not_grow_when_a_tenant_opens_again_and_again() {
    let (layer, cache) = (Flaky::new([skill("pdf")]), tempdir().unwrap());
    let shared = SkillStack::builder().cache_dir(cache.path()).open_once().await.unwrap();
    for _ in 0..20 {
        let layer = layer.clone();
        let tenants = skillstack_core::Tenants::builder(&shared, move |_| Ok(layer.clone())).build();
        tenants.snapshot("a").await.unwrap().load("pdf").await.unwrap().folder().await.unwrap();
        tenants.evict("a").await;
        tokio::task::yield_now().await;
    }
    let record = files_below(cache.path()).into_iter().find(|path| path.ends_with("names")).unwrap();
    assert_eq!(fs::read_to_string(record).unwrap().lines().count(), 1);
}
