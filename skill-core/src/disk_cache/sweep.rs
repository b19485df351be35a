//! Removing what nobody leases.

use std::{
    fs, io,
    path::Path,
    time::{Duration, SystemTime},
};

use super::{
    DiskCache,
    lease::{SWEEP_LOCK, freeze_leases},
    remove_cached,
};
use crate::{Error, Result, backend::Freed};

/// A file in an item that names, one a line, further items to keep while this one is leased.
pub(crate) const KEEPS: &str = "keeps";

const KINDS: [&str; 4] = ["folders", "skills", "listings", "mirrors"];
const LONGEST_WITHOUT_SWEEP: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a folder that is being staged is taken to belong to a living writer.
const STAGING_TIME: Duration = Duration::from_secs(60 * 60);

struct Item {
    name: String,
    bytes: u64,
    leased_at: SystemTime,
}

impl DiskCache {
    /// Keeps the cache within its bound, after `stored` more bytes went into it. This call blocks.
    pub(crate) fn tidy(&self, stored: u64) {
        // Chance makes one sweep for each sixteenth of the bound, however many processes store it.
        let grown = fastrand::u64(..=self.bound / 16) < stored;
        // Mirrors grow without telling us.
        let overdue = || {
            let swept_at =
                self.root.as_ref().and_then(|root| root.join(SWEEP_LOCK).metadata().ok()?.modified().ok());
            swept_at.is_some_and(|time| is_older(time, LONGEST_WITHOUT_SWEEP))
        };
        if (grown || overdue())
            && let Err(error) = self.sweep(self.bound)
        {
            tracing::debug!(%error, "cannot sweep the cache");
        }
    }

    /// Removes items that nobody leases, those leased longest ago first, until at most `keep` bytes
    /// are left. This call blocks.
    pub(crate) fn sweep(&self, keep: u64) -> Result<Freed> {
        match self.root.as_deref().filter(|root| root.exists()) {
            Some(root) => self.sweep_folder(root, keep).map_err(|cause| Error::io(root, &cause)),
            None => Ok(Freed::default()),
        }
    }

    fn sweep_folder(&self, root: &Path, keep: u64) -> io::Result<Freed> {
        let items = items(root);
        self.forget_ended_leases(root)?;

        // Leases wait from here on, so items are only moved aside now, and deleted afterwards.
        let (mut kept, lock) = freeze_leases(root)?;
        let listings = kept.iter().filter(|name| name.starts_with("listings/"));
        let keeps: Vec<String> =
            listings.filter_map(|name| fs::read_to_string(root.join(name).join(KEEPS)).ok()).collect();
        kept.extend(keeps.iter().flat_map(|names| names.lines().map(String::from)));
        let total: u64 = items.iter().map(|item| item.bytes).sum();
        let (mut freed, mut doomed) = (Freed::default(), Vec::new());
        for item in items.iter().filter(|item| !kept.contains(&item.name)) {
            let over = keep == 0 || total - freed.bytes > keep;
            // Beside itself, as a full disk has no room for a new folder.
            let path = root.join(&item.name);
            let aside = path.with_file_name(format!(".doomed-{:x}", fastrand::u64(..)));
            if over && fs::rename(path, &aside).is_ok() {
                doomed.push(aside);
                freed += Freed { items: 1, bytes: item.bytes };
            }
        }
        lock.set_modified(SystemTime::now())?;
        drop(lock);

        for item in doomed {
            // What is left goes with a later sweep, as a staged folder does.
            let _ = remove_cached(&item);
        }
        Ok(freed)
    }
}

fn items(root: &Path) -> Vec<Item> {
    let mut items = Vec::new();
    for kind in KINDS {
        for child in fs::read_dir(root.join(kind)).into_iter().flatten().flatten() {
            let Ok(leased_at) = child.metadata().and_then(|metadata| metadata.modified()) else { continue };
            let name = child.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') || is_older(leased_at, STAGING_TIME) {
                items.push(Item { name: format!("{kind}/{name}"), bytes: size_of(&child), leased_at });
            }
        }
    }
    items.sort_by_key(|item| item.leased_at);
    items
}

fn size_of(item: &fs::DirEntry) -> u64 {
    match item.metadata() {
        Ok(metadata) if metadata.is_dir() => {
            fs::read_dir(item.path()).into_iter().flatten().flatten().map(|child| size_of(&child)).sum()
        }
        Ok(metadata) => metadata.len(),
        Err(_) => 0,
    }
}

fn is_older(time: SystemTime, age: Duration) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed > age)
}
