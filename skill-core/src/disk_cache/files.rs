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
