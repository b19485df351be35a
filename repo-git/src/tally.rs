//! Keeps the work of a listing in proportion to the repository's size.
//!
//! Git stores a folder, file or link once, however often it occurs. So a few objects can describe
//! billions of files, each skill of them within the limits.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use git2::Oid;
use skillstack_core::{Error, ErrorKind, Limits, Result};

/// Finding an object takes about as long as going through this many of its bytes.
const LOOKUP_BYTES: u64 = 256;
/// What may be read again in any repository, for each skill that a layer may have: a second's work.
const BYTES_FOR_EACH_SKILL: u64 = 1024;
/// Each new object allows for this many times its bytes on top, as far as they are an ordinary skill's.
const REPEATS: u64 = 32;
const ORDINARY_BYTES: u64 = 16 << 10;

/// Counts the objects that one listing reads, on any number of threads.
pub(crate) struct Tally(Mutex<Counts>);

struct Counts {
    seen: HashSet<Oid>,
    repeated: u64,
    allowed: u64,
}

impl Tally {
    pub fn new(limits: &Limits) -> Self {
        let skills = limits.layer_skills.max(Limits::default().layer_skills);
        let allowed = skills.saturating_mul(BYTES_FOR_EACH_SKILL);
        Self(Mutex::new(Counts { seen: HashSet::new(), repeated: 0, allowed }))
    }

    /// Notes that `bytes` of an object are about to be gone through. Once it has failed, it always does.
    pub fn add(&self, id: Oid, bytes: usize) -> Result<()> {
        let (mut counts, cost) = (self.counts(), LOOKUP_BYTES.saturating_add(bytes as u64));
        counts.check()?;
        if counts.seen.insert(id) {
            counts.allowed = counts.allowed.saturating_add(REPEATS * cost.min(ORDINARY_BYTES));
        } else {
            counts.repeated = counts.repeated.saturating_add(cost);
        }
        counts.check()
    }

    /// How many different objects were read, unless the listing was cut short.
    pub fn finish(&self) -> Result<usize> {
        let counts = self.counts();
        counts.check().map(|()| counts.seen.len())
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Counts {
    fn check(&self) -> Result<()> {
        if self.repeated <= self.allowed {
            return Ok(());
        }
        let message = format!(
            "the repository repeats the same folders, files or links over the limit of {} MiB \
             (layer_skills raises it); name a folder further down",
            self.allowed >> 20
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}
