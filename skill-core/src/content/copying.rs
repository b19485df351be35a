//! Calls to a layer's offline copy, off the runtime and under the layer's timeout.

use super::{OfflineCopy, Source};
use crate::{Candidate, Result};

impl Source {
    /// Looks things up in the offline copy. One that cannot be read holds nothing.
    pub(super) async fn read_copy<K: Send + 'static, V: Send + 'static>(
        &self,
        wanted: Vec<(Candidate, K)>,
        read: fn(&OfflineCopy, &Candidate, K) -> Option<V>,
    ) -> Vec<Option<V>> {
        let count = wanted.len();
        if let Some(copy) = self.copy.clone().filter(|_| count > 0) {
            let read =
                move |(skill, key): (Candidate, K)| read(&copy, &skill, key).filter(|_| skill.is_cacheable());
            if let Ok(found) =
                self.call(self.cx.blocking(|_| Ok(wanted.into_iter().map(read).collect()))).await
            {
                return found;
            }
        }
        (0..count).map(|_| None).collect()
    }

    /// Adds to the offline copy, if there is one.
    pub(super) async fn write_copy<V: Send + 'static>(
        &self,
        mut items: Vec<(Candidate, V)>,
        store: fn(&OfflineCopy, &Candidate, &V) -> Result<()>,
    ) -> Result<()> {
        items.retain(|(skill, _)| skill.is_cacheable());
        let Some(copy) = self.copy.clone().filter(|_| !items.is_empty()) else { return Ok(()) };
        self.call(
            self.cx.blocking(move |_| items.iter().try_for_each(|(skill, item)| store(&copy, skill, item))),
        )
        .await
    }
}

/// A full or read-only cache fails no load.
pub(super) fn excuse(stored: Result<()>) {
    if let Err(error) = stored {
        tracing::debug!(%error, "cannot add to the offline copy");
    }
}
