//! Writes that are cut off, lose their answer or meet a rival.

use std::{sync::Arc, time::Duration};

use skillstack_core::{
    ErrorKind, File, Package,
    backend::{Change, Context, Key, SkillWriter, Write},
};
use tokio::sync::Notify;

use crate::{
    fake::{Fake, Fault, GROUP, PARTS, Version, answer},
    support::*,
};

#[tokio::test]
async fn a_write_cut_off_after_any_request_leaves_the_old_skill_or_the_new() {
    let (old, new) = (skill("pdf", "old"), skill("pdf", "new"));
    for version in DIALECTS {
        for (attempt, outcome) in [(Change::Replace(new.clone()), Some(&new)), (Change::Remove, None)] {
            let (mut allowed, mut is_finished) = (0, false);
            while !is_finished {
                let fake = Fake::start(version).await;
                let repository = fake.repository().with_part_bytes(1024).unwrap();
                let revision = put(&repository, &old).await;
                let cut = Arc::new(Notify::new());
                let (signal, mut count) = (cut.clone(), 0);
                fake.intercept(move |_, _| {
                    count += 1;
                    (count > allowed).then(|| signal.notify_one()).map(|()| Fault::Hang)
                });
                is_finished = tokio::select! {
                    written = change(&repository, "pdf", attempt.clone()) => written.map(|_| true).unwrap(),
                    () = cut.notified() => false,
                };
                fake.intercept(|_, _| None);

                let reader = fake.other_process();
                reader.collect_garbage(None, &Context::default()).await.unwrap();
                let listing = list(&reader).await.unwrap();
                let found = match listing.entries() {
                    [] => None,
                    _ => Some(package_in(&reader, &listing, "pdf").await.unwrap()),
                };
                let is_done = found.as_ref() == outcome;
                assert!(
                    is_done || (!is_finished && found.as_ref() == Some(&old)),
                    "after {allowed} requests"
                );
                assert_eq!(history(&reader, "pdf").await, Vec::from_iter(is_done.then(|| revision.clone())));
                change(&reader, "pdf", Change::Restore(revision)).await.unwrap();
                assert_eq!(package(&reader, "pdf").await.as_ref(), Ok(&old));
                allowed += 1;
            }
            assert!(allowed > 6);
        }
    }
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_made_once() {
    for fault in [|| Some(Fault::LoseAnswer), || answer(503, "busy")] {
        let fake = Fake::start(Version::V2_5).await;
        let repository = fake.repository();
        let first = put(&repository, &skill("pdf", "1")).await;
        let mut fault = fault();
        fake.intercept(move |call, _| fault.take_if(|_| call.is_publish_of("pdf.md")));
        put(&repository, &skill("pdf", "2")).await;
        assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "2")));
        assert_eq!(history(&repository, "pdf").await, [first]);
    }
}

#[tokio::test]
async fn compare_and_set_stops_a_rival_at_the_last_moment_and_leaves_no_parts() {
    for version in DIALECTS {
        for (exists, attempt) in [
            (false, Change::Replace(skill("pdf", "2"))),
            (true, Change::Replace(skill("pdf", "2"))),
            (true, Change::Remove),
        ] {
            let fake = Fake::start(version).await;
            let repository = fake.repository();
            if exists {
                put(&repository, &skill("pdf", "1")).await;
            }
            let parts = fake.state().ids(PARTS);
            fake.intercept(|call, state| {
                if call.is_publish_of("pdf.md") {
                    state.paste(GROUP, "pdf.md", &skill_md("pdf", "rival"));
                }
                None
            });
            assert_fails(change(&repository, "pdf", attempt).await, ErrorKind::Conflict, "pdf.md");
            assert_eq!(summary(&list(&repository).await.unwrap()), ["pdf=rival"]);
            assert_eq!(fake.state().ids(PARTS), parts);
        }
    }
}

#[tokio::test]
async fn without_compare_and_set_a_rival_is_noticed_before_and_after_the_commit() {
    for is_before in [true, false] {
        let fake = Fake::start(Version::V2_2).await;
        let mut was_published = false;
        fake.intercept(move |call, state| {
            if was_published || (is_before && call.get("dataId").ends_with(".0")) {
                state.paste(GROUP, "pdf.md", &skill_md("pdf", "rival"));
            }
            was_published = call.is_publish_of("pdf.md");
            None
        });
        let written = change(&fake.repository(), "pdf", Change::Replace(skill("pdf", "1"))).await;
        assert_fails(written, ErrorKind::Conflict, "pdf.md");
        assert_eq!(fake.state().content(GROUP, "pdf.md"), skill_md("pdf", "rival"));
    }
}

#[tokio::test]
async fn a_rival_is_also_noticed_when_a_whole_batch_is_read_back() {
    let fake = Fake::start(Version::V2_2).await;
    fake.intercept(|call, state| {
        if call.is_publish_of("s39.md") {
            state.paste(GROUP, "s3.md", &skill_md("s3", "rival"));
        }
        None
    });
    let creation =
        |name: String| Write::new(Key::new(&*name), None.into(), Change::Replace(skill(&name, "1")));
    let batch = (0..40).map(|number| creation(format!("s{number}"))).collect();
    let written = fake.repository().write(batch, &Context::default()).await;
    assert_fails(written, ErrorKind::Conflict, "s3.md");
}

#[tokio::test]
async fn a_server_with_broken_compare_and_set_can_be_written() {
    let fake = Fake::start(Version::V2_3).await;
    for version in ["1", "2"] {
        put(&fake.repository(), &skill("pdf", version)).await;
    }
    assert_eq!(package(&fake.repository(), "pdf").await, Ok(skill("pdf", "2")));
}

#[tokio::test]
async fn a_server_that_stores_nothing_is_found_out() {
    let fake = Fake::start(Version::V2_5).await;
    fake.intercept(|call, _| answer(200, "true").filter(|_| !call.get("content").is_empty()));
    let written = change(&fake.repository(), "pdf", Change::Replace(skill("pdf", "1"))).await;
    assert_fails(written, ErrorKind::Io, "does not show it");
}

#[tokio::test]
async fn a_batch_leaves_one_notice_even_if_it_fails_half_way() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    fake.intercept(|call, _| answer(400, "no").filter(|_| call.is_publish_of("s20.md")));
    let creation =
        |name: String| Write::new(Key::new(&*name), None.into(), Change::Replace(skill(&name, "1")));
    let batch = (0..40).map(|number| creation(format!("s{number}"))).collect();
    assert_fails(repository.write(batch, &Context::default()).await, ErrorKind::Io, "s20.md");
    assert_eq!(fake.take_calls().iter().filter(|call| call.ends_with("_changed")).count(), 1);
    assert_eq!(package(&repository, "s0").await, Ok(skill("s0", "1")));

    for keys in [vec!["twice", "twice"], vec!["a/b"], vec![""]] {
        let batch = keys.into_iter().map(|key| creation(key.to_owned())).collect();
        assert_fails(repository.write(batch, &Context::default()).await, ErrorKind::Invalid, "");
    }
}

#[tokio::test]
async fn what_has_not_changed_is_not_written_again() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    let revision = put(&repository, &skill("pdf", "1")).await;
    fake.take_calls();
    assert_eq!(put(&repository, &skill("pdf", "1")).await, revision);
    assert!(fake.take_calls().iter().all(|call| call.starts_with("GET")));

    let edit = File::new("SKILL.md", skill_md("pdf", "2")).unwrap();
    change(&repository, "pdf", Change::PutFile(edit.clone())).await.unwrap();
    assert!(!fake.take_calls().iter().any(|call| call.ends_with(".0")));
    // The history that goes shares its parts with the skill that stays.
    repository.collect_garbage(Some(Duration::ZERO), &Context::default()).await.unwrap();
    assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "1").with_files([edit])));
}

#[tokio::test]
async fn a_very_long_folder_name_is_kept() {
    let fake = Fake::start(Version::V3_1).await;
    let (repository, name) = (fake.repository(), "长🎏".repeat(60));
    let stored =
        Package::new(&name, "---\ndescription: Long.\n---\n").with_files(skill("pdf", "1").files().to_vec());
    put(&repository, &stored).await;
    let added = File::new("added", "").unwrap();
    change(&repository, &name, Change::PutFile(added.clone())).await.unwrap();
    assert_eq!(
        package(&repository, repository.key_for(&name).as_str()).await,
        Ok(stored.with_files([added]))
    );
}

#[tokio::test]
async fn a_removed_skill_is_found_by_its_name_whatever_its_key() {
    let cx = &Context::default();
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        let repository = fake.repository();
        for key in ["PDF", "pasted", "pdf", "Pdf"] {
            let revision = change(&repository, key, Change::Replace(skill("PDF", key))).await.unwrap();
            change(&repository, key, Change::Remove).await.unwrap();
            repository.collect_garbage(None, cx).await.unwrap();
            for name in ["pdf", "PDF"] {
                assert_eq!(repository.former_key(name, cx).await.unwrap().as_str(), key);
            }
            assert_eq!(history(&repository, key).await, [revision.unwrap()]);
            // Removals are ordered by the millisecond.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        repository.collect_garbage(Some(Duration::ZERO), cx).await.unwrap();
        assert_eq!(repository.former_key("pdf", cx).await.unwrap().as_str(), "pdf");
    }
}
