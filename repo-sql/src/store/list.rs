//! Listing: one row if nothing has changed, and else the rows that have.

use std::{collections::HashSet, sync::Arc};

use skillstack_core::{
    Limits, Result,
    backend::{Entry, Key, Limit, Listing},
};

use super::{
    LONGEST_FOLDER_NAME, LONGEST_KEY, RevisionId, Store, Tables, bounded, parser::Parser,
    schema::check_format,
};
use crate::database::{Connection, Row, Statement, Value};

/// More than the room that the core leaves for the fences of front matter and a comment above them.
const AROUND_FRONT_MATTER: u64 = 16 << 10;

/// The state of a scope, which is a listing's version.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct State {
    /// How many writes there have been.
    pub(super) generation: i64,
    /// The XOR of the current revisions.
    pub(super) checksum: i64,
}

impl State {
    fn from_row(row: &Row, column: usize) -> Self {
        Self { generation: row.int(column).unwrap_or(0), checksum: row.int(column + 1).unwrap_or(0) }
    }

    /// The state and the number of skills in the answer to [`Store::state_statement`].
    fn checked(row: Option<Row>) -> Result<(Self, u64)> {
        let row = check_format(row, "read")?;
        Ok((Self::from_row(&row, 2), row.amount(4)))
    }

    fn of(listing: &Listing) -> Option<Self> {
        let (generation, checksum) = listing.version.as_ref()?.split_once('-')?;
        Some(Self { generation: generation.parse().ok()?, checksum: RevisionId::parse(checksum)?.0 })
    }

    fn listing(self, entries: Vec<Arc<Entry>>) -> Listing {
        Listing::new(entries).with_version(format!("{}-{:016x}", self.generation, self.checksum))
    }

    fn describes(self, entries: &[Arc<Entry>]) -> bool {
        let revisions = entries.iter().filter_map(|entry| RevisionId::parse(entry.stamp().as_str()));
        revisions.fold(0, |checksum, revision| checksum ^ revision.0) == self.checksum
    }
}

/// The rows of `skills` from some generation on, with the state that they belong to.
#[derive(Default)]
struct Rows {
    state: State,
    entries: Vec<Arc<Entry>>,
    removed: Vec<Key>,
}

impl Rows {
    /// Fails if the statement may have been cut short.
    fn check(&self, limits: &Limits) -> Result<()> {
        limits.check(Limit::LayerSkills, (self.entries.len() + self.removed.len()) as u64)
    }
}

impl Store {
    pub(crate) async fn list(&self, last: Option<&Listing>, limits: &Limits) -> Result<Option<Listing>> {
        match self.list_changed(last, limits).await {
            Err(error) => Err(self.blame_format(error).await),
            listed => listed,
        }
    }

    async fn list_changed(&self, last: Option<&Listing>, limits: &Limits) -> Result<Option<Listing>> {
        let (mut connection, row) = self.database.connect_and_read(self.state_statement()).await?;
        let (state, skill_count) = State::checked(row)?;
        limits.check(Limit::LayerSkills, skill_count)?;
        if let Some((last, seen)) = last.and_then(|last| Some((last, State::of(last)?))) {
            if seen == state {
                return Ok(None);
            }
            let rows = self.rows(&mut connection, Some(seen.generation), None, limits).await?;
            let is_whole = rows.check(limits).is_ok();
            let Rows { state, mut entries, removed } = rows;
            let touched: HashSet<Key> =
                entries.iter().map(|entry| entry.key().clone()).chain(removed).collect();
            entries.extend(last.entries().iter().filter(|entry| !touched.contains(entry.key())).cloned());
            // It does not add up if a backup was restored, or clean-up has forgotten a removal.
            if is_whole && state.describes(&entries) {
                limits.check(Limit::LayerSkills, entries.len() as u64)?;
                return Ok(Some(state.listing(entries)));
            }
        }
        let rows = self.rows(&mut connection, None, last, limits).await?;
        rows.check(limits)?;
        Ok(Some(rows.state.listing(rows.entries)))
    }

    /// The scope's state and its number of skills. Refuses a format that is too new to read.
    pub(super) async fn state(&self, connection: &mut Connection) -> Result<(State, u64)> {
        State::checked(connection.first(self.state_statement()).await?)
    }

    fn state_statement(&self) -> Statement<'_> {
        let Tables { format, scopes, .. } = &*self.tables;
        let sql = format!(
            "SELECT f.version, f.oldest_reader, s.generation, s.checksum, s.skill_count \
             FROM {format} f LEFT JOIN {scopes} s ON s.scope = ? WHERE f.id = 1"
        );
        Statement::new(sql, [self.scope()])
    }

    /// One statement reads the state and the rows, so that both are of one moment.
    async fn rows(
        &self,
        connection: &mut Connection,
        after: Option<i64>,
        known: Option<&Listing>,
        limits: &Limits,
    ) -> Result<Rows> {
        let Tables { scopes, skills, .. } = &*self.tables;
        let (key, folder_name) =
            (bounded("skill_key", LONGEST_KEY), bounded("folder_name", LONGEST_FOLDER_NAME));
        let front_matter =
            bounded("front_matter", limits.front_matter_bytes.saturating_add(AROUND_FRONT_MATTER));
        let condition = if after.is_some() { "generation > ?" } else { "revision <> 0" };
        // The state's row, and one skill too many.
        let most = limits.layer_skills.min(u32::MAX.into()) + 2;
        let sql = format!(
            "SELECT {key}, revision, skill_md_size, {folder_name}, {front_matter} \
             FROM {skills} WHERE scope = ? AND {condition} \
             UNION ALL SELECT NULL, generation, checksum, NULL, NULL FROM {scopes} WHERE scope = ? LIMIT {most}"
        );
        let values = [Some(self.scope()), after.map(Value::Int), Some(self.scope())];
        let (mut rows, mut parser) = (Rows::default(), Parser::new(*limits));
        let on_row = |row: Row| match (row.bytes(0), RevisionId(row.int(1).unwrap_or(0))) {
            (None, _) => rows.state = State::from_row(&row, 1),
            (Some(key), RevisionId::REMOVED) => rows.removed.push(Key::new(String::from_utf8_lossy(key))),
            (Some(key), revision) => {
                let before = known.and_then(|known| known.get(str::from_utf8(key).ok()?));
                match before.filter(|entry| RevisionId::parse(entry.stamp().as_str()) == Some(revision)) {
                    Some(entry) => rows.entries.push(entry.clone()),
                    None => parser.push(row),
                }
            }
        };
        connection.for_each(Statement::new(sql, values.into_iter().flatten()), on_row).await?;
        rows.entries.extend(parser.finish().await);
        Ok(rows)
    }
}
