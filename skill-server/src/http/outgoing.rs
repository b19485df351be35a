//! Bounds the memory of the answers that hold whole skills: exports and diffs.

use std::sync::Arc;

use axum::body::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What the skills of all such answers may hold at once, in MiB. Making one takes about twice its share.
const ROOM_MIB: u32 = 256;

pub(super) struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM_MIB as usize)))
    }
}

impl Room {
    /// Waits until there is room for skills of this size. Under 1 MiB they need none.
    pub(super) async fn take(&self, bytes: u64) -> Share {
        let mib = (bytes >> 20).min(ROOM_MIB.into()) as u32;
        Share { answer: Vec::new(), _permit: self.0.clone().acquire_many_owned(mib).await.ok() }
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
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn room_is_held_until_the_answer_is_gone() {
        let room = Room::default();
        let answer = room.take(u64::MAX).now_or_never().unwrap().holding("zip");
        assert!(room.take(1 << 20).now_or_never().is_none() && room.take(1000).now_or_never().is_some());
        drop(answer);
        assert!(room.take(1 << 20).now_or_never().is_some());
    }
}
