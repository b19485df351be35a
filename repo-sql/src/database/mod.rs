//! One interface over the three drivers. Nothing in here knows about skills.

/// Runs the same code for whichever driver an enum holds.
macro_rules! with_driver {
    ($value:expr, $Enum:ident($inner:pat) => $body:expr) => {
        match $value {
            #[cfg(feature = "postgres")]
            $Enum::Postgres($inner) => $body,
            #[cfg(feature = "mysql")]
            $Enum::MySql($inner) => $body,
            #[cfg(feature = "sqlite")]
            $Enum::Sqlite($inner) => $body,
        }
    };
}

mod address;
mod connection;
mod dialect;
mod errors;
#[cfg(feature = "postgres")]
mod listener;
mod pool;
mod statement;

use std::{
    pin::pin,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    time::Duration,
};

use address::Address;
pub(crate) use connection::{Connection, Row};
pub(crate) use dialect::{Dialect, Identifier};
pub(crate) use errors::is_deadlock;
use futures_util::future::{Either, select};
pub use pool::SqlPool;
use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{Changes, Context, Locality, Origin},
};
pub(crate) use statement::{LIST_LENGTH, Statement, Value};
use tokio::time::{Instant, sleep, timeout};

/// How long a server may take to accept a connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an idle connection may take to show that it still works.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the pool before asking the server itself what is wrong.
const PATIENCE: Duration = Duration::from_millis(250);
/// How long the server's answer stands, so that a queue of callers makes one connection and not one each.
const PROBE_LIFETIME: Duration = Duration::from_millis(500);

/// A pool, and what all repositories on it share.
pub(crate) struct Database {
    address: Address,
    /// Made on first use, because a pool needs a runtime.
    pool: OnceLock<SqlPool>,
    /// A host's pool may have hooks that must run before each use of a connection.
    is_hosts: bool,
    last_probe: tokio::sync::Mutex<Option<(Instant, Probe)>>,
    #[cfg(feature = "postgres")]
    listener: listener::Listener,
}

/// What came of connecting past the pool.
#[derive(Clone)]
enum Probe {
    Accepted,
    /// The server is there but takes no new connection. One of the pool's may still come free.
    TurnedAway(Error),
    Unreachable(Error),
}

impl Database {
    fn new(address: Address, pool: OnceLock<SqlPool>) -> Arc<Self> {
        Arc::new(Self {
            address,
            is_hosts: pool.get().is_some(),
            pool,
            last_probe: tokio::sync::Mutex::default(),
            #[cfg(feature = "postgres")]
            listener: listener::Listener::default(),
        })
    }

    pub(crate) fn from_url(url: &str) -> Result<Arc<Self>> {
        Ok(Self::new(Address::parse(url)?, OnceLock::new()))
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn from_file(file: &std::path::Path) -> Arc<Self> {
        Self::new(Address::sqlite(sqlx::sqlite::SqliteConnectOptions::new().filename(file)), OnceLock::new())
    }

    /// Clones of one pool get the same `Database`, so that they share one listening connection.
    pub(crate) fn from_pool(pool: SqlPool) -> Arc<Self> {
        static IN_USE: Mutex<Vec<(usize, Weak<Database>)>> = Mutex::new(Vec::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|(_, database)| database.strong_count() > 0);
        let identity = pool.identity();
        let known = in_use.iter().find(|(other, _)| *other == identity);
        known.and_then(|(_, database)| database.upgrade()).unwrap_or_else(|| {
            let database = Self::new(pool.address(), pool.into());
            in_use.push((identity, Arc::downgrade(&database)));
            database
        })
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.address.dialect()
    }

    /// Describes a source in this database. Options that are empty are left out.
    pub(crate) fn origin(&self, options: &[(&str, &str)]) -> Origin {
        let options = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(options.iter().filter(|(_, value)| !value.is_empty()))
            .finish();
        let separator = if options.is_empty() { "" } else { "#" };
        let location = format!("{}{separator}{options}", self.address.location());
        Origin::new(self.dialect().name(), location, Locality::Database)
    }

    fn pool(&self) -> &SqlPool {
        self.pool.get_or_init(|| SqlPool::open(&self.address))
    }

    /// Takes a connection from the pool.
    pub(crate) async fn connect(&self) -> Result<Connection> {
        let was_missing = self.lacks_file().await;
        let acquired = self.acquire().await;
        if !was_missing || self.lacks_file().await {
            return acquired;
        }
        // Someone created the file meanwhile. SQLite may then have failed to open it without saying why,
        // or have opened it read-only, as it does whenever opening it for writing has failed.
        if let Ok(connection) = acquired {
            connection.close();
        }
        self.acquire().await
    }

    /// Whether this is SQLite, and its file does not exist.
    async fn lacks_file(&self) -> bool {
        let Some(file) = self.address.file() else { return false };
        blocking::unblock(move || !file.exists()).await
    }

    /// Takes a connection, and gives the first row of a short read on it. In a pool of our own, that
    /// read is the test of an idle connection, which saves the round trip of a ping.
    pub(crate) async fn connect_and_read(&self, read: Statement<'_>) -> Result<(Connection, Option<Row>)> {
        if !self.is_hosts
            && self.dialect() != Dialect::Sqlite
            && let Some(idle) = self.pool().untested()
        {
            let mut connection = Connection::new(idle, self.dialect());
            if let Ok(Ok(row)) = timeout(PING_TIMEOUT, connection.first(read.clone())).await {
                return Ok((connection, row));
            }
        }
        let mut connection = self.connect().await?;
        let row = connection.first(read).await?;
        Ok((connection, row))
    }

    /// A pool retries a server that is down until its timeout, and then hides the cause. So when it
    /// is slow, a direct connection tells a busy pool from a server that is not there.
    async fn acquire(&self) -> Result<Connection> {
        let acquire = pin!(self.pool().acquire());
        let probe = pin!(async {
            sleep(PATIENCE).await;
            self.probe().await
        });
        let (acquired, cause) = match select(acquire, probe).await {
            Either::Left((acquired, _)) => (acquired, None),
            Either::Right((Probe::Unreachable(error), _)) => return Err(error),
            Either::Right((Probe::TurnedAway(error), acquire)) => (acquire.await, Some(error)),
            Either::Right((Probe::Accepted, acquire)) => (acquire.await, None),
        };
        match (acquired, cause) {
            (Ok(connection), _) => Ok(Connection::new(connection, self.dialect())),
            (Err(sqlx::Error::PoolTimedOut), Some(cause)) => Err(cause),
            (Err(error), _) => Err(errors::of_connecting(&error, &self.address)),
        }
    }

    async fn probe(&self) -> Probe {
        // Opening a file is not retried, so the pool's own answer is the best there is.
        if self.dialect() == Dialect::Sqlite {
            return Probe::Accepted;
        }
        let mut last = self.last_probe.lock().await;
        if let Some((_, probe)) = last.as_ref().filter(|(time, _)| time.elapsed() < PROBE_LIFETIME) {
            return probe.clone();
        }
        let probe = match timeout(CONNECT_TIMEOUT, self.pool().connect_directly()).await {
            Ok(Ok(())) => Probe::Accepted,
            Ok(Err(error @ sqlx::Error::Io(_))) => {
                Probe::Unreachable(errors::of_connecting(&error, &self.address))
            }
            Ok(Err(error)) => Probe::TurnedAway(errors::of_connecting(&error, &self.address)),
            Err(_) => Probe::Unreachable(self.silent()),
        };
        *last = Some((Instant::now(), probe.clone()));
        probe
    }

    fn silent(&self) -> Error {
        let (location, seconds) = (self.address.location(), CONNECT_TIMEOUT.as_secs());
        Error::new(ErrorKind::Unavailable, format!("{location} did not answer within {seconds} seconds"))
    }

    /// Creates SQLite's file and the folders above it, if they are missing.
    pub(crate) async fn create_file(&self, cx: &Context) -> Result<()> {
        let Some(file) = self.address.file() else { return Ok(()) };
        let create_folders = move |_: &Context| match file.parent() {
            Some(folder) => std::fs::create_dir_all(folder).map_err(|error| Error::io(folder, &error)),
            None => Ok(()),
        };
        cx.blocking(create_folders).await?;
        match self.address.create_file().await {
            Ok(()) => Ok(()),
            Err(error) => Err(errors::of_creating(&error, &self.address)),
        }
    }

    /// Yields whenever [`Connection::notify`] is committed for this topic. `None` but for Postgres.
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub(crate) async fn listen(&self, topic: &str) -> Result<Option<Changes>> {
        match self.pool() {
            #[cfg(feature = "postgres")]
            SqlPool::Postgres(pool) => self.listener.subscribe(self, pool, topic).await.map(Some),
            #[cfg(any(feature = "mysql", feature = "sqlite"))]
            _ => Ok(None),
        }
    }
}
