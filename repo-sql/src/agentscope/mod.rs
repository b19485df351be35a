//! The tables that AgentScope Java writes, read-only.

mod queries;
mod skill;

use std::{collections::HashMap, fmt, sync::Arc};

use queries::Tables;
use skill::{Resource, Resources, Skill};
use skillstack_core::{
    Bytes, Error, ErrorKind, Limits, Result,
    backend::{Context, Entry, FileInfo, Listing, Manifest, Origin, SkillRepository, async_trait, spread},
};

use crate::database::{Database, Dialect, Identifier, SqlPool};

/// Skills in the Postgres or MySQL tables of AgentScope Java, with or without the column
/// `metadata_json`. It never writes, and puts SKILL.md together from the columns.
///
/// Nothing in those tables moves on a manual UPDATE, so each refresh has the server hash all rows.
#[derive(Clone)]
pub struct AgentScopeRepository {
    database: Arc<Database>,
    tables: Tables,
    origin: Origin,
}

impl AgentScopeRepository {
    /// A repository with a pool of its own, at `postgres://…` or `mysql://…`. The URL is as for
    /// [`SqlRepository::new`](crate::SqlRepository::new).
    pub fn new(url: &str) -> Result<Self> {
        Self::in_database(Database::from_url(url)?)
    }

    /// A repository on the host's pool. Fails for SQLite, which AgentScope does not write.
    pub fn from_pool(pool: impl Into<SqlPool>) -> Result<Self> {
        Self::in_database(Database::from_pool(pool.into()))
    }

    /// Sets the tables' schema (Postgres) or database (MySQL). As in AgentScope, the default is
    /// `agentscope`, whatever the URL names.
    pub fn with_schema(self, schema: &str) -> Result<Self> {
        let schema = Identifier::new("schema", schema, Identifier::LONGEST)?;
        Ok(Self::of(self.database, Tables { schema, ..self.tables }))
    }

    /// Sets the name of the table of skills, in place of `agentscope_skills`.
    pub fn with_skills_table(self, name: &str) -> Result<Self> {
        let skills = Identifier::new("table's name", name, Identifier::LONGEST)?;
        Ok(Self::of(self.database, Tables { skills, ..self.tables }))
    }

    /// Sets the name of the table of files, in place of `agentscope_skill_resources`.
    pub fn with_resources_table(self, name: &str) -> Result<Self> {
        let resources = Identifier::new("table's name", name, Identifier::LONGEST)?;
        Ok(Self::of(self.database, Tables { resources, ..self.tables }))
    }

    fn in_database(database: Arc<Database>) -> Result<Self> {
        let dialect = database.dialect();
        if dialect == Dialect::Sqlite {
            return Err(Error::new(
                ErrorKind::Config,
                "AgentScope's tables are in Postgres or MySQL, not SQLite",
            ));
        }
        let [schema, skills, resources] =
            ["agentscope", "agentscope_skills", "agentscope_skill_resources"].map(Identifier::literal);
        Ok(Self::of(database, Tables { dialect, schema, skills, resources }))
    }

    fn of(database: Arc<Database>, tables: Tables) -> Self {
        let origin = database.origin(&[
            ("tables", "agentscope"),
            ("schema", tables.schema.as_str()),
            ("skills_table", tables.skills.as_str()),
            ("resources_table", tables.resources.as_str()),
        ]);
        Self { database, tables, origin }
    }

    async fn list_changed(&self, last: Option<&Listing>, limits: &Limits) -> Result<Option<Listing>> {
        let mut connection = self.database.connect().await?;
        let shape = self.tables.shape(&mut connection).await?;
        let skills = shape.scan(&mut connection, limits).await?;
        let (mut entries, mut changed) = (Vec::new(), Vec::new());
        for (name, skill) in &skills {
            match last.and_then(|last| last.get(name)).filter(|entry| entry.stamp().as_str() == skill.stamp())
            {
                Some(entry) => entries.push(entry.clone()),
                None => changed.push(name.as_str()),
            }
        }
        if changed.is_empty() && last.is_some_and(|last| last.entries().len() == entries.len()) {
            return Ok(None);
        }
        let on_skill = |name: String, columns| {
            let Some(scanned) = skills.get(&name) else { return };
            let skill = Skill { columns, resources: scanned.resources.clone() };
            entries.push(Arc::new(skill.entry(&name, limits)));
        };
        shape.headers(&mut connection, &changed, limits, on_skill).await?;
        Ok(Some(Listing::new(entries)))
    }

    async fn load_all(&self, entries: &[&Entry], limits: &Limits) -> Result<Vec<Result<Manifest>>> {
        let mut connection = self.database.connect().await?;
        let names: Vec<_> = entries.iter().map(|entry| entry.key().as_str()).collect();
        let skills = self.tables.shape(&mut connection).await?.whole(&mut connection, &names, limits).await?;
        let manifest = |entry: &Entry| {
            let skill =
                skills.get(entry.key().as_str()).filter(|skill| skill.stamp() == entry.stamp().as_str());
            skill.ok_or_else(changed)?.manifest(entry.key(), limits)
        };
        Ok(entries
            .iter()
            .map(|entry| manifest(entry).map_err(|error| error.at_path(&entry.place().path)))
            .collect())
    }

    async fn read_all(&self, files: &[(&Manifest, &FileInfo)]) -> Result<Vec<Result<Bytes>>> {
        fn row_of<'a>((manifest, file): &(&'a Manifest, &FileInfo)) -> Option<(&'a str, &'a Resource)> {
            Some((manifest.key.as_str(), manifest.handle.get::<Resources>()?.get(&file.path)?))
        }
        let wanted: Vec<_> = files.iter().filter_map(row_of).collect();
        let mut connection = self.database.connect().await?;
        let contents: HashMap<_, _> = self.tables.contents(&mut connection, &wanted).await?;
        let read = |pair: &(&Manifest, &FileInfo)| {
            let stored = row_of(pair).and_then(|(_, resource)| contents.get(&resource.sha256));
            let bytes = stored.ok_or_else(changed).and_then(skill::decode);
            bytes.map_err(|error| error.at_path(format!("{}/{}", pair.0.key, pair.1.path)))
        };
        Ok(files.iter().map(read).collect())
    }
}

impl fmt::Debug for AgentScopeRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AgentScopeRepository").field(&self.origin.location()).finish()
    }
}

#[async_trait]
impl SkillRepository for AgentScopeRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.list_changed(last, cx.limits()).await.map_err(with_remedy)
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.swap_remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.swap_remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        spread(self.load_all(entries, cx.limits()).await, entries.len())
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], _cx: &Context) -> Vec<Result<Bytes>> {
        spread(self.read_all(files).await, files.len())
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Changed, "the skill was changed or removed after it was listed")
}

fn with_remedy(error: Error) -> Error {
    if error.kind() != ErrorKind::SourceMissing {
        return error;
    }
    let remedy = "AgentScope creates its tables itself, so check the schema and the tables' names";
    Error::new(ErrorKind::SourceMissing, format!("{}; {remedy}", error.message()))
}
