//! The disk as a [`Tree`].

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

use super::system::{self, Anchor};
use crate::{
    Error, ErrorKind, Result,
    tree::{Child, Kind, Stat, Target, Tree, changed, path_in},
};

/// File times come from a clock that may stand still for 10 ms on Linux, and 16 ms on Windows.
const TICK: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 11 } else { 20 });
/// Some file systems keep whole seconds, and FAT only the even ones.
const COARSE_TICK: Duration = Duration::from_millis(2020);

/// Nanoseconds since 1970.
type Nanos = u64;

#[derive(Clone)]
pub(super) struct Disk {
    root: Arc<Root>,
    is_patient: bool,
}

struct Root {
    path: PathBuf,
    anchor: Anchor,
    opened_at: Nanos,
    /// When every file seen so far has settled.
    settles_at: AtomicU64,
}

#[derive(Clone)]
pub(super) struct Node {
    /// Relative to the root, or absolute.
    path: PathBuf,
    /// As first seen, which is the state that a read must find.
    status: OnceLock<Status>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Status {
    pub(super) file_type: FileType,
    pub(super) size: u64,
    pub(super) executable: bool,
    pub(super) inode: u64,
    pub(super) changed: Nanos,
    pub(super) modified: Nanos,
}

/// A [`Kind`] in one byte, as a search holds a status for each folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileType {
    Folder,
    File,
    Link,
    Other,
}

impl Disk {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let root = fs::canonicalize(path).and_then(|path| {
            let (anchor, opened_at) = (Anchor::new(&path)?, nanos(SystemTime::now()));
            Ok(Root { anchor, path, opened_at, settles_at: AtomicU64::default() })
        });
        let root = root.map_err(|cause| {
            let error = match cause.kind() {
                io::ErrorKind::NotFound => missing(),
                io::ErrorKind::NotADirectory => Error::new(ErrorKind::Config, "this is not a folder"),
                _ => describe(cause),
            };
            error.at_path(path.display().to_string())
        })?;
        Ok(Self { root: Arc::new(root), is_patient: false })
    }

    /// The same disk, which lets each file settle before it opens it.
    pub(super) fn patient(&self) -> Self {
        Self { root: self.root.clone(), is_patient: true }
    }

    pub(super) fn path(&self) -> &Path {
        &self.root.path
    }

    pub(super) fn had_settled_by(&self, moment: SystemTime) -> bool {
        self.root.settles_at.load(Ordering::Relaxed) <= nanos(moment)
    }

    pub(super) fn settle(&self) {
        sleep_until(self.root.settles_at.load(Ordering::Relaxed));
    }

    /// From when on another edit cannot have the same time, or 0 if there is nothing to wait for. A
    /// time in the future is from another machine's clock, and waiting for it would not help.
    fn settles_at(&self, status: &Status) -> Nanos {
        let changed = status.changed;
        let tick = if changed.is_multiple_of(1_000_000_000) { COARSE_TICK } else { TICK }.as_nanos() as Nanos;
        let moment = changed.saturating_add(tick);
        let is_ahead = || changed > nanos(SystemTime::now()).saturating_add(tick);
        if moment <= self.root.opened_at || is_ahead() { 0 } else { moment }
    }

    fn status(&self, node: &Node) -> Result<Status> {
        if let Some(status) = node.status.get() {
            return Ok(*status);
        }
        let status = self.root.anchor.status(&node.path).map_err(describe)?;
        Ok(*node.status.get_or_init(|| status))
    }
}

impl Tree for Disk {
    type Node = Node;

    fn root(&self) -> Result<Node> {
        Ok(Node::new(PathBuf::new()))
    }

    fn children(&self, folder: &Node) -> Result<Vec<Child<Node>>> {
        let mut children = Vec::new();
        for entry in fs::read_dir(self.path().join(&folder.path)).map_err(describe)? {
            let entry = entry.map_err(describe)?;
            let kind = match entry.file_type() {
                Ok(it) => FileType::from(it).kind(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => return Err(describe(error)),
            };
            let name = entry.file_name();
            let node = folder.join(&name);
            children.push(Child::new(name.into_encoded_bytes(), kind, node));
        }
        Ok(children)
    }

    fn child(&self, folder: &Node, name: &str) -> Result<Option<Child<Node>>> {
        let node = folder.join(name.as_ref());
        match self.status(&node) {
            Ok(status) => Ok(Some(Child::new(name, status.file_type.kind(), node))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn stat(&self, file: &Node) -> Result<Stat> {
        let status = self.status(file)?;
        if status.file_type != FileType::File {
            return Err(changed());
        }
        let (settles_at, latest) = (self.settles_at(&status), &self.root.settles_at);
        if settles_at > latest.load(Ordering::Relaxed) {
            latest.fetch_max(settles_at, Ordering::Relaxed);
        }
        Ok(Stat { id: status.id(), size: status.size, executable: status.executable, sha256: None })
    }

    fn open(&self, file: &Node) -> Result<impl Read> {
        let status = self.status(file)?;
        if self.is_patient {
            sleep_until(self.settles_at(&status));
        }
        let opened = self.root.anchor.open(&file.path).map_err(|cause| {
            if self.root.anchor.status(&file.path).is_ok_and(|now| now == status) {
                describe(cause)
            } else {
                changed()
            }
        })?;
        Ok(Checked { file: opened, status })
    }

    fn fork(&self) -> Option<Self> {
        Some(self.clone())
    }

    fn resolve(&self, path: &Path) -> Result<Target<Node>> {
        if path.as_os_str().is_empty() {
            return Ok(Target { path: self.path().to_owned(), kind: Kind::Folder, node: self.root()? });
        }
        let path = fs::canonicalize(self.path().join(path)).map_err(|cause| match describe(cause) {
            // A loop of links has no kind of its own.
            error if error.kind() == ErrorKind::Io => Error::new(ErrorKind::Invalid, error.message()),
            error => error,
        })?;
        let node = Node::new(path.clone());
        Ok(Target { path, kind: self.status(&node)?.file_type.kind(), node })
    }
}

impl Node {
    fn new(path: PathBuf) -> Self {
        Self { path, status: OnceLock::new() }
    }

    fn join(&self, name: &OsStr) -> Self {
        Self::new(path_in(&self.path, name))
    }
}

impl Status {
    fn id(&self) -> String {
        let parts = [self.inode, self.size, self.changed, self.modified];
        BASE64_STANDARD_NO_PAD.encode(parts.map(u64::to_le_bytes).as_flattened())
    }
}

/// A file that makes sure, at its end, that it was the expected one all along.
struct Checked {
    file: File,
    status: Status,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer);
        if !matches!(read, Ok(1..)) && system::status_of(&self.file)? != self.status {
            return Err(io::Error::other(changed()));
        }
        read
    }
}

impl FileType {
    fn kind(self) -> Kind {
        match self {
            Self::Folder => Kind::Folder,
            Self::File => Kind::File,
            Self::Link => Kind::Link,
            Self::Other => Kind::Unserved("a pipe, socket or device is never opened"),
        }
    }
}

impl From<fs::FileType> for FileType {
    fn from(file_type: fs::FileType) -> Self {
        match (file_type.is_dir(), file_type.is_file(), file_type.is_symlink()) {
            (.., true) => Self::Link,
            (true, ..) => Self::Folder,
            (_, true, _) => Self::File,
            _ => Self::Other,
        }
    }
}

pub(super) fn nanos(time: SystemTime) -> Nanos {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

fn sleep_until(moment: Nanos) {
    if moment > 0 {
        thread::sleep(Duration::from_nanos(moment.saturating_sub(nanos(SystemTime::now()))).min(COARSE_TICK));
    }
}

pub(super) fn missing() -> Error {
    Error::new(ErrorKind::SourceMissing, "there is no such folder")
}

fn describe(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            Error::new(ErrorKind::NotFound, "there is no such file or folder")
        }
        io::ErrorKind::PermissionDenied => {
            Error::new(ErrorKind::Denied, "permission denied; let this user read it")
        }
        // ERROR_SHARING_VIOLATION: a writer is moving the folder, or an editor is saving the file.
        _ if cfg!(windows) && cause.raw_os_error() == Some(32) => {
            Error::new(ErrorKind::Changed, "another program is changing it; try again")
        }
        _ => Error::new(ErrorKind::Io, cause.to_string()),
    }
}
