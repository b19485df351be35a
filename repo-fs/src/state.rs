//! Our own folder within a source: the lock, the work in progress and the trash.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use skillstack_core::{Error, ErrorKind, Result, folder::create_private_folder};

use crate::trash::Trash;

/// `.skillstack`, which need not exist.
pub(crate) struct State {
    root: PathBuf,
    folder: PathBuf,
}

impl State {
    pub(crate) fn of(root: &Path) -> Self {
        Self { root: root.to_owned(), folder: root.join(".skillstack") }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub(crate) fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    pub(crate) fn trash(&self) -> Trash {
        Trash::at(self.folder.join("trash"))
    }

    /// Creates what is missing, and keeps other writers out until the file is closed or its process ends.
    pub(crate) fn lock(&self) -> Result<File> {
        self.lock_file("lock")
    }

    /// The same with a second lock, which writers do not take.
    pub(crate) fn reserve(&self) -> Result<File> {
        self.lock_file("reserved")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        fs::create_dir_all(&self.root).at(&self.root)?;
        for folder in [&self.folder, &self.work(), self.trash().folder()] {
            create_private(folder)?;
        }
        let path = self.folder.join(name);
        refuse_link(&path)?;
        let lock = File::options().write(true).create(true).truncate(false).open(&path).at(&path)?;
        lock.lock().at(&path)?;

        let ignore = self.folder.join(".gitignore");
        refuse_link(&ignore)?;
        if !fs::read(&ignore).is_ok_and(|rules| rules == b"*\n") {
            fs::write(&ignore, "*\n").at(&ignore)?;
        }
        Ok(lock)
    }
}

/// The trash keeps whatever lay in a skill's folder, keys included.
fn create_private(folder: &Path) -> Result<()> {
    refuse_link(folder)?;
    create_private_folder(folder).at(folder)?;
    // A copy or an archive of the source may have opened it up.
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(folder).at(folder)?.permissions().mode();
        if mode & 0o077 != 0 {
            // Some mounts have no modes to set.
            let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode & !0o077));
        }
    }
    Ok(())
}

/// A cloned project could bring a link here, to have files written or removed elsewhere.
pub(crate) fn refuse_link(path: &Path) -> Result<()> {
    if !path.is_symlink() {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Damaged, "skillstack's own state must not be a link; remove it");
    Err(error.at_path(path.display().to_string()))
}

/// The real folders within `folder`, or none if it is missing.
pub(crate) fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).at(folder)?,
    };
    let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_dir());
    Ok(entries.into_iter().filter(is_folder).map(|entry| entry.path()).collect())
}

/// Names the path of a failed file operation.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let kind = match cause.kind() {
                io::ErrorKind::ReadOnlyFilesystem => ErrorKind::ReadOnly,
                io::ErrorKind::PermissionDenied => ErrorKind::Denied,
                _ => ErrorKind::Io,
            };
            Error::new(kind, cause.to_string()).at_path(path.display().to_string())
        })
    }
}
