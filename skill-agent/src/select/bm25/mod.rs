//! BM25F over names, descriptions and instructions.
//!
//! A stack's index is a few immutable [segments](segment), and a change adds a small one. Each
//! snapshot or view has a [scope](scope): the segments, and which of their skills it holds. All
//! statistics come from the scope, so scores are those of an index of these skills alone.

mod index;
mod postings;
mod scope;
mod segment;
mod terms;
mod vocabulary;

use async_trait::async_trait;
use skillstack_core::{Result, Snapshot};

use super::{Query, Selection, Selector};

/// The default selector: BM25F over name, description and the first 8 KiB of the instructions, for
/// English and Chinese.
///
/// The index lives with the stack, where all views and tenants share it. The first use starts to
/// build it in the background, and is answered from names and descriptions.
/// [`prepare`](Selector::prepare) waits for the instructions. After a change, only the skills that
/// changed are read again.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bm25;

#[async_trait]
impl Selector for Bm25 {
    async fn select(&self, skills: &Snapshot, query: &Query<'_>) -> Result<Selection> {
        Ok(index::scope_of(skills).await.select(query))
    }

    async fn prepare(&self, skills: &Snapshot) {
        for root in skills.roots() {
            index::complete(root).await;
        }
    }
}
