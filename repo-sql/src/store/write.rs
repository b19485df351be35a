//! Writing: a whole batch in one transaction.

use std::{
    collections::{BTreeMap, HashMap},
    time::SystemTime,
};

use skillstack_core::{
    Bytes, Digest, Error, ErrorKind, Limits, Result, SKILL_MD,
    backend::{Context, Key, Limit, Revision, Write, retry},
};

use super::{
    LONGEST_KEY, RevisionId, Store, milliseconds,
    plan::{Planned, Prepared},
    schema::Lock,
};
use crate::database::{Connection, Dialect, LIST_LENGTH, Row, Statement, Value, is_deadlock};

/// One write of a batch, checked.
struct Step<'a> {
    prepared: &'a Prepared,
    old: Option<RevisionId>,
    new: Option<Planned>,
}

impl Step<'_> {
    fn key(&self) -> Value<'_> {
        Value::Bytes(self.prepared.write.key.as_str().as_bytes())
    }
}

impl Store {
    pub(crate) async fn revision(&self, key: &Key) -> Result<Option<Revision>> {
        let mut connection = self.database.connect().await?;
        Ok(self.current(&mut connection, &[key]).await?.remove(key).map(Revision::from))
    }

    /// The current revisions of those keys that have one.
    pub(super) async fn current(
        &self,
        connection: &mut Connection,
        keys: &[&Key],
    ) -> Result<HashMap<Key, RevisionId>> {
        let sql = format!(
            "SELECT skill_key, revision FROM {} WHERE scope = ? AND skill_key IN",
            self.tables.skills
        );
        let mut current = HashMap::new();
        for keys in keys.chunks(LIST_LENGTH) {
            let keys = keys.iter().map(|key| Value::Bytes(key.as_str().as_bytes()));
            let on_row = |row: Row| {
                let id = row.int(1).map(RevisionId).filter(|id| *id != RevisionId::REMOVED);
                current.extend(row.text(0).map(Key::new).zip(id));
            };
            connection.for_each(Statement::new(&sql, [self.scope()]).list(keys), on_row).await?;
        }
        Ok(current)
    }

    pub(crate) async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        check_keys(&batch)?;
        let batch: Vec<_> = cx.blocking(|_| Ok(batch.into_iter().map(Prepared::new).collect())).await?;
        let attempt = || retry(|| self.transact(&batch, cx.limits()), is_deadlock);
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::SourceMissing => {
                self.migrate(cx).await?;
                attempt().await
            }
            outcome => outcome,
        }
    }

    async fn transact(&self, batch: &[Prepared], limits: &Limits) -> Result<Vec<Option<Revision>>> {
        let mut connection = self.database.connect().await?;
        connection.begin().await?;
        let outcome = self.apply(&mut connection, batch, limits).await;
        connection.finish(outcome).await
    }

    async fn apply(
        &self,
        connection: &mut Connection,
        batch: &[Prepared],
        limits: &Limits,
    ) -> Result<Vec<Option<Revision>>> {
        self.lock(connection, Lock::Shared).await?;
        self.lock_scope(connection).await?;
        let (state, skill_count) = self.state(connection).await?;
        let steps = self.plan(connection, batch, limits).await?;

        let old: Vec<_> = steps.iter().filter_map(|step| step.old).collect();
        let new: Vec<_> = steps.iter().filter_map(|step| Some(step.new.as_ref()?.id)).collect();
        let checksum = old.iter().chain(&new).fold(state.checksum, |checksum, id| checksum ^ id.0);
        let skill_count = (skill_count + new.len() as u64).saturating_sub(old.len() as u64);
        if new.len() > old.len() {
            // One skill too many would cost every reader the whole layer.
            limits.check(Limit::LayerSkills, skill_count)?;
        }
        let generation = Value::Int(state.generation.saturating_add(1));
        let now = milliseconds(SystemTime::now());

        self.put_blobs(connection, &steps).await?;
        let mut statements = self.insert_revisions(&steps, generation, now);
        statements.extend(self.insert_files(&steps));
        statements.extend(self.point_to_revisions(&steps, generation));
        statements.extend(old.chunks(LIST_LENGTH).map(|ids| {
            let sql = format!("UPDATE {} SET replaced_at = ? WHERE revision IN", self.tables.revisions);
            Statement::new(sql, [now]).list(ids.iter().map(|id| id.value()))
        }));
        statements.push(Statement::new(
            format!(
                "UPDATE {} SET generation = ?, checksum = ?, skill_count = ? WHERE scope = ?",
                self.tables.scopes
            ),
            [generation, Value::Int(checksum), Value::amount(skill_count), self.scope()],
        ));
        for statement in statements {
            connection.execute(statement).await?;
        }
        connection.notify(&self.topic()).await?;
        Ok(steps.iter().map(|step| step.new.as_ref().map(|new| new.id.into())).collect())
    }

    /// Waits for the scope's other writers, by making or touching its row.
    async fn lock_scope(&self, connection: &mut Connection) -> Result<()> {
        let sql = format!(
            "INSERT INTO {} (scope, name, generation, checksum, skill_count) VALUES (?, ?, 0, 0, 0) {}",
            self.tables.scopes,
            self.database.dialect().or_update("scope", &["name"])
        );
        connection
            .execute(Statement::new(sql, [self.scope(), Value::Bytes(self.scope_name.as_bytes())]))
            .await
    }

    async fn plan<'a>(
        &self,
        connection: &mut Connection,
        batch: &'a [Prepared],
        limits: &Limits,
    ) -> Result<Vec<Step<'a>>> {
        let keys: Vec<_> = batch.iter().map(|prepared| &prepared.write.key).collect();
        let current = self.current(connection, &keys).await?;
        let old = |prepared: &Prepared| current.get(&prepared.write.key).copied();
        let bases: Vec<_> = batch.iter().filter_map(|prepared| prepared.base(old(prepared))).collect();
        let bases = self.stored(connection, &bases, limits).await?;
        let step = |prepared: &'a Prepared| {
            let new = prepared.plan(old(prepared), &bases, limits);
            let new = new.map_err(|error| error.at_path(prepared.write.key.as_str()))?;
            Ok(Step { prepared, old: old(prepared), new })
        };
        batch.iter().map(step).collect()
    }

    /// Content that is there already is sent all the same, which mends it if it was damaged.
    async fn put_blobs(&self, connection: &mut Connection, steps: &[Step<'_>]) -> Result<()> {
        // Writers of different scopes lock blobs in the same order, so that they cannot deadlock.
        let mut blobs: BTreeMap<&Digest, &Bytes> =
            steps.iter().flat_map(|step| step.prepared.contents()).collect();
        blobs.extend(revisions(steps).map(|(_, new)| (&new.skill_md_sha256, &new.skill_md)));
        let dialect = self.database.dialect();
        let mut or_mend = dialect.or_update("sha256", &["content"]);
        let table = &self.tables.blobs;
        if dialect == Dialect::MySql {
            check_packet(connection, blobs.values().map(|bytes| bytes.len()).max().unwrap_or(0)).await?;
        } else {
            or_mend += &format!(" WHERE {table}.content <> excluded.content");
        }
        let rows: Vec<_> = blobs
            .iter()
            .map(|(digest, bytes)| [Value::Bytes(digest.as_bytes()), Value::Bytes(bytes)])
            .collect();
        for statement in Statement::inserts(&format!("{table} (sha256, content)"), &rows, &or_mend) {
            connection.execute(statement).await?;
        }
        Ok(())
    }

    fn insert_revisions<'a>(
        &'a self,
        steps: &'a [Step],
        generation: Value<'a>,
        now: Value<'a>,
    ) -> Vec<Statement<'a>> {
        let columns = "revision, scope, skill_key, generation, written_at, replaced_at, file_count, folder_name, message";
        let rows = revisions(steps).map(|(step, new)| {
            [
                new.id.value(),
                self.scope(),
                step.key(),
                generation,
                now,
                Value::Int(0),
                Value::amount(new.files.len()),
                Value::Bytes(new.folder_name.as_bytes()),
                Value::Bytes(step.prepared.write.message.as_deref().unwrap_or_default().as_bytes()),
            ]
        });
        Statement::inserts(&format!("{} ({columns})", self.tables.revisions), &rows.collect::<Vec<_>>(), "")
    }

    fn insert_files<'a>(&self, steps: &'a [Step]) -> Vec<Statement<'a>> {
        let mut rows = Vec::new();
        for (_, new) in revisions(steps) {
            let skill_md = (SKILL_MD, new.skill_md.len() as u64, false, &new.skill_md_sha256);
            let others = new.files.iter().filter_map(|file| {
                Some((file.path.as_str(), file.size, file.executable, file.sha256.as_ref()?))
            });
            rows.extend((0..).zip([skill_md].into_iter().chain(others)).map(
                |(number, (path, size, executable, sha256))| {
                    [
                        new.id.value(),
                        Value::Int(number),
                        Value::amount(size),
                        Value::Int(executable.into()),
                        Value::Bytes(sha256.as_bytes()),
                        Value::Bytes(path.as_bytes()),
                    ]
                },
            ));
        }
        let target = format!("{} (revision, number, size, executable, sha256, path)", self.tables.files);
        Statement::inserts(&target, &rows, "")
    }

    /// A removed skill keeps a row, from which other replicas learn of the removal.
    fn point_to_revisions<'a>(&'a self, steps: &'a [Step], generation: Value<'a>) -> Vec<Statement<'a>> {
        let columns = ["generation", "revision", "skill_md_size", "folder_name", "front_matter"];
        let rows = steps.iter().map(|step| {
            let new = step.new.as_ref();
            [
                self.scope(),
                step.key(),
                generation,
                new.map_or(RevisionId::REMOVED, |new| new.id).value(),
                Value::amount(new.map_or(0, |new| new.skill_md.len())),
                Value::Bytes(new.map_or(&[], |new| new.folder_name.as_bytes())),
                Value::Bytes(new.map_or(&[], Planned::front_matter)),
            ]
        });
        let target = format!("{} (scope, skill_key, {})", self.tables.skills, columns.join(", "));
        let or_update = self.database.dialect().or_update("scope, skill_key", &columns);
        Statement::inserts(&target, &rows.collect::<Vec<_>>(), &or_update)
    }
}

fn revisions<'a, 'b>(steps: &'a [Step<'b>]) -> impl Iterator<Item = (&'a Step<'b>, &'a Planned)> {
    steps.iter().filter_map(|step| Some((step, step.new.as_ref()?)))
}

fn check_keys(batch: &[Write]) -> Result<()> {
    if let Some(write) = batch.iter().find(|write| !(1..=LONGEST_KEY).contains(&write.key.as_str().len())) {
        let message = format!("a skill's key must be 1 to {LONGEST_KEY} bytes long");
        return Err(Error::new(ErrorKind::Invalid, message).at_path(write.key.as_str()));
    }
    Write::check_batch(batch)
}

/// MySQL hangs up on a statement that is too long, often before its reason can be read.
async fn check_packet(connection: &mut Connection, largest: usize) -> Result<()> {
    const OVERHEAD: u64 = 1024;
    let allowed = connection.first(Statement::new("SELECT CAST(@@max_allowed_packet AS SIGNED)", [])).await?;
    match allowed.map(|row| row.amount(0)) {
        Some(allowed) if largest as u64 + OVERHEAD > allowed => {
            let message = format!(
                "a file of {largest} bytes does not fit the server's max_allowed_packet of {allowed}; raise that"
            );
            Err(Error::new(ErrorKind::TooLarge, message))
        }
        _ => Ok(()),
    }
}
