//! Paths as people write them.

use std::{
    env,
    path::{self, Component, Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;

use crate::{Result, wrong};

/// Expands `~`, and takes any other relative path as starting from `base`.
///
/// An accent can be written in two ways that look alike, and a path that exists only in the other is meant.
pub(crate) fn resolve(text: &str, base: &Path) -> Result<PathBuf> {
    let written = join(text, base)?;
    // On Windows, a look at a stranger's network path would give away the user's login.
    if text.is_ascii() || cfg!(windows) || written.symlink_metadata().is_ok() {
        return Ok(written);
    }
    let forms = [join(&text.nfc().collect::<String>(), base)?, join(&text.nfd().collect::<String>(), base)?];
    Ok(forms.into_iter().find(|path| path.exists()).unwrap_or(written))
}

/// The same without a look at the disk.
pub(crate) fn join(text: &str, base: &Path) -> Result<PathBuf> {
    let Ok(rest) = Path::new(text).strip_prefix("~") else { return Ok(base.join(text)) };
    let home =
        env::home_dir().ok_or_else(|| wrong("the path starts with `~`, but there is no home folder"))?;
    Ok(home.join(rest))
}

/// The absolute path without `.` and `..`, whatever is on the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Whether the path names a zip, which need not exist. A folder can have such a name too.
pub(crate) fn is_zip(path: &Path) -> bool {
    path.extension().is_some_and(|it| ["zip", "skill"].iter().any(|zip| it.eq_ignore_ascii_case(zip)))
        && !path.is_dir()
}

/// Whether the path names a git repository that has no files checked out.
#[cfg(feature = "fs")]
pub(crate) fn is_bare_repository(path: &Path) -> bool {
    // The name comes first, so that no other folder's disk is waited for.
    path.file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b".git"))
        && path.join("HEAD").is_file()
        && path.join("objects").is_dir()
}

/// Whether `path` stays within `folder` once links are followed, even if its end does not exist yet.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    // The text is judged first, so that a network path is not even looked up.
    if !normalize(path).starts_with(normalize(folder)) {
        return false;
    }
    let Some(existing) = path.ancestors().find(|it| it.symlink_metadata().is_ok()) else { return false };
    let mut missing = path.components().skip(existing.components().count());
    match (existing.canonicalize(), folder.canonicalize()) {
        (Ok(real), Ok(folder)) => real.starts_with(folder) && missing.all(|it| it != Component::ParentDir),
        _ => false,
    }
}
