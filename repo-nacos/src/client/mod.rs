//! The HTTP client under both backends: settings, login, retries and bounded replies.

mod login;
mod reply;
mod transport;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
    time::{Duration, Instant},
};

use login::{Credentials, Session};
pub(crate) use reply::{NOT_FOUND, Page, Reply};
use skillstack_core::{Error, ErrorKind, Result, backend::retry};
use tokio::sync::OnceCell;
pub(crate) use transport::{LARGEST_CONFIG, Request};
use url::Url;

use crate::source::wrong;

const DEFAULT_NAMESPACE: &str = "public";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

/// The generation of the config center's HTTP API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Nacos 1.x and 2.x, and r-nacos.
    V1,
    /// Nacos 3.x.
    V3,
}

/// A namespace on a Nacos server. Clones share their connections and their login.
#[derive(Debug, Clone)]
pub struct NacosClient {
    /// Ends in the context path, and holds no credentials.
    address: Url,
    namespace: String,
    timeout: Duration,
    session: Option<Arc<Session>>,
    http: Http,
    fixed_dialect: Option<Dialect>,
    found_dialect: Arc<Mutex<Option<Dialect>>>,
    /// Whether the latest list of configs showed the server to be r-nacos.
    pub(crate) is_r_nacos: Arc<AtomicBool>,
}

/// Made on first use. It has no `Debug` of its own, because a host's client may hold secret headers.
#[derive(Clone, Default)]
struct Http(Arc<OnceCell<reqwest::Client>>);

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Http")
    }
}

impl NacosClient {
    /// A client for the default namespace at `address`, which ends in the server's context path, as
    /// `http://localhost:8848/nacos` does.
    pub fn new(address: &str) -> Result<Self> {
        let address = Url::parse(address)
            .map_err(|cause| wrong(format!("the Nacos address is not a URL ({cause})")))?;
        if !matches!(address.scheme(), "http" | "https") {
            return Err(wrong("the Nacos address must start with http:// or https://"));
        }
        if address.as_str().contains(['@', '?', '#']) {
            return Err(wrong("the Nacos address takes no credentials or options; use `with_login`"));
        }
        Ok(Self {
            address,
            namespace: DEFAULT_NAMESPACE.to_owned(),
            timeout: DEFAULT_TIMEOUT,
            session: None,
            http: Http::default(),
            fixed_dialect: None,
            found_dialect: Arc::default(),
            is_r_nacos: Arc::default(),
        })
    }

    /// Logs in with this account, and again whenever the token nears its end or is refused.
    #[must_use]
    pub fn with_login(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        let credentials = Credentials { user: user.into(), password: password.into().into() };
        Self { session: Some(Arc::new(Session::new(credentials))), ..self }
    }

    /// Selects a namespace by its id, which is not the name that the console shows.
    pub fn with_namespace(self, id: &str) -> Result<Self> {
        if id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(wrong("give the namespace's id, not its name: up to 64 letters, digits, _ and -"));
        }
        Ok(Self { namespace: if id.is_empty() { DEFAULT_NAMESPACE } else { id }.to_owned(), ..self })
    }

    /// Sets how long the server may stay silent: 10 seconds. A whole reply may take twelve times that.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_TIMEOUT), ..self }
    }

    /// Speaks this dialect, in place of the one that the server is found to have.
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { fixed_dialect: Some(dialect), ..self }
    }

    /// Sends requests through the host's own client, with its certificates and proxies. Build it with
    /// [`Policy::none`](reqwest::redirect::Policy::none), or a redirect could take the password elsewhere.
    #[must_use]
    pub fn with_http_client(self, client: reqwest::Client) -> Self {
        Self { http: Http(Arc::new(OnceCell::from(client))), ..self }
    }

    pub(crate) fn address(&self) -> &str {
        self.address.as_str().trim_end_matches('/')
    }

    pub(crate) fn user(&self) -> Option<&str> {
        self.session.as_deref().map(Session::user)
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The namespace as v1 spells it: some of its routes do not take `public` for the default one.
    pub(crate) fn tenant(&self) -> &str {
        if self.namespace == DEFAULT_NAMESPACE { "" } else { &self.namespace }
    }

    /// The server's dialect. The question is asked about `group`, which the account may read.
    pub(crate) async fn dialect(&self, group: &str) -> Result<Dialect> {
        if let Some(dialect) = self.fixed_dialect.or(*lock(&self.found_dialect)) {
            return Ok(dialect);
        }
        let query = [("namespaceId", self.namespace()), ("groupName", group), ("dataId", "_dialect")];
        let reply = self.send(&Request::get("/v3/client/cs/config", &query)).await?;
        let dialect = match reply.code() {
            Some(0 | NOT_FOUND) => Dialect::V3,
            _ if reply.lacks_route() => Dialect::V1,
            _ => return Err(reply.error()),
        };
        Ok(*lock(&self.found_dialect).insert(dialect))
    }

    /// Sends a request that is safe to repeat, again while the server is busy or out of reach.
    pub(crate) async fn send(&self, request: &Request<'_>) -> Result<Reply> {
        let started = Instant::now();
        retry(|| self.send_once(request), |error| self.is_worth_retrying(error, started)).await
    }

    /// A silent server has had its time: asking again would only multiply the wait.
    pub(crate) fn is_worth_retrying(&self, error: &Error, started: Instant) -> bool {
        error.kind() == ErrorKind::Unavailable && started.elapsed() < self.timeout
    }

    /// Sends a request, and once more only if its token was refused.
    pub(crate) async fn send_once(&self, request: &Request<'_>) -> Result<Reply> {
        let reply = match &self.session {
            None => self.exchange(request, None).await?,
            Some(session) => session.send(self, request).await?,
        };
        if reply.lacks_route() {
            // Another version of Nacos may have taken the server's place.
            *lock(&self.found_dialect) = None;
        }
        reply.unless_refused()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
