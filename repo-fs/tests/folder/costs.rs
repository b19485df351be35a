//! What listing and loading cost, by counting.

use std::{fs, sync::Arc};

use skillstack_core::{SkillStack, folder::Folder};

use crate::scratch::{Scratch, skill_md};

/// Few enough that one thread lists them, which is the one that is counted.
const SKILLS: u64 = 30;

fn with_large_skills() -> Scratch {
    let (it, text) = (Scratch::new(), "Step.\n".repeat(10_000));
    for number in 0..SKILLS {
        it.file(&format!("{number}/SKILL.md"), &(skill_md("Large.") + &text));
        it.file(&format!("{number}/notes.md"), &text);
    }
    it
}

/// What `work` gives, and about how many bytes this thread read for it.
fn counting_bytes<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let count = || {
        let figures = fs::read_to_string("/proc/thread-self/io").unwrap();
        figures.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse::<u64>().ok()).unwrap()
    };
    let before = count();
    (work(), count() - before)
}

#[test]
fn listing_reads_the_start_of_each_skill_md_and_a_refresh_only_what_changed() {
    let it = with_large_skills();
    let folder = || Folder::open(it.repository.path(), &it.cx).unwrap();
    let (first, bytes) = counting_bytes(|| folder().list(None).unwrap());
    assert_eq!((first.entries().len() as u64, bytes / 1024), (SKILLS, SKILLS));

    it.file("7/SKILL.md", &(skill_md("Changed.") + &"Step.\n".repeat(10_000)));
    let (second, bytes) = counting_bytes(|| folder().list(Some(&first)).unwrap());
    let reused = first.entries().iter().zip(second.entries()).filter(|(a, b)| Arc::ptr_eq(a, b));
    assert_eq!((reused.count() as u64, bytes / 1024), (SKILLS - 1, 1));
}

#[tokio::test]
async fn an_unchanged_skill_is_not_parsed_or_hashed_again_and_an_edited_one_always_is() {
    let it = with_large_skills();
    let stack = SkillStack::builder().layer("mine", it.repository.clone()).open_once().await.unwrap();
    let load = async || stack.snapshot().load("7").await.unwrap();
    let first = load().await;
    let mut digests = vec![first.digest().await.unwrap()];

    let second = load().await;
    assert!(std::ptr::eq(first.instructions(), second.instructions()));
    // With its file gone, only a digest that was kept can be given.
    fs::remove_file(it.path("7/notes.md")).unwrap();
    assert_eq!(second.digest().await.unwrap(), digests[0]);

    for (path, text) in
        [("7/notes.md", "a"), ("7/notes.md", "b"), ("7/more/new.md", ""), ("7/SKILL.md", &skill_md("B."))]
    {
        it.file(path, text);
        let digest = load().await.digest().await.unwrap();
        assert_eq!(digest, skillstack_core::Package::read(it.path("7")).unwrap().digest());
        assert!(!digests.contains(&digest));
        digests.push(digest);
    }
}

#[test]
fn listing_makes_few_allocations_for_each_skill() {
    let it = with_large_skills();
    let folder = Folder::open(it.repository.path(), &it.cx).unwrap();
    let listing = folder.list(None).unwrap();
    let for_each_skill = |last| allocation_counter::measure(|| drop(folder.list(last))).count_total / SKILLS;
    let counts = (for_each_skill(None), for_each_skill(Some(&listing)));
    assert!(counts.0 <= 20 && counts.1 <= 9, "{counts:?}");
}
