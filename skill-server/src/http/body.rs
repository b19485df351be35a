//! Receiving a request's body, within bounds of size and time.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use skillstack_core::{Error, ErrorKind, Result};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use super::{
    HttpServer,
    failure::{Answer, Failure},
};

/// The most bytes of JSON in one request.
const JSON_BYTES: u64 = 4 << 20;

/// Past the client timeout, a body must keep up this average, so that a trickle holds nothing for long.
const LEAST_BYTES_PER_SECOND: u64 = 4 << 10;

/// What all bodies may hold at once, in KiB: two of the largest zips.
const ROOM_KIB: usize = 256 << 10;
/// So much of each body needs no room, so that large uploads cannot shut out small requests.
const FREE_BYTES: usize = 64 << 10;

/// Bounds the memory of all bodies together.
pub(super) struct Room(Semaphore);

impl Default for Room {
    fn default() -> Self {
        Self(Semaphore::new(ROOM_KIB))
    }
}

impl Room {
    fn take(&self, kib: usize) -> Answer<SemaphorePermit<'_>> {
        u32::try_from(kib).ok().and_then(|kib| self.0.try_acquire_many(kib).ok()).ok_or_else(|| {
            let limit = ROOM_KIB >> 10;
            Failure::busy(format!("the bodies in flight are at their limit of {limit} MiB; try again"))
        })
    }
}

impl HttpServer {
    /// Gives the whole body, and its share of the [`Room`], to be kept while the body is in use.
    /// `check_size` sees the declared size first, and then the size so far.
    pub(super) async fn receive(
        &self,
        body: Body,
        check_size: impl Fn(u64) -> Result<()>,
    ) -> Answer<(Bytes, SemaphorePermit<'_>)> {
        let mut room = self.body_room.take(0)?;
        check_size(body.size_hint().lower())?;
        let (started, mut chunks, mut bytes) = (Instant::now(), body.into_data_stream(), Vec::new());
        loop {
            let earned = Duration::from_secs(bytes.len() as u64 / LEAST_BYTES_PER_SECOND);
            let patience = self.client_timeout.saturating_sub(started.elapsed().saturating_sub(earned));
            let chunk = timeout(patience, chunks.next()).await;
            match chunk.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))? {
                Some(Ok(chunk)) => {
                    let size = bytes.len() + chunk.len();
                    check_size(size as u64)?;
                    let needed = size.saturating_sub(FREE_BYTES).div_ceil(1024);
                    room.merge(self.body_room.take(needed - room.num_permits())?);
                    bytes.extend_from_slice(&chunk);
                }
                Some(Err(_)) => return Err(Failure::new(StatusCode::BAD_REQUEST, "the body broke off")),
                None => return Ok((bytes.into(), room)),
            }
        }
    }

    pub(super) async fn receive_json<T: DeserializeOwned>(&self, body: Body) -> Answer<T> {
        let (bytes, _room) = self.receive(body, at_most(JSON_BYTES)).await?;
        serde_json::from_slice(&bytes).map_err(|error| {
            Failure::new(
                StatusCode::BAD_REQUEST,
                format!("the body is not the JSON that this takes: {error}"),
            )
        })
    }
}

pub(super) fn at_most(most: u64) -> impl Fn(u64) -> Result<()> {
    move |size| {
        if size <= most {
            return Ok(());
        }
        let (amount, unit) = if most < 1 << 20 { (most >> 10, "KiB") } else { (most >> 20, "MiB") };
        Err(Error::new(ErrorKind::TooLarge, format!("the body is over the limit of {amount} {unit}")))
    }
}
