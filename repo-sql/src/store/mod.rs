//! skillstack's own tables, as `docs/sql.md` describes them.
//!
//! A revision is never changed once it is written, and `skills` says which one is current. A write
//! first locks its scope's row, so the generations of a scope are committed in their order.

mod history;
mod list;
mod load;
mod parser;
mod plan;
mod schema;
mod write;

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::SystemTime,
};

pub(crate) use schema::Tables;
use skillstack_core::{
    Digest,
    backend::{LONGEST_FOLDER_NAME, Revision},
};

use crate::database::{Database, Value};

/// The width of the column in MySQL. A key that was made from a name keeps within it.
const LONGEST_KEY: usize = 255;

/// One scope of one set of tables.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) database: Arc<Database>,
    pub(crate) tables: Arc<Tables>,
    pub(crate) scope_name: Arc<str>,
    /// What the rows hold. A digest has one length and no collation, whatever the name is.
    pub(crate) scope_digest: Digest,
}

impl Store {
    pub(crate) fn new(database: Arc<Database>, tables: Arc<Tables>, scope: &str) -> Self {
        Self { database, tables, scope_name: scope.into(), scope_digest: Digest::of(scope.as_bytes()) }
    }

    /// What changes are announced under. The schema is left out, as one replica may name it where
    /// another has it as its default.
    pub(crate) fn topic(&self) -> String {
        format!("{}:{}", self.tables.prefix.as_str(), self.scope_digest)
    }

    fn scope(&self) -> Value<'_> {
        Value::Bytes(self.scope_digest.as_bytes())
    }
}

/// Names a revision. It is random and not counted, so it does not come again after the tables are
/// made anew or restored from a backup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct RevisionId(i64);

impl RevisionId {
    /// Stands in `skills` for a skill that was removed.
    const REMOVED: Self = Self(0);

    fn random() -> Self {
        // Each `RandomState` has keys of its own, which come from the operating system.
        Self((RandomState::new().hash_one(SystemTime::now()) >> 1).max(1).cast_signed())
    }

    fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(|number| Self(number.cast_signed()))
    }

    fn text(self) -> String {
        format!("{:016x}", self.0)
    }

    fn value<'a>(self) -> Value<'a> {
        Value::Int(self.0)
    }
}

impl From<RevisionId> for Revision {
    fn from(id: RevisionId) -> Self {
        Self::new(id.text())
    }
}

/// A column of bytes, as far as shows whether it is longer than `longest`. Anyone may have written
/// a row, so no statement fetches a column whole unless it has checked its length.
fn bounded(column: &str, longest: impl TryInto<u64>) -> String {
    // Postgres takes a 32-bit length.
    format!("substr({column}, 1, {})", longest.try_into().unwrap_or(u64::MAX).min(1 << 30) + 1)
}

/// Times are stored as milliseconds since 1970.
fn milliseconds<'a>(time: SystemTime) -> Value<'a> {
    Value::amount(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis())
}
