//! The pool of any driver.

use std::{fmt, time::Duration};

use sqlx::{ConnectOptions, Connection as _, pool::PoolOptions};

use super::{Address, Dialect, PING_TIMEOUT, connection::Pooled};

/// How long a call waits for one of our own pool's connections to come free.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(20);
/// An open SQLite file stays the same file after another has taken its name, so none is kept for long.
const SQLITE_LIFETIME: Duration = Duration::from_secs(1);

/// A pool of any supported driver. Each of sqlx's pools converts into it.
#[derive(Clone)]
#[non_exhaustive]
pub enum SqlPool {
    /// Postgres.
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
    /// MySQL or MariaDB.
    #[cfg(feature = "mysql")]
    MySql(sqlx::MySqlPool),
    /// SQLite.
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
}

/// Converts one driver's types into the enums that hold any driver's.
macro_rules! driver {
    ($feature:literal, $Driver:ident, $Options:ty, $Row:ty) => {
        #[cfg(feature = $feature)]
        const _: () = {
            impl From<sqlx::Pool<sqlx::$Driver>> for SqlPool {
                fn from(pool: sqlx::Pool<sqlx::$Driver>) -> Self {
                    Self::$Driver(pool)
                }
            }
            impl From<$Options> for Address {
                fn from(options: $Options) -> Self {
                    Self::$Driver(options)
                }
            }
            impl From<sqlx::pool::PoolConnection<sqlx::$Driver>> for Pooled {
                fn from(connection: sqlx::pool::PoolConnection<sqlx::$Driver>) -> Self {
                    Self::$Driver(connection)
                }
            }
            impl From<$Row> for super::Row {
                fn from(row: $Row) -> Self {
                    Self::$Driver(row)
                }
            }
        };
    };
}

driver!("postgres", Postgres, sqlx::postgres::PgConnectOptions, sqlx::postgres::PgRow);
driver!("mysql", MySql, sqlx::mysql::MySqlConnectOptions, sqlx::mysql::MySqlRow);
driver!("sqlite", Sqlite, sqlx::sqlite::SqliteConnectOptions, sqlx::sqlite::SqliteRow);

impl SqlPool {
    /// A pool of our own, which has not connected yet.
    pub(super) fn open(address: &Address) -> Self {
        let is_file = address.dialect() == Dialect::Sqlite;
        with_driver!(address, Address(options) => lazy_pool(options, is_file).into())
    }

    pub(super) fn address(&self) -> Address {
        with_driver!(self, Self(pool) => pool.connect_options().as_ref().clone().into())
    }

    /// The same number for all clones of a pool, and for no other while one of them lives.
    pub(super) fn identity(&self) -> usize {
        with_driver!(self, Self(pool) => std::ptr::from_ref(pool.options()).addr())
    }

    pub(super) async fn acquire(&self) -> sqlx::Result<Pooled> {
        with_driver!(self, Self(pool) => pool.acquire().await.map(Into::into))
    }

    /// An idle connection, for which sqlx runs neither its ping nor the `before_acquire` hook.
    pub(super) fn untested(&self) -> Option<Pooled> {
        with_driver!(self, Self(pool) => pool.try_acquire().map(Into::into))
    }

    /// Connects once as the pool would, and hangs up.
    pub(super) async fn connect_directly(&self) -> sqlx::Result<()> {
        with_driver!(self, Self(pool) => pool.connect_options().connect().await?.close().await)
    }
}

fn lazy_pool<Options: ConnectOptions>(
    options: &Options,
    is_file: bool,
) -> sqlx::Pool<<Options::Connection as sqlx::Connection>::Database> {
    PoolOptions::<<Options::Connection as sqlx::Connection>::Database>::new()
        .acquire_timeout(ACQUIRE_TIMEOUT)
        // The pool's own test would wait for ever on a connection that has gone silent.
        .test_before_acquire(false)
        .before_acquire(move |connection, about| {
            Box::pin(async move {
                if is_file {
                    return Ok(about.age < SQLITE_LIFETIME);
                }
                let answer = tokio::time::timeout(PING_TIMEOUT, connection.ping()).await;
                answer.map_err(std::io::Error::from)?.map(|()| true)
            })
        })
        // A large batch is slow by nature, and its text is of no use in a log.
        .connect_lazy_with(options.clone().disable_statement_logging())
}

impl fmt::Debug for SqlPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlPool").field(&self.address().location()).finish()
    }
}
