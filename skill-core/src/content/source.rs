//! One layer's repository, with the timeout and the naming of errors that every call to it gets.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{sync::Notify, time::timeout};

use super::{MemoryCache, OfflineCopy};
use crate::{
    Error, ErrorKind, Result,
    backend::{Context, Locality, SkillRepository, spread},
};

/// How many timeouts long a call may take while it keeps reporting progress.
const MOST_EXTENSIONS: u32 = 20;
/// How often within one timeout to look for progress.
const LOOKS: u32 = 10;

/// What snapshots keep of a layer, so that they can load its skills even after the stack is gone.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) repository: Arc<dyn SkillRepository>,
    pub(crate) cx: Context,
    pub(crate) timeout: Duration,
    pub(crate) memory: MemoryCache,
    pub(crate) copy: Option<OfflineCopy>,
    /// Asks the layer's background task, if it has one, for a refresh.
    pub(crate) wake: Notify,
    /// Counts the backend's reports of progress.
    pub(crate) reports: Arc<AtomicU64>,
    pub(crate) memory_hits: metrics::Counter,
}

impl Source {
    /// Awaits a call to the backend under the layer's timeout.
    pub(crate) async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.call_within(self.timeout, call).await
    }

    pub(crate) async fn call_within<T>(
        &self,
        time: Duration,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut call = pin!(call);
        let (mut reports, mut quiet_looks) = (self.reports.load(Ordering::Relaxed), 0);
        for _ in 0..MOST_EXTENSIONS * LOOKS {
            if let Ok(result) = timeout(time / LOOKS, &mut call).await {
                return result.map_err(|error| error.in_layer(&self.name));
            }
            let before = std::mem::replace(&mut reports, self.reports.load(Ordering::Relaxed));
            quiet_looks = if reports == before { quiet_looks + 1 } else { 0 };
            if quiet_looks == LOOKS {
                break;
            }
        }
        let message = format!("{} did not answer within {time:?}", self.repository.origin());
        Err(self.error(ErrorKind::Unavailable, message))
    }

    /// Awaits a bulk call for content, and gives exactly `count` results.
    pub(super) async fn call_many<T>(
        &self,
        count: usize,
        call: impl Future<Output = Vec<Result<T>>>,
    ) -> Vec<Result<T>> {
        let results = if self.is_out_of_bounds() {
            Err(self.error(ErrorKind::Unavailable, "the stack is offline"))
        } else {
            self.call(async { Ok(call.await) }).await
        };
        let failure = match results {
            Ok(results) if results.len() == count => {
                return results
                    .into_iter()
                    .map(|result| result.map_err(|error| self.content_error(error)))
                    .collect();
            }
            Ok(_) => self.error(ErrorKind::Io, "the backend gave the wrong number of results"),
            Err(error) => self.content_error(error),
        };
        spread(Err(failure), count)
    }

    /// Whether calling the backend would use a network that the stack must stay off.
    pub(crate) fn is_out_of_bounds(&self) -> bool {
        self.cx.offline
            && matches!(self.repository.origin().locality(), Locality::Remote | Locality::Database)
    }

    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message).in_layer(&self.name)
    }

    fn content_error(&self, error: Error) -> Error {
        if matches!(error.kind(), ErrorKind::Changed | ErrorKind::Unavailable | ErrorKind::Denied) {
            self.wake.notify_one();
        }
        if error.kind() == ErrorKind::Unavailable && self.copy.is_some() {
            let cause = error.message();
            let message =
                format!("this was never fetched, and cannot be now ({cause}); `fetch` stores everything");
            return self.error(ErrorKind::NotFetched, message);
        }
        error.in_layer(&self.name)
    }

    pub(super) fn count_fetches(&self, what: &'static str, from: &'static str, count: usize) {
        metrics::counter!("skillstack_fetches_total", "layer" => self.name.clone(), "what" => what, "from" => from)
            .increment(count as u64);
    }
}
