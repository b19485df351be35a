//! One piece of blocking work that may use the network, and the bounds on its time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use skillstack_core::{Error, ErrorKind, Result, backend::Context};
use tokio::sync::watch;

use crate::{failure, settings::Settings};

pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// A download that outlasts its caller goes on for this long, so that the next call finds it done.
const LONGEST_UNAWAITED: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Call {
    pub settings: Arc<Settings>,
    pub cx: Context,
    connecting: watch::Sender<bool>,
    started: Instant,
}

impl Call {
    /// Runs `work` off the runtime. libgit2 has only process-wide timeouts, so the repository's own
    /// is kept from here.
    pub async fn run<T: Send + 'static>(
        settings: &Arc<Settings>,
        cx: &Context,
        work: impl FnOnce(&Call) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (connecting, state) = watch::channel(false);
        let (timeout, settings) = (settings.timeout, settings.clone());
        let work = cx.blocking(move |cx| {
            settings.check()?;
            work(&Call { settings, cx: cx.clone(), connecting, started: Instant::now() })
        });
        tokio::select! {
            result = work => result,
            Some(error) = slow_connection(state, timeout) => Err(error),
        }
    }

    /// Runs the opening of a connection, under the timeout.
    pub fn connecting<T>(&self, connect: impl FnOnce() -> T) -> T {
        self.connecting.send_replace(true);
        let connection = connect();
        self.connecting.send_replace(false);
        connection
    }

    /// Whether nobody waits for the result any more.
    pub fn is_abandoned(&self) -> bool {
        self.connecting.is_closed()
    }

    pub fn may_go_on_downloading(&self) -> bool {
        !self.is_abandoned() || self.started.elapsed() < LONGEST_UNAWAITED
    }

    /// How long the server's next bytes may take. A list of refs must come whole within the timeout.
    pub fn patience(&self, asked_for_refs: Option<Instant>) -> Result<Duration> {
        let timeout = self.settings.timeout;
        match asked_for_refs {
            Some(asked) => timeout.checked_sub(asked.elapsed()).ok_or_else(|| failure::silent(timeout)),
            None if self.may_go_on_downloading() => Ok(LONGEST_SILENCE),
            None => Err(Error::new(ErrorKind::Unavailable, "nobody waits for the git server any more")),
        }
    }
}

async fn slow_connection(mut connecting: watch::Receiver<bool>, timeout: Duration) -> Option<Error> {
    loop {
        connecting.wait_for(|connecting| *connecting).await.ok()?;
        if tokio::time::timeout(timeout, connecting.changed()).await.is_err() {
            return Some(failure::silent(timeout));
        }
        connecting.mark_changed();
    }
}
