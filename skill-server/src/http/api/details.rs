//! Each skill's serialized detail, kept for as long as the skill stays at its revision.

use std::{sync::Arc, time::Instant};

use moka::future::Cache;
use skillstack_core::{Candidate, Result, Skill, backend::Revision};
use tokio::sync::Mutex;

use crate::{
    http::conditions::{Tag, TaggedJson},
    json::SkillDetail,
};

const MOST_BYTES: u64 = 32 << 20;

/// By the skills' serial numbers. A hit saves serializing the skill and hashing its files.
pub(in crate::http) struct Details(Cache<u64, Arc<Detail>>);

struct Detail {
    revision: Revision,
    json: TaggedJson,
    /// When the last load began that found the skill at this revision, or `None` once one has not.
    /// Locked during a load.
    confirmed: Mutex<Option<Instant>>,
}

impl Default for Details {
    fn default() -> Self {
        let weigh = |_: &u64, kept: &Arc<Detail>| u32::try_from(kept.json.bytes.len()).unwrap_or(u32::MAX);
        Self(Cache::builder().max_capacity(MOST_BYTES).weigher(weigh).build())
    }
}

impl Details {
    /// The skill as it was at some moment of this call.
    ///
    /// A folder's files can change unannounced, so each request needs a load that begins after it has
    /// arrived. Those that arrive during one load share the next.
    pub(super) async fn of(&self, skill: &Candidate) -> Result<TaggedJson> {
        let arrived = Instant::now();
        if let Some(kept) = self.0.get(&skill.serial()).await {
            let mut confirmed = kept.confirmed.lock().await;
            if confirmed.is_some_and(|began| began > arrived) {
                return Ok(kept.json.clone());
            }
            if confirmed.is_some() {
                let began = Instant::now();
                let loaded = skill.load().await;
                let is_current = loaded.as_ref().is_ok_and(|skill| *skill.revision() == kept.revision);
                // After a failure the others load side by side, so that their timeouts do not add up.
                *confirmed = is_current.then_some(began);
                if is_current {
                    return Ok(kept.json.clone());
                }
                drop(confirmed);
                return Ok(Box::pin(self.describe(&loaded?, began)).await);
            }
        }
        // Boxed, so that the future of a hit stays small.
        Box::pin(async { Ok(self.describe(&skill.load().await?, arrived).await) }).await
    }

    async fn describe(&self, skill: &Skill, began: Instant) -> TaggedJson {
        // A file that cannot be read costs the digest, and not the rest. That may pass, so it is not kept.
        let Ok(digest) = skill.digest().await else { return TaggedJson::new(&SkillDetail::new(skill, None)) };
        let tag = Tag::of_skill(skill.layer(), skill.revision());
        let json = TaggedJson::with_tag(&SkillDetail::new(skill, Some(digest)), tag);
        let (revision, confirmed) = (skill.revision().clone(), Mutex::new(Some(began)));
        let detail = Detail { revision, json: json.clone(), confirmed };
        self.0.insert(skill.candidate().serial(), Arc::new(detail)).await;
        json
    }
}
