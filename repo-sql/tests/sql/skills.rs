//! Short ways to write and read skills.

use std::{fmt::Debug, time::Duration};

use skillstack_core::{
    Error, ErrorKind, File, Limits, Package, Result,
    backend::{Change, Context, Entry, Expect, Freed, Listing, SkillRepository, SkillWriter, Write},
};
use skillstack_sql::SqlRepository;

/// For what should take a moment, on a busy machine.
pub const SOON: Duration = Duration::from_secs(60);

pub fn cx() -> Context {
    Context::default()
}

pub fn limited(change: impl FnOnce(&mut Limits)) -> Context {
    let mut limits = Limits::default();
    change(&mut limits);
    cx().with_limits(limits)
}

/// Front matter whose aliases would expand to a thousand million items.
pub fn alias_bomb() -> String {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    format!("---\nname: bomb\ndescription: Bomb.\na0: &a0 x\n{}---\n", (1..10).map(level).collect::<String>())
}

/// A skill that carries its name and `version` in each file.
pub fn skill(name: &str, version: &str) -> Package {
    let skill_md = format!("---\nname: {name}\ndescription: Version {version}.\n---\nRead notes.md.\n");
    Package::new(name, skill_md).with_files([File::new("notes.md", format!("{name} {version}")).unwrap()])
}

pub async fn change(repository: &SqlRepository, name: &str, change: Change) -> Result<()> {
    let key = repository.key_for(name);
    let expect = repository.revision(&key, &cx()).await?.into();
    repository.write(vec![Write::new(key, expect, change)], &cx()).await.map(drop)
}

pub async fn try_put(repository: &SqlRepository, package: &Package) -> Result<()> {
    change(repository, package.folder_name(), Change::Replace(package.clone())).await
}

pub async fn put(repository: &SqlRepository, name: &str, version: &str) {
    try_put(repository, &skill(name, version)).await.unwrap();
}

pub async fn create_all(repository: &SqlRepository, packages: impl IntoIterator<Item = Package>) {
    let creation = |package: Package| {
        Write::new(repository.key_for(package.folder_name()), Expect::Absent, Change::Replace(package))
    };
    repository.write(packages.into_iter().map(creation).collect(), &cx()).await.unwrap();
}

pub async fn forget_history(repository: &SqlRepository) -> Freed {
    repository.collect_garbage(Some(Duration::ZERO), &cx()).await.unwrap()
}

pub async fn list(repository: &impl SkillRepository) -> Listing {
    repository.list(None, &cx()).await.unwrap().unwrap()
}

/// `None` if nothing has changed.
pub async fn refresh(repository: &impl SkillRepository, last: &Listing) -> Option<Listing> {
    repository.list(Some(last), &cx()).await.unwrap()
}

pub fn keys(listing: &Listing) -> Vec<&str> {
    listing.entries().iter().map(|entry| entry.key().as_str()).collect()
}

pub async fn package(repository: &impl SkillRepository, entry: &Entry) -> Result<Package> {
    let manifest = repository.load(entry, &cx()).await?;
    let mut files = Vec::new();
    for info in &manifest.files {
        let bytes = repository.read(&manifest, info, &cx()).await?;
        assert_eq!(bytes.len() as u64, info.size);
        files.push(File { path: info.path.clone(), bytes, executable: info.executable });
    }
    Ok(Package::new(&entry.place().folder_name, manifest.skill_md).with_files(files))
}

pub async fn get(repository: &impl SkillRepository, key: &str) -> Result<Package> {
    package(repository, list(repository).await.get(key).unwrap()).await
}

/// Asserts that the result is an error of this kind whose message holds `words`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
    error
}
