//! Where a database is, and how to log in.

use std::path::PathBuf;

use skillstack_core::{Error, ErrorKind, Result};

use super::Dialect;

/// Holds the password, and so has no `Debug`.
#[derive(Clone)]
pub(super) enum Address {
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgConnectOptions),
    #[cfg(feature = "mysql")]
    MySql(sqlx::mysql::MySqlConnectOptions),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::sqlite::SqliteConnectOptions),
}

impl Address {
    /// No error quotes the URL.
    pub(super) fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        if url.contains('#') {
            return Err(bad_url("write `#` as %23; scope, prefix and schema are set apart from the URL"));
        }
        let (scheme, _rest) = url.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => server::options(url, server::POSTGRES).map(Self::Postgres),
            #[cfg(feature = "mysql")]
            "mysql" | "mariadb" => server::options(url, server::MYSQL).map(Self::MySql),
            #[cfg(feature = "sqlite")]
            "sqlite" => {
                let options: sqlx::sqlite::SqliteConnectOptions =
                    format!("sqlite:{_rest}").parse().map_err(bad_url)?;
                let file = options.get_filename();
                if file.as_os_str().is_empty() || _rest.contains(":memory:") || _rest.contains("mode=memory")
                {
                    return Err(bad_url("name a file; for skills in memory there is `MemoryRepository`"));
                }
                Ok(Self::sqlite(options))
            }
            other if ["postgres", "postgresql", "mysql", "mariadb", "sqlite"].contains(&other) => {
                Err(bad_url(format!("this build has no driver for {other}; enable its Cargo feature")))
            }
            _ => Err(bad_url("it must begin with postgres://, mysql:// or sqlite:")),
        }
    }

    #[cfg(feature = "sqlite")]
    pub(super) fn sqlite(options: sqlx::sqlite::SqliteConnectOptions) -> Self {
        let file = absolute(options.get_filename());
        let wait_for_writers = std::time::Duration::from_secs(30);
        Self::Sqlite(options.filename(file).create_if_missing(false).busy_timeout(wait_for_writers))
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Dialect::Postgres,
            #[cfg(feature = "mysql")]
            Self::MySql(_) => Dialect::MySql,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// The address without the password. The user is part of it, as it can decide which tables are seen.
    pub(super) fn location(&self) -> String {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(it) => {
                let host = server::host(it.get_host(), it.get_socket());
                let database = it.get_database().unwrap_or(it.get_username());
                // These can set the search path, and anything else, a secret included.
                let options = it.get_options().map(|options| skillstack_core::Digest::of(options.as_bytes()));
                let options = options.map(|digest| format!("?options={digest:.16}")).unwrap_or_default();
                format!("postgres://{}@{host}:{}/{database}{options}", it.get_username(), it.get_port())
            }
            #[cfg(feature = "mysql")]
            Self::MySql(it) => {
                let host = server::host(it.get_host(), it.get_socket());
                let database = it.get_database().unwrap_or_default();
                format!("mysql://{}@{host}:{}/{database}", it.get_username(), it.get_port())
            }
            #[cfg(feature = "sqlite")]
            Self::Sqlite(it) => absolute(it.get_filename()).display().to_string(),
        }
    }

    /// Whether the server is reached through a Unix socket.
    pub(super) fn is_socket(&self) -> bool {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(it) => it.get_socket().is_some() || it.get_host().starts_with('/'),
            #[cfg(feature = "mysql")]
            Self::MySql(it) => it.get_socket().is_some(),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => false,
        }
    }

    /// SQLite's file.
    pub(super) fn file(&self) -> Option<PathBuf> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(options) => Some(options.get_filename().to_owned()),
            #[cfg(any(feature = "postgres", feature = "mysql"))]
            _ => None,
        }
    }

    /// SQLite has to create its file itself: closing a handle of ours would drop its locks.
    pub(super) async fn create_file(&self) -> sqlx::Result<()> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(options) => {
                use sqlx::{ConnectOptions, Connection};
                options.clone().create_if_missing(true).connect().await?.close().await
            }
            #[cfg(any(feature = "postgres", feature = "mysql"))]
            _ => Ok(()),
        }
    }
}

#[cfg(feature = "sqlite")]
fn absolute(file: &std::path::Path) -> PathBuf {
    std::path::absolute(file).unwrap_or_else(|_| file.to_owned())
}

fn bad_url(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("the database URL is not valid: {cause}"))
}

#[cfg(any(feature = "postgres", feature = "mysql"))]
mod server {
    use super::{PathBuf, Result, bad_url};

    /// The parameters that sqlx knows. It would ignore any other, even one that asks for TLS, and
    /// for Postgres write its value to the log.
    #[cfg(feature = "postgres")]
    pub(super) const POSTGRES: &str = "sslmode, ssl-mode, sslrootcert, ssl-root-cert, ssl-ca, sslcert, \
        ssl-cert, sslkey, ssl-key, statement-cache-capacity, host, hostaddr, port, dbname, user, password, \
        application_name, options";
    #[cfg(feature = "mysql")]
    pub(super) const MYSQL: &str = "sslmode, ssl-mode, sslca, ssl-ca, sslcert, ssl-cert, sslkey, ssl-key, \
        tls-sni-servername, statement-cache-capacity, charset, collation, socket, timezone, time-zone";

    const ESCAPE: &str = "in a password or a parameter, write `/` as %2F, `?` as %3F and `@` as %40";

    pub(super) fn options<Options: sqlx::ConnectOptions>(url: &str, known: &str) -> Result<Options> {
        let authority = url.split(['/', '?']).nth(2).unwrap_or_default();
        // `db:5432` may as well be a user and the start of a password.
        let may_be_login = authority.contains(':') && !authority.contains('@') && !authority.starts_with('[');
        let url = url::Url::parse(url).map_err(|error| bad_url(format!("{error}; {ESCAPE}")))?;
        if url.cannot_be_a_base() {
            return Err(bad_url("`//` must follow the scheme"));
        }
        let is_known = |key: &str| {
            let key = key.split_once('[').map_or(key, |(key, _)| key);
            known.split(", ").any(|known| known == key)
        };
        let unknown = url.query_pairs().map(|(key, _)| key).find(|key| !is_known(key));
        // An `@` past the host means that a `/` or `?` has cut the password in two.
        let has_late_at = url.query().is_some_and(|it| it.contains('@'));
        if url.path().contains('@') || (has_late_at && (may_be_login || unknown.is_some())) {
            return Err(bad_url(ESCAPE));
        }
        match unknown {
            // What follows a password may be the rest of it, after an `&`.
            Some(_) if url.query_pairs().any(|(key, _)| key == "password") => {
                Err(bad_url(format!("a parameter is unknown; write `&` as %26, and choose from {known}")))
            }
            Some(key) => Err(bad_url(format!("the parameter {key:?} is unknown; choose from {known}"))),
            // sqlx quotes the value that it refuses.
            None => Options::from_url(&url)
                .map_err(|cause| if has_late_at { bad_url(ESCAPE) } else { bad_url(cause) }),
        }
    }

    pub(super) fn host(host: &str, socket: Option<&PathBuf>) -> String {
        socket.map_or_else(|| host.to_owned(), |socket| format!("[{}]", socket.display()))
    }
}
