use std::{fs, path::Path};

use skillstack_core::{ErrorKind, Layer, LayerState, SkillStack, StackBuilder, backend::Locality};
use tempfile::tempdir;

use crate::support::*;

pub fn remote() -> Flaky {
    Flaky::at(Locality::Remote, [with_notes("csv", "c"), with_notes("pdf", "p")])
}

pub fn over(layer: &Flaky, cache: &Path) -> StackBuilder {
    stack_of([("team", layer)]).cache_dir(cache)
}

pub async fn notes(stack: &SkillStack, name: &str) -> Result<String, ErrorKind> {
    let read = async { stack.snapshot().load(name).await?.read("notes.md").await };
    read.await.map(|bytes| String::from_utf8(bytes.into()).unwrap()).map_err(|error| error.kind())
}

pub fn files_below(folder: &Path) -> Vec<std::path::PathBuf> {
    let children = fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

#[tokio::test]
async fn a_start_during_an_outage_serves_what_was_last_seen_and_then_recovers() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    let first = over(&layer, cache.path()).open_once().await.unwrap();
    notes(&first, "pdf").await.unwrap();
    first.snapshot().load("csv").await.unwrap();
    drop(first);

    layer.set(DOWN);
    let stack = over(&layer, cache.path()).open_once().await.unwrap();
    assert_eq!(winners(&stack.snapshot()), ["csv@team", "pdf@team"]);
    assert!(matches!(&stack.health()[..], [it] if it.state == LayerState::Stale && it.age.is_some()));
    assert_eq!(notes(&stack, "pdf").await.unwrap(), "p");
    assert_eq!(notes(&stack, "csv").await, Err(ErrorKind::NotFetched));

    layer.set(Fault::None);
    let mut events = stack.events();
    assert_eq!(notes(&stack, "csv").await.unwrap(), "c");
    stack.refresh().await.unwrap();
    drop(stack);
    assert!(matches!(events.recv().await, Some(skillstack_core::Event::LayerRecovered { .. })));
    assert_eq!(events.recv().await, None, "no skill has changed");
}

#[tokio::test]
async fn a_refusal_is_never_answered_from_the_copy() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    over(&layer, cache.path()).open_once().await.unwrap();
    for kind in [ErrorKind::Denied, ErrorKind::Config] {
        layer.set(Fault::Fails(kind));
        assert_eq!(over(&layer, cache.path()).open_once().await.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn after_a_preload_an_offline_stack_has_everything_and_makes_no_call() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    let never_fetched = over(&layer, cache.path()).offline(true).open().await.unwrap_err();
    assert_eq!(never_fetched.kind(), ErrorKind::NotFetched);
    let preloaded = over(&layer, cache.path()).open_once().await.unwrap().preload().await.unwrap();
    assert_eq!((preloaded.skills, preloaded.failures), (2, vec![]));

    let calls = layer.calls();
    let stack = over(&layer, cache.path()).offline(true).open().await.unwrap();
    assert_eq!([notes(&stack, "csv").await.unwrap(), notes(&stack, "pdf").await.unwrap()], ["c", "p"]);
    assert_eq!(stack.refresh().await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(layer.calls(), calls);
}

#[tokio::test]
async fn a_database_keeps_a_copy_only_when_asked() {
    let (layer, cache) = (Flaky::at(Locality::Database, [with_notes("pdf", "p")]), tempdir().unwrap());
    notes(&over(&layer, cache.path()).open_once().await.unwrap(), "pdf").await.unwrap();
    assert_eq!(files_below(cache.path()).len(), 0);

    let asked = SkillStack::builder()
        .add_layer(Layer::new("db", layer.clone()).offline_copy(true))
        .cache_dir(cache.path());
    asked.clone().open_once().await.unwrap();
    layer.set(DOWN);
    assert_eq!(asked.open_once().await.unwrap().snapshot().len(), 1);
}

#[tokio::test]
async fn a_damaged_copy_is_never_served_and_is_rebuilt() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    let preload = async || over(&layer, cache.path()).open_once().await.unwrap().preload().await.unwrap();
    preload().await;
    for path in files_below(cache.path()) {
        let mut bytes = fs::read(&path).unwrap();
        bytes.last_mut().into_iter().for_each(|byte| *byte ^= 1);
        fs::write(path, bytes).unwrap();
    }
    let offline = over(&layer, cache.path()).offline(true);
    assert_eq!(offline.clone().open_once().await.unwrap_err().kind(), ErrorKind::NotFetched);
    preload().await;
    assert_eq!(notes(&offline.open_once().await.unwrap(), "pdf").await.unwrap(), "p");
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_fails_only_a_preload() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let stack = over(&remote(), not_a_folder.path()).open_once().await.unwrap();
    assert_eq!(notes(&stack, "pdf").await.unwrap(), "p");
    assert_eq!(stack.preload().await.unwrap_err().kind(), ErrorKind::Io);
}

/// Windows deletes no folder with an open file in it.
#[cfg(unix)]
#[tokio::test]
async fn a_cache_that_is_deleted_under_a_running_stack_comes_back() {
    let (layer, cache) = (remote(), tempdir().unwrap());
    let stack = over(&layer, cache.path()).open_once().await.unwrap();
    stack.preload().await.unwrap();
    fs::remove_dir_all(cache.path()).unwrap();
    stack.preload().await.unwrap();
    let offline = over(&layer, cache.path()).offline(true).open_once().await.unwrap();
    assert_eq!(notes(&offline, "pdf").await.unwrap(), "p");
}

#[tokio::test]
async fn a_listing_that_could_not_be_stored_is_a_warning_until_a_refresh_stores_it() {
    let (layer, parent) = (remote(), tempdir().unwrap());
    let (cache, aside) = (parent.path().join("cache"), parent.path().join("aside"));
    let stack = over(&layer, &cache).open_once().await.unwrap();
    fs::rename(&cache, &aside).unwrap();
    fs::write(&cache, "in the way").unwrap();
    layer.content.insert(skill("new"));
    stack.refresh().await.unwrap();
    assert!(stack.health()[0].warnings[0].message().contains("cannot keep an offline copy"));

    fs::remove_file(&cache).unwrap();
    fs::rename(&aside, &cache).unwrap();
    stack.refresh().await.unwrap();
    assert_eq!(stack.health()[0].warnings, []);
    assert_eq!(over(&layer, &cache).offline(true).open_once().await.unwrap().snapshot().len(), 3);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs user namespaces; run scripts/test"]
async fn a_full_or_read_only_cache_keeps_what_it_has_and_fails_no_read() {
    let Some(disk) = skillstack_test_support::SmallDisk::enter() else { return };
    let layer = remote();
    let stack = over(&layer, disk.path()).open_once().await.unwrap();
    stack.preload().await.unwrap();

    disk.leave_free(0);
    layer.content.insert(with_notes("pdf", "newer"));
    stack.refresh().await.unwrap();
    assert_eq!(notes(&stack, "pdf").await.unwrap(), "newer");
    assert!(stack.health()[0].warnings[0].message().contains("No space left"));
    assert_eq!(stack.preload().await.unwrap_err().kind(), ErrorKind::Io);
    drop(stack);

    disk.make_read_only();
    let offline = over(&layer, disk.path()).offline(true).open_once().await.unwrap();
    assert_eq!([notes(&offline, "csv").await.unwrap(), notes(&offline, "pdf").await.unwrap()], ["c", "p"]);
    assert_eq!(notes(&over(&layer, disk.path()).open_once().await.unwrap(), "pdf").await.unwrap(), "newer");
}
