//! Skills held in memory.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use crate::{
    Error, ErrorKind, Limit, Limits, Package, Result, SKILL_MD,
    backend::{
        Alphabet, Change, Changes, Context, Entry, FileInfo, Freed, Handle, Key, Listing, Locality, Manifest,
        Origin, Place, Revision, SkillRepository, SkillWriter, Stamp, Version, Write, escape_name,
    },
};

/// Skills held in memory: those that a program builds at run time, or a stand-in for tests.
///
/// Clones share the content, so a program can keep one and change what a stack serves. Earlier
/// versions stay in memory until [`SkillWriter::collect_garbage`] frees them.
///
/// ```
/// use skillstack_core::{MemoryRepository, Package};
///
/// let greet = Package::new("greet", "---\ndescription: Greets a guest.\n---\nSay hello.\n");
/// let repository = MemoryRepository::from_iter([greet]);
/// assert!(repository.clone().remove("greet"));
/// assert!(!repository.remove("greet"));
/// ```
#[derive(Clone)]
pub struct MemoryRepository {
    origin: Origin,
    /// Both the lock around the content and the signal that it has changed.
    store: watch::Sender<Store>,
}

impl MemoryRepository {
    /// An empty repository.
    pub fn new() -> Self {
        let origin = Origin::new("memory", format!("#{}", next_number()), Locality::Local);
        Self { origin, store: watch::Sender::new(Store { version: next_number(), slots: BTreeMap::new() }) }
    }

    /// Adds a skill, in place of any with the same folder name. Unlike a write, this checks nothing.
    pub fn insert(&self, package: Package) {
        let key = self.key_for(package.folder_name());
        let skill = Stored::new(package, None);
        self.store.send_modify(|store| store.set(key, Some(skill)));
    }

    /// Removes the skill with this folder name, and says whether there was one.
    pub fn remove(&self, folder_name: &str) -> bool {
        let key = self.key_for(folder_name);
        self.store.send_if_modified(|store| {
            let exists = store.current(&key).is_some();
            if exists {
                store.set(key, None);
            }
            exists
        })
    }
}

impl Default for MemoryRepository {
    fn default() -> Self {
        Self::new()
    }
}

impl FromIterator<Package> for MemoryRepository {
    fn from_iter<I: IntoIterator<Item = Package>>(packages: I) -> Self {
        let repository = Self::new();
        packages.into_iter().for_each(|package| repository.insert(package));
        repository
    }
}

impl fmt::Debug for MemoryRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MemoryRepository").field(&self.origin.location()).finish()
    }
}

#[async_trait]
impl SkillRepository for MemoryRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let store = self.store.borrow();
        let version = store.version.to_string();
        if last.is_some_and(|last| last.version.as_ref() == Some(&version)) {
            return Ok(None);
        }
        let skills = store.slots.iter().filter_map(|(key, slot)| Some((key, slot.current.as_ref()?)));
        cx.limits().check(Limit::LayerSkills, skills.clone().count() as u64)?;
        let entries = skills.map(|(key, skill)| match last.and_then(|last| last.get(key.as_str())) {
            Some(entry) if entry.stamp().as_str() == skill.revision.as_str() => entry.clone(),
            _ => Arc::new(skill.entry(key, cx.limits())),
        });
        Ok(Some(Listing::new(entries).with_version(version)))
    }

    async fn load(&self, entry: &Entry, _cx: &Context) -> Result<Manifest> {
        let skill = self.store.borrow().at(entry.key(), entry.stamp().as_str()).cloned();
        let skill = skill.ok_or_else(|| changed(entry.key()))?;
        let (revision, skill_md) = (skill.revision.clone(), skill.package.skill_md().clone());
        let manifest = Manifest::new(entry.key().clone(), revision, skill_md, skill.files.clone());
        Ok(manifest.with_handle(Handle::new(skill)))
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, _cx: &Context) -> Result<Bytes> {
        let files = manifest.handle.get::<Arc<Stored>>().map_or(&[][..], |skill| skill.package.files());
        let at = files.binary_search_by(|it| it.path.cmp(&file.path)).map_err(|_| changed(&manifest.key))?;
        Ok(files[at].bytes.clone())
    }

    async fn changes(&self, _cx: &Context) -> Result<Option<Changes>> {
        let signals = stream::unfold(self.store.subscribe(), |mut store| async move {
            store.changed().await.ok().map(|()| ((), store))
        });
        Ok(Some(signals.boxed()))
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        Some(self)
    }
}

#[async_trait]
impl SkillWriter for MemoryRepository {
    fn key_for(&self, name: &str) -> Key {
        Key::new(escape_name(name, Alphabet::Folder))
    }

    async fn revision(&self, key: &Key, _cx: &Context) -> Result<Option<Revision>> {
        Ok(self.store.borrow().current(key).map(|skill| skill.revision.clone()))
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        let mut revisions = Ok(Vec::new());
        self.store.send_if_modified(|store| {
            revisions = store.write(batch, cx.limits());
            revisions.as_ref().is_ok_and(|revisions| !revisions.is_empty())
        });
        revisions
    }

    async fn history(&self, key: &Key, _cx: &Context) -> Result<Vec<Version>> {
        let store = self.store.borrow();
        let earlier = store.slots.get(key).into_iter().flat_map(|slot| slot.earlier.iter().rev());
        Ok(earlier.map(|(_, skill)| skill.version()).collect())
    }

    async fn collect_garbage(&self, older_than: Option<Duration>, _cx: &Context) -> Result<Freed> {
        let mut freed = Freed::default();
        if let Some(cutoff) = older_than.and_then(|age| SystemTime::now().checked_sub(age)) {
            self.store.send_if_modified(|store| {
                freed = store.forget_until(cutoff);
                false
            });
        }
        Ok(freed)
    }
}

struct Store {
    version: u64,
    slots: BTreeMap<Key, Slot>,
}

/// What a key holds, and what it has held.
#[derive(Default)]
struct Slot {
    current: Option<Arc<Stored>>,
    /// Oldest first, each with the time at which it was replaced.
    earlier: Vec<(SystemTime, Arc<Stored>)>,
}

impl Store {
    fn current(&self, key: &Key) -> Option<&Arc<Stored>> {
        self.slots.get(key)?.current.as_ref()
    }

    fn at(&self, key: &Key, revision: &str) -> Option<&Arc<Stored>> {
        let slot = self.slots.get(key)?;
        let mut newest_first = slot.current.iter().chain(slot.earlier.iter().rev().map(|(_, skill)| skill));
        newest_first.find(|skill| skill.revision.as_str() == revision)
    }

    fn set(&mut self, key: Key, skill: Option<Arc<Stored>>) {
        let slot = self.slots.entry(key).or_default();
        let replaced = std::mem::replace(&mut slot.current, skill);
        slot.earlier.extend(replaced.map(|skill| (SystemTime::now(), skill)));
        self.version = next_number();
    }

    fn write(&mut self, batch: Vec<Write>, limits: &Limits) -> Result<Vec<Option<Revision>>> {
        Write::check_batch(&batch)?;
        let outcomes = batch.into_iter().map(|write| Ok((write.key.clone(), self.outcome(write, limits)?)));
        let outcomes: Vec<_> = outcomes.collect::<Result<_>>()?;
        let revisions = outcomes.iter().map(|(_, skill)| Some(skill.as_ref()?.revision.clone())).collect();
        outcomes.into_iter().for_each(|(key, skill)| self.set(key, skill));
        Ok(revisions)
    }

    /// Checks a write, and gives the skill that it would leave.
    fn outcome(&self, write: Write, limits: &Limits) -> Result<Option<Arc<Stored>>> {
        let current = self.current(&write.key);
        write.check_expectation(current.map(|skill| &skill.revision))?;
        let skill_md_bytes = current.map_or(0, |skill| skill.package.skill_md().len() as u64);
        write.check_change(skill_md_bytes, current.map_or(&[], |skill| &skill.files), limits)?;
        let package = match write.change {
            Change::Replace(package) => Some(package),
            Change::PutFile(file) => current.map(|skill| skill.package.clone().with_files([file])),
            Change::DeleteFile(path) => current.map(|skill| skill.package.clone().without_file(&path)),
            Change::Remove => None,
            Change::Restore(revision) => {
                let skill = self.at(&write.key, revision.as_str()).ok_or_else(|| {
                    Error::new(ErrorKind::NotFound, format!("the history has no revision `{revision}`"))
                        .at_path(write.key.as_str())
                })?;
                Some(skill.package.clone())
            }
        };
        Ok(package.map(|package| Stored::new(package, write.message)))
    }

    fn forget_until(&mut self, cutoff: SystemTime) -> Freed {
        let mut freed = Freed::default();
        self.slots.retain(|_, slot| {
            for (_, skill) in slot.earlier.extract_if(.., |(replaced, _)| *replaced <= cutoff) {
                freed += Freed { items: 1, bytes: skill.size() };
            }
            slot.current.is_some() || !slot.earlier.is_empty()
        });
        freed
    }
}

/// One version of a skill.
struct Stored {
    revision: Revision,
    package: Package,
    files: Vec<FileInfo>,
    written: SystemTime,
    message: Option<String>,
}

impl Stored {
    fn new(package: Package, message: Option<String>) -> Arc<Self> {
        let revision = Revision::new(next_number().to_string());
        let files = package.files().iter().map(FileInfo::from).collect();
        Arc::new(Self { revision, package, files, written: SystemTime::now(), message })
    }

    fn entry(&self, key: &Key, limits: &Limits) -> Entry {
        let place = Place {
            key: key.clone(),
            path: format!("{key}/{SKILL_MD}"),
            folder_name: self.package.folder_name().to_owned(),
            stamp: Stamp::Whole(self.revision.to_string()),
        };
        let skill_md = self.package.skill_md();
        Entry::parse(place, skill_md, skill_md.len() as u64, limits)
    }

    fn version(&self) -> Version {
        let (revision, message) = (self.revision.clone(), self.message.clone());
        Version { revision, id: None, time: Some(self.written), author: None, message }
    }

    fn size(&self) -> u64 {
        self.package.skill_md().len() as u64 + self.files.iter().map(|file| file.size).sum::<u64>()
    }
}

/// Unique in the process, so that a revision or listing of one repository never matches another's.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn changed(key: &Key) -> Error {
    Error::new(ErrorKind::Changed, "this version of the skill is no longer held").at_path(key.as_str())
}
