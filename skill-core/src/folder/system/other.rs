//! File calls for systems that are not Unix.

use std::{
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use super::disk::{Status, nanos};

pub(super) struct Anchor(PathBuf);

impl Anchor {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        if folder.is_dir() { Ok(Self(folder.to_owned())) } else { Err(io::ErrorKind::NotADirectory.into()) }
    }

    /// Describes a link itself, not its target.
    pub(super) fn status(&self, path: &Path) -> io::Result<Status> {
        Ok(convert(&fs::symlink_metadata(self.0.join(path))?))
    }

    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        File::open(self.0.join(path))
    }
}

pub(super) fn status_of(file: &File) -> io::Result<Status> {
    Ok(convert(&file.metadata()?))
}

fn convert(metadata: &Metadata) -> Status {
    let modified = metadata.modified().map_or(0, nanos);
    Status {
        file_type: metadata.file_type().into(),
        size: metadata.len(),
        executable: false,
        inode: 0,
        changed: modified,
        modified,
    }
}
