//! The one policy for trying a failed call again.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::{Error, Result};

/// Makes a call, and up to four more while it fails with an error that `is_passing` accepts. The
/// waits start at 50 ms and double, with jitter, so they add up to less than two seconds.
pub async fn retry<T, Call>(call: impl FnMut() -> Call, is_passing: impl FnMut(&Error) -> bool) -> Result<T>
where
    Call: Future<Output = Result<T>>,
{
    let waits =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(4).with_jitter();
    call.retry(waits).when(is_passing).await
}
