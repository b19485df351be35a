//! The last listing, kept beside the mirror so that a new process need not inflate every SKILL.md.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use skillstack_core::{
    Error,
    backend::{Entry, Handle, Listing},
};

use crate::{
    call::Call,
    mirror::{Mirror, replace_file},
    refs::{could_be_id, full_id},
};

/// On disk, JSON followed by its CRC-32.
#[derive(Serialize, Deserialize)]
struct Saved<Entries> {
    commit: String,
    entries: Entries,
    warnings: Vec<Error>,
}

/// Everything but the commit that could change a listing is part of the file's name.
pub(crate) fn file(call: &Call, mirror: &Mirror) -> PathBuf {
    let Call { settings, cx, .. } = call;
    let version = env!("CARGO_PKG_VERSION");
    // Pinned commits share a file, so that moving a pin leaves none behind.
    let reference = settings.reference.as_deref().map(|name| if could_be_id(name) { "" } else { name });
    let key = (version, reference, &settings.subfolder, cx.is_recursive(), cx.limits());
    mirror.file_for("listings", &format!("{key:?}"))
}

/// `handle` gives the handle for the entries of a commit.
pub(crate) fn read(file: &Path, handle: impl FnOnce(git2::Oid) -> Handle) -> Option<Listing> {
    let bytes = fs::read(file).ok()?;
    let (json, _) =
        bytes.split_last_chunk().filter(|(json, sum)| crc32fast::hash(json).to_le_bytes() == **sum)?;
    let saved: Saved<Vec<Entry>> = serde_json::from_str(str::from_utf8(json).ok()?).ok()?;
    let handle = handle(full_id(&saved.commit)?);
    let entries = saved.entries.into_iter().map(|entry| entry.with_handle(handle.clone()));
    let mut listing = Listing::new(entries).with_version(saved.commit);
    listing.warnings = saved.warnings;
    Some(listing)
}

/// A failure, as in a read-only cache, costs only time.
pub(crate) fn write(file: &Path, listing: &Listing) {
    let (commit, warnings) = (listing.version.clone().unwrap_or_default(), listing.warnings.clone());
    let saved: Saved<&[Arc<Entry>]> = Saved { commit, entries: listing.entries(), warnings };
    let Ok(mut bytes) = serde_json::to_vec(&saved) else { return };
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    if let Err(error) = replace_file(file, &bytes) {
        tracing::debug!(%error, "cannot keep the listing of a git mirror");
    }
}
