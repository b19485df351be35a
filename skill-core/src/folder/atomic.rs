//! The steps of an atomic write: stage on the same file system, sync, then rename or exchange.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use crate::{Error, Package, Result, SKILL_MD, backend::Manifest, path::check_distinct};

/// From this many folders on, one sync of the file system costs less than one for each file.
#[cfg(target_os = "linux")]
const MANY_FOLDERS: usize = 16;

/// Writes a package as the new folder `target`, whole or not at all. It also succeeds if a racing
/// writer made `target` first, so the path must stand for the content.
pub(crate) fn create(package: &Package, target: &Path) -> Result<()> {
    let failed = |cause| Error::io(target, &cause);
    let parent = target.parent().unwrap_or(target);
    fs::create_dir_all(parent).map_err(failed)?;
    let staging = tempfile::Builder::new().prefix(".skillstack-").tempdir_in(parent).map_err(failed)?;
    let staged = staging.path().join("new");
    write_package(package, &staged)?;
    sync(&[&staged]).map_err(failed)?;
    match fs::rename(&staged, target) {
        Err(cause) if !target.is_dir() => Err(failed(cause)),
        _ => Ok(()),
    }
}

/// Whether a folder that was [created](create) still has each of its files, at its size.
pub(crate) fn holds(folder: &Path, skill: &Manifest) -> bool {
    has_size(&folder.join(SKILL_MD), skill.skill_md.len() as u64)
        && skill.files.iter().all(|file| file.path.under(folder).is_ok_and(|path| has_size(&path, file.size)))
}

/// Writes again the files that such a folder has lost. It stays in place, as a script may be running in it.
pub(crate) fn repair(package: &Package, folder: &Path) -> Result<()> {
    let restore = |path: &Path, bytes: &[u8], executable| {
        if has_size(path, bytes.len() as u64) {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| replace_file(path, bytes))
            .and_then(|()| set_executable(path, executable))
            .map_err(|cause| Error::io(path, &cause))
    };
    restore(&folder.join(SKILL_MD), package.skill_md(), false)?;
    package
        .files()
        .iter()
        .try_for_each(|file| restore(&file.path.under(folder)?, &file.bytes, file.executable))
}

fn has_size(path: &Path, size: u64) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() == size)
}

/// Writes a package as the new folder `folder`, neither atomically nor durably.
pub fn write_package(package: &Package, folder: &Path) -> Result<()> {
    check_distinct(package.files().iter().map(|file| &file.path))?;
    fs::create_dir(folder)
        .and_then(|()| fs::write(folder.join(SKILL_MD), package.skill_md()))
        .map_err(|cause| Error::io(folder, &cause))?;
    let mut made = folder.to_owned();
    for file in package.files() {
        let path = file.path.under(folder)?;
        let mut write = || {
            if let Some(parent) = path.parent().filter(|parent| *parent != made) {
                fs::create_dir_all(parent)?;
                parent.clone_into(&mut made);
            }
            fs::write(&path, &file.bytes)?;
            if file.executable { set_executable(&path, true) } else { Ok(()) }
        };
        write().map_err(|cause| Error::io(&path, &cause))?;
    }
    Ok(())
}

/// Creates a folder and any that are missing above it, readable by their owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Puts a new file at `path` in one step, in place of any file or link there.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made with the usual mode, where `tempfile` would keep it from everyone but its owner.
    let mut file =
        tempfile::Builder::new().prefix(".skillstack-").make_in(folder, |path| File::create_new(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(io::Error::from)
}

/// Lets whoever may read a file run it, or nobody. It does nothing where files have no such bit.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(path)?.permissions().mode() & 0o777;
        if (mode & 0o100 != 0) != executable {
            let mode = if executable { mode | 0o100 | (mode & 0o044) >> 2 } else { mode & !0o111 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        }
    }
    #[cfg(not(unix))]
    let _ = (path, executable);
    Ok(())
}

/// Brings files and folders of one file system, with all below them, onto the disk.
pub fn sync(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(parent) = paths.get(MANY_FOLDERS - 1).and_then(|path| path.as_ref().parent()) {
        return Ok(rustix::fs::syncfs(File::open(parent)?)?);
    }
    paths
        .iter()
        .map(AsRef::as_ref)
        .try_for_each(|path| sync_below(path, fs::symlink_metadata(path)?.file_type()))
}

fn sync_below(path: &Path, file_type: fs::FileType) -> io::Result<()> {
    if file_type.is_dir() {
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            sync_below(&entry.path(), entry.file_type()?)?;
        }
    }
    // Windows syncs no folder, and only a file that is open for writing.
    if file_type.is_file() || (file_type.is_dir() && cfg!(unix)) {
        match File::options().read(true).write(cfg!(windows)).open(path)?.sync_all() {
            // Some network file systems cannot sync a folder.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
            synced => synced?,
        }
    }
    Ok(())
}

/// Swaps two existing paths in one step. Fails as `Unsupported` where the system or the file system
/// cannot, as on Windows and NFS.
pub fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
    {
        use rustix::{
            fs::{CWD, RenameFlags, renameat_with},
            io::Errno,
        };
        match renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            exchanged => return Ok(exchanged?),
        }
    }
    let _ = (one, other);
    Err(io::ErrorKind::Unsupported.into())
}
