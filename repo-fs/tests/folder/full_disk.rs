//! Writes to a disk that fills up at each step of theirs.

use std::{fs, time::Duration};

use skillstack_core::{
    File, Package,
    backend::{Change, Key, SkillWriter},
};
use skillstack_test_support::SmallDisk;

use crate::scratch::{Scratch, put, skill_md};

const PAGE: usize = 4096;

#[tokio::test]
#[ignore = "needs user namespaces; run scripts/test"]
async fn a_write_that_does_not_fit_changes_nothing_and_the_trash_can_still_be_emptied() {
    let Some(disk) = SmallDisk::enter() else { return };
    let (old, new) = ("o".repeat(2 * PAGE), "n".repeat(2 * PAGE));
    let package =
        Package::new("pdf", skill_md("New.")).with_files([File::new("notes.md", new.clone()).unwrap()]);

    for change in [Change::Replace(package), put("notes.md", &new), Change::Remove] {
        disk.leave_free(1 << 20);
        let it = Scratch::within(disk.path());
        it.skill("pdf", "Old.").file("pdf/notes.md", &old);
        let before = Package::read(it.path("pdf")).unwrap().digest();

        let mut pages = 0;
        disk.leave_free(0);
        while let Err(error) = it.change("pdf", change.clone()).await {
            assert!(error.message().contains("No space left") && pages < 20, "{error}");
            assert_eq!(Package::read(it.path("pdf")).unwrap().digest(), before);
            assert_eq!(fs::read_dir(it.path(".skillstack/work")).unwrap().count(), 0);
            pages += 1;
            disk.leave_free((pages * PAGE) as u64);
        }
        assert!(pages > 0);
        assert_ne!(fs::read_to_string(it.path("pdf/notes.md")).unwrap_or_default(), old);

        disk.leave_free(1 << 20);
        it.undo("pdf").await;
        assert_eq!(Package::read(it.path("pdf")).unwrap().digest(), before);

        disk.leave_free(0);
        assert!(it.repository.collect_garbage(Some(Duration::ZERO), &it.cx).await.unwrap().items > 0);
        assert!(it.repository.history(&Key::new("pdf"), &it.cx).await.unwrap().is_empty());
    }
}
