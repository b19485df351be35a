//! The tables, their format's version, and the lock that guards them as a whole.

use skillstack_core::{
    Digest, Error, ErrorKind, Result,
    backend::{Context, newer_format},
};

use super::Store;
use crate::database::{Connection, Dialect, Identifier, Row, Statement, Value};

/// The version of the format that this code reads and writes.
const FORMAT: i64 = 1;

/// The tables' full names, quoted.
pub(crate) struct Tables {
    pub(crate) schema: Option<Identifier>,
    pub(crate) prefix: Identifier,
    pub(super) format: String,
    pub(super) scopes: String,
    pub(super) skills: String,
    pub(super) revisions: String,
    pub(super) files: String,
    pub(super) blobs: String,
}

impl Tables {
    pub(crate) fn new(dialect: Dialect, schema: Option<Identifier>, prefix: Identifier) -> Self {
        let [format, scopes, skills, revisions, files, blobs] =
            ["format", "scopes", "skills", "revisions", "files", "blobs"]
                .map(|name| dialect.table(schema.as_ref(), &prefix.join(name)));
        Self { schema, prefix, format, scopes, skills, revisions, files, blobs }
    }

    /// Statements that create whatever is missing. MySQL commits each by itself, so the row of
    /// `format`, which says that the tables are ready, comes last.
    fn definitions(&self, dialect: Dialect) -> Vec<String> {
        // All text is stored as bytes, so that no collation or character set has a say.
        let (int, hash, key, bytes, options) = match dialect {
            Dialect::Postgres => ("BIGINT", "BYTEA", "BYTEA", "BYTEA", ""),
            Dialect::MySql => ("BIGINT", "BINARY(32)", "VARBINARY(255)", "LONGBLOB", "ENGINE = InnoDB"),
            Dialect::Sqlite => ("INTEGER", "BLOB", "BLOB", "BLOB", "STRICT"),
        };
        let mut statements = Vec::new();
        let mut table = |name: &str, columns: &[(&str, &str)], primary: &str, index: Option<(_, &str)>| {
            let mut parts: Vec<_> =
                columns.iter().map(|(name, kind)| format!("{name} {kind} NOT NULL")).collect();
            parts.push(format!("PRIMARY KEY ({primary})"));
            let index = index.map(|(name, columns)| (dialect.quote(&self.prefix.join(name)), columns));
            let mut index_statement = None;
            match index {
                Some((index, columns)) if dialect == Dialect::MySql => {
                    parts.push(format!("INDEX {index} ({columns})"))
                }
                Some((index, columns)) => {
                    index_statement =
                        Some(format!("CREATE INDEX IF NOT EXISTS {index} ON {name} ({columns})"));
                }
                None => {}
            }
            statements.push(format!("CREATE TABLE IF NOT EXISTS {name} ({}) {options}", parts.join(", ")));
            statements.extend(index_statement);
        };
        table(
            &self.scopes,
            &[("scope", hash), ("name", bytes), ("generation", int), ("checksum", int), ("skill_count", int)],
            "scope",
            None,
        );
        table(
            &self.skills,
            &[
                ("scope", hash),
                ("skill_key", key),
                ("generation", int),
                ("revision", int),
                ("skill_md_size", int),
                ("folder_name", bytes),
                ("front_matter", bytes),
            ],
            "scope, skill_key",
            Some(("skills_by_generation", "scope, generation")),
        );
        table(
            &self.revisions,
            &[
                ("revision", int),
                ("scope", hash),
                ("skill_key", key),
                ("generation", int),
                ("written_at", int),
                ("replaced_at", int),
                ("file_count", int),
                ("folder_name", bytes),
                ("message", bytes),
            ],
            "revision",
            Some(("revisions_by_key", "scope, skill_key")),
        );
        table(
            &self.files,
            &[
                ("revision", int),
                ("number", int),
                ("size", int),
                ("executable", int),
                ("sha256", hash),
                ("path", bytes),
            ],
            "revision, number",
            Some(("files_by_sha256", "sha256")),
        );
        table(&self.blobs, &[("sha256", hash), ("content", bytes)], "sha256", None);
        table(
            &self.format,
            &[("id", int), ("version", int), ("oldest_reader", int), ("oldest_writer", int)],
            "id",
            None,
        );
        let keep_row = dialect.or_update("id", &["id"]);
        statements
            .push(format!("INSERT INTO {} VALUES (1, {FORMAT}, {FORMAT}, {FORMAT}) {keep_row}", self.format));
        statements
    }
}

/// Writers hold the tables' lock together. Clean-up holds it alone, so that it never frees a blob
/// that a write is about to refer to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lock {
    Shared,
    Exclusive,
}

impl Store {
    /// Takes the lock until the transaction ends, and refuses a format that is too new to write.
    pub(super) async fn lock(&self, connection: &mut Connection, lock: Lock) -> Result<()> {
        self.advisory_lock(connection, lock).await?;
        let row_lock = match (self.database.dialect(), lock) {
            (Dialect::MySql, Lock::Shared) => "LOCK IN SHARE MODE",
            (Dialect::MySql, Lock::Exclusive) => "FOR UPDATE",
            // SQLite has one writer at a time.
            (Dialect::Postgres | Dialect::Sqlite, _) => "",
        };
        self.check_writable(connection, row_lock).await
    }

    /// Postgres lets new sharers of a row lock overtake one who waits for it, but not of this lock.
    async fn advisory_lock(&self, connection: &mut Connection, lock: Lock) -> Result<()> {
        if self.database.dialect() != Dialect::Postgres {
            return Ok(());
        }
        let mode = if lock == Lock::Shared { "_shared" } else { "" };
        // One number for all of skillstack's tables in a database: two prefixes may create one schema.
        let number = Digest::of(b"skillstack");
        connection.script(&format!("SELECT pg_advisory_xact_lock{mode}(x'{number:.16}'::bigint)")).await
    }

    async fn check_writable(&self, connection: &mut Connection, end: &str) -> Result<()> {
        let sql = format!("SELECT version, oldest_writer FROM {} WHERE id = 1 {end}", self.tables.format);
        check_format(connection.first(Statement::new(sql, [])).await?, "write").map(drop)
    }

    /// A newer format may have dropped a table or column, and must not pass for tables that are missing.
    pub(super) async fn blame_format(&self, error: Error) -> Error {
        if !matches!(error.kind(), ErrorKind::SourceMissing | ErrorKind::Damaged) {
            return error;
        }
        let sql = format!("SELECT version, oldest_reader FROM {} WHERE id = 1", self.tables.format);
        match self.database.connect_and_read(Statement::new(sql, [])).await {
            Ok((_, row @ Some(_))) => check_format(row, "read").err().unwrap_or(error),
            _ => error,
        }
    }

    /// Creates the tables. If they are all there it only reads, and so needs no right to create any.
    pub(crate) async fn migrate(&self, cx: &Context) -> Result<()> {
        match self.check_complete().await {
            Err(error) if error.kind() == ErrorKind::SourceMissing => {}
            other => return other,
        }
        self.database.create_file(cx).await?;
        let mut connection = self.database.connect().await?;
        connection.begin().await?;
        let outcome = self.create(&mut connection).await;
        connection.finish(outcome).await
    }

    async fn check_complete(&self) -> Result<()> {
        let mut connection = self.database.connect().await?;
        self.check_writable(&mut connection, "").await?;
        let Tables { scopes, skills, revisions, files, blobs, .. } = &*self.tables;
        let sql = format!("SELECT 1 FROM {scopes}, {skills}, {revisions}, {files}, {blobs} WHERE 1 = 0");
        connection.script(&sql).await
    }

    /// MySQL needs no lock of ours: there, two who create one table at once take turns.
    async fn create(&self, connection: &mut Connection) -> Result<()> {
        let dialect = self.database.dialect();
        self.advisory_lock(connection, Lock::Exclusive).await?;
        if let Some(schema) = &self.tables.schema {
            // Even with IF NOT EXISTS, creating a schema needs a right that its owner may lack.
            let sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?";
            if connection.first(Statement::new(sql, [Value::Text(schema.as_str())])).await?.is_none() {
                connection.script(&format!("CREATE SCHEMA IF NOT EXISTS {}", dialect.quote(schema))).await?;
            }
        }
        for definition in self.tables.definitions(dialect) {
            connection.script(&definition).await?;
        }
        Ok(())
    }
}

/// Passes on a row that begins with the format's version and the oldest that can `act` on it,
/// unless that is newer than ours.
pub(super) fn check_format(row: Option<Row>, act: &str) -> Result<Row> {
    let row = row.ok_or_else(|| Error::new(ErrorKind::SourceMissing, "the tables are incomplete"))?;
    if row.int(1).is_some_and(|oldest| oldest <= FORMAT) {
        return Ok(row);
    }
    Err(newer_format(row.amount(0), FORMAT as u32, act))
}
