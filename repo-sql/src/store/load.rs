//! Reading revisions and their files.

use std::collections::{HashMap, HashSet};

use skillstack_core::{
    Bytes, Digest, Error, ErrorKind, FilePath, Limits, Result,
    backend::{Entry, FileInfo, Key, Limit, Manifest},
};

use super::{LONGEST_FOLDER_NAME, LONGEST_KEY, RevisionId, Store, Tables, bounded};
use crate::database::{Connection, LIST_LENGTH, Row, Statement, Value};

/// How much of a bad path an error shows.
const QUOTED_BYTES: usize = 200;

/// A revision as it is stored. Its parts fail apart, so that a write can replace a damaged SKILL.md.
pub(super) struct Stored {
    pub(super) key: Key,
    pub(super) folder_name: String,
    pub(super) skill_md: Result<Bytes>,
    pub(super) files: Result<Vec<FileInfo>>,
    file_count: u64,
}

impl Stored {
    /// Starts a revision, from any of its rows.
    fn new(row: &Row, limits: &Limits) -> Self {
        let file_count = row.amount(3);
        Self {
            key: Key::new(row.text(1).unwrap_or_default()),
            folder_name: row.text(2).unwrap_or_default(),
            skill_md: Err(damaged("SKILL.md is missing")),
            files: limits.check(Limit::SkillFiles, file_count).map(|()| Vec::new()),
            file_count,
        }
    }

    /// Takes in the file of a row, if it has one.
    fn add(&mut self, row: &Row, limits: &Limits) {
        match (row.int(10), &mut self.files) {
            (Some(0), _) => self.skill_md = skill_md(row, limits),
            (Some(_), Ok(files)) => match file_info(row) {
                Ok(file) => files.push(file),
                Err(error) => self.files = Err(error),
            },
            _ => {}
        }
    }

    fn check_files(&mut self) {
        let Ok(files) = &self.files else { return };
        if files.len() as u64 != self.file_count {
            self.files = Err(damaged("the skill's list of files is incomplete"));
        } else if files.iter().map(|file| &file.path).collect::<HashSet<_>>().len() < files.len() {
            self.files = Err(damaged("the skill's list of files names one twice"));
        }
    }
}

impl Store {
    pub(crate) async fn load(&self, entries: &[&Entry], limits: &Limits) -> Result<Vec<Result<Manifest>>> {
        let id_of = |entry: &Entry| RevisionId::parse(entry.stamp().as_str());
        let ids: Vec<_> = entries.iter().filter_map(|entry| id_of(entry)).collect();
        let mut connection = self.database.connect().await?;
        let stored = self.stored(&mut connection, &ids, limits).await?;
        let find = |entry: &Entry| {
            let id = id_of(entry)?;
            stored.get(&id).filter(|stored| stored.key == *entry.key()).map(|stored| (id, stored))
        };
        let lost: Vec<_> =
            entries.iter().filter(|entry| find(entry).is_none()).map(|entry| entry.key()).collect();
        let current = self.current(&mut connection, &lost).await?;
        let manifest = |entry: &Entry| {
            let Some((id, stored)) = find(entry) else {
                let is_current = current.get(entry.key()).is_some_and(|id| Some(*id) == id_of(entry));
                return Err(if is_current { damaged("the skill's revision is missing") } else { gone() });
            };
            let (files, skill_md) = (stored.files.clone()?, stored.skill_md.clone()?);
            limits.check_skill(skill_md.len() as u64, files.iter().map(|file| (&file.path, file.size)))?;
            Ok(Manifest::new(stored.key.clone(), id.into(), skill_md, files))
        };
        Ok(entries
            .iter()
            .map(|entry| manifest(entry).map_err(|error| error.at_path(&entry.place().path)))
            .collect())
    }

    /// Those of the revisions that this scope has. What is past a limit stays on the server.
    pub(super) async fn stored(
        &self,
        connection: &mut Connection,
        ids: &[RevisionId],
        limits: &Limits,
    ) -> Result<HashMap<RevisionId, Stored>> {
        let Tables { revisions, files, blobs, .. } = &*self.tables;
        let (key, folder_name) =
            (bounded("r.skill_key", LONGEST_KEY), bounded("r.folder_name", LONGEST_FOLDER_NAME));
        // A longer path has too many folders or too long a name, and so has its start.
        let path = bounded("f.path", limits.skill_depth.saturating_add(1).saturating_mul(256));
        let [sha256, scope] = ["f.sha256", "r.scope"].map(|column| bounded(column, 32));
        let sql = format!(
            "SELECT r.revision, {key}, {folder_name}, r.file_count, {path}, f.size, f.executable, {sha256}, \
                    CASE WHEN f.number = 0 AND f.size <= ? THEN \
                      (SELECT content FROM {blobs} b WHERE b.sha256 = f.sha256 AND length(content) = f.size) END, \
                    {scope}, f.number \
             FROM {revisions} r LEFT JOIN {files} f \
               ON f.revision = r.revision AND r.file_count <= ? AND f.number BETWEEN 0 AND ? \
             WHERE r.revision IN"
        );
        let values = [limits.skill_md_bytes, limits.skill_files, limits.skill_files.saturating_add(1)];
        let mut stored = HashMap::new();
        let ids: Vec<_> = ids.iter().collect::<HashSet<_>>().into_iter().collect();
        for ids in ids.chunks(LIST_LENGTH) {
            let statement =
                Statement::new(&sql, values.map(Value::amount)).list(ids.iter().map(|id| id.value()));
            // In the statement, the scope would tempt a planner without statistics to scan all of it.
            let on_row = |row: Row| {
                if row.bytes(9) == Some(self.scope_digest.as_bytes()) {
                    let id = RevisionId(row.int(0).unwrap_or(0));
                    stored.entry(id).or_insert_with(|| Stored::new(&row, limits)).add(&row, limits);
                }
            };
            connection.for_each(statement, on_row).await?;
        }
        stored.values_mut().for_each(Stored::check_files);
        Ok(stored)
    }

    pub(crate) async fn read(&self, files: &[(&Manifest, &FileInfo)]) -> Result<Vec<Result<Bytes>>> {
        let mut connection = self.database.connect().await?;
        let mut contents: HashMap<Digest, Bytes> = HashMap::new();
        for files in files.chunks(LIST_LENGTH) {
            let wanted: HashSet<_> =
                files.iter().filter_map(|(_, file)| Some((file.sha256?, file.size))).collect();
            let Some(largest) = wanted.iter().map(|(_, size)| *size).max() else { continue };
            let blobs = &self.tables.blobs;
            let sql = format!("SELECT sha256, content FROM {blobs} WHERE length(content) <= ? AND sha256 IN");
            let digests = wanted.iter().map(|(digest, _)| Value::Bytes(digest.as_bytes()));
            // Only content of the listed size is kept, as the caller chose the batch by those sizes.
            let on_row = |row: Row| {
                if let Some((digest, content)) = digest(&row, 0).zip(row.bytes(1))
                    && wanted.contains(&(digest, content.len() as u64))
                {
                    contents.insert(digest, Bytes::copy_from_slice(content));
                }
            };
            connection.for_each(Statement::new(sql, [Value::amount(largest)]).list(digests), on_row).await?;
        }
        let content = |file: &FileInfo| {
            contents.get(file.sha256.as_ref()?).filter(|bytes| bytes.len() as u64 == file.size).cloned()
        };
        let id_of = |manifest: &Manifest| RevisionId::parse(manifest.revision.as_str());
        let lost = files.iter().filter(|(_, file)| content(file).is_none());
        let lost: Vec<_> = lost.filter_map(|(manifest, _)| id_of(manifest)).collect();
        let kept = self.stored(&mut connection, &lost, &Limits::default()).await?;
        let read = |(manifest, file): &(&Manifest, &FileInfo)| {
            content(file).ok_or_else(|| {
                let is_kept = id_of(manifest).is_some_and(|id| kept.contains_key(&id));
                let error =
                    if is_kept { damaged("the file's content is missing or altered") } else { gone() };
                error.at_path(format!("{}/{}", manifest.key, file.path))
            })
        };
        Ok(files.iter().map(read).collect())
    }
}

fn skill_md(row: &Row, limits: &Limits) -> Result<Bytes> {
    limits.check(Limit::SkillMdBytes, row.amount(5))?;
    let content = row.bytes(8).filter(|content| Some(Digest::of(content)) == digest(row, 7));
    content.map(Bytes::copy_from_slice).ok_or_else(|| damaged("SKILL.md is missing or altered"))
}

fn file_info(row: &Row) -> Result<FileInfo> {
    let text = row.text(4).unwrap_or_default();
    let path = FilePath::new(&text).ok().filter(|path| !path.is_skill_md()).ok_or_else(|| {
        damaged(&format!("{:?} is no path within a skill", &text[..text.floor_char_boundary(QUOTED_BYTES)]))
    })?;
    let sha256 = digest(row, 7).ok_or_else(|| damaged("a file's SHA-256 is malformed"))?;
    Ok(FileInfo { path, size: row.amount(5), executable: row.amount(6) != 0, sha256: Some(sha256) })
}

fn digest(row: &Row, column: usize) -> Option<Digest> {
    <[u8; 32]>::try_from(row.bytes(column)?).ok().map(Digest::from)
}

pub(super) fn damaged(what: &str) -> Error {
    let message = format!("{what} in the database; write the skill again, or restore an earlier revision");
    Error::new(ErrorKind::Damaged, message)
}

fn gone() -> Error {
    Error::new(ErrorKind::Changed, "the skill was changed or removed, and this revision is no longer kept")
}
