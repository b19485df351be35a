//! An archive's central directory, checked and arranged as folders.

use std::{collections::HashMap, fmt, io::Cursor};

use bytes::Bytes;
use zip::{CompressionMethod, ZipArchive};

use super::{bad_name, invalid, names::NameEncoding};
use crate::{Error, ErrorKind, Result, path::leaves_its_folder, tree::Kind};

pub(super) const ROOT: usize = 0;
/// Counts the folders that names only imply, too.
pub(super) const MOST_NODES: usize = 1_000_000;
/// A name implies a folder for every two bytes, so a small archive gets this many,
const FEWEST_NODES: usize = 1 << 16;
/// and this many more for each entry.
const NODES_FOR_EACH_ENTRY: usize = 4;

/// The type bits of a Unix mode, and their value for a folder.
const TYPE_BITS: u32 = 0o170_000;
const FOLDER_TYPE: u32 = 0o040_000;
/// The attribute of DOS and Windows for a folder.
const FOLDER_BIT: u32 = 0x10;
/// Each file's path is held whole many times, so this bounds what a name can cost. macOS takes no more.
pub(super) const LONGEST_PATH: usize = 1024;
/// Starts each record of the directory.
const RECORD_MARK: &[u8] = b"PK\x01\x02";

/// A file or link as the archive holds it.
pub(super) struct Stored {
    pub(super) path: String,
    is_link: bool,
    pub(super) data: Bytes,
    pub(super) method: CompressionMethod,
    pub(super) is_encrypted: bool,
    pub(super) size: u64,
    pub(super) crc32: u32,
    pub(super) executable: bool,
}

/// A name in a folder, and the node that it leads to.
struct Edge {
    folder: usize,
    name: Box<str>,
    node: usize,
}

pub(super) struct Directory {
    /// `None` for a folder.
    nodes: Vec<Option<Box<Stored>>>,
    /// Sorted by folder and name.
    edges: Vec<Edge>,
    /// How many records the archive has, without the folders that their names imply.
    pub(super) entries: usize,
}

impl Directory {
    pub(super) fn read(bytes: Bytes, encoding: NameEncoding) -> Result<Self> {
        let mut archive = open(&bytes)?;
        let mut directory = Self { nodes: vec![None], edges: Vec::new(), entries: archive.len() };
        let mut edges = HashMap::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(unreadable)?;
            let name = encoding.decode(&entry)?;
            let (names, is_folder) = split(&name)?;
            let path = names.join("/");
            // The format does not ask for a slash after a folder's name, though most tools write one.
            let has_folder_mode = entry.unix_mode().is_some_and(|mode| mode & TYPE_BITS == FOLDER_TYPE)
                || entry.external_attributes() & FOLDER_BIT != 0;
            let file = if is_folder || (has_folder_mode && entry.size() == 0) {
                None
            } else {
                let data = (entry.data_start())
                    .and_then(|start| bytes.get(usize::try_from(start).ok()?..))
                    .and_then(|rest| rest.get(..usize::try_from(entry.compressed_size()).ok()?))
                    .ok_or_else(|| unreadable("it is cut short"))?;
                Some(Stored {
                    path: path.clone(),
                    is_link: entry.is_symlink(),
                    data: bytes.slice_ref(data),
                    method: entry.compression(),
                    is_encrypted: entry.encrypted(),
                    size: entry.size(),
                    crc32: entry.crc32(),
                    executable: entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                })
            };
            directory.insert(&mut edges, &names, file)?;
        }
        directory.edges.extend(edges.into_iter().map(|((folder, name), node)| Edge { folder, name, node }));
        directory.edges.sort_unstable_by(|a, b| (a.folder, &a.name).cmp(&(b.folder, &b.name)));
        Ok(directory)
    }

    /// Adds a file or else a folder, and the folders above it.
    fn insert(
        &mut self,
        edges: &mut HashMap<(usize, Box<str>), usize>,
        names: &[&str],
        mut file: Option<Stored>,
    ) -> Result<()> {
        let mut at = ROOT;
        for (depth, name) in (1..).zip(names) {
            let file = file.take_if(|_| depth == names.len());
            let next = self.nodes.len();
            at = *edges.entry((at, (*name).into())).or_insert(next);
            if at == next {
                check_count(next, FEWEST_NODES + NODES_FOR_EACH_ENTRY * self.entries)?;
                self.nodes.push(file.map(Box::new));
            } else if file.is_some() || self.stored(at).is_some() {
                let why = "the zip holds this name twice, or as both a file and a folder";
                return Err(bad_name(&names[..depth].join("/"), why));
            }
        }
        Ok(())
    }

    pub(super) fn stored(&self, node: usize) -> Option<&Stored> {
        self.nodes.get(node)?.as_deref()
    }

    pub(super) fn kind(&self, node: usize) -> Kind {
        self.stored(node).map_or(Kind::Folder, |file| if file.is_link { Kind::Link } else { Kind::File })
    }

    pub(super) fn children(&self, folder: usize) -> impl Iterator<Item = (&str, usize)> {
        let edges = &self.edges[self.edges.partition_point(|edge| edge.folder < folder)..];
        edges.iter().take_while(move |edge| edge.folder == folder).map(|edge| (&*edge.name, edge.node))
    }

    pub(super) fn child(&self, folder: usize, name: &str) -> Option<usize> {
        let at = self.edges.binary_search_by(|edge| (edge.folder, &*edge.name).cmp(&(folder, name))).ok()?;
        Some(self.edges[at].node)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        let files = self.nodes.iter().flatten();
        files.filter(|file| !file.is_link).map(|file| file.path.as_str())
    }

    pub(super) fn find(&self, path: &str) -> Option<&Stored> {
        let node = path.split('/').try_fold(ROOT, |folder, name| self.child(folder, name))?;
        self.stored(node).filter(|file| !file.is_link)
    }
}

/// Reads the records, and refuses an archive that they do not describe beyond doubt.
fn open(bytes: &[u8]) -> Result<ZipArchive<Cursor<&[u8]>>> {
    // Before anything is allocated.
    check_count(memchr::memmem::find_iter(bytes, RECORD_MARK).count(), MOST_NODES)?;
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|cause| match bytes {
        [b'P', b'K', ..] => unreadable(cause),
        _ => Error::new(
            ErrorKind::Damaged,
            "this is no zip archive; unpack any other kind, and give its folder",
        ),
    })?;
    // With its own end missing, the library takes a zip that is stored inside for the archive.
    if archive.offset() > 0 && bytes.starts_with(b"PK\x03\x04") {
        return Err(unreadable("it is cut short"));
    }
    if archive.has_duplicate_names() {
        return Err(invalid("the zip holds a name twice; make it again with each file once"));
    }
    // The library believes the end record, and would pass over the rest.
    let records =
        usize::try_from(archive.central_directory_start()).ok().and_then(|start| bytes.get(start..));
    if records.is_some_and(|records| count_records(records) > archive.len()) {
        return Err(unreadable("it has more entries than it counts"));
    }
    if archive.has_overlapping_files().map_err(unreadable)? {
        return Err(invalid("entries of the zip share their data, as in a zip bomb"));
    }
    Ok(archive)
}

/// A record has 46 bytes, and then three parts whose lengths start at byte 28 (APPNOTE 4.3.12).
fn count_records(directory: &[u8]) -> usize {
    let records = std::iter::successors(Some(directory), |record| {
        let lengths = record.get(28..34)?.as_chunks().0.iter().map(|&it| usize::from(u16::from_le_bytes(it)));
        record.get(46 + lengths.sum::<usize>()..)
    });
    records.take_while(|record| record.starts_with(RECORD_MARK)).count()
}

/// The names along an entry's path, and whether it is a folder.
fn split(path: &str) -> Result<(Vec<&str>, bool)> {
    if path.len() > LONGEST_PATH {
        let message = format!("the path is over the limit of {LONGEST_PATH} bytes");
        return Err(bad_name(&format!("{path:.100}…"), message));
    }
    let names: Vec<_> = path.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
    // Some tools write `/` for the top folder itself.
    if leaves_its_folder(path) && !names.is_empty() {
        return Err(bad_name(path, "the path leaves the zip; make the zip with relative paths"));
    }
    let is_folder = names.is_empty() || path.ends_with(['/', '\\']);
    Ok((names, is_folder))
}

fn check_count(count: usize, most: usize) -> Result<()> {
    let message = match count {
        _ if count > MOST_NODES => format!("the zip is over the limit of {MOST_NODES} files and folders"),
        _ if count > most => {
            format!("the zip's names imply over {most} folders, the limit for its size, as in a zip bomb")
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::TooLarge, message))
}

fn unreadable(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("this is not a whole zip archive ({cause})"))
}
