//! Finds where skills and their files really lie in one tree.

use std::path::{Path, PathBuf};

use skillstack_core::{
    Error, ErrorKind, Result, SkillId,
    backend::{Alphabet, Key, Revision, unescape_name},
    tree::{Kind, ROOT_KEY, Source, Tree},
};

use crate::{
    call::Call,
    objects::{Item, Mode},
    tree::GitTree,
};

/// The skills of one tree, whose subfolder may be missing.
pub(crate) struct State<'a> {
    pub call: &'a Call,
    pub tree: GitTree,
    pub source: Option<Source<GitTree>>,
}

impl<'a> State<'a> {
    pub fn new(call: &'a Call, tree: GitTree) -> Result<Self> {
        Ok(Self { call, source: tree.clone().source_if_any(call)?, tree })
    }

    pub fn revision(&self, key: &Key) -> Result<Option<Revision>> {
        self.source.as_ref().map_or(Ok(None), |source| source.revision(key))
    }

    /// `None` if the skill at `key` cannot be loaded.
    pub fn claimed_id(&self, key: &Key) -> Option<SkillId> {
        let manifest = self.source.as_ref()?.manifest(key).ok()??;
        let folder = key.as_str().rsplit('/').next().filter(|&name| name != ROOT_KEY);
        let folder_name = unescape_name(folder.unwrap_or(self.call.settings.source_name()), Alphabet::Folder);
        Some(SkillId::claimed_by(&manifest.skill_md, &folder_name, self.call.cx.limits()))
    }

    /// Where the skill really keeps a file or, for `""`, its folder.
    pub fn real_path(&self, key: &Key, path: &str) -> Result<Option<PathBuf>> {
        self.source.as_ref().map_or(Ok(None), |source| source.real_path(key, path))
    }

    /// A file of a skill, with links followed.
    pub fn file(&self, key: &Key, path: &str) -> Result<Option<Item>> {
        self.real_path(key, path)?.map_or(Ok(None), |path| self.item(&path))
    }

    /// What lies at a path with no link on the way to it.
    pub fn item(&self, path: &Path) -> Result<Option<Item>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return self.tree.root().map(Some);
        };
        match self.item(parent)? {
            Some(Item { mode: Mode::Folder, id }) => self.tree.objects.child(id, &name.to_string_lossy()),
            _ => Ok(None),
        }
    }

    /// Where a folder is, with links followed, or where it would be created.
    fn folder(&self, path: &Path) -> Result<PathBuf> {
        let in_the_way = || {
            let message = "a file or a broken link lies where a folder is needed; remove it";
            Error::new(ErrorKind::Conflict, message).at_path(path.display().to_string())
        };
        match self.tree.resolve(path) {
            Ok(target) if target.kind == Kind::Folder => Ok(target.path),
            Ok(_) => Err(in_the_way()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let slot = self.slot(path)?;
                self.item(&slot)?.map_or(Ok(slot), |_| Err(in_the_way()))
            }
            Err(error) => Err(error),
        }
    }

    /// Where the last name of `path` is or would be. If that is a link, it is not followed.
    pub fn slot(&self, path: &Path) -> Result<PathBuf> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok(self.folder(parent)?.join(name)),
            _ => Ok(PathBuf::new()),
        }
    }

    pub fn skill_slot(&self, key: &Key) -> Result<PathBuf> {
        let top = Path::new(&self.call.settings.subfolder);
        if key.as_str() == ROOT_KEY { self.folder(top) } else { self.slot(&top.join(key.as_str())) }
    }
}
