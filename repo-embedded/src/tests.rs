//! Tests that stage a folder as a build script does, and serve it without compiling it.

use std::{fs, path::Path};

use skillstack_core::{
    ErrorKind, Package, SkillStack,
    testing::{Fixture, reader_suite, write_folders},
};
use skillstack_test_support::{cases, write_excessive};
use tempfile::TempDir;

use crate::{
    EmbeddedRepository,
    bundle::{Bundle, Content},
    stage::stage,
};

/// The blobs' names are their paths in the folder that is returned.
fn embed(source: &Path) -> (EmbeddedRepository<()>, TempDir) {
    let blobs = TempDir::new().unwrap();
    let staged = stage(source, blobs.path()).unwrap();
    let files = staged.files.into_iter().map(|(path, content)| match content {
        Content::File(blob, executable) => {
            (&*path.leak(), Content::File(&*blobs.path().join(blob).display().to_string().leak(), executable))
        }
        Content::Problem(why) => (&*path.leak(), Content::Problem(&*why.leak())),
    });
    let get = |blob: &str| rust_embed::utils::read_file_from_fs(blob.as_ref()).ok();
    let bundle =
        Bundle { origin: "test", name: staged.name.leak(), files: Vec::from_iter(files).leak(), get };
    (EmbeddedRepository::of(bundle), blobs)
}

async fn holding(packages: Vec<Package>) -> Fixture {
    let source = TempDir::new().unwrap();
    write_folders(source.path(), &packages).unwrap();
    let (repository, blobs) = embed(source.path());
    let fixture = Fixture::new(repository).with_guard(blobs);
    if cfg!(unix) { fixture } else { fixture.without_execute_bit() }
}

reader_suite!(holding);

#[tokio::test]
async fn every_case_gives_its_expected_result() {
    for case in cases() {
        let (repository, _blobs) = embed(&case.source);
        let stack = SkillStack::builder().layer("builtin", repository).open_once().await.unwrap();
        case.check(&stack.snapshot()).await;
    }
}

#[tokio::test]
async fn each_limit_is_named_and_costs_only_its_skill() {
    let (source, blobs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let excessive = write_excessive(source.path());
    let faults = stage(source.path(), blobs.path()).unwrap().faults.concat();
    let (repository, _blobs) = embed(source.path());
    let skills = SkillStack::builder().layer("builtin", repository).open_once().await.unwrap().snapshot();
    for (name, limit) in excessive {
        // A stack with a higher limit may read the large file, and none has heard of the buried skill.
        assert_eq!(faults.contains(limit), limit != "file_bytes", "{limit}: {faults}");
        if limit != "source_depth" {
            let error = async { skills.load(&name).await?.package().await }.await.unwrap_err();
            assert!(error.message().contains(limit), "{name}: {error}");
        }
    }
    skills.load("good").await.unwrap().package().await.unwrap();
}

#[tokio::test]
async fn a_subfolder_narrows_the_layer_and_its_check() {
    let source = TempDir::new().unwrap();
    for (folder, skill_md) in
        [("a/pdf", "description: A."), ("a/pdf-tools", "description: B."), ("a-b/bad", "")]
    {
        fs::create_dir_all(source.path().join(folder)).unwrap();
        fs::write(source.path().join(folder).join("SKILL.md"), format!("---\n{skill_md}\n---\n")).unwrap();
    }
    let (all, _blobs) = embed(source.path());
    assert!(all.check().unwrap_err().message().contains("a-b/bad/SKILL.md"));
    assert_eq!(all.clone().subfolder("a").check(), Ok(()));
    assert_eq!(all.clone().subfolder("typo").check().unwrap_err().kind(), ErrorKind::SourceMissing);

    for (subfolder, expected) in [("a/", &["pdf", "pdf-tools"][..]), ("a/pdf", &["pdf"])] {
        let layer = all.clone().subfolder(subfolder);
        let skills = SkillStack::builder().layer("builtin", layer).open_once().await.unwrap().snapshot();
        assert_eq!(skills.iter().map(|skill| skill.name()).collect::<Vec<_>>(), expected);
        skills.load("pdf").await.unwrap();
    }
}
