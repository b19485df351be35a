//! Files in the cache. None is synced, as any can be made again. All calls block.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use bytes::Bytes;

use crate::{Digest, Error, Result, folder::create_private_folder};

/// Puts a file into the cache in one step, so that readers see the old content or the new. Creates its
/// folder, readable by its owner alone. This call blocks.
pub fn replace_cached(path: &Path, content: &[u8]) -> Result<()> {
    replace(path, &[content])
}

/// Removes a file or a folder from the cache, if it is there. This call blocks.
pub fn remove_cached(path: &Path) -> Result<()> {
    #[cfg(windows)]
    make_writable(path);
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(path, &cause)),
        _ => Ok(()),
    }
}

/// Git's objects are read-only, and on some disks Windows deletes no such file.
#[cfg(windows)]
#[expect(clippy::permissions_set_readonly_false, reason = "only on Unix does it open the file to others")]
fn make_writable(path: &Path) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    let mut permissions = metadata.permissions();
    if metadata.is_dir() {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|child| make_writable(&child.path()));
    } else if permissions.readonly() {
        permissions.set_readonly(false);
        let _ = fs::set_permissions(path, permissions);
    }
}

/// Puts the SHA-256 of the content before it.
pub(crate) fn write_checked(path: &Path, content: &[u8]) -> Result<()> {
    replace(path, &[Digest::of(content).as_bytes(), content])
}

/// A damaged file counts as missing.
pub(crate) fn read_checked(path: &Path) -> Option<Bytes> {
    let stored = Bytes::from(fs::read(path).ok()?);
    let (checksum, content) = stored.split_first_chunk()?;
    (Digest::of(content).as_bytes() == checksum).then(|| stored.slice_ref(content))
}

fn replace(path: &Path, pieces: &[&[u8]]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || -> io::Result<()> {
        create_private_folder(folder)?;
        // Made as any file is, so that a cache that is opened to another user works for them.
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|cause| Error::io(path, &cause))
}
