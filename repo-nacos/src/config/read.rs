//! Loading a skill and reading its files.

use std::{collections::HashMap, ops::Range};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skillstack_core::{
    Digest, Error, ErrorKind, File, FilePath, Result,
    backend::{Context, Entry, FileInfo, Handle, Key, Limit, Manifest, Revision},
};

use super::{
    NacosRepository, damaged,
    group::Config,
    head::Head,
    head_id,
    parts::{Blob, Piece, Series, join},
};

/// More than a list needs for a file whose path has 16 folders, each with a name of the greatest length.
const LISTED_BYTES_PER_FILE: u64 = 18 * 256;

/// The stored list of a skill's files, in the order in which their bytes are joined.
#[derive(Serialize, Deserialize)]
struct Index {
    files: Vec<Indexed>,
}

#[derive(Serialize, Deserialize)]
struct Indexed {
    path: FilePath,
    size: u64,
    sha256: Digest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    executable: bool,
}

/// The stored list for these files.
pub(super) fn index_of(files: &[File]) -> Bytes {
    let indexed = |File { path, bytes, executable }: &File| Indexed {
        path: path.clone(),
        size: bytes.len() as u64,
        sha256: Digest::of(bytes),
        executable: *executable,
    };
    serde_json::to_vec(&Index { files: files.iter().map(indexed).collect() }).unwrap_or_default().into()
}

/// Where each file lies among the joined bytes.
type Ranges = HashMap<FilePath, Range<u64>>;

pub(super) fn parse_index(bytes: &[u8]) -> Result<(Vec<FileInfo>, Ranges)> {
    let garbled = || damaged("the list of files is garbled");
    let listed: Index = serde_json::from_slice(bytes).map_err(|_| garbled())?;
    let (mut files, mut ranges, mut start) = (Vec::new(), HashMap::new(), 0_u64);
    for Indexed { path, size, sha256, executable } in listed.files {
        let end = start.checked_add(size).ok_or_else(garbled)?;
        if path.is_skill_md() || ranges.insert(path.clone(), start..end).is_some() {
            return Err(damaged("the list of files names one twice"));
        }
        files.push(FileInfo { path, size, executable, sha256: Some(sha256) });
        start = end;
    }
    Ok((files, ranges))
}

/// What a manifest carries for `read`.
struct Locations {
    index: Blob,
    ranges: Ranges,
}

impl NacosRepository {
    pub(super) async fn load_entry(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        let (key, md5) = (entry.key(), entry.stamp().as_str());
        let loaded = match entry.handle().get::<Head>() {
            Some(head) => self.manifest(key, md5, head, cx).await,
            None => {
                let config = self.head_at(key, md5).await?.ok_or_else(|| changed(key))?;
                self.manifest(key, md5, &Head::parse(&config.content).map_err(at(key))?, cx).await
            }
        };
        match loaded {
            Err(error) if error.kind() == ErrorKind::Damaged => Err(self.blame(key, md5, error).await),
            loaded => loaded.map_err(at(key)),
        }
    }

    /// The head at `key`, if it has this MD5.
    async fn head_at(&self, key: &Key, md5: &str) -> Result<Option<Config>> {
        let id = head_id(key);
        let has_md5 = |config: &Config| config.md5 == md5;
        match self.heads.stored(&id).await {
            Err(error) if error.kind() == ErrorKind::Denied => {
                Ok(self.heads.cached(&id).await?.map(Config::from).filter(has_md5))
            }
            stored => Ok(stored?.filter(has_md5)),
        }
    }

    /// Parts that a skill has left behind may be freed, which is no damage.
    async fn blame(&self, key: &Key, md5: &str, damage: Error) -> Error {
        match self.head_at(key, md5).await {
            Ok(Some(_)) => at(key)(damage),
            Ok(None) => changed(key),
            Err(error) => error,
        }
    }

    pub(super) async fn skill_md(&self, head: &Head, cx: &Context) -> Result<Bytes> {
        let exact = head.line.exact.as_ref().map(|exact| &exact.bytes);
        cx.limits().check(Limit::SkillMdBytes, exact.map_or(head.text.len() as u64, |blob| blob.size))?;
        match exact {
            Some(blob) => self.blob(blob, Series::SkillMd).await,
            None => Ok(head.text.clone()),
        }
    }

    pub(super) async fn manifest(&self, key: &Key, md5: &str, head: &Head, cx: &Context) -> Result<Manifest> {
        let skill_md = self.skill_md(head, cx).await?;
        self.manifest_with(key, md5, skill_md, head.line.files.as_ref(), cx).await
    }

    /// The manifest of a SKILL.md with the files that `index` lists.
    pub(super) async fn manifest_with(
        &self,
        key: &Key,
        md5: &str,
        skill_md: Bytes,
        index: Option<&Blob>,
        cx: &Context,
    ) -> Result<Manifest> {
        cx.limits().check(Limit::SkillFiles, index.map_or(0, |index| index.size / LISTED_BYTES_PER_FILE))?;
        let (mut files, mut handle) = (Vec::new(), Handle::default());
        if let Some(index) = index {
            // However low the limit on files is set, a list of ordinary size is read.
            cx.limits().check(Limit::SkillBytes, index.size.saturating_sub(1 << 20))?;
            let ranges;
            (files, ranges) = parse_index(&self.blob(index, Series::Index).await?)?;
            handle = Handle::new(Locations { index: index.clone(), ranges });
        }
        cx.limits().check_skill(skill_md.len() as u64, files.iter().map(|file| (&file.path, file.size)))?;
        Ok(Manifest::new(key.clone(), Revision::new(md5), skill_md, files).with_handle(handle))
    }

    /// Reads files, and tells a skill that has moved on from one that is damaged.
    pub(super) async fn read_files(
        &self,
        files: &[(&Manifest, &FileInfo)],
        cx: &Context,
    ) -> Vec<Result<Bytes>> {
        let mut results = self.fetch_files(files, cx).await;
        let mut verdicts: HashMap<_, Error> = HashMap::new();
        for ((manifest, _), result) in files.iter().zip(&mut results) {
            let Err(error) = result else { continue };
            if error.kind() == ErrorKind::Damaged {
                let skill = (&manifest.key, manifest.revision.as_str());
                let verdict = match verdicts.get(&skill) {
                    Some(verdict) => verdict.clone(),
                    None => self.blame(skill.0, skill.1, error.clone()).await,
                };
                *error = verdicts.entry(skill).or_insert(verdict).clone();
            }
        }
        results
    }

    /// The files of a manifest, but for the one at `except`.
    pub(super) async fn files_of(
        &self,
        manifest: &Manifest,
        except: Option<&FilePath>,
        cx: &Context,
    ) -> Result<Vec<File>> {
        let wanted: Vec<_> = manifest
            .files
            .iter()
            .filter(|file| Some(&file.path) != except)
            .map(|file| (manifest, file))
            .collect();
        let read = wanted.iter().zip(self.fetch_files(&wanted, cx).await);
        read.map(|((_, file), bytes)| {
            Ok(File { path: file.path.clone(), bytes: bytes?, executable: file.executable })
        })
        .collect()
    }

    async fn fetch_files(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        let plans: Vec<Result<_>> =
            files.iter().map(|(manifest, file)| Ok((pieces_of(manifest, file, cx)?, file.sha256))).collect();
        let fetched = self.fetch(plans.iter().flatten().flat_map(|(pieces, _)| pieces).collect()).await;
        blocking::unblock(move || {
            let file =
                |(pieces, sha256): (Vec<_>, _)| join(pieces.iter().map(|piece| fetched.get(piece)), sha256);
            plans.into_iter().map(|plan| plan.and_then(file)).collect()
        })
        .await
    }
}

fn pieces_of(manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Vec<Piece>> {
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no file `{}`", file.path));
    let locations = manifest.handle.get::<Locations>().ok_or_else(missing)?;
    let range = locations.ranges.get(&file.path).ok_or_else(missing)?;
    cx.limits()
        .check(Limit::FileBytes, range.end - range.start)
        .map_err(|error| error.at_path(file.path.as_str()))?;
    locations.index.locate(Series::Files, range.clone())
}

fn changed(key: &Key) -> Error {
    at(key)(Error::new(ErrorKind::Changed, "the skill has changed since it was listed"))
}

/// Names a skill's head in an error.
pub(super) fn at(key: &Key) -> impl Fn(Error) -> Error {
    move |error| error.at_path(head_id(key))
}
