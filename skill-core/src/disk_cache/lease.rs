//! How a process tells clean-up, its own or another's, which items it is using.
//!
//! Each stack has a folder under `leases` with a file `names`, and a file `alive` that it keeps locked.
//! So any number of leases cost one open file, and those of a killed process lapse by themselves.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, PoisonError, Weak},
    time::SystemTime,
};

use tempfile::TempDir;

use super::DiskCache;
use crate::{Result, folder::create_private_folder};

/// Leases are taken under a shared lock on this file. Its time is that of the last sweep.
pub(super) const SWEEP_LOCK: &str = "sweep.lock";

/// A place in the cache that clean-up leaves alone for as long as this, or a clone, lives.
#[derive(Debug, Clone)]
pub struct Lease {
    path: Arc<Path>,
    _record: Option<Arc<Record>>,
}

impl Lease {
    /// The place. The folder above it exists, unless the cache is read-only.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[derive(Debug)]
struct Record {
    _alive: File,
    folder: TempDir,
}

/// The leases of one stack.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    record: Option<Arc<Record>>,
    /// Every name in the record, whether or not its lease still lives.
    names: HashMap<String, Weak<Path>>,
    /// How many of them lived when the record was last written whole.
    live_at_rewrite: usize,
}

impl DiskCache {
    /// Leases the item `name`, which need not exist yet. This call blocks.
    pub(crate) fn lease(&self, name: String) -> Result<Lease> {
        let root = self.root()?;
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = ledger.names.get(&name).and_then(Weak::upgrade) {
            return Ok(Lease { path, _record: ledger.record.clone() });
        }
        let path: Arc<Path> = root.join(&name).into();
        // A read-only cache cannot record a lease, and needs none: nothing can sweep it either.
        if let Err(error) = ledger.add(root, &name, &path) {
            ledger.names.remove(&name);
            tracing::debug!(%error, "cannot record a lease in the cache");
        }
        // A sweep takes the items that were leased longest ago first.
        let _ = File::open(&path).and_then(|item| item.set_modified(SystemTime::now()));
        Ok(Lease { path, _record: ledger.record.clone() })
    }

    /// Leases an item unless `held` has the lease already, and gives its path.
    pub(crate) fn lease_once<'a>(
        &self,
        held: &'a OnceLock<Lease>,
        name: impl FnOnce() -> String,
    ) -> Result<&'a Path> {
        if let Some(lease) = held.get() {
            return Ok(lease.path());
        }
        let lease = self.lease(name())?;
        Ok(held.get_or_init(|| lease).path())
    }

    /// Takes the leases that have ended out of this stack's record.
    pub(super) fn forget_ended_leases(&self, root: &Path) -> io::Result<()> {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let _no_sweep = hold_off_sweeps(root)?;
        ledger.rewrite()
    }
}

impl Ledger {
    fn add(&mut self, root: &Path, name: &str, path: &Arc<Path>) -> io::Result<()> {
        create_private_folder(path.parent().unwrap_or(root))?;
        let _no_sweep = hold_off_sweeps(root)?;
        let line = format!("{name}\n");
        let is_recorded = self.names.insert(name.to_owned(), Arc::downgrade(path)).is_some();
        // The record is gone if someone has deleted the cache under a running process.
        match self.record.as_ref().map(|record| record.names()).filter(|names| names.exists()) {
            None => self.record = Some(Arc::new(Record::create(root)?)),
            Some(_) if is_recorded => return Ok(()),
            Some(names) if self.names.len() < 2 * self.live_at_rewrite + 64 => {
                return File::options().append(true).open(names)?.write_all(line.as_bytes());
            }
            Some(_) => {}
        }
        self.rewrite()
    }

    fn rewrite(&mut self) -> io::Result<()> {
        self.names.retain(|_, lease| lease.strong_count() > 0);
        self.live_at_rewrite = self.names.len();
        let text: String = self.names.keys().flat_map(|name| [name, "\n"]).collect();
        self.record.as_ref().map_or(Ok(()), |record| fs::write(record.names(), text))
    }
}

impl Record {
    fn create(root: &Path) -> io::Result<Self> {
        let leases = root.join("leases");
        create_private_folder(&leases)?;
        let folder = tempfile::Builder::new().prefix("stack-").tempdir_in(leases)?;
        let alive = File::create(folder.path().join("alive"))?;
        alive.lock()?;
        Ok(Self { _alive: alive, folder })
    }

    fn names(&self) -> PathBuf {
        self.folder.path().join("names")
    }
}

fn sweep_lock(root: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(root.join(SWEEP_LOCK))
}

fn hold_off_sweeps(root: &Path) -> io::Result<File> {
    let lock = sweep_lock(root)?;
    lock.lock_shared()?;
    Ok(lock)
}

/// The names that living stacks lease, and a lock that holds off new leases while it is kept.
pub(super) fn freeze_leases(root: &Path) -> io::Result<(HashSet<String>, File)> {
    let lock = sweep_lock(root)?;
    lock.lock()?;
    let mut leased = HashSet::new();
    for record in fs::read_dir(root.join("leases")).into_iter().flatten() {
        let folder = record?.path();
        if File::open(folder.join("alive")).is_ok_and(|alive| alive.try_lock().is_err()) {
            // A stack that is dropped at this moment takes its record with it.
            leased.extend(
                fs::read_to_string(folder.join("names")).unwrap_or_default().lines().map(String::from),
            );
        } else {
            let _ = fs::remove_dir_all(folder);
        }
    }
    Ok((leased, lock))
}
