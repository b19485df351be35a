//! The stored layout: what the console shows, what people do to it there, and damage.

use std::time::Duration;

use skillstack_core::{
    ErrorKind, File, Package,
    backend::{Change, Context, SkillRepository, SkillWriter},
};

use crate::{
    fake::{Fake, GROUP, PARTS, Version},
    support::*,
};

fn part_ending(fake: &Fake, key: &str, end: &str) -> String {
    fake.state().ids(PARTS).into_iter().find(|id| id.starts_with(key) && id.ends_with(end)).unwrap()
}

fn edit(fake: &Fake, id: &str, from: &str, to: &str) {
    let content = fake.state().content(GROUP, id);
    assert!(content.contains(from));
    fake.state().paste(GROUP, id, &content.replace(from, to));
}

#[tokio::test]
async fn a_skill_without_files_is_its_plain_text() {
    let fake = Fake::start(Version::V2_5).await;
    put(&fake.repository(), &Package::new("pdf", skill_md("pdf", "1"))).await;
    assert_eq!(fake.state().content(GROUP, "pdf.md"), skill_md("pdf", "1"));
    assert_eq!(fake.state().ids(PARTS), ["_changed"]);
}

#[tokio::test]
async fn console_edits_keep_the_files_and_the_history() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    let first = put(&repository, &skill("pdf", "1")).await;
    put(&repository, &skill("pdf", "2")).await;
    edit(&fake, "pdf.md", "Read the notes", "Skim the notes");
    let edited = package(&repository, "pdf").await.unwrap();
    assert_eq!(edited.document().unwrap().instructions().trim(), "Skim the notes.");
    assert_eq!(edited.files(), skill("pdf", "2").files());

    let head = fake.state().content(GROUP, "pdf.md");
    fake.state().paste(GROUP, "clone.md", &head);
    assert_eq!(package(&repository, "clone").await.unwrap().files(), edited.files());
    assert_eq!(history(&repository, "clone").await, []);

    fake.state().paste(GROUP, "pdf.md", &skill_md("pdf", "pasted"));
    assert_eq!(package(&repository, "pdf").await.unwrap().files(), []);
    change(&repository, "pdf", Change::Restore(first)).await.unwrap();
    assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "1")));
    assert_eq!(history(&repository, "pdf").await.len(), 2);
}

#[tokio::test]
async fn what_is_too_large_for_one_request_travels_in_parts() {
    let fake = Fake::start(Version::V3_1).await;
    let repository = fake.repository();
    let long = Package::new("long", skill_md("long", "🚀") + &"说".repeat(340_000));
    let files = (0..10_000).map(|n| File::new(&format!("{}/{n}", "深".repeat(40)), n.to_string()).unwrap());
    let crowded = Package::new("crowded", skill_md("crowded", "1")).with_files(files);
    create_all(&repository, vec![long.clone(), crowded.clone()]).await;
    let listing = list(&repository).await.unwrap();
    assert_eq!(summary(&listing), ["crowded=1", "long=🚀"]);
    assert!(package_in(&repository, &listing, "long").await.unwrap() == long);
    let manifest = repository.load(listing.get("crowded").unwrap(), &Context::default()).await.unwrap();
    assert!(manifest.files.iter().map(|it| &it.path).eq(crowded.files().iter().map(|it| &it.path)));

    // Serving the edited excerpt would drop the rest of the instructions.
    edit(&fake, "long.md", "Read", "Skim");
    assert_eq!(summary(&list(&repository).await.unwrap())[1], "long!Damaged");
    change(&repository, "long", Change::Replace(long.clone())).await.unwrap();
    assert!(package(&repository, "long").await.unwrap() == long);
}

#[tokio::test]
async fn other_encodings_are_judged_by_their_bytes_until_the_text_is_edited() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    let gbk = Package::new("gbk", &b"---\ndescription: \xcb\xb5\xc3\xf7\n---\n"[..]);
    let utf16: Vec<u8> =
        format!("\u{feff}{}", skill_md("wide", "1")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    create_all(&repository, vec![gbk.clone(), Package::new("wide", utf16)]).await;
    assert_eq!(summary(&list(&repository).await.unwrap()), ["gbk!Invalid", "wide=1"]);
    assert_eq!(package(&repository, "gbk").await, Ok(gbk));
    edit(&fake, "wide.md", "description: 1", "description: 2");
    assert_eq!(package(&repository, "wide").await, Ok(Package::new("wide", skill_md("wide", "2"))));
}

#[tokio::test]
async fn only_the_parts_that_are_needed_are_fetched_and_each_once() {
    let fake = Fake::start(Version::V2_5).await;
    let files = (0..30).map(|n| File::new(&format!("{n:02}"), vec![n; 100]).unwrap());
    let stored = Package::new("pdf", skill_md("pdf", "1")).with_files(files);
    put(&fake.repository().with_part_bytes(1024).unwrap(), &stored).await;
    let (repository, cx) = (fake.repository(), &Context::default());
    let manifest = repository.load(&list(&repository).await.unwrap().entries()[0], cx).await.unwrap();
    fake.take_calls();
    assert_eq!(repository.read(&manifest, &manifest.files[15], cx).await.unwrap(), vec![15; 100]);
    assert_eq!(fake.take_calls().len(), 1);
    let all: Vec<_> = manifest.files.iter().map(|file| (&manifest, file)).collect();
    let read = repository.read_many(&all, cx).await;
    assert!(read.into_iter().map(Result::unwrap).eq(stored.files().iter().map(|file| file.bytes.clone())));
    assert_eq!(fake.take_calls().len(), 3);
}

#[tokio::test]
async fn a_damaged_part_costs_one_skill_until_it_is_published_again() {
    for version in DIALECTS {
        for end in [".0", ".m0"] {
            for damage in [None, Some("not base64!"), Some("AAAA"), Some(&*"A".repeat(2000))] {
                let fake = Fake::start(version).await;
                let repository = fake.repository();
                create_all(&repository, vec![crowded("bad"), skill("good", "1")]).await;
                let id = part_ending(&fake, "bad", end);
                match damage {
                    Some(content) => fake.state().paste(PARTS, &id, content),
                    None => fake.state().delete(PARTS, &id),
                }
                assert_fails(package(&repository, "bad").await, ErrorKind::Damaged, "bad.md");
                assert_eq!(package(&repository, "good").await, Ok(skill("good", "1")));
                put(&repository, &crowded("bad")).await;
                assert_eq!(package(&repository, "bad").await, Ok(crowded("bad")));
            }
        }
    }
}

#[tokio::test]
async fn a_damaged_head_costs_one_skill_and_keeps_its_name_and_parts() {
    for (from, to) in [("\"files\":{", "\"files\":"), (" -->", "")] {
        let fake = Fake::start(Version::V2_5).await;
        let repository = fake.repository();
        put(&repository, &skill("good", "1")).await;
        put(&repository, &skill("bad", "1")).await;
        change(&repository, "bad", Change::PutFile(File::new("SKILL.md", skill_md("named", "2")).unwrap()))
            .await
            .unwrap();
        edit(&fake, "bad.md", from, to);
        let listing = list(&repository).await.unwrap();
        assert_eq!(summary(&listing), ["bad!Damaged", "good=1"]);
        assert_eq!(listing.entries()[0].id().unwrap().as_str(), "named");
        assert_fails(package(&repository, "bad").await, ErrorKind::Damaged, "garbled");

        repository.collect_garbage(Some(Duration::ZERO), &Context::default()).await.unwrap();
        part_ending(&fake, "bad", ".0");
        change(&repository, "bad", Change::Remove).await.unwrap();
        assert_eq!(fake.state().ids(GROUP), ["good.md"]);
    }
}

#[tokio::test]
async fn impossible_sizes_in_a_head_are_refused_without_a_flood_of_requests() {
    for (from, to) in [("\"partBytes\":524288", "\"partBytes\":0"), ("\"size\":", "\"size\":999999999999")] {
        let fake = Fake::start(Version::V2_5).await;
        put(&fake.repository(), &crowded("pdf")).await;
        edit(&fake, "pdf.md", from, to);
        fake.take_calls();
        assert!(package(&fake.repository(), "pdf").await.is_err());
        assert!(fake.take_calls().len() < 10);
    }
}

#[tokio::test]
async fn a_clean_up_frees_old_leftovers_and_history_only_when_asked() {
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        let (repository, cx) = (fake.repository(), &Context::default());
        put(&repository, &skill("pdf", "1")).await;
        let old_listing = list(&repository).await.unwrap();
        put(&repository, &skill("pdf", "2")).await;
        let [old, young] = ["000000000001", "ffffffffffff"].map(|time| format!("pdf.{time}{:016}.0", 0));
        for id in [&old, &young, "someone-elses.yaml"] {
            fake.state().paste(PARTS, id, "AAAA");
        }
        assert_eq!(repository.collect_garbage(None, cx).await.unwrap().items, 1);
        assert!(!fake.state().ids(PARTS).contains(&old));
        assert_eq!(package_in(&repository, &old_listing, "pdf").await, Ok(skill("pdf", "1")));

        // The copy, the pointer to it and one part.
        assert_eq!(repository.collect_garbage(Some(Duration::ZERO), cx).await.unwrap().items, 3);
        assert_eq!((history(&repository, "pdf").await.len(), fake.state().ids(PARTS).len()), (0, 4));
        assert_fails(package_in(&repository, &old_listing, "pdf").await, ErrorKind::Changed, "pdf.md");
        assert_eq!(package(&repository, "pdf").await, Ok(skill("pdf", "2")));
    }
}

#[tokio::test]
async fn a_clean_up_spares_the_history_that_is_written_while_it_runs() {
    let fake = Fake::start(Version::V2_5).await;
    let repository = fake.repository();
    for version in ["1", "2"] {
        put(&repository, &skill("pdf", version)).await;
    }
    let mut has_scanned = false;
    fake.intercept(move |call, state| {
        has_scanned |= call.get("group") == PARTS;
        if has_scanned && call.get("group") == GROUP {
            state.paste(PARTS, "pdf.last", "rewritten");
        }
        None
    });
    repository.collect_garbage(Some(Duration::ZERO), &Context::default()).await.unwrap();
    assert_eq!(fake.state().content(PARTS, "pdf.last"), "rewritten");
}
