//! One request and its reply, bounded in size and time.

use std::{error::Error as _, time::Duration};

use bytes::Bytes;
use reqwest::{Method, header::CONTENT_TYPE, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use skillstack_core::{Error, ErrorKind, Result, settings::is_loopback};
use tokio::time::timeout;
use url::form_urlencoded;

use super::{NacosClient, Reply};

/// The largest config that Nacos stores is 10 million characters.
pub(crate) const LARGEST_CONFIG: u64 = 32 << 20;
/// An upload gets time for its size, as if the line were this slow.
const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;
const TIMEOUTS_PER_REPLY: u32 = 12;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A request to a route below the context path.
pub(crate) struct Request<'a> {
    method: Method,
    route: &'static str,
    query: Pairs<'a>,
    form: Option<Bytes>,
    header: Option<(&'static str, &'a str)>,
    most_bytes: u64,
    held_for: Duration,
}

impl<'a> Request<'a> {
    pub(crate) fn get(route: &'static str, query: Pairs<'a>) -> Self {
        let (most_bytes, held_for) = (LARGEST_CONFIG, Duration::ZERO);
        Self { method: Method::GET, route, query, form: None, header: None, most_bytes, held_for }
    }

    pub(crate) fn post(route: &'static str, query: Pairs<'a>, form: Pairs<'_>) -> Self {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        Self { method: Method::POST, form: Some(form.into()), ..Self::get(route, query) }
    }

    pub(crate) fn delete(route: &'static str, query: Pairs<'a>) -> Self {
        Self { method: Method::DELETE, ..Self::get(route, query) }
    }

    pub(crate) fn with_header(self, name: &'static str, value: Option<&'a str>) -> Self {
        Self { header: value.map(|value| (name, value)), ..self }
    }

    pub(crate) fn with_most_bytes(self, most_bytes: u64) -> Self {
        Self { most_bytes, ..self }
    }

    /// Allows for a server that holds the request on purpose.
    pub(crate) fn held_for(self, held_for: Duration) -> Self {
        Self { held_for, ..self }
    }
}

impl NacosClient {
    pub(super) async fn exchange(
        &self,
        request: &Request<'_>,
        token: Option<&SecretString>,
    ) -> Result<Reply> {
        let url = format!("{}{}", self.address(), request.route);
        let mut builder = self.http().await?.request(request.method.clone(), url).query(request.query);
        let mut patience = self.timeout + request.held_for;
        if let Some(form) = &request.form {
            patience += Duration::from_secs(form.len() as u64 / SLOWEST_BYTES_PER_SECOND);
            builder = builder.header(CONTENT_TYPE, "application/x-www-form-urlencoded;charset=UTF-8");
            builder = builder.body(form.clone());
        }
        if let Some((name, value)) = request.header {
            builder = builder.header(name, value);
        }
        if let Some(token) = token {
            builder = builder.bearer_auth(token.expose_secret());
        }
        let mut response = self.within(patience, builder.send()).await?;
        let body = timeout(self.timeout * TIMEOUTS_PER_REPLY, self.receive(&mut response, request)).await;
        let body = body.map_err(|_| self.unavailable("did not finish its reply in time"))??;
        let secrets = token.into_iter().chain(self.session.as_ref().map(|session| session.password()));
        Ok(Reply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
            route: request.route,
            address: self.address().to_owned(),
            secrets: secrets.cloned().collect(),
        })
    }

    async fn receive(&self, response: &mut reqwest::Response, request: &Request<'_>) -> Result<Bytes> {
        let mut size = response.content_length().unwrap_or(0);
        let mut body = Vec::new();
        while size <= request.most_bytes {
            let Some(chunk) = self.within(self.timeout, response.chunk()).await? else {
                return Ok(body.into());
            };
            body.extend_from_slice(&chunk);
            size = body.len() as u64;
        }
        let (address, route, most) = (self.address(), request.route, request.most_bytes);
        let message = format!("Nacos at {address} answered {route} with more than {most} bytes");
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    async fn within<T>(
        &self,
        patience: Duration,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        let outcome = timeout(patience, step).await;
        let outcome =
            outcome.map_err(|_| self.unavailable(&format!("did not answer within {patience:?}")))?;
        outcome.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: reqwest::Error) -> Error {
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = cause.map_or_else(|| error.to_string(), ToString::to_string);
        let what = if cause.contains("certificate") {
            format!("is not trusted: {cause}")
        } else if cause.contains("InvalidContentType") {
            // This is what rustls makes of an answer in plain text.
            "does not speak TLS on this port; give its TLS port, or leave out `+https`".to_owned()
        } else if cause.contains("invalid HTTP version") {
            "does not speak plain HTTP on this port; for TLS add `+https`, and do not give the gRPC port"
                .to_owned()
        } else {
            return self.unavailable(&format!("cannot be reached: {cause}"));
        };
        Error::new(ErrorKind::Config, format!("Nacos at {} {what}", self.address()))
    }

    pub(crate) fn unavailable(&self, what: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("Nacos at {} {what}", self.address()))
    }

    async fn http(&self) -> Result<&reqwest::Client> {
        let build = || {
            let mut builder = reqwest::Client::builder()
                .redirect(Policy::none())
                .user_agent(concat!("skillstack/", env!("CARGO_PKG_VERSION")));
            if self.address.host_str().is_some_and(is_loopback) {
                builder = builder.no_proxy();
            }
            if self.address.scheme() == "http" {
                // Loading the system's certificates takes time, and fails in an image that has none.
                builder = builder.tls_certs_only([]);
            }
            blocking::unblock(|| builder.build())
        };
        self.http.0.get_or_try_init(build).await.map_err(|error| self.failed(error))
    }
}
