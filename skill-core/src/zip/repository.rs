//! A zip file as a read-only layer.

use std::{
    fs::Metadata,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arc_swap::ArcSwapOption;
use bytes::Bytes;

use super::{Zip, describe, names::stem, read_archive};
use crate::{
    Result,
    backend::{
        Context, Entry, FileInfo, Handle, Listing, Locality, Manifest, Origin, SkillRepository, async_trait,
        spread,
    },
    tree::{self, changed},
};

/// The skills in a zip file, as a read-only layer.
///
/// The archive is held in memory, and a file is inflated when it is read. When the zip is replaced,
/// the next listing takes the new one; a skill that was loaded before goes on reading the old.
#[derive(Debug)]
pub struct ZipRepository {
    path: PathBuf,
    origin: Origin,
    /// Kept here, as an entry outlives the archive that it was first listed from.
    pub(super) current: Arc<ArcSwapOption<Archive>>,
}

#[derive(Debug)]
pub(super) struct Archive {
    pub(super) zip: Zip,
    name: String,
    state: String,
}

/// The handle of a manifest.
struct Loaded {
    zip: Zip,
    manifest: Manifest,
}

impl ZipRepository {
    /// A relative path starts from the folder that is current now.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        let origin = Origin::new("zip", path.display().to_string(), Locality::Local);
        Self { path, origin, current: Arc::default() }
    }
}

#[async_trait]
impl SkillRepository for ZipRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let (path, last) = (self.path.clone(), last.and_then(|last| last.handle.get::<String>().cloned()));
        let current = self.current.clone();
        let listed = cx.blocking(move |cx| {
            let state = state_of(&describe(&path)?);
            if last.as_ref() == Some(&state) && current.load().as_ref().is_some_and(|it| it.state == state) {
                return Ok(None);
            }
            let zip = Zip::new(read_archive(&path)?)?;
            let name = stem(&path.file_name().unwrap_or_default().to_string_lossy()).to_owned();
            let mut listing = zip.list(&name, cx)?;
            listing.handle = Handle::new(state.clone());
            current.store(Some(Arc::new(Archive { zip, name, state })));
            Ok(Some(listing))
        });
        listed.await.map_err(|error| error.at_path(self.origin.location()))
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.swap_remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.swap_remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        let keys = entries.iter().map(|entry| entry.key().clone()).collect();
        let archive = self.current.load_full();
        each(keys, cx, move |key, cx| {
            let Archive { zip, name, .. } = archive.as_deref().ok_or_else(changed)?;
            let manifest = zip.manifest(&key, name, cx)?.ok_or_else(changed)?;
            Ok(manifest.clone().with_handle(Handle::new(Loaded { zip: zip.clone(), manifest })))
        })
        .await
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        let files = files.iter().map(|(manifest, file)| (manifest.handle.clone(), (*file).clone())).collect();
        each(files, cx, |(handle, file): (Handle, FileInfo), _| {
            let Loaded { zip, manifest } = handle.get().ok_or_else(changed)?;
            tree::read(zip, manifest, &file)
        })
        .await
    }

    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(2))
    }
}

/// Does all the work in one blocking call.
async fn each<Item: Send + 'static, Output: Send + 'static>(
    items: Vec<Item>,
    cx: &Context,
    work: impl Fn(Item, &Context) -> Result<Output> + Send + 'static,
) -> Vec<Result<Output>> {
    let count = items.len();
    spread(cx.blocking(move |cx| Ok(items.into_iter().map(|item| work(item, cx)).collect())).await, count)
}

/// A value that changes when the file is replaced, even by one of the same size and date.
fn state_of(file: &Metadata) -> String {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = file.created().ok();
    format!("{:?}", (file.len(), file.modified().ok(), identity))
}
