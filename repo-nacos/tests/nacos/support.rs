//! Short ways to call a repository.

use std::time::Duration;

use skillstack_core::{
    Error, ErrorKind, File, Package, Result,
    backend::{Change, Context, Listing, Revision, SkillRepository, Write},
};

use crate::fake::Version;

pub const DIALECTS: [Version; 2] = [Version::V2_5, Version::V3_1];
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn skill_md(name: &str, version: &str) -> String {
    format!("---\nname: {name}\ndescription: {version}\n---\nRead the notes.\n")
}

/// A skill that carries `version` in each file.
pub fn skill(name: &str, version: &str) -> Package {
    let files = ["notes.md", "scripts/run.sh"].map(|path| File::new(path, version.repeat(500)).unwrap());
    Package::new(name, skill_md(name, version)).with_files(files)
}

/// A skill whose list of files is too long for its head.
pub fn crowded(name: &str) -> Package {
    skill(name, "1").with_files((0..30).map(|number| File::new(&format!("f{number}"), "x").unwrap()))
}

pub async fn list(repository: &impl SkillRepository) -> Result<Listing> {
    repository.list(None, &Context::default()).await.map(Option::unwrap)
}

pub async fn relist(repository: &impl SkillRepository, last: &Listing) -> Option<Listing> {
    repository.list(Some(last), &Context::default()).await.unwrap()
}

/// Each entry as `KEY=DESCRIPTION`, or `KEY!KIND` if it does not load.
pub fn summary(listing: &Listing) -> Vec<String> {
    let entries = listing.entries().iter().map(|entry| match entry.front_matter() {
        Ok(front_matter) => format!("{}={}", entry.key(), front_matter.description()),
        Err(error) => format!("{}!{:?}", entry.key(), error.kind()),
    });
    entries.collect()
}

/// A listing as an offline copy gives it back: without handles.
pub fn from_disk(listing: &Listing) -> Listing {
    serde_json::from_slice(&serde_json::to_vec(listing).unwrap()).unwrap()
}

pub async fn package_in(repository: &impl SkillRepository, listing: &Listing, key: &str) -> Result<Package> {
    let (entry, cx) = (listing.get(key).unwrap(), &Context::default());
    let manifest = repository.load(entry, cx).await?;
    let wanted: Vec<_> = manifest.files.iter().map(|file| (&manifest, file)).collect();
    let mut package = Package::new(&entry.place().folder_name, manifest.skill_md.clone());
    for (info, bytes) in manifest.files.iter().zip(repository.read_many(&wanted, cx).await) {
        package = package.with_files([File {
            path: info.path.clone(),
            bytes: bytes?,
            executable: info.executable,
        }]);
    }
    Ok(package)
}

pub async fn package(repository: &impl SkillRepository, key: &str) -> Result<Package> {
    package_in(repository, &list(repository).await?, key).await
}

/// Applies a change to whatever is there now.
pub async fn change(
    repository: &impl SkillRepository,
    name: &str,
    change: Change,
) -> Result<Option<Revision>> {
    let (writer, cx) = (repository.writer().unwrap(), &Context::default());
    let key = writer.key_for(name);
    let expect = writer.revision(&key, cx).await?.into();
    Ok(writer.write(vec![Write::new(key, expect, change)], cx).await?.remove(0))
}

pub async fn put(repository: &impl SkillRepository, package: &Package) -> Revision {
    change(repository, package.folder_name(), Change::Replace(package.clone())).await.unwrap().unwrap()
}

pub async fn create_all(repository: &impl SkillRepository, packages: Vec<Package>) {
    let writer = repository.writer().unwrap();
    let creation =
        |it: Package| Write::new(writer.key_for(it.folder_name()), None.into(), Change::Replace(it));
    writer.write(packages.into_iter().map(creation).collect(), &Context::default()).await.unwrap();
}

pub async fn history(repository: &impl SkillRepository, name: &str) -> Vec<Revision> {
    let writer = repository.writer().unwrap();
    let versions = writer.history(&writer.key_for(name), &Context::default()).await.unwrap();
    versions.into_iter().map(|version| version.revision).collect()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, phrase: &str) -> Error {
    let error = result.err().expect("the call must fail");
    assert!(error.kind() == kind && error.to_string().contains(phrase), "{:?}: {error}", error.kind());
    error
}
