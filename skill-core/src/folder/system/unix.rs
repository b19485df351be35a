//! File calls relative to an open folder, which spares the kernel the walk down to it.

use std::{fs::File, io, os::fd::OwnedFd, path::Path};

use rustix::fs::{AtFlags, Mode, OFlags};

use super::disk::{FileType, Status};

pub(super) struct Anchor(OwnedFd);

impl Anchor {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(folder, flags, Mode::empty())?))
    }

    /// Describes a link itself, not its target.
    pub(super) fn status(&self, path: &Path) -> io::Result<Status> {
        Ok(convert(&rustix::fs::statat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    /// Does not block or follow, should a pipe or a link have just taken the file's place.
    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.0, path, flags, Mode::empty())?.into())
    }
}

pub(super) fn status_of(file: &File) -> io::Result<Status> {
    Ok(convert(&rustix::fs::fstat(file)?))
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn convert(stat: &rustix::fs::Stat) -> Status {
    let time = |seconds: i64, nanos: u64| {
        (seconds.max(0) as u64).saturating_mul(1_000_000_000).saturating_add(nanos)
    };
    let file_type = match rustix::fs::FileType::from_raw_mode(stat.st_mode) {
        rustix::fs::FileType::Directory => FileType::Folder,
        rustix::fs::FileType::RegularFile => FileType::File,
        rustix::fs::FileType::Symlink => FileType::Link,
        _ => FileType::Other,
    };
    Status {
        file_type,
        size: stat.st_size as u64,
        executable: stat.st_mode & 0o100 != 0,
        inode: stat.st_ino as u64,
        // Unlike the time of modification, that of the inode cannot be set back. Some mounts lack it.
        changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as u64),
        modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as u64),
    }
}
