//! Reads commits, trees and blobs from a folder of packs, on any number of threads.
//!
//! This goes to the object database and not through a `git2::Repository`, which serves one thread,
//! reads the user's configuration, and refuses a cache that another user filled.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use git2::{ObjectFormat, ObjectType, Odb, OdbLookupFlags, OdbObject, Oid, Repository};
use skillstack_core::{Error, ErrorKind, Result};

use crate::{failure::in_mirror, refs::full_id, tally::Tally};

/// Room for a folder of a million entries.
const LARGEST_TREE: usize = 64 << 20;
/// A tree with more bytes than this is parsed once, and not again for each skill below it.
const LARGE_TREE: usize = 2048;
const MOST_KEPT_BYTES: usize = 8 << 20;
/// Tags may point to tags.
const MOST_TAGS: usize = 16;
/// Holds, for each blob that was too large to keep, a file with its size.
pub(crate) const LEFT_OUT: &str = "left-out";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Folder,
    File,
    Executable,
    Link,
    Submodule,
}

impl Mode {
    fn parse(octal: &[u8]) -> Option<Self> {
        let mode = u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?;
        Some(match mode & 0o170_000 {
            0o040_000 => Self::Folder,
            0o120_000 => Self::Link,
            0o160_000 => Self::Submodule,
            _ if mode & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        })
    }

    pub fn bits(self) -> i32 {
        match self {
            Self::Folder => 0o040_000,
            Self::File => 0o100_644,
            Self::Executable => 0o100_755,
            Self::Link => 0o120_000,
            Self::Submodule => 0o160_000,
        }
    }
}

/// What a name in a tree stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Item {
    pub mode: Mode,
    pub id: Oid,
}

/// A tree's names, in the order of their bytes.
pub(crate) type Children = Arc<[(Vec<u8>, Item)]>;

pub(crate) struct Objects {
    odb: Odb<'static>,
    folder: PathBuf,
    format: ObjectFormat,
    large_trees: Arc<Mutex<LargeTrees>>,
    tally: Option<Arc<Tally>>,
}

/// libgit2 would keep no tree over 4 KiB, and the folder of all skills is needed for each of them.
#[derive(Default)]
struct LargeTrees {
    /// With their sizes.
    kept: HashMap<Oid, (Children, usize)>,
    bytes_added: usize,
}

impl LargeTrees {
    fn keep(&mut self, id: Oid, children: Children, size: usize) {
        if self.bytes_added > MOST_KEPT_BYTES {
            let largest = self.kept.drain().max_by_key(|(_, (_, size))| *size);
            *self = Self { kept: largest.into_iter().collect(), bytes_added: 0 };
        }
        self.kept.insert(id, (children, size));
        self.bytes_added += size;
    }
}

impl Objects {
    pub fn open(folder: &Path, format: ObjectFormat) -> Result<Self> {
        let not_text = || Error::new(ErrorKind::Config, "git needs a cache folder whose path is UTF-8");
        let odb = Odb::new_ext(format).map_err(in_mirror)?;
        if folder.is_dir() {
            odb.add_disk_alternate(folder.to_str().ok_or_else(not_text)?).map_err(in_mirror)?;
        }
        Ok(Self { odb, folder: folder.to_owned(), format, large_trees: Arc::default(), tally: None })
    }

    /// The same objects for another thread. A database is locked while it inflates one.
    pub fn fork(&self) -> Result<Self> {
        let (large_trees, tally) = (self.large_trees.clone(), self.tally.clone());
        Ok(Self { large_trees, tally, ..Self::open(&self.folder, self.format)? })
    }

    /// The same objects, with each that is read added to `tally`.
    pub fn counted_by(&self, tally: Arc<Tally>) -> Result<Self> {
        Ok(Self { tally: Some(tally), ..self.fork()? })
    }

    pub fn odb(&self) -> &Odb<'static> {
        &self.odb
    }

    /// The same objects with git2's parser of commits, for one thread.
    pub fn repository(&self) -> Result<Repository> {
        Repository::from_odb(Self::open(&self.folder, self.format)?.odb).map_err(in_mirror)
    }

    pub fn has(&self, id: Oid) -> bool {
        self.odb.exists_ext(id, OdbLookupFlags::NO_REFRESH)
    }

    /// An object's size, for which it is not inflated.
    pub fn size(&self, id: Oid) -> Result<u64> {
        self.odb.read_header(id).map(|(size, _)| size as u64).or_else(|error| {
            let noted = fs::read_to_string(self.folder.join(LEFT_OUT).join(id.to_string()));
            noted.ok().and_then(|size| size.parse().ok()).ok_or_else(|| in_mirror(error))
        })
    }

    /// A blob whose size the caller has checked.
    pub fn blob(&self, id: Oid) -> Result<OdbObject<'_>> {
        if let Some(tally) = &self.tally {
            tally.add(id, self.odb.read_header(id).map_err(in_mirror)?.0)?;
        }
        self.odb.read(id).map_err(in_mirror)
    }

    /// The tree of a commit, or of the commit that a tag points to.
    pub fn root(&self, commit: Oid) -> Result<Oid> {
        let mut id = commit;
        for _ in 0..=MOST_TAGS {
            let object = self.structure(id)?;
            let first_line = object.data().split(|&byte| byte == b'\n').next().unwrap_or_default();
            let named = str::from_utf8(first_line).ok().and_then(|line| full_id(line.split_once(' ')?.1));
            match (object.kind(), named) {
                (ObjectType::Commit, Some(tree)) => return Ok(tree),
                (ObjectType::Tag, Some(tagged)) => id = tagged,
                _ => break,
            }
        }
        Err(Error::new(ErrorKind::Config, format!("{commit} is not a commit")))
    }

    pub fn children(&self, tree: Oid) -> Result<Children> {
        match self.kept(tree) {
            Some((children, size)) => self.count(tree, size).map(|()| children),
            None => self.parse(tree),
        }
    }

    pub fn child(&self, tree: Oid, name: &str) -> Result<Option<Item>> {
        let children = match self.kept(tree) {
            Some((children, _)) => self.count(tree, 0).map(|()| children),
            None => self.parse(tree),
        }?;
        let at = children.binary_search_by(|(other, _)| other[..].cmp(name.as_bytes()));
        Ok(at.ok().map(|at| children[at].1))
    }

    fn kept(&self, tree: Oid) -> Option<(Children, usize)> {
        self.large_trees.lock().unwrap_or_else(PoisonError::into_inner).kept.get(&tree).cloned()
    }

    fn parse(&self, tree: Oid) -> Result<Children> {
        let object = self.structure(tree)?;
        let children = parse_tree(object.data(), tree.as_bytes().len())
            .filter(|_| object.kind() == ObjectType::Tree)
            .ok_or_else(|| Error::new(ErrorKind::Damaged, format!("the git tree {tree} is malformed")))?;
        if object.len() > LARGE_TREE {
            let mut large_trees = self.large_trees.lock().unwrap_or_else(PoisonError::into_inner);
            large_trees.keep(tree, children.clone(), object.len());
        }
        Ok(children)
    }

    fn structure(&self, id: Oid) -> Result<OdbObject<'_>> {
        let (size, _) = self.odb.read_header(id).map_err(in_mirror)?;
        check_structure_size(id, size)?;
        self.count(id, size)?;
        self.odb.read(id).map_err(in_mirror)
    }

    fn count(&self, id: Oid, bytes: usize) -> Result<()> {
        self.tally.as_ref().map_or(Ok(()), |tally| tally.add(id, bytes))
    }
}

/// Refuses a tree, commit or tag that is too large to hold in memory.
pub(crate) fn check_structure_size(id: Oid, size: usize) -> Result<()> {
    if size <= LARGEST_TREE {
        return Ok(());
    }
    let most = LARGEST_TREE >> 20;
    let message = format!("the git object {id} is over the limit of {most} MiB for a folder or a commit");
    Err(Error::new(ErrorKind::TooLarge, message))
}

/// Each entry is an octal mode, a space, the name, a zero byte and the id's bytes.
fn parse_tree(mut rest: &[u8], id_length: usize) -> Option<Children> {
    let mut children = Vec::new();
    while !rest.is_empty() {
        let (label, after) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
        let (mode, name) = label.split_at(label.iter().position(|&byte| byte == b' ')?);
        let (id, after) = after[1..].split_at_checked(id_length)?;
        children.push((name[1..].to_vec(), Item { mode: Mode::parse(mode)?, id: Oid::from_bytes(id).ok()? }));
        rest = after;
    }
    children.sort_by(|a, b| a.0.cmp(&b.0));
    Some(children.into())
}
