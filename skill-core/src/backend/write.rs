//! Conditional writes, and the history that undoes them.

use std::{
    collections::HashSet,
    ops::AddAssign,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;

use super::{Context, FileInfo, Key, Revision};
use crate::{
    Error, ErrorKind, File, FilePath, Limit, Limits, Package, Result, SkillId, path::check_distinct,
};

/// What a write expects to find. Anything else is a conflict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expect {
    /// No skill has this key.
    Absent,
    /// The skill is at this revision.
    Revision(Revision),
}

impl From<Option<Revision>> for Expect {
    fn from(revision: Option<Revision>) -> Self {
        revision.map_or(Self::Absent, Self::Revision)
    }
}

/// What a write does to a skill.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Creates the skill, or replaces it whole.
    Replace(Package),
    /// Adds or replaces one file, which may be [`FilePath::skill_md`], and touches no other.
    PutFile(File),
    /// Deletes one file other than SKILL.md.
    DeleteFile(FilePath),
    /// Removes the skill.
    Remove,
    /// Brings back a [`Version`] from the key's history. What it replaces joins that history.
    /// Any other revision is `NotFound`.
    Restore(Revision),
}

/// One conditional change to one skill.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    /// The skill's address.
    pub key: Key,
    /// What must be there.
    pub expect: Expect,
    /// What to do.
    pub change: Change,
    /// Why, for a store that keeps such a note, as git does.
    pub message: Option<String>,
}

impl Write {
    /// A write with no message.
    pub fn new(key: Key, expect: Expect, change: Change) -> Self {
        Self { key, expect, change, message: None }
    }

    /// Sets [`Write::message`].
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Refuses a batch that writes to one key twice.
    pub fn check_batch(batch: &[Self]) -> Result<()> {
        let mut keys = HashSet::new();
        let twice = |write: &Self| {
            Error::new(ErrorKind::Invalid, "the batch writes here twice").at_path(write.key.as_str())
        };
        batch.iter().find(|write| !keys.insert(&write.key)).map(twice).map_or(Ok(()), Err)
    }

    /// Refuses the write unless the skill, now at revision `current`, is as expected.
    pub fn check_expectation(&self, current: Option<&Revision>) -> Result<()> {
        let (kind, message) = match (&self.expect, current, &self.change) {
            (Expect::Absent, None, Change::Replace(_) | Change::Restore(_)) => return Ok(()),
            (Expect::Revision(expected), Some(current), _) if expected == current => return Ok(()),
            (Expect::Absent, None, _) => (ErrorKind::NotFound, "there is no such skill"),
            (Expect::Absent, Some(_), _) => (ErrorKind::Conflict, "the skill exists already"),
            (Expect::Revision(_), Some(_), _) => {
                (ErrorKind::Conflict, "the skill has changed since it was read")
            }
            (Expect::Revision(_), None, _) => {
                (ErrorKind::Conflict, "the skill was removed after it was read")
            }
        };
        Err(Error::new(kind, message).at_path(self.key.as_str()))
    }

    /// Refuses a change that would leave the skill past a limit or with colliding paths, or that
    /// deletes a file that it cannot. `skill_md_bytes` and `files` describe the skill now; only the
    /// changes to one file look at them.
    pub fn check_change(&self, skill_md_bytes: u64, files: &[FileInfo], limits: &Limits) -> Result<()> {
        let checked = match &self.change {
            Change::Replace(package) => package.check(limits),
            Change::PutFile(file) => check_put(file, skill_md_bytes, files, limits)
                .map_err(|error| error.at_path(file.path.as_str())),
            Change::DeleteFile(path) if files.iter().any(|file| file.path == *path) => Ok(()),
            Change::DeleteFile(path) if path.is_skill_md() => {
                Err(Error::new(ErrorKind::Invalid, "SKILL.md cannot be deleted; remove the skill instead"))
            }
            Change::DeleteFile(path) => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no file `{path}`")))
            }
            Change::Remove | Change::Restore(_) => Ok(()),
        };
        checked.map_err(|error| error.at_path(self.key.as_str()))
    }
}

fn check_put(file: &File, skill_md_bytes: u64, files: &[FileInfo], limits: &Limits) -> Result<()> {
    let size = file.bytes.len() as u64;
    let others = files.iter().filter(|other| other.path != file.path).map(|other| (&other.path, other.size));
    if file.path.as_str() == crate::SKILL_MD {
        return limits.check_skill(size, others);
    }
    limits.check(Limit::FileBytes, size)?;
    let all = others.chain([(&file.path, size)]);
    limits.check_skill(skill_md_bytes.min(limits.skill_md_bytes), all.clone())?;
    check_distinct(all.map(|(path, _)| path))
}

/// An earlier state of a skill, which [`Change::Restore`] can bring back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    /// What to restore it by.
    pub revision: Revision,
    /// The id that the skill claimed then. A store in which only an edit can change that may leave it out.
    pub id: Option<SkillId>,
    /// When it was written or, where the store does not know that, when it was replaced.
    pub time: Option<SystemTime>,
    /// Who wrote it, if the store knows.
    pub author: Option<String>,
    /// The note that came with it, if the store keeps one.
    pub message: Option<String>,
}

/// What a clean-up removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Freed {
    /// Versions, parts and cached items.
    pub items: u64,
    /// Their size, as far as it is known.
    pub bytes: u64,
}

impl AddAssign for Freed {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.bytes += other.bytes;
    }
}

/// The writing half of a [`SkillRepository`](super::SkillRepository).
#[async_trait]
pub trait SkillWriter: Send + Sync {
    /// The key for a new skill with this name, by way of [`escape_name`](super::escape_name).
    fn key_for(&self, name: &str) -> Key;

    /// The revision of the skill at `key` now, or `None` if there is none. It equals a manifest's
    /// revision, but is also given for a skill that cannot be loaded, so that this can be removed.
    async fn revision(&self, key: &Key, cx: &Context) -> Result<Option<Revision>>;

    /// Applies writes to different keys, and gives each skill's new revision, or `None` for a removal.
    ///
    /// Before any is applied, the batch passes [`Write::check_batch`], and each write
    /// [`Write::check_expectation`] and [`Write::check_change`]. Each is atomic; where the store has
    /// no transaction, a failure can leave the earlier ones done. What is replaced or removed joins
    /// the history. A folder, file or tables that are missing are created.
    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>>;

    /// The earlier states of the skill at `key`, newest first and without the current one.
    async fn history(&self, key: &Key, cx: &Context) -> Result<Vec<Version>>;

    /// The key that a skill with this name last had, for one that is no longer listed. A store whose
    /// keys do not follow from names looks in its history.
    async fn former_key(&self, name: &str, _cx: &Context) -> Result<Key> {
        Ok(self.key_for(name))
    }

    /// Creates the store's tables, or brings them up to date.
    async fn migrate(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Frees what nothing refers to and, if `older_than` is given, history that was replaced or
    /// removed longer ago than that.
    async fn collect_garbage(&self, _older_than: Option<Duration>, _cx: &Context) -> Result<Freed> {
        Ok(Freed::default())
    }
}
