//! The trait that every source of skills implements.

use std::{fmt::Debug, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream, stream::BoxStream};

use super::{Context, Entry, FileInfo, Listing, Manifest, Origin, SkillWriter};
use crate::Result;

/// How many calls the default bulk methods make at once.
const CONCURRENT_CALLS: usize = 8;

/// Yields whenever the source may have changed. If it ends, the stack asks for another.
pub type Changes = BoxStream<'static, ()>;

/// A source of skills.
///
/// Making one does no I/O: it connects on first use. The stack adds the layer's name to every error
/// and puts every call under a timeout, so a call may be dropped at any `await`.
#[async_trait]
pub trait SkillRepository: Debug + Send + Sync + 'static {
    /// Describes the source.
    fn origin(&self) -> &Origin;

    /// One entry for each SKILL.md, loadable or not. `None` says that nothing has changed since `last`.
    ///
    /// A source that cannot be reached is an error, never an empty listing. The kind matters:
    /// `Unavailable` lets an offline copy answer; `Denied` and `Config` do not.
    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>>;

    /// SKILL.md and the list of files, at one revision, whether or not SKILL.md parses. Fails as
    /// `Changed` if the skill is gone, or no longer to be had at a [whole stamp](super::Stamp::Whole).
    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest>;

    /// One file as it was at the manifest's revision, or else an error of the kind `Changed`. The
    /// stack has checked the size in `file` against the limit, and checks the bytes against `file`.
    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes>;

    /// [`load`](Self::load) for up to a few hundred entries, with one result for each, in order.
    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        let loads: Vec<_> = entries.iter().map(|entry| self.load(entry, cx)).collect();
        stream::iter(loads).buffered(CONCURRENT_CALLS).collect().await
    }

    /// [`read`](Self::read) for up to a thousand files or about 32 MiB, with one result for each, in order.
    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        let reads: Vec<_> = files.iter().map(|(manifest, file)| self.read(manifest, file, cx)).collect();
        stream::iter(reads).buffered(CONCURRENT_CALLS).collect().await
    }

    /// Starts listening for changes, if the source can signal them. The stack lists once this has
    /// returned, so a change is either in that listing or signalled. Dropping the stream stops it.
    async fn changes(&self, _cx: &Context) -> Result<Option<Changes>> {
        Ok(None)
    }

    /// How often to list, signal or not. `None` for a source that never changes.
    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(30))
    }

    /// The writer, if this kind of source can be written. The layer decides whether it may be.
    fn writer(&self) -> Option<&dyn SkillWriter> {
        None
    }
}

/// One result for each of the `count` items of a bulk call: a call that failed as a whole fails them all.
pub fn spread<T>(results: Result<Vec<Result<T>>>, count: usize) -> Vec<Result<T>> {
    results.unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
}
