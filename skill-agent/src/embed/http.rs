//! What the embedders' requests have in common.

use std::{error::Error as _, time::Duration};

use reqwest::{Client, Response, StatusCode, redirect::Policy};
use skillstack_core::{Bytes, Error, ErrorKind, Result, settings::is_loopback};
use url::Url;

/// `what` names the address for the error, which does not quote it: it may hold a password.
pub(super) fn parse_address(address: &str, what: &str) -> Result<Url> {
    let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::new(ErrorKind::Config, format!("{what} is not an http:// or https:// address")))
}

pub(super) fn join<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// The address without its user, password and query.
pub(super) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

pub(super) async fn client(url: &Url, redirects: Policy) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("skillstack/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(120));
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    // This reads the system's certificates.
    blocking::unblock(|| builder.build()).await.map_err(|cause| unreachable(url, cause))
}

/// A response's body, which fails once it is known to be over a limit.
pub(super) struct Bounded<'a> {
    url: &'a Url,
    response: Response,
    most_mib: u64,
    received: u64,
}

impl<'a> Bounded<'a> {
    pub(super) fn new(url: &'a Url, response: Response, most_mib: u64) -> Self {
        Self { url, response, most_mib, received: 0 }
    }

    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.check(self.response.content_length().unwrap_or(0))?;
        let chunk = self.response.chunk().await.map_err(|cause| unreachable(self.url, cause))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.received).map(|()| chunk)
    }

    fn check(&self, size: u64) -> Result<()> {
        if size <= self.most_mib << 20 {
            return Ok(());
        }
        let message = format!("the answer of {} is over the limit of {} MiB", shown(self.url), self.most_mib);
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}

pub(super) fn unreachable(url: &Url, cause: reqwest::Error) -> Error {
    let cause = cause.without_url();
    let root = std::iter::successors(cause.source(), |cause| (*cause).source()).last().unwrap_or(&cause);
    Error::new(ErrorKind::Unavailable, format!("{} cannot be reached: {root}", shown(url)))
}

pub(super) fn refused(url: &Url, status: StatusCode, detail: &str) -> Error {
    let kind = match status.as_u16() {
        401 | 403 => ErrorKind::Denied,
        408 | 429 | 500.. => ErrorKind::Unavailable,
        _ => ErrorKind::Config,
    };
    let separator = if detail.is_empty() { "" } else { ": " };
    Error::new(kind, format!("{} answered {status}{separator}{detail}", shown(url)))
}
