//! The cache folder, which several processes share.
//!
//! It holds *items* named `kind/name`: mirrors, offline copies and skills written out as folders.
//! A stack leases each item that it uses, and [`DiskCache::sweep`] removes only those that nobody leases.

mod files;
mod lease;
mod sweep;

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use etcetera::BaseStrategy;
pub(crate) use files::{read_checked, write_checked};
pub use files::{remove_cached, replace_cached};
pub use lease::Lease;
use lease::Ledger;
pub(crate) use sweep::KEEPS;

use crate::{Error, ErrorKind, Result};

/// Keeps our items apart from whatever else the chosen folder holds. Discovery skips this name.
const LAYOUT: &str = "skillstack-cache-v1";

#[derive(Debug)]
pub(crate) struct DiskCache {
    root: Option<PathBuf>,
    /// How many bytes it may hold before items that nobody leases are removed.
    bound: u64,
    ledger: Mutex<Ledger>,
}

impl DiskCache {
    /// Touches no disk: the folder is made when something is first stored.
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        let root = folder
            .or_else(|| {
                std::env::var_os("SKILLSTACK_CACHE_DIR").filter(|it| !it.is_empty()).map(PathBuf::from)
            })
            .or_else(|| {
                Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("skillstack"))
            })
            .and_then(|folder| std::path::absolute(folder.join(LAYOUT)).ok());
        Self { root, bound: 1 << 30, ledger: Mutex::default() }
    }

    pub(crate) fn with_bound(self, bound: Option<u64>) -> Self {
        Self { bound: bound.unwrap_or(self.bound), ..self }
    }

    fn root(&self) -> Result<&Path> {
        self.root.as_deref().ok_or_else(|| {
            Error::new(
                ErrorKind::Config,
                "there is no folder for caches; set SKILLSTACK_CACHE_DIR or `cache_dir`",
            )
        })
    }
}
