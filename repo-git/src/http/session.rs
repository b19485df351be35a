//! The requests of git's smart HTTP protocol, with their logins, redirects and deadlines.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use git2::{Config, transport::Service};
use hyper::{
    HeaderMap, Method, StatusCode,
    body::Bytes,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, PRAGMA, USER_AGENT, WWW_AUTHENTICATE},
    http::{HeaderValue, response::Parts},
};
use secrecy::ExposeSecret;
use skillstack_core::{Error, ErrorKind, Result};
use tokio::time::error::Elapsed;
use url::Url;

use super::{
    client::{Cause, Client, Request},
    errors::{of_connection, of_status},
    proxy::Proxies,
};
use crate::{
    address::is_same_server,
    call::Call,
    failure::{self, MISSING, REFUSED},
    login::Login,
};

/// Some hosts speak the smart protocol only to an agent that starts with `git/`.
const AGENT: &str = concat!("git/2.0 (skillstack ", env!("CARGO_PKG_VERSION"), ")");
const MOST_REDIRECTS: usize = 10;
/// An upload gets time for its size, as if the line were this slow.
const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;
/// A server may refuse a larger request before it has read it, and that answer can get lost.
const LARGEST_UNASKED: usize = 1 << 20;

pub(super) struct Session {
    call: Call,
    login: Arc<Login>,
    client: Client,
    proxies: Proxies,
    most_redirects: usize,
    /// The address that the credentials are for.
    home: Url,
    /// The repository's address after any redirects.
    base: Url,
    authorization: Option<HeaderValue>,
    /// When the list of refs that is under way was asked for.
    asked_for_refs: Option<Instant>,
}

impl Session {
    pub fn new(url: &str, call: Call, login: Arc<Login>, config: &Config) -> Result<Self> {
        let home = Url::parse(url).map_err(|error| Error::new(ErrorKind::Config, error.to_string()))?;
        let chosen = call.settings.proxy.as_ref().map(ExposeSecret::expose_secret);
        let proxies = Proxies::new(chosen, config, |name| std::env::var(name).ok());
        let most_redirects =
            if config.get_bool("http.followRedirects") == Ok(false) { 0 } else { MOST_REDIRECTS };
        let client = Client::new().map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
        Ok(Self {
            call,
            login,
            client,
            proxies,
            most_redirects,
            base: home.clone(),
            home,
            authorization: None,
            asked_for_refs: None,
        })
    }

    /// Sends a request. The reply's body is then there to [`read`](Self::read).
    pub fn send(&mut self, service: Service, body: Bytes) -> Result<()> {
        if body.len() > LARGEST_UNASKED && self.authorization.is_none() {
            // As git does, a request for nothing finds out whether a login is needed.
            self.send(service, Bytes::from_static(b"0000"))?;
        }
        self.asked_for_refs = is_list(service).then(Instant::now);
        let uploading = Duration::from_secs(body.len() as u64 / SLOWEST_BYTES_PER_SECOND);
        let mut redirects = 0;
        loop {
            let request = self.request(service, body.clone())?;
            let patience = self.call.patience(self.asked_for_refs)? + uploading;
            let head = self.client.send(&request, patience);
            let head = head.map_err(|cause| self.failure(&cause, patience))?;
            match head.status {
                StatusCode::OK => return self.check_type(&head, service),
                StatusCode::UNAUTHORIZED => self.log_in(&head)?,
                // As in git, only the first request of an exchange may be sent elsewhere.
                status if status.is_redirection() && is_list(service) && redirects < self.most_redirects => {
                    redirects += 1;
                    self.follow(&request.url, &head)?;
                }
                status => return Err(of_status(status)),
            }
        }
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let patience = self.call.patience(self.asked_for_refs)?;
        self.client.read(buffer, patience).map_err(|cause| self.failure(&cause, patience))
    }

    fn request(&self, service: Service, body: Bytes) -> Result<Request> {
        let (mut url, program) = (self.base.clone(), program(service));
        let folder = self.base.path().trim_end_matches('/');
        let mut headers = HeaderMap::from_iter([
            (USER_AGENT, HeaderValue::from_static(AGENT)),
            (ACCEPT, HeaderValue::from_static("*/*")),
            (PRAGMA, HeaderValue::from_static("no-cache")),
        ]);
        headers.extend(self.authorization.clone().map(|login| (AUTHORIZATION, login)));
        let method = if is_list(service) {
            url.set_path(&format!("{folder}/info/refs"));
            url.set_query(Some(&format!("service={program}")));
            Method::GET
        } else {
            url.set_path(&format!("{folder}/{program}"));
            for (name, part) in [(CONTENT_TYPE, "request"), (ACCEPT, "result")] {
                headers.extend(media_type(service, part).parse().map(|value| (Some(name), value)));
            }
            Method::POST
        };
        let (proxy, is_repeatable) = (self.proxies.choose(&url)?, service != Service::ReceivePack);
        Ok(Request { method, url, proxy, headers, body, is_repeatable })
    }

    /// A web page or a server of plain files answers with 200 too.
    fn check_type(&self, head: &Parts, service: Service) -> Result<()> {
        let part = if is_list(service) { "advertisement" } else { "result" };
        let given = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if given.to_ascii_lowercase().starts_with(&media_type(service, part)) {
            return Ok(());
        }
        let given = self.login.quote(given);
        let message = format!("{MISSING} (the reply's type is `{given}`, not that of git's smart HTTP)");
        Err(Error::new(ErrorKind::Config, message))
    }

    fn log_in(&mut self, head: &Parts) -> Result<()> {
        let refused = |why: &str| Error::new(ErrorKind::Denied, format!("{REFUSED} ({why})"));
        if !is_same_server(&self.home, &self.base) {
            let base = self.login.quote(self.base.as_str());
            return Err(refused(&format!(
                "it redirects to {base}, which gets no credentials; use that address"
            )));
        }
        let challenges = head.headers.get_all(WWW_AUTHENTICATE);
        let mut schemes = challenges.iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
        if !schemes.any(|scheme| scheme.trim_ascii().to_ascii_lowercase().starts_with(b"basic")) {
            return Err(refused("it takes no Basic login, which is the only kind that is sent"));
        }
        let login = self.login.basic(self.authorization.is_some()).map_err(refused)?;
        let mut header = HeaderValue::try_from(login.expose_secret()).map_err(|_| refused("bad login"))?;
        header.set_sensitive(true);
        self.authorization = Some(header);
        Ok(())
    }

    fn follow(&mut self, from: &Url, head: &Parts) -> Result<()> {
        let location = head.headers.get(LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut to = location.and_then(|it| from.join(&it).ok()).ok_or_else(|| of_status(head.status))?;
        let _ = (to.set_username(""), to.set_password(None));
        to.set_query(None);
        to.set_fragment(None);
        let folder = to.path().strip_suffix("/info/refs").map(String::from);
        let is_as_safe = to.scheme() == "https" || to.scheme() == from.scheme();
        let Some(folder) = folder.filter(|_| is_as_safe) else {
            let why = if is_as_safe { "is no repository" } else { "is less safe" };
            let message =
                format!("{MISSING} (it redirects to {}, which {why})", self.login.quote(to.as_str()));
            return Err(Error::new(ErrorKind::Config, message));
        };
        to.set_path(&folder);
        if to.origin() != self.base.origin() {
            self.authorization = None;
        }
        self.base = to;
        Ok(())
    }

    fn failure(&self, cause: &Cause, waited: Duration) -> Error {
        if cause.is::<Elapsed>() {
            return failure::silent(self.asked_for_refs.map_or(waited, |_| self.call.settings.timeout));
        }
        let is_proxied = self.proxies.choose(&self.base).is_ok_and(|proxy| proxy.is_some());
        of_connection(cause, is_proxied, &self.login)
    }
}

/// Whether this asks for the list of refs, which starts each exchange.
pub(super) fn is_list(service: Service) -> bool {
    matches!(service, Service::UploadPackLs | Service::ReceivePackLs)
}

fn program(service: Service) -> &'static str {
    match service {
        Service::UploadPackLs | Service::UploadPack => "git-upload-pack",
        Service::ReceivePackLs | Service::ReceivePack => "git-receive-pack",
    }
}

fn media_type(service: Service, part: &str) -> String {
    format!("application/x-{}-{part}", program(service))
}
