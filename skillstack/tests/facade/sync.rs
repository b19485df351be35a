//! Sync as a library. The command line's tests cover the rest.

use std::{fs, path::Path};

use skillstack::{
    ErrorKind, File, MemoryRepository, Package, SkillStack,
    sync::{Options, Plan, written_to},
};
use skillstack_core::folder::write_package;
use tempfile::{TempDir, tempdir};

/// The record of a run that was cut off on its way from `one` to `two`.
const FORMAT_1: &str = include_str!("format-1/sync.toml");

fn pdf(script: &'static str) -> Package {
    let script = File::new("run.sh", script).unwrap().executable(true);
    Package::new("pdf", "---\ndescription: Fills forms.\n---\n").with_files([script])
}

fn target_with(script: &'static str) -> TempDir {
    let target = tempdir().unwrap();
    write_package(&pdf(script), &target.path().join("pdf")).unwrap();
    fs::write(target.path().join(".skillstack-sync.toml"), FORMAT_1).unwrap();
    target
}

async fn plan(script: &'static str, target: &Path) -> Plan {
    let layer = MemoryRepository::from_iter([pdf(script)]);
    let stack = SkillStack::builder().layer("memory", layer).open_once().await.unwrap();
    // A host can run it on any thread.
    let target = target.to_owned();
    tokio::spawn(async move { Plan::new(&stack, [target], &Options::default()).await })
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn both_states_in_a_record_of_format_1_count_as_written_by_sync() {
    for (found, wanted) in [("one", "two"), ("two", "two"), ("two", "one"), ("two", "three")] {
        let target = target_with(found);
        let unfinished = plan(wanted, target.path()).await;
        assert!(!unfinished.is_current());
        tokio::spawn(async move { unfinished.apply().await }).await.unwrap().unwrap();
        assert_eq!(fs::read_to_string(target.path().join("pdf/run.sh")).unwrap(), wanted);
        assert!(plan(wanted, target.path()).await.is_current());
    }
    let refusal = plan("two", target_with("edited").path()).await.apply().await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn an_edit_after_the_plan_is_not_overwritten() {
    let target = target_with("one");
    let (planned, script) = (plan("two", target.path()).await, target.path().join("pdf/run.sh"));
    fs::write(&script, "now").unwrap();
    assert_eq!(planned.apply().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(fs::read_to_string(script).unwrap(), "now");
    assert_eq!(plan("two", target.path()).await.conflicts().count(), 1);
}

#[tokio::test]
async fn of_two_runs_at_once_one_writes_and_the_record_has_all_that_it_wrote() {
    let plan_for = async |name: &str, target: &Path| {
        let layer = MemoryRepository::from_iter([Package::new(name, "---\ndescription: A skill.\n---\n")]);
        let stack = SkillStack::builder().layer("memory", layer).open_once().await.unwrap();
        Plan::new(&stack, [target], &Options::default()).await.unwrap()
    };
    let target = tempdir().unwrap();
    let (a, b) = (plan_for("a", target.path()).await, plan_for("b", target.path()).await);
    let (winner, refusal) = match tokio::join!(a.apply(), b.apply()) {
        (Ok(()), Err(refusal)) => ("a", refusal),
        (Err(refusal), Ok(())) => ("b", refusal),
        both => panic!("{both:?}"),
    };
    assert!(refusal.message().starts_with("another sync"), "{refusal}");
    assert_eq!(written_to(target.path()).unwrap(), [winner]);
    assert_ne!(target.path().join("a").exists(), target.path().join("b").exists());

    // Two runs that want the same both succeed.
    let (one, two) = (plan_for("c", target.path()).await, plan_for("c", target.path()).await);
    assert_eq!(tokio::join!(one.apply(), two.apply()), (Ok(()), Ok(())));
    assert_eq!(written_to(target.path()).unwrap(), ["c"]);
}
