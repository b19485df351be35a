//! One write in progress. It has a folder under `.skillstack/work`, which ends up in the trash if it
//! holds an old skill. Whenever the process dies, [`finish`] can tell from that folder what is what.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use skillstack_core::{
    Error, ErrorKind, Limits, Result, SKILL_MD, SkillId,
    backend::{Alphabet, unescape_name},
    folder::{set_executable, write_package},
    tree::Layout,
};

use crate::{
    moves,
    plan::{Plan, Step, path_of},
    state::{At, State, subfolders},
    trash::{KEPT, Record},
};

/// Starts the name of a folder that is to be exchanged with a skill. Its inode follows, so if it has
/// another, the exchange is done and this is the old skill.
const SWAPPED: &str = "swap-";

pub(crate) struct Work<'a> {
    plan: &'a Plan,
    folder: &'a Path,
    staged: PathBuf,
}

impl<'a> Work<'a> {
    /// Writes all that is new into `folder`, and touches no skill. A skill that replaces none is
    /// written as `folder` itself, so that must lie in a folder of the work which has no record.
    pub(crate) fn stage(plan: &'a Plan, folder: &'a Path, limits: &Limits) -> Result<Self> {
        let mut staged = folder.to_owned();
        if plan.old.is_some() {
            fs::create_dir(folder).at(folder)?;
            staged.push("new");
        }
        match &plan.step {
            Step::Write(package) => {
                write_package(package, &staged)?;
                moves::take_permissions(&plan.target, &staged).at(&staged)?;
            }
            Step::Restore(kept) => moves::copy(kept, &staged).at(kept)?,
            Step::PutFile(file) => {
                fs::write(&staged, &file.bytes).at(&staged)?;
                moves::take_permissions(&plan.target, &staged).at(&staged)?;
                set_executable(&staged, file.executable).at(&staged)?;
            }
            Step::Remove | Step::DeleteFile => {}
        }
        if let Some(old) = &plan.old {
            let whole_folder = !matches!(plan.step, Step::PutFile(_) | Step::DeleteFile);
            let name = name_of(plan, old, limits);
            Record::new(plan.key.clone(), name, old.revision.clone(), whole_folder).write(folder)?;
            if !whole_folder {
                keep_copy(old, folder, limits)?;
            } else if !matches!(plan.step, Step::Remove) {
                let marked = folder.join(swap_name(&staged).at(&staged)?);
                moves::rename(&staged, &marked).at(&staged)?;
                staged = marked;
            }
        }
        Ok(Self { plan, folder, staged })
    }

    /// Makes the change visible.
    pub(crate) fn apply(&self) -> Result<()> {
        let Plan { target, step, old, key } = self.plan;
        let kept = self.folder.join(KEPT);
        match (step, old) {
            (_, None) => {
                // Windows does not rename onto an empty folder.
                if cfg!(windows) {
                    let _ = fs::remove_dir(target);
                }
                moves::put(&self.staged, target).or_else(|error| {
                    let is_taken = error.kind() == io::ErrorKind::DirectoryNotEmpty;
                    let taken = Error::new(ErrorKind::Conflict, "the folder was made just now by another");
                    if is_taken { Err(taken.at_path(key.as_str())) } else { Err(error).at(target) }
                })
            }
            (Step::PutFile(_), _) => moves::put(&self.staged, target).at(target),
            (Step::DeleteFile, Some(old)) => {
                fs::remove_file(target).at(target)?;
                // No other store has empty folders, and one would be in the way of a file.
                let inside = target.ancestors().skip(1).take_while(|it| it.starts_with(&old.folder));
                let _ = inside.filter(|folder| *folder != old.folder).try_for_each(fs::remove_dir);
                Ok(())
            }
            (Step::Remove, _) => moves::replace(None, target, &kept).at(target),
            (Step::Write(_) | Step::Restore(_), _) => {
                moves::replace(Some(&self.staged), target, &kept).at(target)
            }
        }
    }
}

/// Finishes every write that is in progress or was cut short. The caller holds the lock.
pub(crate) fn finish_all(state: &State) -> Result<()> {
    for folder in subfolders(&state.work())? {
        // The folder stays for the next time, and is in no later write's way.
        if let Err(error) = finish(&folder, state) {
            tracing::warn!(%error, "cannot clear away a finished write");
        }
    }
    Ok(())
}

fn finish(folder: &Path, state: &State) -> Result<()> {
    let Some(record) = Record::read(folder)? else { return fs::remove_dir_all(folder).at(folder) };
    let kept = folder.join(KEPT);
    let is_kept = || kept.symlink_metadata().is_ok();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.starts_with(SWAPPED) {
            if swap_name(&path).at(&path)? != name {
                moves::rename(&path, &kept).at(&path)?;
                continue;
            }
            // Without an exchange it takes two renames, and the second may be missing.
            let target = path_of(&record.key, state.root())?;
            if is_kept() && target.symlink_metadata().is_err() {
                moves::put(&path, &target).at(&target)?;
                continue;
            }
        }
        if name.starts_with(SWAPPED) || name == "new" {
            let is_folder = entry.file_type().at(&path)?.is_dir();
            if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }.at(&path)?;
        }
    }
    if is_kept() { state.trash().admit(folder, &record) } else { fs::remove_dir_all(folder).at(folder) }
}

fn swap_name(staged: &Path) -> io::Result<String> {
    let _metadata = staged.symlink_metadata()?;
    #[cfg(unix)]
    return Ok(format!("{SWAPPED}{}", std::os::unix::fs::MetadataExt::ino(&_metadata)));
    #[cfg(not(unix))]
    Ok(SWAPPED.to_owned())
}

/// Copies the skill's files, and not its links, since an edit may go through one.
fn keep_copy(skill: &Layout, version: &Path, limits: &Limits) -> Result<()> {
    let partial = version.join("partial");
    fs::create_dir(&partial).at(&partial)?;
    moves::take_permissions(&skill.folder, &partial).at(&partial)?;
    moves::copy(&skill.skill_md, &partial.join(SKILL_MD)).at(&skill.skill_md)?;
    for (file, real) in &skill.files {
        let copy = file.path.under(&partial)?;
        fs::create_dir_all(copy.parent().unwrap_or(&partial)).at(&copy)?;
        // Nothing bounds the size of a file that is over the limit.
        if file.size <= limits.file_bytes || fs::hard_link(real, &copy).is_err() {
            fs::copy(real, &copy).at(real)?;
        }
    }
    moves::rename(&partial, version.join(KEPT)).at(version)
}

/// The name by which the skill is to be found once it is gone.
fn name_of(plan: &Plan, skill: &Layout, limits: &Limits) -> Option<String> {
    let last = plan.key.as_str().rsplit('/').next()?;
    let folder_name = unescape_name(last, Alphabet::Folder);
    let mut start = Vec::new();
    if skill.skill_md.is_file() {
        fs::File::open(&skill.skill_md).ok()?.take(limits.skill_md_bytes).read_to_end(&mut start).ok()?;
    }
    Some(SkillId::claimed_by(&start, &folder_name, limits).as_str().to_owned())
}
