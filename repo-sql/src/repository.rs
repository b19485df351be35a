//! The repository over skillstack's own tables.

use std::{fmt, sync::Arc, time::Duration};

use skillstack_core::{
    Bytes, Error, ErrorKind, Result, SkillId,
    backend::{
        Alphabet, Changes, Context, Entry, FileInfo, Freed, Key, Listing, Manifest, Origin, Revision,
        SkillRepository, SkillWriter, Version, Write, async_trait, escape_name, spread,
    },
};

use crate::{
    database::{Database, Dialect, Identifier, SqlPool},
    store::{Store, Tables},
};

const DEFAULT_PREFIX: &str = "skillstack";
/// Leaves room for the longest name of a table or index.
const LONGEST_PREFIX: usize = 40;

/// Skills in Postgres, MySQL, MariaDB or SQLite, with their history.
///
/// It connects on first use, so making one needs no runtime. Clones share the pool. Reading needs
/// only SELECT; the first write creates the tables, as does [`SkillWriter::migrate`].
#[derive(Clone)]
pub struct SqlRepository {
    store: Store,
    origin: Origin,
}

impl SqlRepository {
    /// A repository with a pool of its own, at `postgres://…`, `mysql://…` or `sqlite:FILE`.
    ///
    /// TLS is set in the URL, as in `?sslmode=verify-full` or `?ssl-mode=verify_identity`. Fails if
    /// the URL is malformed or has an unknown parameter. The error does not quote it.
    pub fn new(url: &str) -> Result<Self> {
        Database::from_url(url).map(Self::in_database)
    }

    /// A repository in a SQLite file. Only a write creates the file.
    #[cfg(feature = "sqlite")]
    pub fn sqlite(file: impl AsRef<std::path::Path>) -> Self {
        Self::in_database(Database::from_file(file.as_ref()))
    }

    /// A repository on the host's pool. It holds a connection only during a call. For Postgres, all
    /// repositories on the pool share one more connection, outside it, to hear of changes.
    pub fn from_pool(pool: impl Into<SqlPool>) -> Self {
        Self::in_database(Database::from_pool(pool.into()))
    }

    /// Sets what the tables' names begin with, in place of `skillstack`. Both `team` and `team_`
    /// give `team_skills`. Fails unless it is 1 to 40 ASCII letters, digits, `_` or `-`.
    pub fn with_prefix(self, prefix: &str) -> Result<Self> {
        let prefix = prefix.strip_suffix('_').unwrap_or(prefix);
        let prefix = Identifier::new("table prefix", prefix, LONGEST_PREFIX)?;
        Ok(self.with_tables(self.store.tables.schema.clone(), prefix))
    }

    /// Sets the tables' schema (Postgres) or database (MySQL), in place of the connection's own.
    /// Fails for SQLite, and unless it is 1 to 63 ASCII letters, digits, `_` or `-`.
    pub fn with_schema(self, schema: &str) -> Result<Self> {
        if self.store.database.dialect() == Dialect::Sqlite {
            return Err(Error::new(ErrorKind::Config, "SQLite has no schemas; use a table prefix"));
        }
        let schema = Identifier::new("schema", schema, Identifier::LONGEST)?;
        Ok(self.with_tables(Some(schema), self.store.tables.prefix.clone()))
    }

    /// The same pool and tables under another scope, such as a tenant or an agent.
    ///
    /// A scope is any text, compared exactly, and sees no other's skills. The default is the empty text.
    #[must_use]
    pub fn scoped(&self, scope: &str) -> Self {
        Self::of(Store::new(self.store.database.clone(), self.store.tables.clone(), scope))
    }

    fn in_database(database: Arc<Database>) -> Self {
        let tables = Tables::new(database.dialect(), None, Identifier::literal(DEFAULT_PREFIX));
        Self::of(Store::new(database, Arc::new(tables), ""))
    }

    fn with_tables(&self, schema: Option<Identifier>, prefix: Identifier) -> Self {
        let tables = Tables::new(self.store.database.dialect(), schema, prefix);
        Self::of(Store { tables: Arc::new(tables), ..self.store.clone() })
    }

    fn of(store: Store) -> Self {
        let prefix = Some(store.tables.prefix.as_str()).filter(|prefix| *prefix != DEFAULT_PREFIX);
        let origin = store.database.origin(&[
            ("schema", store.tables.schema.as_ref().map_or("", Identifier::as_str)),
            ("prefix", prefix.unwrap_or_default()),
            ("scope", &store.scope_name),
        ]);
        Self { store, origin }
    }
}

impl fmt::Debug for SqlRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlRepository").field(&self.origin.location()).finish()
    }
}

#[async_trait]
impl SkillRepository for SqlRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.store.list(last, cx.limits()).await.map_err(with_remedy)
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.swap_remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.swap_remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        spread(self.store.load(entries, cx.limits()).await.map_err(with_remedy), entries.len())
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], _cx: &Context) -> Vec<Result<Bytes>> {
        spread(self.store.read(files).await.map_err(with_remedy), files.len())
    }

    async fn changes(&self, _cx: &Context) -> Result<Option<Changes>> {
        self.store.database.listen(&self.store.topic()).await
    }

    fn poll_interval(&self) -> Option<Duration> {
        let is_signalled = self.store.database.dialect() == Dialect::Postgres;
        Some(Duration::from_secs(if is_signalled { 30 } else { 5 }))
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        Some(self)
    }
}

#[async_trait]
impl SkillWriter for SqlRepository {
    fn key_for(&self, name: &str) -> Key {
        Key::new(escape_name(SkillId::new(name).as_str(), Alphabet::Folder))
    }

    async fn revision(&self, key: &Key, _cx: &Context) -> Result<Option<Revision>> {
        empty_if_missing(self.store.revision(key).await)
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        self.store.write(batch, cx).await
    }

    async fn history(&self, key: &Key, _cx: &Context) -> Result<Vec<Version>> {
        empty_if_missing(self.store.history(key).await)
    }

    async fn former_key(&self, name: &str, cx: &Context) -> Result<Key> {
        let found = empty_if_missing(self.store.former_key(name, cx.limits()).await)?;
        Ok(found.unwrap_or_else(|| self.key_for(name)))
    }

    async fn migrate(&self, cx: &Context) -> Result<()> {
        self.store.migrate(cx).await
    }

    async fn collect_garbage(&self, older_than: Option<Duration>, _cx: &Context) -> Result<Freed> {
        empty_if_missing(self.store.collect_garbage(older_than).await)
    }
}

fn with_remedy(error: Error) -> Error {
    if error.kind() != ErrorKind::SourceMissing {
        return error;
    }
    let remedy = "`skillstack migrate` or the first write creates the tables";
    Error::new(ErrorKind::SourceMissing, format!("{}; {remedy}", error.message()))
}

fn empty_if_missing<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::SourceMissing => Ok(T::default()),
        other => other,
    }
}
