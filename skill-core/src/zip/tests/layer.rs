use std::fs;

use super::*;
use crate::{
    Package, SkillStack,
    backend::{Alphabet, escape_name},
    testing::Fixture,
};

async fn fixture(skills: Vec<Package>) -> Fixture {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for skill in &skills {
        let folder = escape_name(skill.folder_name(), Alphabet::Folder);
        let files = skill.files().iter().map(|file| (file.path.as_str(), &file.bytes, file.executable));
        for (path, bytes, executable) in files.chain([("SKILL.md", skill.skill_md(), false)]) {
            let options = SimpleFileOptions::default().system(System::Unix).unix_permissions(if executable {
                0o755
            } else {
                0o644
            });
            writer.start_file(format!("{folder}/{path}"), options).unwrap();
            writer.write_all(bytes).unwrap();
        }
    }
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("skills.zip");
    fs::write(&path, writer.finish().unwrap().into_inner()).unwrap();
    Fixture::new(ZipRepository::new(path)).with_guard(scratch)
}

crate::testing::reader_suite!(fixture);

#[tokio::test]
async fn a_replaced_zip_is_followed_and_a_broken_one_leaves_the_layer_stale() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("pdf.skill");
    let open = || SkillStack::builder().layer("zip", ZipRepository::new(&path)).open_once();
    assert_eq!(open().await.unwrap_err().kind(), ErrorKind::SourceMissing);

    fs::write(&path, archive(&[("SKILL.md", SKILL), ("notes", b"one")])).unwrap();
    let stack = open().await.unwrap();
    let before = stack.snapshot().load("pdf").await.unwrap();
    assert!(!stack.health()[0].writable);

    fs::write(&path, archive(&[("SKILL.md", SKILL), ("notes", b"second")])).unwrap();
    stack.refresh().await.unwrap();
    assert_eq!(before.read("notes").await.unwrap(), "one");

    fs::write(&path, "PK, and half a download").unwrap();
    assert!(stack.refresh().await.unwrap_err().message().contains("not a whole zip"));
    assert_eq!(stack.snapshot().load("pdf").await.unwrap().read("notes").await.unwrap(), "second");
}

#[tokio::test]
async fn a_replaced_zip_leaves_memory_though_some_of_its_skills_stay() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("skills.zip");
    let repository = ZipRepository::new(&path);
    let current = repository.current.clone();
    fs::write(&path, archive(&[("a/SKILL.md", SKILL)])).unwrap();
    let stack = SkillStack::builder().layer("zip", repository).open_once().await.unwrap();
    stack.snapshot().load("a").await.unwrap();
    let first = Arc::downgrade(&current.load_full().unwrap().zip.directory);

    fs::write(&path, archive(&[("a/SKILL.md", SKILL), ("b/SKILL.md", SKILL)])).unwrap();
    stack.refresh().await.unwrap();
    assert!(stack.snapshot().load("a").await.is_ok() && first.upgrade().is_none());
}

#[tokio::test]
async fn a_skill_whose_links_take_too_long_to_follow_costs_only_itself() {
    let links: Vec<_> = (0..100).map(|n| format!("slow/{n} -> {}SKILL.md", "./".repeat(2000))).collect();
    let paths = links.iter().map(String::as_str).chain(["slow/SKILL.md", "sound/SKILL.md"]);
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("skills.zip");
    fs::write(&path, archive(&Vec::from_iter(paths.map(|path| (path, SKILL))))).unwrap();
    let stack = SkillStack::builder().layer("zip", ZipRepository::new(&path)).open_once().await.unwrap();
    assert_eq!(stack.snapshot().load("slow").await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert!(stack.snapshot().load("sound").await.is_ok());
}
