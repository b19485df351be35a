//! The statements that read AgentScope's tables.

use std::collections::{HashMap, HashSet};

use skillstack_core::{Bytes, Digest, Limits, Result, backend::Limit};

use super::skill::{BASE64, Columns, Resource, Skill};
use crate::database::{Connection, Dialect, Identifier, LIST_LENGTH, Row, Statement, Value};

#[derive(Clone)]
pub(super) struct Tables {
    pub(super) dialect: Dialect,
    pub(super) schema: Identifier,
    pub(super) skills: Identifier,
    pub(super) resources: Identifier,
}

/// The tables as they are now: an upgrade of AgentScope adds a column.
pub(super) struct Shape<'a> {
    tables: &'a Tables,
    /// The expression for a row's `metadata_json`.
    metadata: &'static str,
}

impl Tables {
    pub(super) async fn shape(&self, connection: &mut Connection) -> Result<Shape<'_>> {
        let sql = "SELECT 1 FROM information_schema.columns \
                   WHERE table_schema = ? AND table_name = ? AND column_name = 'metadata_json'";
        let names = [self.schema.as_str(), self.skills.as_str()].map(Value::Text);
        let has_metadata = connection.first(Statement::new(sql, names)).await?.is_some();
        Ok(Shape {
            tables: self,
            metadata: if has_metadata { "coalesce(s.metadata_json, '')" } else { "''" },
        })
    }

    /// The stored text of these skills' resources, by its SHA-256. One that has changed is not found.
    pub(super) async fn contents(
        &self,
        connection: &mut Connection,
        wanted: &[(&str, &Resource)],
    ) -> Result<HashMap<Digest, Bytes>> {
        let mut contents = HashMap::new();
        for wanted in wanted.chunks(LIST_LENGTH) {
            // Base64, broken into lines, is less than twice as long as what it holds.
            let largest = wanted.iter().map(|(_, resource)| resource.size).max().unwrap_or(0);
            let longest = Value::amount(largest.saturating_mul(2).saturating_add(64));
            let (length, resources) = (self.length("r.resource_content"), self.joined());
            let sql = format!("SELECT r.resource_content FROM {resources} WHERE {length} <= ? AND s.name IN");
            let rows: Vec<_> =
                wanted.iter().map(|(name, it)| [Value::Text(name), Value::Text(&it.path)]).collect();
            let statement = Statement::new(sql, [longest])
                .list(rows.iter().map(|[name, _]| *name))
                .then("AND (s.name, r.resource_path) IN (")
                .rows(&rows)
                .then(")");
            let digests: HashSet<_> = wanted.iter().map(|(_, resource)| resource.sha256).collect();
            let on_row = |row: Row| {
                let found = row.bytes(0).map(|text| (Digest::of(text), text));
                let found = found.filter(|(digest, _)| digests.contains(digest));
                contents.extend(found.map(|(digest, text)| (digest, Bytes::copy_from_slice(text))));
            };
            connection.for_each(statement, on_row).await?;
        }
        Ok(contents)
    }

    fn skills(&self) -> String {
        format!("{} s", self.dialect.table(Some(&self.schema), &self.skills))
    }

    fn resources(&self) -> String {
        self.dialect.table(Some(&self.schema), &self.resources)
    }

    fn joined(&self) -> String {
        format!("{} JOIN {} r ON r.id = s.id", self.skills(), self.resources())
    }

    /// The SHA-256 of some text in UTF-8, in hex.
    fn sha256(&self, text: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("encode(sha256(convert_to({text}, 'UTF8')), 'hex')"),
            _ => format!("sha2(CONVERT({text} USING utf8mb4), 256)"),
        }
    }

    /// The length of some text in UTF-8.
    fn length(&self, text: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("length(convert_to({text}, 'UTF8'))::bigint"),
            _ => format!("length(CONVERT({text} USING utf8mb4))"),
        }
    }

    /// The size of a resource once it is decoded.
    fn file_size(&self) -> String {
        let (start, line_breaks, divided) = match self.dialect {
            Dialect::Postgres => ("left(r.resource_content, 7)", ["chr(10)", "chr(13)"], "/"),
            _ => (
                "CAST(left(r.resource_content, 7) AS BINARY)",
                ["char(10 USING ascii)", "char(13 USING ascii)"],
                "DIV",
            ),
        };
        let digits = (line_breaks.into_iter().chain(["'='"]))
            .fold("r.resource_content".to_owned(), |text, other| format!("replace({text}, {other}, '')"));
        let (digits, text) = (self.length(&digits), self.length("r.resource_content"));
        format!("CASE WHEN {start} = '{BASE64}' THEN ({digits} - 7) * 3 {divided} 4 ELSE {text} END")
    }
}

impl Shape<'_> {
    /// The hashes of every skill and resource, with no content.
    pub(super) async fn scan(
        &self,
        connection: &mut Connection,
        limits: &Limits,
    ) -> Result<HashMap<String, Skill>> {
        let count = Statement::new(format!("SELECT count(*) FROM {}", self.tables.skills()), []);
        limits.check(Limit::LayerSkills, connection.first(count).await?.map_or(0, |row| row.amount(0)))?;
        let (resources, most) = (self.tables.resources(), limits.skill_files);
        let has_few =
            format!("s.id NOT IN (SELECT id FROM {resources} GROUP BY id HAVING count(*) > {most})");
        let (skill_rows, resource_rows) =
            (self.skill_rows("0, NULL, NULL, NULL"), self.resource_rows("0", &has_few));
        let mut skills = HashMap::new();
        let statement = Statement::new(format!("{skill_rows} UNION ALL {resource_rows}"), []);
        connection.for_each(statement, |row| take(&mut skills, &row)).await?;
        Ok(skills)
    }

    /// Hands over what each skill's front matter is made from, as it arrives. A body is read only if
    /// it may hold front matter of its own.
    pub(super) async fn headers(
        &self,
        connection: &mut Connection,
        names: &[&str],
        limits: &Limits,
        mut on_skill: impl FnMut(String, Columns) + Send,
    ) -> Result<()> {
        let rows = self.skill_rows(&self.columns("left(s.skill_content, 16) LIKE '%---%'", limits));
        for names in names.chunks(LIST_LENGTH) {
            let statement = Statement::new(&rows, []).then("WHERE s.name IN").list(texts(names));
            let on_row = |row: Row| on_skill(row.text(0).unwrap_or_default(), columns(&row));
            connection.for_each(statement, on_row).await?;
        }
        Ok(())
    }

    /// All but the resources' content. One statement reads both tables, so both are of one moment.
    pub(super) async fn whole(
        &self,
        connection: &mut Connection,
        names: &[&str],
        limits: &Limits,
    ) -> Result<HashMap<String, Skill>> {
        let skill_rows = self.skill_rows(&self.columns("TRUE", limits));
        let has_few = format!("{} <= {}", self.resource_count(), limits.skill_files);
        let resource_rows = self.resource_rows(&self.tables.file_size(), &has_few);
        let mut skills = HashMap::new();
        for names in names.chunks(LIST_LENGTH) {
            let statement = Statement::new(format!("{skill_rows} WHERE s.name IN"), [])
                .list(texts(names))
                .then(&format!("UNION ALL {resource_rows} AND s.name IN"))
                .list(texts(names));
            connection.for_each(statement, |row| take(&mut skills, &row)).await?;
        }
        Ok(skills)
    }

    /// The body's size, then description, metadata and body, each unless it is past the limit.
    fn columns(&self, wants_body: &str, limits: &Limits) -> String {
        let (tables, most) = (self.tables, limits.skill_md_bytes);
        let text = |column: &str, wanted: &str| {
            format!(
                "CASE WHEN {} > {most} THEN NULL WHEN {wanted} THEN {column} ELSE '' END",
                tables.length(column)
            )
        };
        let body = "s.skill_content";
        [
            tables.length(body),
            text("s.description", "TRUE"),
            text(self.metadata, "TRUE"),
            text(body, wants_body),
        ]
        .join(", ")
    }

    fn skill_rows(&self, columns: &str) -> String {
        let hashes = ["s.description", self.metadata, "s.skill_content"].map(|text| self.tables.sha256(text));
        let hash = self.tables.sha256(&format!("concat({})", hashes.join(", ")));
        let (skills, count) = (self.tables.skills(), self.resource_count());
        format!("SELECT s.name, NULL, {hash}, {columns}, {count} FROM {skills}")
    }

    fn resource_count(&self) -> String {
        format!("(SELECT count(*) FROM {} c WHERE c.id = s.id)", self.tables.resources())
    }

    /// `has_few` is a condition that keeps the rows of a skill with too many on the server.
    fn resource_rows(&self, size: &str, has_few: &str) -> String {
        let (hash, joined) = (self.tables.sha256("r.resource_content"), self.tables.joined());
        format!(
            "SELECT s.name, r.resource_path, {hash}, {size}, NULL, NULL, NULL, 0 FROM {joined} WHERE {has_few}"
        )
    }
}

fn texts<'a>(names: &[&'a str]) -> impl Iterator<Item = Value<'a>> {
    names.iter().map(|name| Value::Text(name))
}

/// Adds a row of either table to its skill.
fn take(skills: &mut HashMap<String, Skill>, row: &Row) {
    let skill = skills.entry(row.text(0).unwrap_or_default()).or_default();
    match row.text(1) {
        Some(path) => {
            let sha256 = row.text(2).and_then(|hash| hash.parse().ok()).unwrap_or_else(|| Digest::of(b""));
            skill.resources.insert(path.clone(), Resource { path, sha256, size: row.amount(3) });
        }
        None => skill.columns = columns(row),
    }
}

fn columns(row: &Row) -> Columns {
    let [description, metadata, body] = [4, 5, 6].map(|column| row.text(column));
    let (hash, body_size, resource_count) = (row.text(2).unwrap_or_default(), row.amount(3), row.amount(7));
    Columns { hash, body_size, description, metadata, body, resource_count }
}
