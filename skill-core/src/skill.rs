//! A skill that has been loaded from a stack.

use std::{fmt, path::PathBuf, sync::Arc};

use bytes::Bytes;
use unicode_normalization::UnicodeNormalization;

use crate::{
    Candidate, Digest, Error, ErrorKind, File, FrontMatter, Package, Result, SkillId,
    backend::{FileInfo, Revision},
    content::{FileRef, Loaded, SKILLS_PER_CALL, Source, batches, hashing, missing},
    folder,
    path::is_skill_md,
};

/// A skill's instructions and its list of files, at one revision. Files are read when asked for.
/// Cheap to clone.
#[derive(Clone)]
pub struct Skill {
    candidate: Candidate,
    pub(crate) loaded: Arc<Loaded>,
}

impl Skill {
    pub(crate) async fn load(candidate: &Candidate) -> Result<Self> {
        let loaded = candidate.source().load(candidate).await?;
        Ok(Self { candidate: candidate.clone(), loaded })
    }

    /// Loads skills in bulk, with few calls to each layer, and gives one result for each, in order.
    pub fn load_many<'a>(
        skills: impl IntoIterator<Item = &'a Candidate>,
    ) -> impl Future<Output = Vec<Result<Self>>> + Send {
        // Collected first, so that the future is `Send` whatever closures the iterator holds.
        Self::load_numbered(skills.into_iter().enumerate().collect())
    }

    async fn load_numbered(mut skills: Vec<(usize, &Candidate)>) -> Vec<Result<Self>> {
        let source_of = |skill: &Candidate| std::ptr::from_ref(skill.source()).addr();
        skills.sort_by_key(|(_, skill)| source_of(skill));
        let calls: Vec<_> = (skills.chunk_by(|a, b| source_of(a.1) == source_of(b.1)))
            .flat_map(|layer| layer.chunks(SKILLS_PER_CALL))
            .collect();

        let mut results = Vec::with_capacity(skills.len());
        for call in calls {
            let candidates: Vec<&Candidate> = call.iter().map(|(_, skill)| *skill).collect();
            let loaded = candidates[0].source().load_many(&candidates).await;
            results.extend(call.iter().zip(loaded).map(|(&(at, candidate), loaded)| {
                (at, loaded.map(|loaded| Self { candidate: candidate.clone(), loaded }))
            }));
        }
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// The name as written.
    pub fn name(&self) -> &str {
        self.front_matter().name()
    }

    /// The id.
    pub fn id(&self) -> &SkillId {
        self.candidate.id()
    }

    /// What the skill is for.
    pub fn description(&self) -> &str {
        self.front_matter().description()
    }

    /// The front matter of this revision. From a folder it can be newer than the snapshot's.
    pub fn front_matter(&self) -> &FrontMatter {
        self.loaded.derived.document.front_matter()
    }

    /// The Markdown after the front matter.
    pub fn instructions(&self) -> &str {
        self.loaded.derived.document.instructions()
    }

    /// SKILL.md as written.
    pub fn skill_md(&self) -> &Bytes {
        &self.loaded.manifest.skill_md
    }

    /// The files other than SKILL.md, sorted by path.
    pub fn files(&self) -> &[FileInfo] {
        &self.loaded.manifest.files
    }

    /// The name of the layer that it came from.
    pub fn layer(&self) -> &str {
        self.candidate.layer()
    }

    /// Where it lies in that layer.
    pub fn candidate(&self) -> &Candidate {
        &self.candidate
    }

    /// The revision, which a write can [expect](crate::backend::Expect).
    pub fn revision(&self) -> &Revision {
        &self.loaded.manifest.revision
    }

    /// What was wrong with the skill without costing it, such as an entry that is not valid YAML.
    pub fn warnings(&self) -> &[Error] {
        &self.loaded.warnings
    }

    /// One file's exact bytes at this revision, or else an error of the kind [`ErrorKind::Changed`].
    pub async fn read(&self, path: &str) -> Result<Bytes> {
        let path = path.strip_prefix("./").unwrap_or(path);
        let files = self.files();
        let exact = files.binary_search_by(|file| file.path.as_str().cmp(path)).ok();
        // People and models type NFC, and macOS has saved names in NFD.
        match exact.or_else(|| files.iter().position(|file| file.path.as_str().nfc().eq(path.nfc()))) {
            Some(index) => self.source().read(FileRef { skill: self, index }).await,
            None if is_skill_md(path) => Ok(self.skill_md().clone()),
            None => {
                let message = format!("the skill `{}` has no file `{path}`", self.name());
                Err(self.source().error(ErrorKind::NotFound, message))
            }
        }
    }

    /// The whole skill in memory.
    pub async fn package(&self) -> Result<Package> {
        Self::packages(std::slice::from_ref(self)).await.swap_remove(0)
    }

    /// [`package`](Self::package) for many skills, in bulk, with one result for each, in order.
    pub async fn packages(skills: &[Self]) -> Vec<Result<Package>> {
        let to_file =
            |file: &FileInfo, bytes| File { path: file.path.clone(), bytes, executable: file.executable };
        let files = Self::map_files(skills, |_| None, to_file).await;
        let package = |(skill, files): (&Self, Result<Vec<File>>)| {
            let folder_name = &skill.candidate.0.entry.place().folder_name;
            Ok(Package::new(folder_name, skill.skill_md().clone()).with_files(files?))
        };
        skills.iter().zip(files).map(package).collect()
    }

    /// The skill's [`Digest`]. This reads the files whose SHA-256 the source does not know.
    pub async fn digest(&self) -> Result<Digest> {
        match self.loaded.derived.digest.get() {
            Some(digest) => Ok(*digest),
            None => Self::digests(std::slice::from_ref(self)).await.swap_remove(0),
        }
    }

    /// [`digest`](Self::digest) for many skills, in bulk, with one result for each, in order.
    pub async fn digests(skills: &[Self]) -> Vec<Result<Digest>> {
        let known: Vec<Option<Digest>> =
            skills.iter().map(|it| it.loaded.derived.digest.get().copied()).collect();
        let unknown: Vec<Self> = missing(&known).into_iter().map(|at| skills[at].clone()).collect();
        let digest = |(skill, sums): (&Self, Result<Vec<Digest>>)| {
            let files =
                skill.files().iter().zip(sums?).map(|(file, sum)| (file.path.as_str(), file.executable, sum));
            Ok(*skill.loaded.derived.digest.get_or_init(|| Digest::of_skill(skill.skill_md(), files)))
        };
        let mut computed = unknown.iter().zip(Self::file_digests(&unknown).await).map(digest);
        known.into_iter().filter_map(|digest| digest.map(Ok).or_else(|| computed.next())).collect()
    }

    /// Loads skills in bulk and hashes them, with only a batch in memory at a time. Gives what `keep`
    /// makes of each, in order.
    pub(crate) async fn load_digests<T>(
        skills: &[&Candidate],
        keep: fn(Self, Result<Digest>) -> Result<T>,
    ) -> Vec<Result<T>> {
        let mut results = Vec::with_capacity(skills.len());
        for batch in skills.chunks(SKILLS_PER_CALL) {
            let loaded = Self::load_many(batch.to_vec()).await;
            let mut digests =
                Self::digests(&Vec::from_iter(loaded.iter().flatten().cloned())).await.into_iter();
            results.extend(loaded.into_iter().filter_map(|skill| match skill {
                Ok(skill) => Some(keep(skill, digests.next()?)),
                Err(error) => Some(Err(error)),
            }));
        }
        results
    }

    /// For each skill, the SHA-256 of each of its [`files`](Self::files), in bulk and in order.
    pub async fn file_digests(skills: &[Self]) -> Vec<Result<Vec<Digest>>> {
        Self::map_files(skills, |file| file.sha256, |_, bytes| Digest::of(&bytes)).await
    }

    /// The skill as a real folder, so that a host can run its scripts.
    ///
    /// A skill that lies in a folder gives that folder. Any other is written to the cache once for
    /// each digest, and stays while this skill or a snapshot that lists it lives. Treat it as read-only:
    /// a file that is missing or has another size is written again.
    pub async fn folder(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.loaded.manifest.folder {
            return Ok(folder.clone());
        }
        let (source, digest) = (self.source(), self.digest().await?);
        let skill = self.clone();
        let reserve = source.cx.blocking(move |cx| {
            let lease = cx.disk.lease(format!("folders/{digest}"))?;
            let path = lease.path().to_owned();
            skill.candidate.keep(lease);
            Ok((folder::holds(&path, &skill.loaded.manifest), path))
        });
        let (is_whole, path) = source.call(reserve).await?;
        if is_whole {
            return Ok(path);
        }
        let (package, size) = (self.package().await?, self.size());
        let write = source.cx.blocking(move |cx| {
            if path.is_dir() { folder::repair(&package, &path) } else { folder::create(&package, &path) }?;
            cx.disk.tidy(size);
            Ok(path)
        });
        source.call(write).await
    }

    /// The bytes in all of its files.
    pub fn size(&self) -> u64 {
        self.files().iter().fold(self.skill_md().len() as u64, |sum, file| sum.saturating_add(file.size))
    }

    pub(crate) fn source(&self) -> &Source {
        self.candidate.source()
    }

    /// A value for each file of each skill: the one that is `known`, or else one made `from_bytes`.
    async fn map_files<T: Send + 'static>(
        skills: &[Self],
        known: fn(&FileInfo) -> Option<T>,
        from_bytes: fn(&FileInfo, Bytes) -> T,
    ) -> Vec<Result<Vec<T>>> {
        let all = skills.iter().flat_map(FileRef::all_of);
        let mut unknown: Vec<FileRef> = all.filter(|file| known(file.info()).is_none()).collect();
        unknown.sort_by_key(|file| std::ptr::from_ref(file.skill.source()).addr());

        let mut made = std::collections::HashMap::new();
        let key = |file: &FileRef| (std::ptr::from_ref(file.skill).addr(), file.index);
        for batch in batches(&unknown) {
            let read = batch[0].skill.source().read_many(batch).await;
            let size = read.iter().flatten().map(Bytes::len).sum();
            let read: Vec<_> = batch.iter().map(|file| (key(file), file.info().clone())).zip(read).collect();
            let convert = move |((key, file), bytes): (_, Result<Bytes>)| {
                (key, bytes.map(|bytes| from_bytes(&file, bytes)))
            };
            made.extend(hashing(size, move || read.into_iter().map(convert).collect::<Vec<_>>()).await);
        }
        let mut value = |file: FileRef| known(file.info()).map(Ok).or_else(|| made.remove(&key(&file)));
        skills.iter().map(|skill| FileRef::all_of(skill).filter_map(&mut value).collect()).collect()
    }
}

impl fmt::Debug for Skill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skill")
            .field("name", &self.name())
            .field("layer", &self.layer())
            .field("revision", self.revision())
            .finish_non_exhaustive()
    }
}
