//! What stands in for an optional layer that names nothing on this machine, as when its variable is not set.

use std::time::Duration;

use crate::{
    Bytes, Error, Result,
    backend::{Context, Entry, FileInfo, Listing, Locality, Manifest, Origin, SkillRepository, async_trait},
};

/// Answers every call with the same error, so that the stack reports the layer as unavailable.
#[derive(Debug)]
pub(super) struct Unresolved {
    origin: Origin,
    error: Error,
}

impl Unresolved {
    pub(super) fn new(shown_source: String, error: Error) -> Self {
        // A mirrored source is the one remote kind that an offline stack still asks.
        Self { origin: Origin::new("unknown", shown_source, Locality::Mirrored), error }
    }
}

#[async_trait]
impl SkillRepository for Unresolved {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, _: Option<&Listing>, _: &Context) -> Result<Option<Listing>> {
        Err(self.error.clone())
    }

    async fn load(&self, _: &Entry, _: &Context) -> Result<Manifest> {
        Err(self.error.clone())
    }

    async fn read(&self, _: &Manifest, _: &FileInfo, _: &Context) -> Result<Bytes> {
        Err(self.error.clone())
    }

    fn poll_interval(&self) -> Option<Duration> {
        None
    }
}
