//! Skills in zip archives: [`import`], [`export`], and a zip as a [layer](ZipRepository).
//!
//! All of them read through [`Zip`], a bounded reader. Opening one reads only its directory.
//! Every function here blocks or is CPU work: keep it off an async runtime.

mod directory;
mod export;
mod import;
mod inflate;
mod listing;
mod meter;
mod names;
mod repository;
#[cfg(test)]
mod tests;

use std::{fmt, fs, io::Read, path::Path, sync::Arc};

use bytes::Bytes;
use directory::{Directory, Stored};
pub use export::export;
pub use import::{Import, ImportOptions, import, import_path};
use meter::Metered;
use names::NameEncoding;
pub use repository::ZipRepository;

use crate::{
    Error, ErrorKind, Result,
    backend::{Context, Key, Listing, Manifest},
    tree::{Child, Source, Stat, Tree},
};

const LARGEST_ARCHIVE: u64 = 1 << 30;

/// A zip archive in memory. Cheap to clone.
#[derive(Clone)]
pub struct Zip {
    directory: Arc<Directory>,
    size: u64,
}

impl Zip {
    /// Reads an archive's directory. A backslash in a name separates folders, as a slash does.
    ///
    /// Refuses an archive that is cut short, with over a million files and folders, with entries that share their data,
    /// or with a name that is absolute, holds `..`, is not UTF-8, is over 1,024 bytes or occurs twice.
    pub fn new(archive: impl Into<Bytes>) -> Result<Self> {
        Self::with_encoding(archive.into(), NameEncoding::default())
    }

    fn with_encoding(archive: Bytes, encoding: NameEncoding) -> Result<Self> {
        Ok(Self { size: archive.len() as u64, directory: Arc::new(Directory::read(archive, encoding)?) })
    }

    /// The path of each regular file, in the archive's order and junk included.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.directory.files()
    }

    /// Inflates the regular file at `path`, unless it has more than `most_bytes`.
    pub fn read(&self, path: &str, most_bytes: u64) -> Result<Bytes> {
        let read = || {
            let file = self.directory.find(path).ok_or_else(no_such_file)?;
            if file.size > most_bytes {
                return Err(Error::new(ErrorKind::TooLarge, format!("the file is over {most_bytes} bytes")));
            }
            let mut bytes = Vec::new();
            let read = inflate::open(file)?.read_to_end(&mut bytes);
            read.map_err(|error| error.downcast().unwrap_or_else(corrupt))?;
            Ok(bytes.into())
        };
        read().map_err(|error| error.at_path(path))
    }

    /// The skills of the archive, unless finding them takes more work than its size accounts for. A
    /// skill at its top that has no name takes `name`.
    pub fn list(&self, name: &str, cx: &Context) -> Result<Listing> {
        listing::list(self, ("", name), false, cx)
    }

    /// The skill at `key`, if there is one, within the same bound. [`tree::read`](crate::tree::read)
    /// gives its files.
    pub fn manifest(&self, key: &Key, name: &str, cx: &Context) -> Result<Option<Manifest>> {
        let tree = Metered::for_loading(self.clone());
        tree.settle(Source::new(tree.clone(), "", name, cx)?.manifest(key))
    }

    fn stored(&self, node: usize) -> Result<&Stored> {
        self.directory.stored(node).ok_or_else(no_such_file)
    }
}

impl Tree for Zip {
    type Node = usize;

    fn root(&self) -> Result<usize> {
        Ok(directory::ROOT)
    }

    fn children(&self, folder: &usize) -> Result<Vec<Child<usize>>> {
        Ok(self
            .directory
            .children(*folder)
            .map(|(name, node)| Child::new(name, self.directory.kind(node), node))
            .collect())
    }

    fn child(&self, folder: &usize, name: &str) -> Result<Option<Child<usize>>> {
        Ok(self.directory.child(*folder, name).map(|node| Child::new(name, self.directory.kind(node), node)))
    }

    fn stat(&self, file: &usize) -> Result<Stat> {
        let Stored { crc32, size, executable, .. } = *self.stored(*file)?;
        let id = format!("{crc32:08x}-{size}-{}", u8::from(executable));
        Ok(Stat { id, size, executable, sha256: None })
    }

    fn open(&self, file: &usize) -> Result<impl Read> {
        inflate::open(self.stored(*file)?)
    }

    fn fork(&self) -> Option<Self> {
        Some(self.clone())
    }
}

impl fmt::Debug for Zip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zip").field("files", &self.files().count()).finish()
    }
}

/// Opens only a regular file, since a pipe could block or never end.
fn read_archive(path: &Path) -> Result<Bytes> {
    let size = describe(path)?.len();
    if size > LARGEST_ARCHIVE {
        let error = Error::new(ErrorKind::TooLarge, "the zip is over the limit of 1 GiB; unpack it first");
        return Err(error.at_path(path.display().to_string()));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    let read = fs::File::open(path).and_then(|file| file.take(size).read_to_end(&mut bytes));
    read.map(|_| bytes.into()).map_err(|cause| Error::io(path, &cause))
}

fn describe(archive: &Path) -> Result<fs::Metadata> {
    let error = match fs::metadata(archive) {
        Ok(metadata) if metadata.is_file() => return Ok(metadata),
        Ok(_) => Error::new(ErrorKind::Config, "this is not a regular file"),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            Error::new(ErrorKind::SourceMissing, "there is no such file or folder")
        }
        Err(cause) => Error::io(archive, &cause),
    };
    Err(error.at_path(archive.display().to_string()))
}

fn bad_name(name: &str, why: impl Into<String>) -> Error {
    invalid(why).at_path(name.replace(char::is_control, "?"))
}

fn no_such_file() -> Error {
    Error::new(ErrorKind::NotFound, "the zip has no such file")
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// `Invalid` costs one file, where `Damaged` would cost every skill in the archive.
fn corrupt(cause: impl fmt::Display) -> Error {
    invalid(format!("the file's data in the zip is corrupt ({cause}); make the zip again"))
}
