//! The trash as it is stored. Every later version must open `format-1` as it is: never edit it.

use std::{
    fs,
    process::Command,
    time::{Duration, UNIX_EPOCH},
};

use skillstack_core::{
    ErrorKind, SkillStack,
    backend::{Key, SkillWriter},
};

use crate::scratch::{Scratch, skill_md};

#[tokio::test]
async fn every_version_of_a_format_1_trash_is_found_by_name_and_restored_whole() {
    let it = Scratch::new();
    fs::create_dir(it.path(".skillstack")).unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/folder/format-1/trash");
    assert!(Command::new("cp").args(["-R", fixture]).arg(it.path(".skillstack")).status().unwrap().success());
    let stack = SkillStack::builder().layer("mine", it.repository.clone()).open_once().await.unwrap();
    let layer = stack.layer("mine").unwrap();

    let history = layer.history("Kiln Log").await.unwrap();
    let seconds = history.iter().map(|it| it.time.unwrap().duration_since(UNIX_EPOCH).unwrap().as_secs());
    assert_eq!(Vec::from_iter(seconds), [1_798_848_000, 1_798_761_600]);

    for (name, revision, digest) in [
        ("Kiln Log", "b2b2", "a8db1c21237d2a773e72f13bc586685dc81741378da761c7f2b4cc60def48ad8"),
        ("Kiln Log", "a1a1", "019ac43da3932bb9f3e76b3f19993d04b21b0474485e60026e066bc0aa650ccd"),
        ("节气/提醒", "c3c3", "5374cb380c28aa1814ea87614579bdae9b93c9fe8eb85c2799e58e850783d571"),
    ] {
        layer.restore(name, Some(revision)).await.unwrap();
        let skill = stack.snapshot().load(name).await.unwrap();
        assert_eq!((skill.name(), skill.digest().await.unwrap().to_string().as_str()), (name, digest));
    }
    assert_eq!(it.text("pottery/kiln/notes.md~"), "Never part of the skill.\n");
}

#[tokio::test]
async fn a_newer_format_is_read_if_it_allows_that_and_else_refused_by_name() {
    let (it, key) = (Scratch::new(), Key::new("pdf"));
    let version = ".skillstack/trash/c35b21d6ca39aa7c/1700000000000000000";
    let record = |format: &str| {
        let rest = r#""key": "pdf", "name": "pdf", "revision": "r1", "replaced_at": 1700000000000000000"#;
        it.file(
            &format!("{version}/version.json"),
            &format!(r#"{{ {format}, {rest}, "whole_folder": true }}"#),
        );
    };
    it.skill(&format!("{version}/skill"), "Old.");
    for format in [r#""format": 1, "oldest_reader": 1"#, r#""format": 2, "oldest_reader": 1, "more": 0"#] {
        record(format);
        it.undo("pdf").await;
        assert_eq!(it.text("pdf/SKILL.md"), skill_md("Old."));
    }

    record(r#""format": 3, "oldest_reader": 2"#);
    let error = it.repository.history(&key, &it.cx).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Damaged && error.message().contains("format 3"), "{error}");
    let freed = it.repository.collect_garbage(Some(Duration::ZERO), &it.cx).await.unwrap();
    assert!(freed.items == 1 && freed.bytes > 0 && it.path(version).exists());
}
