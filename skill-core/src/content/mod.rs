//! How a skill's content gets from a backend to a caller: through memory, then the offline copy,
//! then the backend, under the layer's timeout and limits.

mod copying;
mod files;
mod memory;
mod offline;
mod skills;
mod source;

pub(crate) use files::{FileRef, batches, hashing};
pub(crate) use memory::MemoryCache;
pub(crate) use offline::OfflineCopy;
pub(crate) use skills::{Loaded, SKILLS_PER_CALL};
pub(crate) use source::Source;

/// Positions of the results that are still missing.
pub(crate) fn missing<T>(results: &[Option<T>]) -> Vec<usize> {
    (0..results.len()).filter(|&at| results[at].is_none()).collect()
}
