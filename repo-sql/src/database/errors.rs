//! What a driver's error means to the stack.

use skillstack_core::{Error, ErrorKind};

use super::{Address, Dialect};

const DEADLOCK: &str = "the database gave up the transaction to end a deadlock";

/// Whether the server rolled the transaction back, and would take it again.
pub(crate) fn is_deadlock(error: &Error) -> bool {
    error.message() == DEADLOCK
}

pub(super) fn of_connecting(error: &sqlx::Error, address: &Address) -> Error {
    let (dialect, location) = (address.dialect(), address.location());
    let code = code(error, dialect);
    let kind = match (dialect, code.as_str()) {
        (Dialect::Postgres, "3D000") | (Dialect::MySql, "1049") => ErrorKind::Config,
        (Dialect::Sqlite, "14") => match address.file().map(|file| file.metadata()) {
            Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                let message = format!("there is no file {location}");
                return Error::new(ErrorKind::SourceMissing, message);
            }
            Some(Ok(metadata)) if metadata.is_dir() => ErrorKind::Config,
            _ => ErrorKind::Denied,
        },
        _ if is_about_a_file(error) && !address.is_socket() => {
            let message = format!("a certificate or key file for {location} does not exist");
            return Error::new(ErrorKind::Config, message);
        }
        _ => kind(error, dialect, &code),
    };
    // A server that was sent the password in clear text may repeat it.
    if code == "28P01" {
        return Error::new(kind, format!("cannot connect to {location}: password authentication failed"));
    }
    Error::new(kind, format!("cannot connect to {location}: {}", cause(error)))
}

fn is_about_a_file(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::NotFound)
}

pub(super) fn of_creating(error: &sqlx::Error, address: &Address) -> Error {
    let kind = kind(error, address.dialect(), &code(error, address.dialect()));
    Error::new(kind, format!("cannot create {}: {}", address.location(), cause(error)))
}

pub(super) fn of_statement(error: &sqlx::Error, dialect: Dialect) -> Error {
    let code = code(error, dialect);
    match (dialect, code.as_str()) {
        (Dialect::Postgres, "40P01" | "40001") | (Dialect::MySql, "1213") => {
            Error::new(ErrorKind::Unavailable, DEADLOCK)
        }
        _ => Error::new(kind(error, dialect, &code), cause(error)),
    }
}

fn kind(error: &sqlx::Error, dialect: Dialect, code: &str) -> ErrorKind {
    use ErrorKind::{Config, Damaged, Denied, Io, ReadOnly, SourceMissing, TooLarge, Unavailable};
    let answer = match error {
        sqlx::Error::Database(answer) => answer.message(),
        // This is how a certificate that does not verify arrives.
        sqlx::Error::Io(error) => {
            use std::io::ErrorKind::InvalidData;
            return if error.kind() == InvalidData { Config } else { Unavailable };
        }
        sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => return Config,
        sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed | sqlx::Error::Protocol(_) => return Unavailable,
        _ => return Io,
    };
    match dialect {
        Dialect::Postgres => match code {
            "28000" | "28P01" | "42501" => Denied,
            "42P01" | "3F000" => SourceMissing,
            "42703" | "XX001" | "XX002" => Damaged,
            "25006" => ReadOnly,
            "53300" | "55P03" | "25P03" => Unavailable,
            _ if code.starts_with("08") || code.starts_with("57") => Unavailable,
            _ => Io,
        },
        Dialect::MySql => match code {
            "1044" | "1045" | "1130" | "1142" | "1143" | "1227" | "1698" | "1820" | "1862" | "3118"
            | "3159" | "4151" => Denied,
            "1049" | "1146" => SourceMissing,
            "1046" => Config,
            "1054" => Damaged,
            "1290" | "1792" | "1836" => ReadOnly,
            "1153" => TooLarge,
            "1040" | "1053" | "1129" | "1203" | "1205" | "1226" | "1317" | "1927" | "4031" => Unavailable,
            _ => Io,
        },
        Dialect::Sqlite => match code {
            "1" if answer.starts_with("no such table") => SourceMissing,
            "1" if answer.starts_with("no such column") => Damaged,
            "3" | "23" => Denied,
            "5" | "6" => Unavailable,
            "8" => ReadOnly,
            "11" | "26" => Damaged,
            "18" => TooLarge,
            _ => Io,
        },
    }
}

/// Postgres's SQLSTATE, MySQL's error number or SQLite's primary result code.
fn code(error: &sqlx::Error, dialect: Dialect) -> String {
    let Some(answer) = error.as_database_error() else { return String::new() };
    #[cfg(feature = "mysql")]
    if let Some(answer) = answer.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>() {
        return answer.number().to_string();
    }
    let code = answer.code().unwrap_or_default();
    match code.parse::<u32>() {
        Ok(extended) if dialect == Dialect::Sqlite => (extended & 0xff).to_string(),
        _ => code.into_owned(),
    }
}

fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(answer) => answer.message().to_owned(),
        sqlx::Error::Io(error) => format!("the connection failed: {error}"),
        sqlx::Error::PoolTimedOut => "none of the pool's connections came free in time".to_owned(),
        _ => error.to_string(),
    }
}
