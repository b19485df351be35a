//! Bounds the memory of the answers that hold whole skills: exports and diffs.

use std::{sync::Arc, time::Duration};

use axum::body::Bytes;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::failure::{Answer, Failure};

/// What the skills of all such answers may hold at once, in MiB. Making one takes about twice its share.
const ROOM_MIB: u32 = 256;

pub(super) struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM_MIB as usize)))
    }
}

impl Room {
    /// Waits for room for skills of this size. Under 1 MiB they need none.
    pub(super) async fn take(&self, bytes: u64, patience: Duration) -> Answer<Share> {
        let mib = if bytes < 1 << 20 { 0 } else { bytes.div_ceil(1 << 20).min(ROOM_MIB.into()) as u32 };
        let permit = timeout(patience, self.0.clone().acquire_many_owned(mib)).await.map_err(|_| {
            Failure::busy(format!(
                "the exports and diffs in flight are at their limit of {ROOM_MIB} MiB; try again"
            ))
        })?;
        Ok(Share { answer: Vec::new(), _permit: permit.ok() })
    }
}

pub(super) struct Share {
    answer: Vec<u8>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Share {
    /// Keeps the room until the answer has been sent, however slowly the client reads.
    pub(super) fn holding(self, answer: impl Into<Vec<u8>>) -> Bytes {
        Bytes::from_owner(Self { answer: answer.into(), ..self })
    }
}

impl AsRef<[u8]> for Share {
    fn as_ref(&self) -> &[u8] {
        &self.answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn room_is_held_until_the_answer_is_gone() {
        let room = Room::default();
        let take = async |bytes| room.take(bytes, Duration::ZERO).await.ok();
        let answer = take(u64::MAX).await.unwrap().holding("zip");
        assert!(take(1 << 20).await.is_none() && take(1000).await.is_some());
        drop(answer);
        assert!(take(1 << 20).await.is_some());
    }
}
