//! Turning a write into the configs that it needs, before any of them is published.

use bytes::Bytes;
use skillstack_core::{
    Digest, Error, ErrorKind, Limits, Package, Result, SKILL_MD,
    backend::{Alphabet, Change, Context, Expect, Key, Revision, Write, unescape_name},
};

use super::{
    NacosRepository,
    group::Config,
    head::{Head, Line, check_writable},
    parts::{Blob, Series, new_generation},
    read::index_of,
};

/// A head may be this long whatever the size of a part. It fits Nacos's capacity check.
const HEAD_BYTES: usize = 72 << 10;

/// What a write leaves behind. Its head does not name the one before it yet.
pub(super) struct Plan {
    pub(super) generation: String,
    pub(super) parts: Vec<(String, Bytes)>,
    pub(super) head: Head,
}

/// A skill to store.
struct Target {
    package: Package,
    /// Files that are stored already, in place of the package's.
    kept: Option<Blob>,
}

/// The revision of a head, unless it only marks a removal.
pub(super) fn revision_of(config: Option<&Config>) -> Option<Revision> {
    let is_removed = |config: &&Config| Head::parse(&config.content).is_ok_and(|head| head.line.removed);
    config.filter(|config| !is_removed(config)).map(|config| Revision::new(&config.md5))
}

impl NacosRepository {
    /// Checks a write against the current head. `None` if it would change nothing.
    pub(super) async fn plan(
        &self,
        write: &Write,
        current: Option<&Config>,
        cx: &Context,
    ) -> Result<Option<Plan>> {
        current.map_or(Ok(()), |config| check_writable(&config.content))?;
        write.check_expectation(revision_of(current).as_ref())?;
        let (key, generation) = (write.key.clone(), new_generation(write.key.as_str()));
        let head = current.map_or_else(|| Ok(Head::default()), |config| Head::parse(&config.content));
        let mut target = match &write.change {
            Change::Remove => {
                let head = Head { line: Line { removed: true, ..Line::default() }, ..Head::default() };
                return Ok(Some(Plan { generation, parts: Vec::new(), head }));
            }
            Change::Replace(package) => {
                write.check_change(0, &[], cx.limits())?;
                Target { package: package.clone(), kept: None }
            }
            Change::Restore(revision) => self.restored(&key, revision, current, cx).await?,
            Change::PutFile(_) | Change::DeleteFile(_) => {
                self.edited(write, head.as_ref().map_err(Error::clone)?, cx).await?
            }
        };
        if let (Ok(head), Expect::Revision(_)) = (&head, &write.expect) {
            if target.kept.is_none() && self.has_files(&key, head, &target.package, cx).await {
                target.kept.clone_from(&head.line.files);
            }
            let has_new_files = target.kept.is_none() && !target.package.files().is_empty();
            if !has_new_files
                && target.kept == head.line.files
                && target.package.folder_name() == folder_name(&key, head)
                && self.skill_md(head, cx).await.is_ok_and(|bytes| bytes == target.package.skill_md())
            {
                return Ok(None);
            }
        }
        let (part_bytes, limits) = (self.part_bytes, *cx.limits());
        Ok(Some(blocking::unblock(move || lay_out(&key, generation, target, part_bytes, &limits)).await))
    }

    /// Whether the head has just these files, undamaged: publishing a skill again repairs it.
    async fn has_files(&self, key: &Key, head: &Head, package: &Package, cx: &Context) -> bool {
        let (Some(index), files) = (&head.line.files, package.files().to_vec()) else { return false };
        if blocking::unblock(move || Digest::of(&index_of(&files))).await != index.sha256 {
            return false;
        }
        match self.manifest_with(key, "", Bytes::new(), Some(index), cx).await {
            Ok(manifest) => self.files_of(&manifest, None, cx).await.is_ok(),
            Err(_) => false,
        }
    }

    /// The skill with one file put or deleted.
    async fn edited(&self, write: &Write, head: &Head, cx: &Context) -> Result<Target> {
        let (put, path) = match &write.change {
            Change::PutFile(file) => (Some(file.clone()), Some(&file.path)),
            Change::DeleteFile(path) => (None, Some(path)),
            _ => (None, None),
        };
        let index = head.line.files.as_ref();
        let manifest = self.manifest_with(&write.key, "", Bytes::new(), index, cx).await?;
        let folder = folder_name(&write.key, head);
        if let Some(file) = put.as_ref().filter(|file| file.path.as_str() == SKILL_MD) {
            write.check_change(0, &manifest.files, cx.limits())?;
            return Ok(Target { package: Package::new(folder, file.bytes.clone()), kept: index.cloned() });
        }
        let skill_md = self.skill_md(head, cx).await?;
        write.check_change(skill_md.len() as u64, &manifest.files, cx.limits())?;
        let others = self.files_of(&manifest, path, cx).await?;
        let package = Package::new(folder, skill_md).with_files(others.into_iter().chain(put));
        Ok(Target { package, kept: None })
    }

    /// An earlier state. It is stored anew, because a clean-up may be freeing its parts right now.
    async fn restored(
        &self,
        key: &Key,
        revision: &Revision,
        current: Option<&Config>,
        cx: &Context,
    ) -> Result<Target> {
        let earlier = match current.filter(|config| config.md5 == revision.as_str()) {
            Some(current) => Some(current.clone()),
            None => self.find_in_history(key, current, revision).await?,
        };
        let missing = || Error::new(ErrorKind::NotFound, format!("the history has no revision {revision}"));
        let head = Head::parse(&earlier.ok_or_else(missing)?.content)?;
        let manifest = self.manifest(key, revision.as_str(), &head, cx).await?;
        let files = self.files_of(&manifest, None, cx).await?;
        Ok(Target {
            package: Package::new(folder_name(key, &head), manifest.skill_md).with_files(files),
            kept: None,
        })
    }
}

fn folder_name(key: &Key, head: &Head) -> String {
    head.line.folder.clone().unwrap_or_else(|| unescape_name(key.as_str(), Alphabet::Ascii).into_owned())
}

fn lay_out(key: &Key, generation: String, target: Target, part_bytes: usize, limits: &Limits) -> Plan {
    let Target { package, kept } = target;
    let mut parts = Vec::new();
    let mut head = Head::new(package.skill_md(), part_bytes.max(HEAD_BYTES), limits, || {
        let blob = Blob::new(&generation, part_bytes, package.skill_md());
        parts = blob.cut(Series::SkillMd, package.skill_md());
        blob
    });
    head.line.files = kept;
    if head.line.files.is_none() && !package.files().is_empty() {
        let index = index_of(package.files());
        let joined = package.files().iter().map(|file| &*file.bytes).collect::<Vec<_>>().concat();
        let mut blob = Blob::new(&generation, part_bytes, &index);
        parts.extend(blob.cut(Series::Files, &joined.into()));
        parts.extend(blob.hold_or_cut(Series::Index, &index));
        head.line.files = Some(blob);
    }
    if folder_name(key, &head) != package.folder_name() {
        head.line.folder = Some(package.folder_name().to_owned());
    }
    Plan { generation, parts, head }
}
