//! The mirror's folder, which several processes share.
//!
//! Packs arrive whole, by renaming, and merging them keeps every object. So readers take no lock, and
//! a commit that was once listed stays readable. Everything that changes the packs holds [`Locked`].

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use git2::{ObjectFormat, Oid};
use skillstack_core::{
    Digest, Error, ErrorKind, Result,
    backend::{Lease, remove_cached, replace_cached},
    folder::create_private_folder,
};

use crate::{
    call::Call,
    objects::Objects,
    packs,
    refs::{Tip, full_id},
};

const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(120);
const LOCK_POLL: Duration = Duration::from_millis(10);

/// The two kinds of commit that the mirror remembers.
#[derive(Clone, Copy)]
pub(crate) enum Mark<'a> {
    /// What a `reference` setting last meant.
    Tip(Option<&'a str>),
    /// The newest commit of a ref whose whole history is here.
    History(&'a str),
}

pub(crate) struct Mirror {
    lease: Lease,
    opened: Mutex<Option<Opened>>,
}

struct Opened {
    packs: Vec<PathBuf>,
    format: ObjectFormat,
    objects: Arc<Objects>,
}

impl Mirror {
    pub fn new(lease: Lease) -> Self {
        Self { lease, opened: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        self.lease.path()
    }

    pub fn objects_folder(&self) -> PathBuf {
        self.path().join("objects")
    }

    /// The objects as they are now. Opening them again whenever the packs have changed closes the
    /// files of packs that were merged away, and frees libgit2's cache.
    pub fn objects(&self, format: ObjectFormat) -> Result<Arc<Objects>> {
        let packs = packs::list(&self.objects_folder());
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = opened.as_ref().filter(|it| it.packs == packs && it.format == format) {
            return Ok(opened.objects.clone());
        }
        let objects = Arc::new(Objects::open(&self.objects_folder(), format)?);
        *opened = Some(Opened { packs, format, objects: objects.clone() });
        Ok(objects)
    }

    pub fn has(&self, commit: Oid) -> bool {
        self.objects(commit.object_format()).is_ok_and(|objects| objects.has(commit))
    }

    /// The commit that was remembered, if it is still here.
    pub fn recall(&self, mark: Mark<'_>) -> Option<Tip> {
        read_tip(&self.mark_file(mark)).filter(|tip| self.has(tip.commit))
    }

    pub fn remember(&self, mark: Mark<'_>, tip: &Tip) -> Result<()> {
        let file = self.mark_file(mark);
        if read_tip(&file).as_ref() == Some(tip) {
            return Ok(());
        }
        replace_cached(&file, format!("{} {}", tip.commit, tip.name).as_bytes())
    }

    /// The commits that any `reference` last meant, the latest first.
    pub fn tips(&self) -> impl Iterator<Item = Oid> {
        let mut files: Vec<_> =
            fs::read_dir(self.path().join("tips")).into_iter().flatten().flatten().collect();
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        files
            .into_iter()
            .rev()
            .filter_map(|file| Some(read_tip(&file.path())?.commit))
            .filter(|&id| self.has(id))
    }

    fn mark_file(&self, mark: Mark<'_>) -> PathBuf {
        match mark {
            Mark::Tip(reference) => self.file_for("tips", reference.unwrap_or("HEAD")),
            Mark::History(name) => self.file_for("history", name),
        }
    }

    /// The file in `folder` that belongs to `key`, which may be any text.
    pub fn file_for(&self, folder: &str, key: &str) -> PathBuf {
        self.path().join(folder).join(format!("{:.32}", Digest::of(key.as_bytes())))
    }

    /// Waits for the right to change the mirror. The lock of a killed process lapses by itself.
    pub fn lock(&self, call: &Call) -> Result<Locked<'_>> {
        let started = Instant::now();
        while !call.is_abandoned() && started.elapsed() < LONGEST_LOCK_WAIT {
            match self.try_lock()? {
                Some(locked) => return Ok(locked),
                None => thread::sleep(LOCK_POLL),
            }
        }
        let message = "another process has been fetching into the same cache for too long";
        self.try_lock()?.ok_or_else(|| Error::new(ErrorKind::Unavailable, message))
    }

    /// `None` if someone else holds the lock.
    pub fn try_lock(&self) -> Result<Option<Locked<'_>>> {
        create_folder(&self.objects_folder().join("pack"))?;
        let path = self.path().join("lock");
        let failed = |error: io::Error| Error::io(&path, &error);
        let file = File::options().create(true).truncate(false).write(true).open(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Locked { mirror: self, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}

pub(crate) struct Locked<'a> {
    pub mirror: &'a Mirror,
    file: File,
}

impl Locked<'_> {
    /// Forgets which histories are whole, before packs that they may lie in are dropped.
    pub fn forget_history(&self) -> Result<()> {
        remove_cached(&self.mirror.path().join("history"))
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Closing would not do if a child process that is just starting shares the file.
        let _ = self.file.unlock();
    }
}

fn read_tip(file: &Path) -> Option<Tip> {
    let text = fs::read_to_string(file).ok()?;
    let (commit, name) = text.split_once(' ')?;
    Some(Tip { name: name.to_owned(), commit: full_id(commit)? })
}

/// Readable by its owner alone.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    create_private_folder(path).map_err(|error| Error::io(path, &error))
}
