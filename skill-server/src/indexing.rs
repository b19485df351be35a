//! Letting the first searches of a snapshot wait for its index.

use std::{marker::PhantomData, time::Duration};

use skillstack_core::Snapshot;
use tokio::{sync::OnceCell, time::timeout};

/// Kept with a snapshot, once for each kind of `Work`.
struct Waited<Work>(OnceCell<()>, PhantomData<fn(Work)>);

impl<Work> Default for Waited<Work> {
    fn default() -> Self {
        Self(OnceCell::new(), PhantomData)
    }
}

/// Runs `prepare` once for the snapshot, and waits for it up to `most`. Later searches do not wait, so
/// that a source or an embedder that is down is not asked again, and waited for, by each of them.
pub(crate) async fn wait_once<Work>(skills: &Snapshot, most: Duration, prepare: Work)
where
    Work: Future<Output: Send> + Send + 'static,
{
    // A task of its own, so that the work goes on after the wait.
    let wait = move || async move { drop(timeout(most, tokio::spawn(prepare)).await) };
    skills.attachment::<Waited<Work>>().0.get_or_init(wait).await;
}
