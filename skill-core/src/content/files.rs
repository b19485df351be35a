//! Reading the files of loaded skills.

use bytes::Bytes;
use tracing::Instrument;

use super::{OfflineCopy, Source, copying::excuse, memory::Cached, missing};
use crate::{
    Digest, Error, ErrorKind, Limit, Result, Skill,
    backend::{FileInfo, Manifest},
};

const FILES_PER_CALL: usize = 1000;
const BYTES_PER_CALL: u64 = 32 << 20;
/// Up to this many bytes are hashed on the runtime's own thread, in well under a millisecond.
const HASHED_IN_PLACE: usize = 64 << 10;

/// One file of a loaded skill.
#[derive(Clone, Copy)]
pub(crate) struct FileRef<'a> {
    pub(crate) skill: &'a Skill,
    pub(crate) index: usize,
}

impl<'a> FileRef<'a> {
    pub(crate) fn all_of(skill: &'a Skill) -> impl Iterator<Item = Self> {
        (0..skill.files().len()).map(move |index| Self { skill, index })
    }

    pub(crate) fn info(&self) -> &'a FileInfo {
        &self.skill.files()[self.index]
    }

    /// A manifest that the backend itself made for this revision, if there is one yet.
    fn readable_manifest(&self) -> Option<&'a Manifest> {
        let loaded = &self.skill.loaded;
        loaded.reloaded.as_ref().map_or(Some(&loaded.manifest), |reloaded| reloaded.get())
    }

    fn locate(&self, error: Error) -> Error {
        let skill = self.skill.candidate();
        let folder = skill.path().rsplit_once('/').map(|(folder, _)| folder);
        let path = match folder {
            Some(folder) => format!("{folder}/{}", self.info().path),
            None if crate::path::is_skill_md(skill.path()) => self.info().path.to_string(),
            None => format!("{}/{}", skill.path(), self.info().path),
        };
        error.in_layer(skill.layer()).at_path(path)
    }
}

/// Cuts files into runs that one call to one backend can read.
pub(crate) fn batches<'a, 'f>(files: &'a [FileRef<'f>]) -> Vec<&'a [FileRef<'f>]> {
    let (mut count, mut bytes) = (0, 0_u64);
    let continues = |last: &FileRef, next: &FileRef| {
        (count, bytes) = (count + 1, bytes.saturating_add(last.info().size));
        let fits = count < FILES_PER_CALL && bytes < BYTES_PER_CALL;
        let continues = fits && std::ptr::eq(last.skill.source(), next.skill.source());
        if !continues {
            (count, bytes) = (0, 0);
        }
        continues
    };
    files.chunk_by(continues).collect()
}

impl Source {
    pub(crate) async fn read(&self, file: FileRef<'_>) -> Result<Bytes> {
        let skill = file.skill.candidate();
        let key = (skill.0.serial, Some(file.index));
        if skill.is_cacheable()
            && let Some(Cached::File(bytes)) = self.memory.get(key).await
        {
            self.memory_hits.increment(1);
            return Ok(bytes);
        }
        let fetch = Box::pin(async { self.read_many(&[file]).await.swap_remove(0) });
        if !skill.is_cacheable() {
            return fetch.await;
        }
        // A copy, because a slice of a backend's larger buffer would hold more than it weighs.
        let fetch = async { fetch.await.map(|bytes| Cached::File(Bytes::copy_from_slice(&bytes))) };
        match Box::pin(self.memory.get_or(key, fetch)).await? {
            Cached::File(bytes) => Ok(bytes),
            Cached::Skill(_) => unreachable!("a key with a file holds a file"),
        }
    }

    /// Reads one of [`batches`]. It goes past the cache in memory, which a bulk read would only flush.
    pub(crate) async fn read_many(&self, files: &[FileRef<'_>]) -> Vec<Result<Bytes>> {
        let (results, stored) = self.read_and_copy(files).await;
        excuse(stored);
        results
    }

    /// Also gives whether the offline copy took the files that it lacked.
    async fn read_and_copy(&self, files: &[FileRef<'_>]) -> (Vec<Result<Bytes>>, Result<()>) {
        let wanted = files.iter().map(|file| (file.skill.candidate().clone(), file.index)).collect();
        let copies = self.read_copy(wanted, OfflineCopy::file).await;
        self.count_fetches("file", "copy", copies.iter().flatten().count());
        let mut results: Vec<Option<Result<Bytes>>> = (files.iter().zip(copies))
            .map(|(file, copy)| {
                self.cx.limits.check(Limit::FileBytes, file.info().size).map(|()| copy).transpose()
            })
            .collect();

        self.reload_manifests(files, &mut results).await;
        let missing = missing(&results);
        let fetched = self.fetch_files(&missing.iter().map(|&at| files[at]).collect::<Vec<_>>()).await;
        let mut new = Vec::new();
        for (at, result) in missing.into_iter().zip(fetched) {
            let skill = files[at].skill.candidate();
            match &result {
                Ok(bytes) => new.push((skill.clone(), (files[at].index, bytes.clone()))),
                // The manifest may be at fault, so the next load asks for it again.
                Err(_) => self.memory.forget((skill.0.serial, None)).await,
            }
            results[at] = Some(result);
        }
        let stored =
            self.write_copy(new, |copy, skill, (index, bytes)| copy.store_file(skill, *index, bytes)).await;
        let located = |(result, file): (Result<Bytes>, &FileRef)| result.map_err(|error| file.locate(error));
        (results.into_iter().flatten().zip(files).map(located).collect(), stored)
    }

    /// Makes sure that the offline copy holds these skills whole. Gives the reasons why some are not.
    pub(crate) async fn store(&self, skills: &[Skill]) -> Result<Vec<Error>> {
        let manifests =
            skills.iter().map(|skill| (skill.candidate().clone(), skill.loaded.clone())).collect();
        self.write_copy(manifests, |copy, skill, loaded| match copy.manifest(skill) {
            Some(_) => Ok(()),
            None => copy.store_manifest(skill, &loaded.manifest),
        })
        .await?;

        let mut failures = Vec::new();
        let files: Vec<FileRef> = skills.iter().flat_map(FileRef::all_of).collect();
        for batch in batches(&files) {
            let (results, stored) = self.read_and_copy(batch).await;
            stored?;
            failures.extend(results.into_iter().filter_map(Result::err));
        }
        Ok(failures)
    }

    /// Gets the backend's own manifest for each file that is still missing, or fails that file.
    async fn reload_manifests(&self, files: &[FileRef<'_>], results: &mut [Option<Result<Bytes>>]) {
        let mut lacking = missing(results);
        lacking.retain(|&at| files[at].readable_manifest().is_none());
        let by_skill: Vec<&[usize]> =
            lacking.chunk_by(|&a, &b| std::ptr::eq(files[a].skill, files[b].skill)).collect();
        let skills: Vec<_> = by_skill.iter().map(|group| files[group[0]].skill.candidate()).collect();
        for (group, manifest) in by_skill.iter().zip(self.manifests(&skills).await) {
            let skill = files[group[0]].skill;
            match (manifest, &skill.loaded.reloaded) {
                (Ok(manifest), Some(reloaded)) => {
                    let _ = reloaded.set(manifest);
                    // The cache weighs an item only as it goes in.
                    let weighed_anew = Cached::Skill(skill.loaded.clone());
                    self.memory.insert((skill.candidate().serial(), None), weighed_anew).await;
                }
                (Ok(_), None) => {}
                (Err(error), _) => group.iter().for_each(|&at| results[at] = Some(Err(error.clone()))),
            }
        }
    }

    async fn fetch_files(&self, files: &[FileRef<'_>]) -> Vec<Result<Bytes>> {
        let wanted: Vec<(&Manifest, &FileInfo)> = files
            .iter()
            .map(|file| (file.readable_manifest().unwrap_or(&file.skill.loaded.manifest), file.info()))
            .collect();
        if wanted.is_empty() {
            return Vec::new();
        }
        self.count_fetches("file", "source", files.len());
        let call = async {
            match wanted[..] {
                [(manifest, file)] => vec![self.repository.read(manifest, file, &self.cx).await],
                _ => self.repository.read_many(&wanted, &self.cx).await,
            }
        };
        let span = tracing::debug_span!("read", layer = self.name, files = files.len());
        let results = self.call_many(files.len(), call).instrument(span).await;

        let expected: Vec<_> =
            files.iter().map(|file| (file.info().clone(), file.skill.candidate().is_cacheable())).collect();
        let hashed = results.iter().zip(&expected).filter(|(_, (file, _))| file.sha256.is_some());
        let hashed: usize = hashed.filter_map(|(result, _)| result.as_ref().ok()).map(Bytes::len).sum();
        let verify_all = move || {
            let pairs = results.into_iter().zip(expected);
            pairs.map(|(result, (file, is_fixed))| verify(result?, &file, is_fixed)).collect()
        };
        hashing(hashed, verify_all).await
    }
}

/// Does work that hashes this many bytes, off the runtime unless they are few.
pub(crate) async fn hashing<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes <= HASHED_IN_PLACE { work() } else { blocking::unblock(work).await }
}

/// `is_fixed`: whether the source promises that a listed revision never changes.
fn verify(bytes: Bytes, file: &FileInfo, is_fixed: bool) -> Result<Bytes> {
    if bytes.len() as u64 == file.size && file.sha256.is_none_or(|sha256| sha256 == Digest::of(&bytes)) {
        Ok(bytes)
    } else if is_fixed {
        Err(Error::new(
            ErrorKind::Damaged,
            "the stored file is not what its skill lists; restore or publish the skill again",
        ))
    } else {
        Err(Error::new(
            ErrorKind::Changed,
            "the file has changed since its skill was loaded; load the skill again",
        ))
    }
}
