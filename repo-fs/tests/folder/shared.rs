//! What every backend must pass.

use skillstack_core::{
    Package, SkillStack,
    backend::Context,
    testing::{Fixture, reader_suite, write_folders, writer_suite},
};
use skillstack_fs::FsRepository;
use skillstack_test_support::{cases, corpus};
use tempfile::TempDir;

fn on_this_disk(fixture: Fixture) -> Fixture {
    if cfg!(unix) { fixture } else { fixture.without_execute_bit() }
}

async fn holding(packages: Vec<Package>) -> Fixture {
    let folder = TempDir::new().unwrap();
    write_folders(folder.path(), &packages).unwrap();
    on_this_disk(Fixture::new(FsRepository::new(folder.path())).with_guard(folder))
}

async fn missing() -> Fixture {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("not/yet");
    let fixture = Fixture::new(FsRepository::new(&path)).with_flips(1000).with_guard(folder);
    on_this_disk(fixture).with_second_client(FsRepository::new(path), Context::default())
}

reader_suite!(holding);
writer_suite!(missing);

async fn open(path: &std::path::Path) -> SkillStack {
    SkillStack::builder().layer("folder", FsRepository::new(path)).open_once().await.unwrap()
}

#[tokio::test]
async fn every_case_gives_its_expected_result() {
    for case in cases() {
        case.check(&open(&case.source).await.snapshot()).await;
    }
}

#[tokio::test]
async fn every_collection_loads_whole() {
    for collection in corpus() {
        let skills = open(&collection.path).await.snapshot();
        let hidden: usize = skills.iter().map(|skill| skill.hidden().len()).sum();
        assert_eq!((skills.len(), hidden), (collection.skills, collection.hidden), "{}", collection.name);
        assert_eq!(skills.problems().collect::<Vec<_>>(), []);
        for skill in skills.iter() {
            skill.load().await.unwrap().package().await.unwrap();
        }
    }
}
