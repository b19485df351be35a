//! The one discovery that folders, git trees, zips and embedded files share.
//!
//! A backend implements [`Tree`], which only names children and opens files. A [`Source`] over it
//! finds the skills, and applies the rules for junk, links, limits and order. Every call blocks.

mod discover;
mod layout;
mod links;
mod load;
mod parallel;
mod source;
mod walk;

use std::{
    ffi::{OsStr, OsString},
    io::Read,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf, is_separator},
};

pub use layout::Layout;
pub(crate) use load::changed;
pub use load::read;
#[cfg(feature = "zip")]
pub(crate) use source::join;
pub use source::{ROOT_KEY, Source};

use crate::{Digest, FilePath, Result, backend::FileInfo};

/// Folders, files and links, as some store holds them.
///
/// The kind of an error decides what it costs. `Invalid` and `Denied` cost one file or folder, and
/// are reported. `NotFound` says that it has vanished. `Damaged` and `Unavailable` fail the whole
/// call. Any other kind costs one skill.
pub trait Tree: Send + Sized {
    /// Addresses a folder, file or link: an object id, an index, a path.
    type Node: Clone + Send + Sync + 'static;

    /// The top folder.
    fn root(&self) -> Result<Self::Node>;

    /// What a folder holds, in any order and junk included.
    fn children(&self, folder: &Self::Node) -> Result<Vec<Child<Self::Node>>>;

    /// The child with exactly this name. Override it where the store has a quicker way.
    fn child(&self, folder: &Self::Node, name: &str) -> Result<Option<Child<Self::Node>>> {
        Ok(self.children(folder)?.into_iter().find(|child| child.name == name))
    }

    /// Describes a file or link. An `Invalid` error leaves it out with a warning, as for a Git LFS pointer.
    fn stat(&self, file: &Self::Node) -> Result<Stat>;

    /// A file's content, or a link's target. Its size, by `stat`, has been checked against the limits.
    fn open(&self, file: &Self::Node) -> Result<impl Read>;

    /// An id that covers everything below a folder but for its links' targets, as a git tree id does.
    /// With one, stamps are [whole](crate::backend::Stamp::Whole) and equal the skills' revisions.
    fn folder_id(&self, _folder: &Self::Node) -> Option<String> {
        None
    }

    /// Another reader of the same tree, for a worker thread. Without one, all work is done inline.
    fn fork(&self) -> Option<Self> {
        None
    }

    /// Where a path from the root leads, with every link followed. By default no link leaves the tree.
    fn resolve(&self, path: &Path) -> Result<Target<Self::Node>> {
        links::resolve_within(self, path)
    }
}

/// What a child of a folder is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A folder.
    Folder,
    /// A regular file.
    File,
    /// A symbolic link.
    Link,
    /// Something that is reported with this message and never opened, such as a submodule.
    Unserved(&'static str),
}

/// One name in a folder.
#[derive(Debug, Clone)]
pub struct Child<Node> {
    name: String,
    kind: Kind,
    node: Node,
}

impl<Node> Child<Node> {
    /// Takes the name as it is stored. One that cannot be part of a path is reported, not served.
    pub fn new(name: impl Into<Vec<u8>>, kind: Kind, node: Node) -> Self {
        let (name, kind) = match String::from_utf8(name.into()) {
            Ok(name)
                if matches!(name.as_str(), "" | "." | "..")
                    || memchr::memchr(b'/', name.as_bytes()).is_some() =>
            {
                (name, Kind::Unserved("no folder can hold this name; rename it"))
            }
            Ok(name) => (name, kind),
            Err(error) => (
                String::from_utf8_lossy(error.as_bytes()).into_owned(),
                Kind::Unserved("the name is not UTF-8; rename it"),
            ),
        };
        Self { name, kind, node }
    }

    /// The name, with anything that is not UTF-8 replaced.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }
}

/// What is known of a file without reading it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stat {
    /// A value that changes whenever the content does.
    pub id: String,
    /// The size in bytes.
    pub size: u64,
    /// The execute bit.
    pub executable: bool,
    /// The SHA-256, if the store keeps it.
    pub sha256: Option<Digest>,
}

impl Stat {
    fn into_info(self, path: FilePath) -> FileInfo {
        FileInfo { path, size: self.size, executable: self.executable, sha256: self.sha256 }
    }
}

/// Where a path leads.
#[derive(Debug, Clone)]
pub struct Target<Node> {
    /// The same place, by a path with no link in it. The path of a folder starts those of its children.
    pub path: PathBuf,
    /// What is there.
    pub kind: Kind,
    /// Its address.
    pub node: Node,
}

impl<Node> Target<Node> {
    /// The name and the place of one of this folder's children.
    fn enter(&self, child: Child<Node>) -> (String, Self) {
        let path = path_in(&self.path, child.name.as_ref());
        (child.name, Self { path, kind: child.kind, node: child.node })
    }
}

/// The path of a name in a folder. Unlike `Path::join`, it allocates once and never drops the folder.
pub(crate) fn path_in(folder: &Path, name: &OsStr) -> PathBuf {
    let folder = folder.as_os_str();
    let mut path = OsString::with_capacity(folder.len() + 1 + name.len());
    path.push(folder);
    if folder.as_encoded_bytes().last().is_some_and(|last| !is_separator(char::from(*last))) {
        path.push(MAIN_SEPARATOR_STR);
    }
    path.push(name);
    path.into()
}
