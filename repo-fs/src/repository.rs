//! Listing, loading and reading.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use skillstack_core::{
    Bytes, Error, ErrorKind, Result,
    backend::{
        Changes, Context, Entry, FileInfo, Handle, Listing, Locality, Manifest, Origin, SkillRepository,
        SkillWriter, async_trait, spread,
    },
    folder::Folder,
};

use crate::watch::Watches;

/// Network mounts and some containers give no file events.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// The skills in a folder, at any depth. Clones share their watches.
#[derive(Clone)]
pub struct FsRepository {
    pub(crate) path: Arc<Path>,
    origin: Origin,
    watches: Arc<Watches>,
    /// Writers of this process queue here, where waiting takes no thread.
    pub(crate) turn: Arc<tokio::sync::Mutex<()>>,
}

/// The device that a listing came from.
#[derive(Clone, Copy, PartialEq)]
struct Device(u64);

impl FsRepository {
    /// Touches no disk. A relative path starts from the working folder as it is now. The folder need
    /// not exist: the first write creates it.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        let path: PathBuf = path.components().collect();
        let origin = Origin::new("folder", path.display().to_string(), Locality::Local);
        Self { path: path.into(), origin, watches: Arc::default(), turn: Arc::default() }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Does `work` for each item, on one blocking call that has the folder open.
    async fn for_each<Item: Send + Sync + 'static, Output: Send + 'static>(
        &self,
        items: Vec<Item>,
        cx: &Context,
        work: fn(&Folder, &Item) -> Result<Output>,
    ) -> Vec<Result<Output>> {
        let (path, count) = (self.path.clone(), items.len());
        let outputs = cx.blocking(move |cx| {
            let folder = Folder::open(&path, cx).map_err(|error| match error.kind() {
                ErrorKind::SourceMissing => Error::new(ErrorKind::Changed, "the folder has vanished"),
                _ => error,
            })?;
            Ok(folder.map(&items, |item| work(&folder, item)))
        });
        spread(outputs.await, count)
    }
}

#[async_trait]
impl SkillRepository for FsRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let (path, watches, last) = (self.path.clone(), self.watches.clone(), last.cloned());
        cx.blocking(move |cx| {
            let mut searched = Vec::new();
            let listed = list(&path, last.as_ref(), cx, &mut searched);
            watches.cover(&searched, !matches!(listed, Ok(None)));
            listed
        })
        .await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.swap_remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.swap_remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        let keys = entries.iter().map(|entry| entry.key().clone()).collect();
        self.for_each(keys, cx, Folder::manifest).await
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        // A read needs only the key and the handle, and a copy of each list of files would be quadratic.
        let bare = |it: &Manifest| {
            Manifest::new(it.key.clone(), it.revision.clone(), Bytes::new(), Vec::new())
                .with_handle(it.handle.clone())
        };
        let files = files.iter().map(|&(manifest, file)| (bare(manifest), file.clone())).collect();
        self.for_each(files, cx, |folder, (manifest, file)| folder.read(manifest, file)).await
    }

    async fn changes(&self, cx: &Context) -> Result<Option<Changes>> {
        let (path, watches) = (self.path.clone(), self.watches.clone());
        cx.blocking(move |_| watches.start(&path)).await.map(Some)
    }

    fn poll_interval(&self) -> Option<Duration> {
        Some(POLL_INTERVAL)
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        Some(self)
    }
}

fn list(
    path: &Path,
    last: Option<&Listing>,
    cx: &Context,
    searched: &mut Vec<PathBuf>,
) -> Result<Option<Listing>> {
    let folder = Folder::open(path, cx)?;
    let mut listing;
    (listing, *searched) = folder.search(last)?;
    let device = device_of(folder.path())?;
    if let Some(last) = last {
        let has_moved = last.handle.get::<Device>().is_some_and(|last| *last != device);
        if has_moved && listing.entries().is_empty() && !last.entries().is_empty() {
            let message = "the folder is now empty and on another device; mount its volume again";
            return Err(Error::new(ErrorKind::Unavailable, message).at_path(path.display().to_string()));
        }
        let (new, old) = (listing.entries(), last.entries());
        let is_same = new.len() == old.len() && new.iter().zip(old).all(|(a, b)| Arc::ptr_eq(a, b) || a == b);
        if is_same && !has_moved && listing.warnings == last.warnings {
            return Ok(None);
        }
    }
    listing.handle = Handle::new(device);
    Ok(Some(listing))
}

/// Fails if the folder vanished while it was searched, since the search then found too little.
fn device_of(folder: &Path) -> Result<Device> {
    let _metadata = std::fs::metadata(folder).map_err(|cause| Error::io(folder, &cause))?;
    #[cfg(unix)]
    return Ok(Device(std::os::unix::fs::MetadataExt::dev(&_metadata)));
    #[cfg(not(unix))]
    Ok(Device(0))
}

impl fmt::Debug for FsRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FsRepository").field(&self.path).finish()
    }
}
