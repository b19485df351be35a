//! Addressing a layer's skills by key, as an editor must: broken and hidden ones share or lack names.

use super::LayerHandle;
use crate::{
    Candidate, Limits, Result,
    backend::{Key, Revision, Version},
};

impl LayerHandle {
    /// The SKILL.md that the layer lists under this key, whether or not it wins or loads.
    pub fn candidate(&self, key: &Key) -> Option<Candidate> {
        let held = self.live().held()?;
        let listed = held.candidates.binary_search_by(|it| it.key().cmp(key)).map(|at| &held.candidates[at]);
        let found = listed.ok().or_else(|| held.missing.iter().find(|it| it.key() == key));
        found.filter(|it| self.live().declared.admits(it.id())).cloned()
    }

    /// Asks a writable layer for the revision of the skill at `key`, which a write can expect. It is
    /// also given for a skill that cannot be loaded.
    pub async fn revision_at(&self, key: &Key) -> Result<Option<Revision>> {
        self.source().call(self.writer()?.revision(key, &self.source().cx)).await
    }

    /// The [`history`](Self::history) of the skill at `key`, present or removed.
    pub async fn history_at(&self, key: &Key) -> Result<Vec<Version>> {
        self.source().call(self.keeper_of_history()?.history(key, &self.source().cx)).await
    }

    /// The bounds on its skills.
    pub fn limits(&self) -> &Limits {
        self.source().cx.limits()
    }
}
