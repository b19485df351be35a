//! Skills in a folder on disk. Nothing here needs an async runtime, and every call blocks.

mod atomic;
mod disk;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(not(unix), path = "system/other.rs")]
mod system;

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

pub(crate) use atomic::{create, holds, repair};
pub use atomic::{create_private_folder, exchange, replace_file, set_executable, sync, write_package};
use bytes::Bytes;
use disk::Disk;

use crate::{
    Error, ErrorKind, Package, Result,
    backend::{Context, Entry, FileInfo, Key, Listing, Manifest, Revision},
    tree::{Layout, ROOT_KEY, Source, changed},
};

/// How often to load a skill that changes while it is read.
const ATTEMPTS: usize = 8;

/// A SKILL.md that was found, and its skill in memory.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FoundSkill {
    /// Where SKILL.md lies within the source, such as `tools/pdf/SKILL.md`.
    pub path: String,
    /// The skill, whether or not its SKILL.md parses, or why it could not be read.
    pub package: Result<Package>,
    /// What was left out of it.
    pub warnings: Vec<Error>,
}

impl Package {
    /// Reads the skill whose SKILL.md lies in `folder`, under the default limits. A SKILL.md further
    /// down is one of its files.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let path = folder.as_ref();
        let mut folder = Folder::open(path, &Context::default())?;
        folder.source.is_one_skill = true;
        let key = Key::new(ROOT_KEY);
        if folder.revision(&key)?.is_none() {
            let error = Error::new(ErrorKind::NotFound, "the folder holds no SKILL.md");
            return Err(error.at_path(path.display().to_string()));
        }
        folder.source.package(&folder.manifest(&key)?)
    }
}

/// A folder of skills, opened for one operation: it does not notice that its path leads elsewhere.
pub struct Folder {
    source: Source<Disk>,
    /// Waits for each new SKILL.md to settle before it reads it.
    lister: Source<Disk>,
}

impl Folder {
    /// Fails as `SourceMissing` if there is nothing at `path`.
    pub fn open(path: &Path, cx: &Context) -> Result<Self> {
        let disk = Disk::open(path)?;
        let name = path.file_name().or(disk.path().file_name()).unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        let lister = Source::new(disk.patient(), "", &name, cx)?;
        Ok(Self { source: Source::new(disk, "", &name, cx)?, lister })
    }

    /// The folder's absolute path, with no link in it.
    pub fn path(&self) -> &Path {
        self.source.tree().path()
    }

    #[cfg(feature = "zip")]
    pub(crate) fn source(&self) -> &Source<impl crate::tree::Tree> {
        &self.source
    }

    /// See [`Source::list`].
    pub fn list(&self, last: Option<&Listing>) -> Result<Listing> {
        Ok(self.search(last)?.0)
    }

    /// See [`Source::search`].
    pub fn search(&self, last: Option<&Listing>) -> Result<(Listing, Vec<PathBuf>)> {
        self.lister.search(last).map_err(|error| {
            let error = if error.kind() == ErrorKind::NotFound { disk::missing() } else { error };
            error.at_path(self.path().display().to_string())
        })
    }

    /// The skill at `key` as it was at one moment. Fails as `Changed` if it is gone.
    pub fn manifest(&self, key: &Key) -> Result<Manifest> {
        let started = SystemTime::now();
        let first = self.manifest_at_once(key)?;
        if self.source.tree().had_settled_by(started) {
            return Ok(first);
        }
        // SKILL.md may have been edited again within the tick, under the same revision.
        self.settle();
        Ok(self.manifest_at_once(key).ok().filter(|it| it.revision == first.revision).unwrap_or(first))
    }

    fn manifest_at_once(&self, key: &Key) -> Result<Manifest> {
        for _ in 0..ATTEMPTS {
            match self.source.manifest(key) {
                Ok(None) => break,
                // If a second walk finds the same files, nobody changed them during the first.
                Ok(Some(manifest)) if self.revision(key)?.as_ref() == Some(&manifest.revision) => {
                    return Ok(manifest);
                }
                Err(error) if error.kind() != ErrorKind::Changed => return Err(error),
                _ => {}
            }
        }
        Err(changed().at_path(key.as_str()))
    }

    /// See [`Source::revision`]. Call [`settle`](Self::settle) before handing it out.
    pub fn revision(&self, key: &Key) -> Result<Option<Revision>> {
        self.source.revision(key)
    }

    /// See [`Source::layout`].
    pub fn layout(&self, key: &Key) -> Result<Option<Layout>> {
        self.source.layout(key)
    }

    /// Waits until any further edit of a file seen so far must change that file's times. Without
    /// this, an edit of the same size within one tick of the clock would keep its revision.
    pub fn settle(&self) {
        self.source.tree().settle();
    }

    /// One file as it was when the manifest was made, or else an error of the kind `Changed`.
    pub fn read(&self, manifest: &Manifest, file: &FileInfo) -> Result<Bytes> {
        self.source.read(manifest, file)
    }

    /// Reads a listed skill into memory.
    pub fn found(&self, entry: &Entry) -> FoundSkill {
        let (package, warnings) = match self.manifest(entry.key()) {
            Ok(manifest) => (self.source.package(&manifest), manifest.warnings),
            Err(error) => (Err(error), Vec::new()),
        };
        FoundSkill { path: entry.place().path.clone(), package, warnings }
    }

    /// Does `work` for each item, on several threads if there are many. The results are in order.
    pub fn map<Item: Sync, Output: Send>(
        &self,
        items: &[Item],
        work: impl Fn(&Item) -> Output + Sync,
    ) -> Vec<Output> {
        self.source.map(items, |_, item| work(item))
    }
}
