//! The trash: `trash/KEY-HASH/TIME/`, each holding `version.json` and the skill as `skill`.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use skillstack_core::{
    Digest, Result, SkillId,
    backend::{Freed, Key, Revision, newer_format},
};

use crate::{
    moves,
    state::{At, refuse_link, subfolders},
};

/// The format that this code writes and reads.
const FORMAT: u32 = 1;
const RECORD: &str = "version.json";
/// The name of the old skill within a version's folder.
pub(crate) const KEPT: &str = "skill";

/// The part of `version.json` that every format has.
#[derive(Debug, Serialize, Deserialize)]
struct Format {
    format: u32,
    oldest_reader: u32,
}

/// `version.json`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    format: Format,
    pub(crate) key: Key,
    /// The skill's name, if that was readable.
    name: Option<String>,
    pub(crate) revision: Revision,
    /// In nanoseconds since 1970.
    replaced_at: u64,
    /// Whether this is the folder itself with all that it held, or a copy of the skill's files.
    pub(crate) whole_folder: bool,
}

impl Record {
    pub(crate) fn new(key: Key, name: Option<String>, revision: Revision, whole_folder: bool) -> Self {
        let format = Format { format: FORMAT, oldest_reader: FORMAT };
        let replaced_at = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        Self { format, key, name, revision, replaced_at, whole_folder }
    }

    pub(crate) fn id(&self) -> Option<SkillId> {
        self.name.as_deref().map(SkillId::new)
    }

    pub(crate) fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.replaced_at)
    }

    pub(crate) fn write(&self, version: &Path) -> Result<()> {
        let path = version.join(RECORD);
        serde_json::to_vec_pretty(self).map_err(io::Error::from).and_then(|it| fs::write(&path, it)).at(&path)
    }

    /// `None` if there is no record, or it is not whole.
    pub(crate) fn read(version: &Path) -> Result<Option<Self>> {
        let path = version.join(RECORD);
        if !path.is_file() {
            return Ok(None);
        }
        let json = fs::read(&path).at(&path)?;
        match serde_json::from_slice::<Format>(&json) {
            Ok(Format { format, oldest_reader }) if oldest_reader > FORMAT => {
                Err(newer_format(format.into(), FORMAT, "read").at_path(path.display().to_string()))
            }
            _ => Ok(serde_json::from_slice(&json).ok()),
        }
    }
}

pub(crate) struct Trash(PathBuf);

impl Trash {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    fn shelf(&self, key: &Key) -> PathBuf {
        self.0.join(format!("{:.16}", Digest::of(key.as_str().as_bytes())))
    }

    /// Moves a finished version's folder in.
    pub(crate) fn admit(&self, version: &Path, record: &Record) -> Result<()> {
        let shelf = self.shelf(&record.key);
        refuse_link(&shelf)?;
        fs::create_dir_all(&shelf).at(&shelf)?;
        moves::rename(version, shelf.join(record.replaced_at.to_string())).at(&shelf)
    }

    /// The records and folders of a key's versions, newest first.
    pub(crate) fn versions(&self, key: &Key) -> Result<Vec<(Record, PathBuf)>> {
        let mut versions = Vec::new();
        for folder in subfolders(&self.shelf(key))? {
            versions.extend(Record::read(&folder)?.filter(|it| it.key == *key).map(|it| (it, folder)));
        }
        versions.sort_by_key(|(record, _)| Reverse(record.replaced_at));
        // A write that was cut short may have kept the same state before.
        versions.dedup_by(|a, b| a.0.revision == b.0.revision);
        Ok(versions)
    }

    /// Every version that this code can read.
    fn all(&self) -> Result<Vec<(Record, PathBuf)>> {
        let mut versions = Vec::new();
        for shelf in subfolders(&self.0)? {
            let folders = subfolders(&shelf)?.into_iter();
            versions.extend(folders.filter_map(|folder| Some((Record::read(&folder).ok()??, folder))));
        }
        Ok(versions)
    }

    /// The key of the newest version with this name.
    pub(crate) fn former_key(&self, name: &str) -> Result<Option<Key>> {
        let id = Some(SkillId::new(name));
        let named = self.all()?.into_iter().filter(|(it, _)| it.id() == id);
        Ok(named.max_by_key(|(record, _)| record.replaced_at).map(|(record, _)| record.key))
    }

    /// Deletes the versions that were replaced longer ago than `age`, by way of the folder `work`, so
    /// that no half of one is left to restore.
    pub(crate) fn empty(&self, age: Duration, work: &Path) -> Result<Freed> {
        let mut freed = Freed::default();
        for (record, version) in self.all()? {
            if !record.time().elapsed().is_ok_and(|elapsed| elapsed >= age) {
                continue;
            }
            freed += Freed { items: 1, bytes: size_of(&version) };
            // Should this process die, the next write puts the version back while it has its record, and
            // discards it afterwards. No step needs free space.
            let doomed = work.join(format!("{:x}", fastrand::u64(..)));
            moves::rename(&version, &doomed)
                .and_then(|()| fs::remove_file(doomed.join(RECORD)))
                .and_then(|()| fs::remove_dir_all(&doomed))
                .at(&version)?;
            // It fails while the key has other versions.
            let _ = version.parent().map(fs::remove_dir);
        }
        Ok(freed)
    }
}

fn size_of(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size_of(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}
