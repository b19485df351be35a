//! Deciding what a write does on disk, or refusing it. Nothing here changes a file.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    ops::Bound::{Excluded, Unbounded},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};

use skillstack_core::{
    Error, ErrorKind, File, FilePath, Limits, Package, Result, SKILL_MD, SkillId,
    backend::{Change, Context, FileInfo, Key, Revision, Write},
    folder::Folder,
    tree::{Layout, ROOT_KEY},
};

use crate::trash::{KEPT, Trash};

/// One checked write.
pub(crate) struct Plan {
    pub(crate) key: Key,
    /// The skill that is there now.
    pub(crate) old: Option<Layout>,
    /// The folder or file that changes.
    pub(crate) target: PathBuf,
    pub(crate) step: Step,
}

pub(crate) enum Step {
    Write(Package),
    /// Brings back the folder at this path in the trash.
    Restore(PathBuf),
    Remove,
    PutFile(File),
    DeleteFile,
}

pub(crate) struct Planner<'a> {
    folder: &'a Folder,
    trash: Trash,
    limits: &'a Limits,
    /// The real folders that discovery reaches, sorted, once they are needed.
    searched: OnceLock<Result<BTreeSet<PathBuf>>>,
    /// The names, folded, in each folder that gets a new skill.
    names: Mutex<HashMap<PathBuf, HashSet<SkillId>>>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(folder: &'a Folder, trash: Trash, limits: &'a Limits) -> Self {
        Self { folder, trash, limits, searched: OnceLock::new(), names: Mutex::default() }
    }

    pub(crate) fn plan(&self, write: &Write) -> Result<Plan> {
        let key = &write.key;
        let home = path_of(key, self.folder.path())?;
        let old = self.folder.layout(key)?;
        write.check_expectation(old.as_ref().map(|old| &old.revision))?;
        let files: Vec<_> = old.iter().flat_map(|old| &old.files).map(|(file, _)| file.clone()).collect();
        let skill_md_bytes =
            old.as_ref().and_then(|old| old.skill_md.metadata().ok()).map_or(0, |it| it.len());
        write.check_change(skill_md_bytes, &files, self.limits)?;

        let planned = self.step(key, &write.change, home, old.as_ref());
        let (target, step) = planned.map_err(|error| error.at_path(key.as_str()))?;
        Ok(Plan { key: key.clone(), old, target, step })
    }

    fn step(
        &self,
        key: &Key,
        change: &Change,
        home: PathBuf,
        old: Option<&Layout>,
    ) -> Result<(PathBuf, Step)> {
        let step = match (change, old) {
            (Change::PutFile(file), Some(old)) => {
                return Ok((place_for(&file.path, key, old)?, Step::PutFile(file.clone())));
            }
            (Change::DeleteFile(path), Some(old)) => return Ok((own_path(path, old)?.0, Step::DeleteFile)),
            (Change::PutFile(_) | Change::DeleteFile(_), None) => {
                return Err(Error::new(ErrorKind::NotFound, "there is no such skill"));
            }
            (Change::Replace(package), _) => Step::Write(package.clone()),
            (Change::Remove, _) => Step::Remove,
            (Change::Restore(revision), _) => {
                let (kept, whole_folder) = self.version(key, revision)?;
                // Undoing an edit is an edit too, so links and other files stay as they are.
                if let Some(edit) =
                    old.filter(|_| !whole_folder).and_then(|old| only_edit(old, &kept, self.limits))
                {
                    return self.step(key, &edit, home, old);
                }
                Step::Restore(kept)
            }
        };
        if key.as_str() == ROOT_KEY {
            let message = "the skill's folder is the source itself, so only its files can be changed; \
                           make the folder above it the source";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        match old {
            Some(old) if !home.is_symlink() => self.check_holds_no_other(old)?,
            Some(_) => {}
            None => self.check_is_free(key, &home)?,
        }
        Ok((home, step))
    }

    fn version(&self, key: &Key, revision: &Revision) -> Result<(PathBuf, bool)> {
        let found = self.trash.versions(key)?.into_iter().find(|(record, _)| record.revision == *revision);
        let missing = || Error::new(ErrorKind::NotFound, format!("the trash has no revision {revision}"));
        found.map(|(record, version)| (version.join(KEPT), record.whole_folder)).ok_or_else(missing)
    }

    /// A SKILL.md below a skill is only one of its files, unless a link makes it a skill of its own.
    fn check_holds_no_other(&self, old: &Layout) -> Result<()> {
        if !old.files.iter().any(|(file, _)| file.path.is_named_skill_md()) {
            return Ok(());
        }
        let search = || Ok(self.folder.search(None)?.1.into_iter().collect());
        let searched = self.searched.get_or_init(search).as_ref().map_err(Clone::clone)?;
        let below = searched.range::<Path, _>((Excluded(&*old.folder), Unbounded));
        let mut below = below.take_while(|folder| folder.starts_with(&old.folder));
        match below.find(|folder| old.skill_md.parent() != Some(folder)) {
            Some(other) => {
                let message = format!("the folder holds another skill, {}; move that first", other.display());
                Err(Error::new(ErrorKind::Conflict, message))
            }
            None => Ok(()),
        }
    }

    /// Names that differ only in case or Unicode form become one folder on many another disk. The name is
    /// taken for the rest of the batch.
    fn has_namesake(&self, home: &Path) -> bool {
        let (Some(parent), Some(name)) = (home.parent(), home.file_name()) else { return false };
        let read = || {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            entries.map(|entry| SkillId::new(&entry.file_name().to_string_lossy())).collect()
        };
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        !names.entry(parent.to_owned()).or_insert_with(read).insert(SkillId::new(&name.to_string_lossy()))
    }

    fn check_is_free(&self, key: &Key, home: &Path) -> Result<()> {
        let is_empty = || !home.is_symlink() && fs::read_dir(home).is_ok_and(|mut it| it.next().is_none());
        let is_taken = if home.symlink_metadata().is_ok() { !is_empty() } else { self.has_namesake(home) };
        if is_taken {
            let message = "other skills or files are at this path, in some letter case; \
                           move them, or choose another name";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        for (slash, _) in key.as_str().match_indices('/') {
            let above = Key::new(&key.as_str()[..slash]);
            if self.folder.revision(&above)?.is_some() {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("the path lies in the skill at {above}"),
                ));
            }
        }
        Ok(())
    }
}

/// Refuses a key that would leave `root` or name what discovery skips.
pub(crate) fn path_of(key: &Key, root: &Path) -> Result<PathBuf> {
    if key.as_str() == ROOT_KEY { Ok(root.to_owned()) } else { FilePath::new(key.as_str())?.under(root) }
}

/// Where the file's content goes: through its link, if it is one.
fn place_for(path: &FilePath, key: &Key, skill: &Layout) -> Result<PathBuf> {
    if path.as_str() == SKILL_MD {
        return Ok(skill.skill_md.clone());
    }
    if let Some((_, real)) = skill.files.iter().find(|(file, _)| file.path == *path) {
        return Ok(real.clone());
    }
    if key.as_str() == ROOT_KEY && path.is_named_skill_md() {
        return Err(Error::new(ErrorKind::Invalid, format!("`{path}` would be a skill of its own")));
    }
    let (own, first_new) = own_path(path, skill)?;
    if first_new.symlink_metadata().is_ok() {
        let message = format!("{} is in the way, and is no file of this skill", first_new.display());
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(own)
}

/// The path itself, not a link's target, below the deepest of the skill's folders on its way. The second
/// part is the first step below that folder.
fn own_path(path: &FilePath, skill: &Layout) -> Result<(PathBuf, PathBuf)> {
    let below = |(folder, real): &(String, PathBuf)| {
        Some((real.clone(), path.as_str().strip_prefix(folder.as_str())?.strip_prefix('/')?))
    };
    let deepest = skill.folders.iter().filter_map(below).min_by_key(|(_, rest)| rest.len());
    let (folder, rest) = deepest.unwrap_or_else(|| (skill.folder.clone(), path.as_str()));
    Ok((FilePath::new(rest)?.under(&folder)?, folder.join(rest.split('/').next().unwrap_or(rest))))
}

/// The one change that turns the skill into the copy at `kept`, if one is enough.
fn only_edit(skill: &Layout, kept: &Path, limits: &Limits) -> Option<Change> {
    let version = Folder::open(kept.parent()?, &Context::default().with_limits(*limits)).ok()?;
    let wanted = version.layout(&Key::new(KEPT)).ok()??;
    let content = |path: &Path| {
        let is_readable = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= limits.skill_bytes);
        is_readable.then(|| fs::read(path).ok()).flatten()
    };
    let is_same = |live: &Path, copy: &Path| content(live).is_some_and(|bytes| Some(bytes) == content(copy));
    let position =
        |layout: &Layout, path: &FilePath| layout.files.binary_search_by(|(it, _)| it.path.cmp(path));
    let is_there = |(file, copy): &&(FileInfo, PathBuf)| {
        let found = position(skill, &file.path).map(|at| &skill.files[at]);
        found.is_ok_and(|(it, real)| it == file && is_same(real, copy))
    };
    let put = |path: &str, copy: &Path, executable| {
        Some(Change::PutFile(File::new(path, content(copy)?).ok()?.executable(executable)))
    };

    let puts = wanted.files.iter().filter(|file| !is_there(file));
    let puts = puts.map(|(file, copy)| put(file.path.as_str(), copy, file.executable));
    let surplus =
        skill.files.iter().map(|(file, _)| &file.path).filter(|path| position(&wanted, path).is_err());
    let mut edits = puts.chain(surplus.map(|path| Some(Change::DeleteFile(path.clone()))));
    match (edits.next(), edits.next()) {
        (None, _) => put(SKILL_MD, &wanted.skill_md, false),
        (Some(edit), None) if is_same(&skill.skill_md, &wanted.skill_md) => edit,
        _ => None,
    }
}
