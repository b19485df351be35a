//! Loaded skills and files in memory, bounded in bytes.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use moka::{future::Cache, policy::EvictionPolicy};

use super::Loaded;
use crate::Result;

/// What the cache itself spends on an item.
const OVERHEAD: usize = 256;

/// A listed entry's serial number, and which of its files, if any. The number is never used for
/// another state of the skill, nor by another layer or tenant, so nothing here can be stale or foreign.
/// A skill whose stamp covers SKILL.md alone is kept only to be compared with its next load.
pub(super) type CacheKey = (u64, Option<usize>);

#[derive(Clone)]
pub(super) enum Cached {
    Skill(Arc<Loaded>),
    File(Bytes),
}

#[derive(Clone)]
pub(crate) struct MemoryCache(Arc<Bounded>);

struct Bounded {
    bytes: u64,
    /// Made on first use, as that takes longer than listing a few skills.
    cache: OnceLock<Cache<CacheKey, Cached>>,
}

impl MemoryCache {
    pub(crate) fn new(bytes: u64) -> Self {
        Self(Arc::new(Bounded { bytes, cache: OnceLock::new() }))
    }

    fn cache(&self) -> &Cache<CacheKey, Cached> {
        let weigh = |_: &CacheKey, cached: &Cached| {
            let size = match cached {
                Cached::Skill(loaded) => loaded.size(),
                Cached::File(bytes) => bytes.len(),
            };
            u32::try_from(size + OVERHEAD).unwrap_or(u32::MAX)
        };
        // The default policy would favour old revisions, which were popular once, over new ones.
        self.0.cache.get_or_init(|| {
            Cache::builder()
                .max_capacity(self.0.bytes)
                .weigher(weigh)
                .eviction_policy(EvictionPolicy::lru())
                .build()
        })
    }

    pub(super) async fn get(&self, key: CacheKey) -> Option<Cached> {
        self.0.cache.get()?.get(&key).await
    }

    /// Runs one `fetch` for all who ask at once. An error is not kept.
    pub(super) async fn get_or(
        &self,
        key: CacheKey,
        fetch: impl Future<Output = Result<Cached>>,
    ) -> Result<Cached> {
        self.cache().try_get_with(key, fetch).await.map_err(Arc::unwrap_or_clone)
    }

    pub(super) async fn insert(&self, key: CacheKey, cached: Cached) {
        self.cache().insert(key, cached).await;
    }

    pub(super) async fn forget(&self, key: CacheKey) {
        self.cache().invalidate(&key).await;
    }
}
