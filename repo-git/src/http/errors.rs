//! What a status or a broken connection means.

use std::{error::Error as StdError, io, iter};

use hyper::StatusCode;
use skillstack_core::{Error, ErrorKind};

use super::client::Cause;
use crate::{
    failure::{MISSING, REFUSED, UNREACHABLE},
    login::Login,
};

const UNTRUSTED: &str =
    "the server's certificate is not trusted for this host name; SSL_CERT_FILE can name its authority";

pub(super) fn of_status(status: StatusCode) -> Error {
    let (kind, what) = match status.as_u16() {
        403 => (ErrorKind::Denied, REFUSED),
        407 => (ErrorKind::Denied, "the proxy refused access; put its user and password into its URL"),
        413 => (ErrorKind::TooLarge, "the push is over the git server's limit"),
        300..400 => {
            (ErrorKind::Config, "the git server redirects where that is not followed; use the final address")
        }
        408 | 429 | 500.. => (ErrorKind::Unavailable, "the git server is not working"),
        _ => (ErrorKind::Config, MISSING),
    };
    Error::new(kind, format!("{what} (HTTP status {})", status.as_u16()))
}

/// The libraries tell most of these apart only in words.
pub(super) fn of_connection(cause: &Cause, is_proxied: bool, login: &Login) -> Error {
    let chain = || iter::successors(Some(&**cause as &(dyn StdError + 'static)), |&it| it.source());
    let said = chain().last().map(ToString::to_string).unwrap_or_default();
    let is_hang_up = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    let (kind, what) = if said.contains("certificate") {
        (ErrorKind::Config, UNTRUSTED)
    } else if said.contains("proxy authorization") {
        return of_status(StatusCode::PROXY_AUTHENTICATION_REQUIRED);
    } else if said.contains("head is too large") {
        (ErrorKind::TooLarge, "the git server's reply is over the limit of 100 headers or 400 KiB of them")
    } else if chain().any(|it| it.downcast_ref().is_some_and(is_hang_up)) {
        (ErrorKind::Unavailable, "the git server hung up, as some do on a push that is too large")
    } else if is_proxied {
        (ErrorKind::Unavailable, "the git server cannot be reached through the proxy")
    } else {
        (ErrorKind::Unavailable, UNREACHABLE)
    };
    Error::new(kind, format!("{what} ({})", login.quote(&said)))
}
