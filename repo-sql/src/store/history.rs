//! Earlier revisions, and freeing them.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use skillstack_core::{
    Limits, Result, SkillId,
    backend::{Freed, Key, Version},
};

use super::{LONGEST_KEY, RevisionId, Store, Tables, bounded, load::Stored, milliseconds, schema::Lock};
use crate::database::{Connection, Row, Statement, Value};

/// How many removed skills are read at once, in the search for a name.
const SEARCHED_AT_ONCE: usize = 100;
/// How much of a write's message a history shows.
const LONGEST_MESSAGE: usize = 64 << 10;

impl Store {
    pub(crate) async fn history(&self, key: &Key) -> Result<Vec<Version>> {
        let sql = format!(
            "SELECT revision, written_at, {} FROM {} \
             WHERE scope = ? AND skill_key = ? AND replaced_at <> 0 ORDER BY generation DESC",
            bounded("message", LONGEST_MESSAGE),
            self.tables.revisions
        );
        let statement = Statement::new(sql, [self.scope(), Value::Bytes(key.as_str().as_bytes())]);
        let rows = self.database.connect().await?.fetch(statement).await?;
        let version = |row: &Row| Version {
            revision: RevisionId(row.int(0).unwrap_or(0)).into(),
            id: None,
            time: SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(row.amount(1))),
            author: None,
            message: row.text(2).filter(|message| !message.is_empty()),
        };
        Ok(rows.iter().map(version).collect())
    }

    /// The key of the skill of this name that was removed last. An edit may have renamed it.
    pub(crate) async fn former_key(&self, name: &str, limits: &Limits) -> Result<Option<Key>> {
        let Tables { skills, revisions, .. } = &*self.tables;
        let key = bounded("r.skill_key", LONGEST_KEY);
        let sql = format!(
            "SELECT {key}, r.revision FROM {revisions} r WHERE r.scope = ? AND NOT EXISTS \
               (SELECT 1 FROM {skills} s WHERE s.scope = r.scope AND s.skill_key = r.skill_key AND s.revision <> 0) \
             ORDER BY r.replaced_at DESC, r.generation DESC"
        );
        let mut connection = self.database.connect().await?;
        let (mut keys, mut last_revisions) = (HashSet::new(), Vec::new());
        let on_row = |row: Row| {
            if keys.insert(row.text(0)) {
                last_revisions.extend(row.int(1).map(RevisionId));
            }
        };
        connection.for_each(Statement::new(sql, [self.scope()]), on_row).await?;
        let wanted = SkillId::new(name);
        for ids in last_revisions.chunks(SEARCHED_AT_ONCE) {
            let stored = self.stored(&mut connection, ids, limits).await?;
            let mut removed = ids.iter().filter_map(|id| stored.get(id));
            if let Some(found) = removed.find(|skill| id_of(skill, limits) == wanted) {
                return Ok(Some(found.key.clone()));
            }
        }
        Ok(None)
    }

    pub(crate) async fn collect_garbage(&self, older_than: Option<Duration>) -> Result<Freed> {
        let mut connection = self.database.connect().await?;
        connection.begin().await?;
        let outcome = self.free(&mut connection, older_than).await;
        connection.finish(outcome).await
    }

    async fn free(&self, connection: &mut Connection, older_than: Option<Duration>) -> Result<Freed> {
        self.lock(connection, Lock::Exclusive).await?;
        let Tables { skills, revisions, files, blobs, .. } = &*self.tables;
        let mut freed = Freed::default();
        if let Some(cutoff) = older_than.and_then(|age| SystemTime::now().checked_sub(age)) {
            let old = format!("FROM {revisions} WHERE scope = ? AND replaced_at BETWEEN 1 AND ?");
            let on_old = |sql: String| Statement::new(sql, [self.scope(), milliseconds(cutoff)]);
            let count = connection.first(on_old(format!("SELECT count(*) {old}"))).await?;
            freed.items += count.map_or(0, |row| row.amount(0));
            connection
                .execute(on_old(format!("DELETE FROM {files} WHERE revision IN (SELECT revision {old})")))
                .await?;
            connection.execute(on_old(format!("DELETE {old}"))).await?;
            // A replica that has yet to see these removals finds that its checksum is off, and lists anew.
            let removals = format!("DELETE FROM {skills} WHERE scope = ? AND revision = 0");
            connection.execute(Statement::new(removals, [self.scope()])).await?;
        }
        let unused = format!(
            "FROM {blobs} WHERE NOT EXISTS (SELECT 1 FROM {files} f WHERE f.sha256 = {blobs}.sha256)"
        );
        let measure = format!("SELECT count(*), {} {unused}", self.database.dialect().sum("length(content)"));
        if let Some(row) =
            connection.first(Statement::new(measure, [])).await?.filter(|row| row.amount(0) > 0)
        {
            freed += Freed { items: row.amount(0), bytes: row.amount(1) };
            connection.script(&format!("DELETE {unused}")).await?;
        }
        Ok(freed)
    }
}

fn id_of(skill: &Stored, limits: &Limits) -> SkillId {
    SkillId::claimed_by(skill.skill_md.as_deref().unwrap_or_default(), &skill.folder_name, limits)
}
