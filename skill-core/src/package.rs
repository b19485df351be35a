//! A whole skill in memory: what is copied between layers.

use bytes::Bytes;

use crate::{Digest, Document, Error, ErrorKind, FilePath, Limit, Limits, Result, path::check_distinct};

/// The most bytes in the [folder name](Package::folder_name) of a skill that is written.
pub const LONGEST_FOLDER_NAME: usize = 4096;

/// One file of a [`Package`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    /// Its path within the skill.
    pub path: FilePath,
    /// Its exact content.
    pub bytes: Bytes,
    /// Its execute bit.
    pub executable: bool,
}

impl File {
    /// A file that is not executable. Fails if the path is no valid [`FilePath`].
    pub fn new(path: &str, bytes: impl Into<Bytes>) -> Result<Self> {
        Ok(Self { path: FilePath::new(path)?, bytes: bytes.into(), executable: false })
    }

    /// Sets the execute bit.
    #[must_use]
    pub fn executable(self, executable: bool) -> Self {
        Self { executable, ..self }
    }
}

/// A whole skill, byte for byte: SKILL.md as written, every other file, and its folder's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    folder_name: String,
    skill_md: Bytes,
    files: Vec<File>,
}

impl Package {
    /// A skill with no files but SKILL.md. `folder_name` names it if its front matter does not.
    pub fn new(folder_name: impl Into<String>, skill_md: impl Into<Bytes>) -> Self {
        Self { folder_name: folder_name.into(), skill_md: skill_md.into(), files: Vec::new() }
    }

    /// Adds files, each in place of any with the same path. One named SKILL.md replaces SKILL.md.
    #[must_use]
    pub fn with_files(mut self, files: impl IntoIterator<Item = File>) -> Self {
        for file in files {
            if file.path.as_str() == crate::SKILL_MD {
                self.skill_md = file.bytes;
            } else {
                self.files.push(file);
            }
        }
        // The sort is stable, so the file that was added last comes first and stays.
        self.files.reverse();
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.files.dedup_by(|a, b| a.path == b.path);
        self
    }

    /// Leaves out the file with this path.
    #[must_use]
    pub fn without_file(mut self, path: &FilePath) -> Self {
        self.files.retain(|file| file.path != *path);
        self
    }

    /// The name that the skill has if its front matter gives none.
    pub fn folder_name(&self) -> &str {
        &self.folder_name
    }

    /// SKILL.md as written.
    pub fn skill_md(&self) -> &Bytes {
        &self.skill_md
    }

    /// The other files, sorted by path.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// Parses SKILL.md under the default limits.
    pub fn document(&self) -> Result<Document> {
        Document::from_bytes(&self.skill_md, Some(&self.folder_name), &Limits::default())
    }

    /// The skill's [`Digest`].
    pub fn digest(&self) -> Digest {
        let files =
            self.files.iter().map(|file| (file.path.as_str(), file.executable, Digest::of(&file.bytes)));
        Digest::of_skill(&self.skill_md, files)
    }

    /// Refuses a skill that must not be written: one past a limit, or with colliding paths.
    pub(crate) fn check(&self, limits: &Limits) -> Result<()> {
        if self.folder_name.len() > LONGEST_FOLDER_NAME {
            let message =
                format!("the name of a skill's folder must be at most {LONGEST_FOLDER_NAME} bytes long");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        for file in &self.files {
            limits
                .check(Limit::FileBytes, file.bytes.len() as u64)
                .map_err(|error| error.at_path(file.path.as_str()))?;
        }
        let sizes = self.files.iter().map(|file| (&file.path, file.bytes.len() as u64));
        limits.check_skill(self.skill_md.len() as u64, sizes)?;
        check_distinct(self.files.iter().map(|file| &file.path))
    }
}

impl From<&Document> for Package {
    fn from(document: &Document) -> Self {
        Self::new(document.front_matter().name(), document.to_markdown())
    }
}
