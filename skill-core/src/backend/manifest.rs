//! What a backend loads: SKILL.md and the list of files, at one revision.

use std::{fmt, path::PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Handle, Key};
use crate::{Digest, Error, File, FilePath};

/// Names one state of a whole skill in one backend. It changes whenever any file does.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision(String);

impl Revision {
    /// Wraps a backend's own value. Keep to letters, digits, `-`, `_` and `.`: people type it.
    pub fn new(revision: impl Into<String>) -> Self {
        Self(revision.into())
    }

    /// The revision as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One file of a skill, without its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    /// Its path within the skill.
    pub path: FilePath,
    /// Its size in bytes.
    pub size: u64,
    /// Its execute bit.
    pub executable: bool,
    /// Its SHA-256, if the source knows that without reading it. Reads are checked against it.
    pub sha256: Option<Digest>,
}

impl From<&File> for FileInfo {
    fn from(file: &File) -> Self {
        let (size, sha256) = (file.bytes.len() as u64, Some(Digest::of(&file.bytes)));
        Self { path: file.path.clone(), size, executable: file.executable, sha256 }
    }
}

/// A skill's SKILL.md and the list of its other files, at one revision.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Manifest {
    /// The backend's address for the skill.
    pub key: Key,
    /// The state of the whole skill.
    pub revision: Revision,
    /// SKILL.md as written, whether or not it parses.
    pub skill_md: Bytes,
    /// The other files, sorted by path.
    pub files: Vec<FileInfo>,
    /// What was left out or cannot be read, such as a link that leaves the source.
    pub warnings: Vec<Error>,
    /// The real folder that holds the skill, if there is one.
    pub folder: Option<PathBuf>,
    /// What `read` will need. `read` is only ever given a manifest that `load` made, handle and all.
    pub handle: Handle,
    /// The bytes that the handle alone keeps in memory, such as a download. They count towards the cache.
    pub handle_bytes: usize,
}

impl Manifest {
    /// Makes a manifest with no warnings, folder or handle.
    pub fn new(key: Key, revision: Revision, skill_md: impl Into<Bytes>, mut files: Vec<FileInfo>) -> Self {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let (skill_md, handle) = (skill_md.into(), Handle::default());
        Self { key, revision, skill_md, files, warnings: Vec::new(), folder: None, handle, handle_bytes: 0 }
    }

    /// Attaches what `read` will need.
    #[must_use]
    pub fn with_handle(self, handle: Handle) -> Self {
        Self { handle, ..self }
    }

    /// The file with exactly this path.
    pub fn file(&self, path: &str) -> Option<&FileInfo> {
        self.files.get(self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?)
    }
}
