//! A bound on all the work that one archive can cause. The limits of one skill are not enough, since
//! an archive can hold many skills, and links let them all share the same few entries.

use std::{
    io::{self, Read},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{Zip, directory::MOST_NODES};
use crate::{
    Error, ErrorKind, Result,
    tree::{Child, Kind, Stat, Tree},
};

/// The default for the bytes of all skills together.
pub(super) const MOST_BYTES: u64 = 512 << 20;
/// One call may take this many steps through folders and links,
const STEPS_BASE: u64 = 50_000;
/// and this many for each entry of the archive. A step is one look at a name.
const STEPS_FOR_EACH_ENTRY: u64 = 32;
const MOST_STEPS: u64 = 5 * MOST_NODES as u64;
/// A name counts one more step for this many of its bytes.
const BYTES_FOR_EACH_STEP: u64 = 32;

/// A [`Zip`] that fails the whole call once too much of it has been read.
#[derive(Clone)]
pub(super) struct Metered {
    zip: Zip,
    meter: Arc<Meter>,
}

struct Meter {
    most_bytes: u64,
    /// The fault of reading more.
    excess: Error,
    bytes: AtomicU64,
    most_steps: u64,
    steps: AtomicU64,
    /// The first fault, with its own kind.
    fault: OnceLock<Error>,
    /// Whether a file that cannot be inflated is such a fault.
    is_strict: bool,
}

impl Metered {
    /// For loading one skill, whose bytes the limits bound.
    pub(super) fn for_loading(zip: Zip) -> Self {
        Self::new(zip, u64::MAX, too_large(u64::MAX), false)
    }

    /// For reading skills that hold up to `most_bytes`. Links, and each SKILL.md, are read twice.
    pub(super) fn for_import(zip: Zip, most_bytes: u64) -> Self {
        Self::new(zip, most_bytes.saturating_mul(3), too_large(most_bytes), true)
    }

    pub(super) fn new(zip: Zip, most_bytes: u64, excess: Error, is_strict: bool) -> Self {
        let most_steps = MOST_STEPS.min(STEPS_BASE + STEPS_FOR_EACH_ENTRY * zip.directory.entries as u64);
        let (bytes, steps, fault) = Default::default();
        Self {
            zip,
            meter: Arc::new(Meter { most_bytes, excess, bytes, most_steps, steps, fault, is_strict }),
        }
    }

    /// Ends the work with this fault, unless another came first.
    pub(super) fn stop(&self, fault: Error) -> Error {
        self.meter.stop(fault)
    }

    /// The fault that ended the work, if there was one, and else its result.
    pub(super) fn settle<T>(&self, result: Result<T>) -> Result<T> {
        self.meter.fault.get().cloned().map_or(result, Err)
    }

    fn unreadable(&self, file: usize, error: Error) -> Error {
        match self.zip.stored(file) {
            Ok(stored) if self.meter.is_strict => self.meter.stop(error.at_path(&stored.path)),
            _ => error,
        }
    }
}

impl Meter {
    /// `Damaged` is the kind that ends discovery at once.
    fn stop(&self, fault: Error) -> Error {
        Error::new(ErrorKind::Damaged, self.fault.get_or_init(|| fault).message())
    }

    fn count_bytes(&self, count: usize) -> Result<()> {
        if let Some(fault) = self.fault.get() {
            return Err(self.stop(fault.clone()));
        }
        let total = self.bytes.fetch_add(count as u64, Ordering::Relaxed) + count as u64;
        if total > self.most_bytes { Err(self.stop(self.excess.clone())) } else { Ok(()) }
    }

    fn count_steps(&self, count: u64) -> Result<()> {
        if self.steps.fetch_add(count, Ordering::Relaxed) + count <= self.most_steps {
            return Ok(());
        }
        let message = format!(
            "the zip's links and folders take over {} steps to follow, the limit for its size, as in a zip \
             bomb; store files in place of links",
            self.most_steps
        );
        Err(self.stop(Error::new(ErrorKind::TooLarge, message)))
    }
}

fn steps_for(name: &str) -> u64 {
    1 + name.len() as u64 / BYTES_FOR_EACH_STEP
}

impl Tree for Metered {
    type Node = usize;

    fn root(&self) -> Result<usize> {
        self.zip.root()
    }

    fn children(&self, folder: &usize) -> Result<Vec<Child<usize>>> {
        let children = self.zip.children(folder)?;
        self.meter.count_steps(children.iter().map(|child| steps_for(child.name())).sum()).map(|()| children)
    }

    fn child(&self, folder: &usize, name: &str) -> Result<Option<Child<usize>>> {
        self.meter.count_steps(steps_for(name))?;
        self.zip.child(folder, name)
    }

    fn stat(&self, file: &usize) -> Result<Stat> {
        self.zip.stat(file)
    }

    fn open(&self, file: &usize) -> Result<impl Read> {
        self.meter.count_bytes(0)?;
        if self.zip.directory.kind(*file) == Kind::Link {
            // Each `./` and `../` of its target is work that asks nothing of the tree.
            self.meter.count_steps(1 + self.zip.stored(*file)?.size / 4)?;
        }
        let content = self.zip.open(file).map_err(|error| self.unreadable(*file, error))?;
        Ok(Counted { content, tree: self, file: *file })
    }

    fn fork(&self) -> Option<Self> {
        Some(self.clone())
    }
}

struct Counted<'a, R> {
    content: R,
    tree: &'a Metered,
    file: usize,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer).map_err(|cause| {
            io::Error::other(self.tree.unreadable(self.file, cause.downcast().unwrap_or_else(super::corrupt)))
        })?;
        self.tree.meter.count_bytes(count).map_err(io::Error::other)?;
        Ok(count)
    }
}

pub(super) fn too_large(most_bytes: u64) -> Error {
    let most = match most_bytes % (1 << 20) {
        0 => format!("{} MiB", most_bytes >> 20),
        _ => format!("{most_bytes} bytes"),
    };
    over_the_limit(&most)
}

pub(super) fn too_many() -> Error {
    over_the_limit(&format!("{MOST_NODES} files"))
}

fn over_the_limit(most: &str) -> Error {
    let message = format!("the skills together are over the limit of {most}; take one subfolder at a time");
    Error::new(ErrorKind::TooLarge, message)
}
