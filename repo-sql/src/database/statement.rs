//! SQL text with its values.

use std::fmt::Write;

use super::Dialect;

/// The most rows or keys in one statement. It keeps below SQLite's 32,766 values.
pub(crate) const LIST_LENGTH: usize = 1000;
/// The most bytes in an INSERT of several rows: less than any MySQL's default `max_allowed_packet`.
const INSERT_BYTES: usize = 3 << 20;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Int(i64),
    Bytes(&'a [u8]),
    Text(&'a str),
}

impl Value<'_> {
    /// A size, count or limit. No real one is past what the column can hold.
    pub(crate) fn amount(amount: impl TryInto<i64>) -> Self {
        Self::Int(amount.try_into().unwrap_or(i64::MAX))
    }

    fn size(&self) -> usize {
        match self {
            Self::Int(_) => size_of::<i64>(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Text(text) => text.len(),
        }
    }
}

/// A statement with a `?` for each value. Its text is made of literals, numbers and
/// [identifiers](super::Identifier) alone.
#[derive(Clone)]
pub(crate) struct Statement<'a> {
    sql: String,
    pub(super) values: Vec<Value<'a>>,
    /// Whether the text will come again. Others would push the host's statements out of the cache.
    pub(super) recurs: bool,
}

impl<'a> Statement<'a> {
    pub(crate) fn new(sql: impl Into<String>, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { sql: sql.into(), values: values.into_iter().collect(), recurs: true }
    }

    pub(crate) fn then(mut self, sql: &str) -> Self {
        self.sql.push(' ');
        self.sql.push_str(sql);
        self
    }

    /// Appends `(?, ?, …)`. There must be at least one value.
    pub(crate) fn list(mut self, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let before = self.values.len();
        self.values.extend(values);
        let count = self.values.len() - before;
        self.recurs &= count == 1;
        self.then(&placeholders(count))
    }

    /// Appends `(?, ?), (?, ?), …`. There must be at least one row.
    pub(crate) fn rows<const N: usize>(mut self, rows: &[[Value<'a>; N]]) -> Self {
        self.values.extend(rows.as_flattened());
        self.recurs &= rows.len() == 1;
        self.then(&vec![placeholders(N); rows.len()].join(", "))
    }

    /// As few statements `INSERT INTO target VALUES … end` as hold these rows, in their order.
    pub(crate) fn inserts<const N: usize>(target: &str, mut rows: &[[Value<'a>; N]], end: &str) -> Vec<Self> {
        let mut statements = Vec::new();
        while !rows.is_empty() {
            let mut bytes = 0;
            let fitting = rows.iter().take(LIST_LENGTH).take_while(|row| {
                bytes += row.iter().map(Value::size).sum::<usize>();
                bytes <= INSERT_BYTES
            });
            let (now, later) = rows.split_at(fitting.count().max(1));
            statements.push(Self::new(format!("INSERT INTO {target} VALUES"), []).rows(now).then(end));
            rows = later;
        }
        statements
    }

    pub(super) fn text(&self, dialect: Dialect) -> String {
        if dialect != Dialect::Postgres {
            return self.sql.clone();
        }
        let mut pieces = self.sql.split('?');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (number, piece) in (1..).zip(pieces) {
            let _ = write!(text, "${number}{piece}");
        }
        text
    }
}

fn placeholders(count: usize) -> String {
    format!("({})", vec!["?"; count].join(", "))
}
