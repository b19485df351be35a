//! What a reply means. Nacos words its errors in many ways, so no error body has to parse.

use bytes::Bytes;
use reqwest::{StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use skillstack_core::{Error, ErrorKind, Result};

/// The envelope's code for a config or skill that does not exist.
pub(crate) const NOT_FOUND: i64 = 20004;
const ACCESS_DENIED: i64 = 10001;
/// Longer replies are no error messages, and are parsed off the runtime.
const SHORT_REPLY_BYTES: usize = 64 << 10;
const QUOTED_CHARACTERS: usize = 200;

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) body: Bytes,
    pub(super) headers: HeaderMap,
    pub(super) route: &'static str,
    pub(super) address: String,
    /// What to blank out, should the server echo the request.
    pub(super) secrets: Vec<SecretString>,
}

/// What v3 wraps its answers in.
#[derive(Deserialize)]
struct Envelope<T> {
    code: i64,
    data: Option<T>,
}

/// One page of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page<T> {
    pub(crate) total_count: usize,
    pub(crate) page_items: Option<Vec<T>>,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
    }

    /// The envelope's code, if this is a short reply with an envelope.
    pub(crate) fn code(&self) -> Option<i64> {
        let envelope: Envelope<serde::de::IgnoredAny> = serde_json::from_slice(self.short_body()).ok()?;
        Some(envelope.code)
    }

    /// Whether a short reply holds this lower-case phrase, in any letter case.
    pub(crate) fn says(&self, phrase: &str) -> bool {
        String::from_utf8_lossy(self.short_body()).to_lowercase().contains(phrase)
    }

    fn short_body(&self) -> &[u8] {
        if self.body.len() <= SHORT_REPLY_BYTES { &self.body } else { &[] }
    }

    /// Whether a config or skill does not exist. Any other 404 comes from a wrong path.
    pub(crate) fn lacks_item(&self) -> bool {
        if self.route.starts_with("/v1/") {
            self.status == StatusCode::NOT_FOUND && self.says("config data not exist")
        } else {
            self.code() == Some(NOT_FOUND)
        }
    }

    pub(crate) fn lacks_route(&self) -> bool {
        matches!(self.status.as_u16(), 404 | 405 | 410 | 501) && !self.lacks_item()
    }

    pub(crate) fn is_denied(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403)
    }

    /// Fails for the answers that mean the same on every route.
    pub(super) fn unless_refused(self) -> Result<Self> {
        let is_busy = matches!(self.status.as_u16(), 408 | 429 | 502..=504)
            || (self.status == StatusCode::CONFLICT && !self.says("cas publish fail"));
        if is_busy || self.is_denied() { Err(self.error()) } else { Ok(self) }
    }

    pub(crate) fn successful(self) -> Result<Self> {
        if self.status == StatusCode::OK { Ok(self) } else { Err(self.error()) }
    }

    /// The body of a successful reply, as JSON.
    pub(crate) async fn json<T: DeserializeOwned + Send + 'static>(&self) -> Result<T> {
        let body = self.body.clone();
        let parse = move || serde_json::from_slice(&body).ok();
        let parsed = match self.status {
            StatusCode::OK if self.body.len() <= SHORT_REPLY_BYTES => parse(),
            StatusCode::OK => blocking::unblock(parse).await,
            _ => None,
        };
        parsed.ok_or_else(|| self.error())
    }

    /// What the envelope of a successful reply holds.
    pub(crate) async fn data<T: DeserializeOwned + Send + 'static>(&self) -> Result<T> {
        match self.json().await? {
            Envelope { code: 0, data: Some(data) } => Ok(data),
            _ => Err(self.error()),
        }
    }

    /// The error for a reply that was not the one expected.
    pub(crate) fn error(&self) -> Error {
        let (kind, what) = match (self.status.as_u16(), self.code()) {
            (401 | 403, _) | (_, Some(ACCESS_DENIED)) if self.secrets.is_empty() => {
                (ErrorKind::Denied, "needs a login; give a user and a password")
            }
            (401 | 403, _) | (_, Some(ACCESS_DENIED)) => (
                ErrorKind::Denied,
                "denied access; the account needs permission for the namespace, or for the group and GROUP.parts",
            ),
            (413, _) | (_, Some(5031..=5034)) => {
                (ErrorKind::TooLarge, "refused the size or number of configs; see its quota and `part_bytes`")
            }
            _ if self.lacks_route() => {
                (ErrorKind::Config, "lacks a route; check the port, the context path and the dialect")
            }
            // These are the words of Tomcat and of nginx.
            (400, _) if self.says("requires tls") || self.says("sent to https port") => {
                (ErrorKind::Config, "speaks only TLS on this port; add `+https`")
            }
            (300..=399, _) => {
                (ErrorKind::Config, "redirects elsewhere; give the address that it redirects to")
            }
            (408 | 409 | 429 | 500.., _) | (200, Some(1..)) => (ErrorKind::Unavailable, "failed"),
            (200..=299, _) => {
                (ErrorKind::Config, "does not answer as Nacos does; check the port and the context path")
            }
            _ => (ErrorKind::Io, "refused the request"),
        };
        let Self { address, route, status, .. } = self;
        Error::new(
            kind,
            format!("Nacos at {address} {what} ({route}: HTTP {}{})", status.as_u16(), self.quote()),
        )
    }

    /// The server's own words, on one line and without secrets.
    fn quote(&self) -> String {
        // What answers a login may hold the password or a token in any encoding.
        if self.route.ends_with("/login") {
            return String::new();
        }
        let text = match serde_json::from_slice::<serde_json::Value>(self.short_body()) {
            Ok(json) => ["message", "data"].map(|field| json[field].as_str().unwrap_or_default()).join(" "),
            Err(_) if self.status.is_success() || self.body.trim_ascii().starts_with(b"<") => String::new(),
            Err(_) => String::from_utf8_lossy(self.short_body()).into_owned(),
        };
        let secrets =
            self.secrets.iter().map(ExposeSecret::expose_secret).filter(|secret| !secret.is_empty());
        let text =
            secrets.fold(text, |text, secret| text.replace(secret, "***")).replace(char::is_control, " ");
        if text.trim().is_empty() { String::new() } else { format!(", {:.QUOTED_CHARACTERS$}", text.trim()) }
    }
}
