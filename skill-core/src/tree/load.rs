//! Loading a skill and reading its files.

use std::{io::Read, path::PathBuf};

use bytes::Bytes;

use super::{
    Source, Tree,
    source::{join, read_error},
};
use crate::{
    Error, ErrorKind, File, Limit, Package, Result,
    backend::{Entry, FileInfo, Handle, Key, Manifest, Revision, Stamp},
};

/// The handle of a manifest: a node for each of its files, in order.
struct Nodes<Node>(Vec<(FileInfo, Node)>);

impl<T: Tree> Source<T> {
    /// The manifest of a listed skill. Fails as `Changed` if it is gone, or not at its whole stamp.
    pub fn load(&self, entry: &Entry) -> Result<Manifest> {
        let manifest = self.manifest(entry.key())?;
        match (manifest, entry.stamp()) {
            (Some(manifest), Stamp::SkillMd(_)) => Ok(manifest),
            (Some(manifest), Stamp::Whole(stamp)) if stamp == manifest.revision.as_str() => Ok(manifest),
            _ => Err(changed().at_path(&entry.place().path)),
        }
    }

    /// The manifest of the skill at `key`, or `None` if there is none.
    pub fn manifest(&self, key: &Key) -> Result<Option<Manifest>> {
        let Some(skill) = self.find(key)? else { return Ok(None) };
        let manifest = (|| {
            let mut walk = self.walk(key.as_str(), &skill)?;
            walk.outcome.clone()?;
            let skill_md = walk.skill_md.clone()?.node;
            let size = self.tree.stat(&skill_md)?.size;
            let revision = Revision::new(walk.revision()?);

            let mut nodes = Vec::with_capacity(walk.files.len());
            for file in std::mem::take(&mut walk.files) {
                match self.tree.stat(&file.target.node) {
                    Ok(stat) => nodes.push((stat.into_info(file.path), file.target.node)),
                    Err(error) => walk.leave_out(file.path.as_str(), error)?,
                }
            }
            self.limits.check_skill(size, nodes.iter().map(|(file, _)| (&file.path, file.size)))?;

            let files = nodes.iter().map(|(file, _)| file.clone()).collect();
            let skill_md = read_whole(&self.tree, &skill_md, size)?;
            let mut manifest = Manifest::new(key.clone(), revision, skill_md, files);
            manifest.warnings = walk.warnings;
            // Only a disk gives absolute paths.
            manifest.folder = Some(skill.folder.path.clone()).filter(|path| path.is_absolute());
            Ok(Some(manifest.with_handle(Handle::new(Nodes(nodes)))))
        })();
        manifest.map_err(|error| vanished_is_changed(error).at_path(join(key.as_str(), &skill.skill_md.0)))
    }

    /// The revision of the skill at `key`, even one that cannot be loaded, or `None` if there is none.
    pub fn revision(&self, key: &Key) -> Result<Option<Revision>> {
        let Some(skill) = self.find(key)? else { return Ok(None) };
        Ok(Some(Revision::new(self.walk(key.as_str(), &skill)?.revision()?)))
    }

    /// Where the skill at `key` really keeps `path`: its folder for `""`, else SKILL.md or another of
    /// its files, with links followed. `None` if the skill has no such file.
    ///
    /// Unlike a [`layout`](Self::layout), it knows files that cannot be served, and asks about none.
    pub fn real_path(&self, key: &Key, path: &str) -> Result<Option<PathBuf>> {
        let Some(skill) = self.find(key)? else { return Ok(None) };
        if path.is_empty() {
            return Ok(Some(skill.folder.path));
        }
        if path == crate::SKILL_MD {
            let (_, own) = skill.skill_md;
            return Ok(Some(self.regular_file(own.clone()).unwrap_or(own).path));
        }
        let files = self.walk(key.as_str(), &skill)?.files;
        Ok(files.into_iter().find(|file| file.path.as_str() == path).map(|file| file.target.path))
    }

    /// One file of a manifest that a source over the same store made.
    pub fn read(&self, manifest: &Manifest, file: &FileInfo) -> Result<Bytes> {
        read(&self.tree, manifest, file)
    }

    /// The whole skill in memory. Fails if one of its files is over the limit.
    pub fn package(&self, manifest: &Manifest) -> Result<Package> {
        let files = manifest.files.iter().map(|file| {
            let path = || join(manifest.key.as_str(), file.path.as_str());
            self.limits.check(Limit::FileBytes, file.size).map_err(|error| error.at_path(path()))?;
            Ok(File {
                path: file.path.clone(),
                bytes: self.read(manifest, file)?,
                executable: file.executable,
            })
        });
        let package = Package::new(self.folder_name(manifest.key.as_str()), manifest.skill_md.clone());
        Ok(package.with_files(files.collect::<Result<Vec<_>>>()?))
    }
}

/// One file of a manifest that a [`Source`] over the same store made. Only [`Tree::open`] is called.
pub fn read<T: Tree>(tree: &T, manifest: &Manifest, file: &FileInfo) -> Result<Bytes> {
    let nodes = manifest.handle.get::<Nodes<T::Node>>().map_or(&[][..], |nodes| &nodes.0);
    let bytes = match nodes.binary_search_by(|(info, _)| info.path.cmp(&file.path)) {
        Ok(at) => read_whole(tree, &nodes[at].1, nodes[at].0.size).map_err(vanished_is_changed),
        Err(_) => Err(Error::new(ErrorKind::NotFound, "the skill has no such file")),
    };
    bytes.map_err(|error| error.at_path(join(manifest.key.as_str(), file.path.as_str())))
}

fn read_whole<T: Tree>(tree: &T, file: &T::Node, size: u64) -> Result<Bytes> {
    // The spare byte lets the reader reach the end, where it may check what it gave.
    let mut bytes = Vec::with_capacity(usize::try_from(size).map_or(0, |size| size.saturating_add(1)));
    tree.open(file)?.take(size.saturating_add(1)).read_to_end(&mut bytes).map_err(read_error)?;
    if bytes.len() as u64 == size { Ok(bytes.into()) } else { Err(changed()) }
}

fn vanished_is_changed(error: Error) -> Error {
    if error.kind() == ErrorKind::NotFound { changed() } else { error }
}

pub(crate) fn changed() -> Error {
    Error::new(ErrorKind::Changed, "the skill has changed since it was listed or loaded; load it again")
}
