//! `.skillstack-sync.toml`: which skills of a target were written by sync.
//!
//! Its names are only ever compared with those that the target really holds, and never become a path.

use std::{collections::BTreeMap, fs, path::Path};

use serde::{Deserialize, Serialize};

use crate::{Digest, Error, ErrorKind, File, Package, Result, Skill, stored::Format};

const FILE_NAME: &str = ".skillstack-sync.toml";
const FORMAT: Format = Format {
    version: 1,
    heading: "Written by `skillstack sync`, which replaces and removes only the skills that are listed here.",
    remedy: "mend the file, or delete it and run `skillstack sync --force`",
};

/// Both maps go by the name of a skill's folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(default)]
    pub(super) skills: BTreeMap<String, Written>,
    /// What is about to be written, so that it counts as ours if the run is cut off.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) pending: BTreeMap<String, Written>,
}

/// One state of a skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Written {
    digest: Digest,
    /// For disks that keep no execute bit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    executable: Vec<String>,
    /// The original's key, unless that is the folder's name. A broken original may be known by nothing else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<String>,
}

impl Record {
    pub(super) fn read(target: &Path) -> Result<Self> {
        let path = target.join(FILE_NAME);
        if path.is_symlink() {
            let error =
                Error::new(ErrorKind::Damaged, "skillstack's own state must not be a link; remove it");
            return Err(error.at_path(path.display().to_string()));
        }
        Ok(FORMAT.read(&path)?.unwrap_or_default())
    }

    pub(super) fn write(&self, target: &Path) -> Result<()> {
        fs::create_dir_all(target).map_err(|cause| Error::io(target, &cause))?;
        FORMAT.write(&target.join(FILE_NAME), self)
    }

    /// The states in which the skill in this folder is ours to replace.
    pub(super) fn states(&self, folder: &str) -> impl Iterator<Item = &Written> {
        self.skills.get(folder).into_iter().chain(self.pending.get(folder))
    }

    /// The key that the original of the skill in this folder had in its layer.
    pub(super) fn original<'a>(&'a self, folder: &'a str) -> &'a str {
        self.states(folder).find_map(|state| state.from.as_deref()).unwrap_or(folder)
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        self.skills.keys().chain(self.pending.keys()).map(String::as_str)
    }
}

impl Written {
    pub(super) fn of(skill: &Skill, folder: &str, digest: Digest) -> Self {
        let executable = skill.files().iter().filter(|file| file.executable);
        let from = Some(skill.candidate().key().to_string()).filter(|key| key != folder);
        Self { digest, executable: executable.map(|file| file.path.to_string()).collect(), from }
    }

    /// Whether a skill that was read from the disk, and has the digest `found`, is in this state.
    pub(super) fn matches(&self, package: &Package, found: Digest) -> bool {
        if cfg!(unix) {
            return self.digest == found;
        }
        let restore = |file: &File| file.clone().executable(self.executable.contains(&file.path.to_string()));
        self.digest == package.clone().with_files(package.files().iter().map(restore)).digest()
    }
}
