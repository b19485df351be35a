//! Turns a batch of writes into the tree of the next commit.

use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use git2::Repository;
use skillstack_core::{
    Error, ErrorKind, FilePath, Package, Result, SKILL_MD, SkillId,
    backend::{Change, Key, Revision, Write},
    tree::{ROOT_KEY, Source},
};

use crate::{
    call::Call,
    edits::{Edits, empty_tree},
    failure::in_mirror,
    objects::{Children, Item, Mode},
    state::State,
    tree::GitTree,
};

/// The next commit's tree, as far as it is known.
pub(crate) struct Draft<'a> {
    repository: &'a Repository,
    before: &'a State<'a>,
    edits: Edits,
    /// Each skill's real folder and key, sorted, once they are needed.
    skills: OnceCell<Result<Vec<(PathBuf, Key)>>>,
    /// The names, folded, in each folder that gets a new skill.
    names: RefCell<HashMap<PathBuf, HashSet<SkillId>>>,
}

impl<'a> Draft<'a> {
    /// New objects go to `repository`, where the objects of `before` must find them.
    pub fn new(repository: &'a Repository, before: &'a State<'a>) -> Self {
        Self {
            repository,
            before,
            edits: Edits::default(),
            skills: OnceCell::new(),
            names: RefCell::default(),
        }
    }

    /// Adds a write whose expectation holds. `earlier` finds the state that a restore names.
    pub fn add(&mut self, write: &Write, earlier: impl FnOnce(&Revision) -> Result<State<'a>>) -> Result<()> {
        let (before, key) = (self.before, &write.key);
        let manifest = match (&write.change, &before.source) {
            // A SKILL.md that is too large to load can still be put right.
            (Change::PutFile(file), Some(source)) if file.path.as_str() == SKILL_MD => {
                source.manifest(key).ok().flatten()
            }
            (Change::PutFile(_) | Change::DeleteFile(_), Some(source)) => source.manifest(key)?,
            _ => None,
        };
        let (skill_md, files) = manifest.map(|it| (it.skill_md, it.files)).unwrap_or_default();
        write.check_change(skill_md.len() as u64, &files, before.call.cx.limits())?;

        let within = |path: &FilePath| before.slot(&self.folder_of(key)?.join(path.as_str()));
        let (path, item) = match &write.change {
            Change::Replace(package) => (self.replaceable_folder(key)?, Some(self.store(package)?)),
            Change::Restore(revision) => self.restoration(key, revision, &earlier(revision)?)?,
            Change::Remove => {
                let slot = before.skill_slot(key)?;
                self.check_holds_no_other(key, &slot)?;
                (slot, None)
            }
            Change::DeleteFile(path) => (within(path)?, None),
            Change::PutFile(file) => {
                let path =
                    before.real_path(key, file.path.as_str())?.map_or_else(|| within(&file.path), Ok)?;
                if before.item(&path)?.is_some_and(|item| matches!(item.mode, Mode::Folder | Mode::Submodule))
                {
                    return Err(conflict(key, &format!("`{}` is a folder or a submodule", file.path)));
                }
                (path, Some(self.blob(&file.bytes, file.executable)?))
            }
        };
        self.edits.set(&path, item)
    }

    /// The state after all of `batch`, each of which was added.
    pub fn finish(self, batch: &[Write]) -> Result<State<'a>> {
        let mut after = self.state_after(&self.edits, self.before)?;
        if after.source.is_none() && self.before.source.is_some() {
            // Git keeps no empty folder, and a subfolder that vanished would look like an outage.
            let mut edits = Edits::default();
            let top = self.before.skill_slot(&Key::new(ROOT_KEY))?;
            edits.set(&top.join(".gitkeep"), Some(self.blob(b"", false)?))?;
            after = self.state_after(&edits, &after)?;
        }
        for write in batch {
            if let Change::PutFile(file) = &write.change
                && after.file(&write.key, file.path.as_str())?.is_none()
            {
                let message = format!(
                    "`{}` would lie in another skill, or behind a link that is not followed",
                    file.path
                );
                return Err(Error::new(ErrorKind::Invalid, message).at_path(write.key.as_str()));
            }
        }
        Ok(after)
    }

    fn state_after(&self, edits: &Edits, base: &State<'a>) -> Result<State<'a>> {
        let root = edits.apply(self.repository, base.tree.root)?;
        State::new(base.call, GitTree { objects: base.tree.objects.clone(), root })
    }

    fn folder_of(&self, key: &Key) -> Result<PathBuf> {
        self.before
            .real_path(key, "")?
            .ok_or_else(|| conflict(key, "the skill was removed after it was read"))
    }

    /// The folder of the skill at `key`, or a free place for it.
    fn replaceable_folder(&self, key: &Key) -> Result<PathBuf> {
        if let Some(folder) = self.before.real_path(key, "")? {
            return self.check_holds_no_other(key, &folder).map(|()| folder);
        }
        for (at, _) in key.as_str().match_indices('/') {
            let above = Key::new(&key.as_str()[..at]);
            if self.before.real_path(&above, "")?.is_some() {
                return Err(conflict(key, &format!("this would lie within the skill at `{above}`")));
            }
        }
        let slot = self.before.skill_slot(key)?;
        let is_taken = match self.before.item(&slot)? {
            Some(Item { mode: Mode::Folder, id }) => {
                self.before.tree.objects.children(id)?.iter().any(|(name, _)| name != b".gitkeep")
            }
            Some(_) => true,
            None => self.has_namesake(&slot)?,
        };
        if is_taken {
            return Err(conflict(
                key,
                "the repository holds other files or skills under this name, in some letter case; move them first",
            ));
        }
        Ok(slot)
    }

    /// Names that differ only in case or Unicode form become one folder in many a checkout. The name is
    /// taken for the rest of the batch.
    fn has_namesake(&self, slot: &Path) -> Result<bool> {
        let (Some(parent), Some(name)) = (slot.parent(), slot.file_name()) else { return Ok(false) };
        let children = match self.before.item(parent)? {
            Some(Item { mode: Mode::Folder, id }) => self.before.tree.objects.children(id)?,
            _ => Children::default(),
        };
        let mut names = self.names.borrow_mut();
        let fold = |(name, _): &(Vec<u8>, Item)| SkillId::new(&String::from_utf8_lossy(name));
        let names = names.entry(parent.to_owned()).or_insert_with(|| children.iter().map(fold).collect());
        Ok(!names.insert(SkillId::new(&name.to_string_lossy())))
    }

    /// Refuses to change `path` whole if another skill lies below it. Below any skill but the root's, a
    /// SKILL.md is only one of its files, unless a link makes it a skill of its own.
    fn check_holds_no_other(&self, key: &Key, path: &Path) -> Result<()> {
        let is_root = key.as_str() == ROOT_KEY;
        if !is_root && !self.has_inner_skill_md(key)? {
            return Ok(());
        }
        let skills = self.skills.get_or_init(|| self.find_skills()).as_ref().map_err(Clone::clone)?;
        let below = if is_root { 0 } else { skills.partition_point(|(folder, _)| folder.as_path() <= path) };
        let mut below = skills[below..].iter().take_while(|(folder, _)| is_root || folder.starts_with(path));
        match below.find(|(_, other)| other != key) {
            Some((_, other)) => Err(conflict(key, &format!("its folder also holds the skill at `{other}`"))),
            None => Ok(()),
        }
    }

    fn has_inner_skill_md(&self, key: &Key) -> Result<bool> {
        let layout = self.before.source.as_ref().map_or(Ok(None), |source| source.layout(key))?;
        Ok(layout.iter().flat_map(|it| &it.files).any(|(file, _)| file.path.is_named_skill_md()))
    }

    fn find_skills(&self) -> Result<Vec<(PathBuf, Key)>> {
        let Call { settings, cx, .. } = self.before.call;
        let cx = cx.clone().with_recursive(true);
        let list = |tree| Source::new(tree, &settings.subfolder, "", &cx)?.list(None);
        let mut skills = Vec::new();
        for entry in self.before.tree.bounded(cx.limits(), None, |tree, _| list(tree))?.entries() {
            skills
                .extend(self.before.real_path(entry.key(), "")?.map(|folder| (folder, entry.key().clone())));
        }
        skills.sort_unstable();
        Ok(skills)
    }

    /// Brings back the link or folder that was there, with all that it held. If what its links lead to
    /// has changed since, that gives another skill, so the old files are stored themselves.
    fn restoration(
        &self,
        key: &Key,
        revision: &Revision,
        earlier: &State<'_>,
    ) -> Result<(PathBuf, Option<Item>)> {
        let folder = self.replaceable_folder(key)?;
        let old_slot =
            earlier.item(&earlier.skill_slot(key)?)?.filter(|_| self.before.item(&folder) == Ok(None));
        for item in [old_slot, earlier.file(key, "")?].into_iter().flatten() {
            let mut trial = Edits::default();
            trial.set(&folder, Some(item))?;
            if self.state_after(&trial, self.before)?.revision(key).ok().flatten().as_ref() == Some(revision)
            {
                return Ok((folder, Some(item)));
            }
        }
        let gone = || Error::new(ErrorKind::NotFound, "there is no such version").at_path(key.as_str());
        let source = earlier.source.as_ref().ok_or_else(gone)?;
        let package = source.package(&source.manifest(key)?.ok_or_else(gone)?)?;
        Ok((folder, Some(self.store(&package)?)))
    }

    fn store(&self, package: &Package) -> Result<Item> {
        let mut edits = Edits::default();
        edits.set(Path::new(SKILL_MD), Some(self.blob(package.skill_md(), false)?))?;
        for file in package.files() {
            edits.set(Path::new(file.path.as_str()), Some(self.blob(&file.bytes, file.executable)?))?;
        }
        Ok(Item { mode: Mode::Folder, id: edits.apply(self.repository, empty_tree(self.repository)?)? })
    }

    fn blob(&self, bytes: &[u8], executable: bool) -> Result<Item> {
        let mode = if executable { Mode::Executable } else { Mode::File };
        Ok(Item { mode, id: self.repository.blob(bytes).map_err(in_mirror)? })
    }
}

fn conflict(key: &Key, message: &str) -> Error {
    Error::new(ErrorKind::Conflict, message).at_path(key.as_str())
}
