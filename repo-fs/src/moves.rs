//! Putting what was staged in place. Each move is one rename where the file system allows it.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use skillstack_core::folder::{exchange, sync};
use tempfile::TempDir;

/// Windows' ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION.
const IN_USE: [i32; 2] = [5, 32];
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Windows moves no folder while a reader or a virus scanner has a file in it open, so that is waited out.
pub(crate) fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let is_in_use =
        |error: &io::Error| cfg!(windows) && error.raw_os_error().is_some_and(|it| IN_USE.contains(&it));
    let started = Instant::now();
    loop {
        match fs::rename(&from, &to) {
            Err(error) if is_in_use(&error) && started.elapsed() < LONGEST_WAIT => {
                thread::sleep(Duration::from_millis(1));
            }
            renamed => return renamed,
        }
    }
}

/// Moves `staged` to `target`, in place of any file or empty folder.
pub(crate) fn put(staged: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    match rename(staged, target) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let beside = scratch_beside(target)?;
            let near = beside.path().join("new");
            copy_whole(staged, &near)?;
            rename(near, target)
        }
        renamed => renamed,
    }
}

/// Moves `target` to `kept`, and `staged`, if there is one, to `target`.
pub(crate) fn replace(staged: Option<&Path>, target: &Path, kept: &Path) -> io::Result<()> {
    match rotate(staged, target, kept) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        rotated => return rotated,
    }
    // The skill lies on another file system than the trash.
    copy_whole(target, kept)?;
    let beside = scratch_beside(target)?;
    let near = staged.map(|_| beside.path().join("new"));
    if let Some((staged, near)) = staged.zip(near.as_ref()) {
        copy_whole(staged, near)?;
    }
    match rotate(near.as_deref(), target, &beside.path().join("old")) {
        // A container cannot rename a folder that came with its image.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::remove_dir_all(target)?;
            near.map_or(Ok(()), |near| rename(near, target))
        }
        rotated => rotated,
    }
}

fn rotate(staged: Option<&Path>, target: &Path, kept: &Path) -> io::Result<()> {
    let Some(staged) = staged else { return rename(target, kept) };
    match exchange(staged, target) {
        Ok(()) => rename(staged, kept),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            rename(target, kept)?;
            rename(staged, target).inspect_err(|_| drop(rename(kept, target)))
        }
        Err(error) => Err(error),
    }
}

fn scratch_beside(target: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".skillstack-").tempdir_in(target.parent().unwrap_or(target))
}

/// A copy that has its name only once it is whole and on the disk.
fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let partial = to.with_extension("partial");
    copy(from, &partial)?;
    sync(&[&partial])?;
    rename(partial, to)
}

/// Copies a file, a link as a link, or a folder with all in it. Pipes and sockets hold nothing to copy.
pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(from)?;
    if metadata.is_symlink() {
        link(&fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        fs::copy(from, to)?;
    } else if metadata.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(name))?;
        }
        take_permissions(from, to)?;
    }
    Ok(())
}

/// Gives `to` the permissions of `from`, so that what was private stays so. A folder stays its
/// owner's to move and remove.
#[cfg(unix)]
pub(crate) fn take_permissions(from: &Path, to: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let Ok(metadata) = fs::metadata(from) else { return Ok(()) };
    let mode = metadata.permissions().mode();
    let mode = if metadata.is_dir() { mode & 0o3777 | 0o700 } else { mode & 0o777 };
    if fs::metadata(to)?.permissions().mode() & 0o7777 == mode {
        return Ok(());
    }
    fs::set_permissions(to, fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
pub(crate) fn take_permissions(_from: &Path, _to: &Path) -> io::Result<()> {
    Ok(())
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(windows)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.extension().is_some() { symlink_file(target, path) } else { symlink_dir(target, path) }
}
