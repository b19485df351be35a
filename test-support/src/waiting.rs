//! Waiting for what happens in the background.

use std::time::Duration;

use tokio::time::{sleep, timeout};

/// Long enough for a server to restart on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(20);

/// Returns once `holds` gives true. Panics with `what` if that takes more than three minutes.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(PAUSE).await;
        }
    };
    timeout(PATIENCE, waiting).await.unwrap_or_else(|_| panic!("it never came true: {what}"));
}
