//! What a layer last gave, on disk, for a process that starts while the source is down.
//!
//! A damaged file counts as missing. All calls block.

use std::{
    fs,
    path::Path,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Candidate, Digest, Error, ErrorKind, Result,
    backend::{Context, Entry, FileInfo, Handle, Lease, Listing, Manifest, Revision},
    disk_cache::{DiskCache, KEEPS, read_checked, replace_cached, write_checked},
};

const LISTING: &str = "listing";
/// One line of JSON, and then SKILL.md.
const MANIFEST: &str = "manifest";

#[derive(Clone)]
pub(crate) struct OfflineCopy(Arc<Inner>);

struct Inner {
    disk: Arc<DiskCache>,
    identity: String,
    listing: OnceLock<Lease>,
}

#[derive(Serialize, Deserialize)]
struct StoredManifest {
    revision: Revision,
    files: Vec<FileInfo>,
    warnings: Vec<Error>,
}

impl OfflineCopy {
    pub(crate) fn new(origin: &crate::backend::Origin, cx: &Context) -> Self {
        let identity = format!("{origin}\0{}", cx.recursive);
        Self(Arc::new(Inner { disk: cx.disk.clone(), identity, listing: OnceLock::new() }))
    }

    /// The stored listing, and when the source last confirmed it.
    pub(crate) fn listing(&self) -> Option<(Listing, Option<SystemTime>)> {
        let path = self.listing_folder().ok()?.join(LISTING);
        let listing = Listing::read_cached(&path, |_| Some(Handle::default()))?;
        Some((listing, path.metadata().and_then(|metadata| metadata.modified()).ok()))
    }

    pub(crate) fn store_listing(&self, listing: &Listing) -> Result<()> {
        let folder = self.listing_folder()?;
        let json = to_json(listing)?;
        if read_checked(&folder.join(LISTING)).is_some_and(|stored| stored == json) {
            touch(&folder.join(LISTING));
            return Ok(());
        }
        let keeps: String = listing.entries().iter().map(|entry| self.item_name(entry) + "\n").collect();
        replace_cached(&folder.join(KEEPS), keeps.as_bytes())?;
        self.write(folder, LISTING, &json)
    }

    /// Notes that the source still holds the listing that was stored last.
    pub(crate) fn confirm_listing(&self, listing: &Listing) -> Result<()> {
        let path = self.listing_folder()?.join(LISTING);
        if !path.is_file() {
            return self.store_listing(listing);
        }
        touch(&path);
        Ok(())
    }

    pub(super) fn manifest(&self, skill: &Candidate) -> Option<Manifest> {
        let mut skill_md = read_checked(&self.skill_folder(skill).ok()?.join(MANIFEST))?;
        let json = skill_md.split_to(memchr::memchr(b'\n', &skill_md)? + 1);
        let stored: StoredManifest = serde_json::from_slice(&json).ok()?;
        let mut manifest = Manifest::new(skill.key().clone(), stored.revision, skill_md, stored.files);
        manifest.warnings = stored.warnings;
        Some(manifest)
    }

    pub(super) fn store_manifest(&self, skill: &Candidate, manifest: &Manifest) -> Result<()> {
        let folder = self.skill_folder(skill)?;
        let Manifest { revision, files, warnings, .. } = manifest.clone();
        let json = to_json(&StoredManifest { revision, files, warnings })?;
        self.write(folder, MANIFEST, &[&json, &b"\n"[..], &manifest.skill_md].concat())
    }

    /// The file at `index` in the skill's manifest.
    pub(super) fn file(&self, skill: &Candidate, index: usize) -> Option<Bytes> {
        read_checked(&self.skill_folder(skill).ok()?.join(index.to_string()))
    }

    pub(super) fn store_file(&self, skill: &Candidate, index: usize, bytes: &[u8]) -> Result<()> {
        self.write(self.skill_folder(skill)?, &index.to_string(), bytes)
    }

    /// From the first call on, clean-up spares the listing and its skills.
    pub(crate) fn listing_folder(&self) -> Result<&Path> {
        self.0.disk.lease_once(&self.0.listing, || {
            format!("listings/{:.32}", Digest::of(self.0.identity.as_bytes()))
        })
    }

    fn skill_folder<'a>(&self, skill: &'a Candidate) -> Result<&'a Path> {
        self.0.disk.lease_once(&skill.leases().copy, || self.item_name(&skill.0.entry))
    }

    fn item_name(&self, entry: &Entry) -> String {
        let state = format!("{}\0{}\0{}", self.0.identity, entry.key(), entry.stamp().as_str());
        format!("skills/{:.32}", Digest::of(state.as_bytes()))
    }

    fn write(&self, folder: &Path, name: &str, content: &[u8]) -> Result<()> {
        write_checked(&folder.join(name), content)?;
        self.0.disk.tidy(content.len() as u64);
        Ok(())
    }
}

/// In a read-only cache this fails, and the copy only seems older than it is.
fn touch(path: &Path) {
    let _ = fs::File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))
}
