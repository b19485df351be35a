//! What a write makes of a skill, worked out before any row is touched.

use std::collections::HashMap;

use skillstack_core::{
    Bytes, Digest, Error, ErrorKind, File, Limits, Result, SKILL_MD,
    backend::{Change, FileInfo, Revision, Write, listing_prefix},
};

use super::{
    RevisionId,
    load::{Stored, damaged},
};

/// A write, with the hashing done that needs no lock.
pub(super) struct Prepared {
    pub(super) write: Write,
    /// The files that it brings, SKILL.md aside.
    brought: Vec<FileInfo>,
}

/// A revision that is about to be written.
pub(super) struct Planned {
    pub(super) id: RevisionId,
    pub(super) folder_name: String,
    pub(super) skill_md: Bytes,
    pub(super) skill_md_sha256: Digest,
    pub(super) files: Vec<FileInfo>,
}

impl Planned {
    /// What a listing needs of SKILL.md, whatever limit its reader puts on front matter.
    pub(super) fn front_matter(&self) -> &[u8] {
        let mut limits = Limits::default();
        limits.front_matter_bytes = limits.front_matter_bytes.max(self.skill_md.len() as u64);
        listing_prefix(&self.skill_md, &limits).unwrap_or(&self.skill_md)
    }
}

impl Prepared {
    pub(super) fn new(write: Write) -> Self {
        let brought = files_of(&write.change).iter().map(FileInfo::from).collect();
        Self { write, brought }
    }

    /// The content of the files that it brings.
    pub(super) fn contents(&self) -> impl Iterator<Item = (&Digest, &Bytes)> {
        let files = self.brought.iter().zip(files_of(&self.write.change));
        files.filter_map(|(info, file)| Some((info.sha256.as_ref()?, &file.bytes)))
    }

    /// The revision that the new one is made from, if there is one.
    pub(super) fn base(&self, current: Option<RevisionId>) -> Option<RevisionId> {
        match &self.write.change {
            Change::Replace(_) | Change::Remove => None,
            Change::PutFile(_) | Change::DeleteFile(_) => current,
            Change::Restore(revision) => RevisionId::parse(revision.as_str()),
        }
    }

    /// Checks the write, and gives the skill's next revision, or `None` for a removal.
    pub(super) fn plan(
        &self,
        current: Option<RevisionId>,
        bases: &HashMap<RevisionId, Stored>,
        limits: &Limits,
    ) -> Result<Option<Planned>> {
        let write = &self.write;
        write.check_expectation(current.map(Revision::from).as_ref())?;
        let base = self.base(current).and_then(|id| bases.get(&id)).filter(|base| base.key == write.key);
        let mut files = base.map_or(Ok(Vec::new()), |base| base.files.clone())?;
        let skill_md_bytes =
            base.and_then(|base| base.skill_md.as_ref().ok()).map_or(0, |it| it.len() as u64);
        write.check_change(skill_md_bytes, &files, limits)?;
        let (folder_name, skill_md) = match (&write.change, base) {
            (Change::Remove, _) => return Ok(None),
            (Change::Replace(package), _) => (package.folder_name(), package.skill_md().clone()),
            (Change::Restore(revision), None) => {
                let message = format!("there is no revision `{revision}` in the skill's history");
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            (_, None) => return Err(damaged("the skill's revision is missing")),
            (Change::PutFile(file), Some(base)) if is_skill_md(file) => {
                (&*base.folder_name, file.bytes.clone())
            }
            (_, Some(base)) => (&*base.folder_name, base.skill_md.clone()?),
        };
        if let Change::PutFile(File { path, .. }) | Change::DeleteFile(path) = &write.change {
            files.retain(|file| file.path != *path);
        }
        files.extend(self.brought.iter().cloned());
        limits.check_skill(skill_md.len() as u64, files.iter().map(|file| (&file.path, file.size)))?;
        let (id, skill_md_sha256) = (RevisionId::random(), Digest::of(&skill_md));
        Ok(Some(Planned { id, folder_name: folder_name.to_owned(), skill_md, skill_md_sha256, files }))
    }
}

fn files_of(change: &Change) -> &[File] {
    match change {
        Change::Replace(package) => package.files(),
        Change::PutFile(file) if !is_skill_md(file) => std::slice::from_ref(file),
        _ => &[],
    }
}

fn is_skill_md(file: &File) -> bool {
    file.path.as_str() == SKILL_MD
}
