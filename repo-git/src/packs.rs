//! Makes packs without a server: from a local repository, and from the mirror's own small packs.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use git2::{ObjectFormat, ObjectType, Oid, PackBuilder, Repository};
use skillstack_core::{
    Error, Limits, Result,
    backend::{remove_cached, replace_cached},
};

use crate::{
    failure::in_mirror,
    mirror::{Locked, create_folder},
    objects::{LEFT_OUT, Objects, check_structure_size},
    scratch::{Holds, Scratch},
};

/// Each fetch adds a pack, and each pack is an open file in every process that reads it.
const MOST_PACKS: usize = 16;
/// So many of the largest are left alone, which keeps a merge cheap.
const PACKS_KEPT: usize = 4;

/// The packs in a folder of objects, by their indexes, sorted.
pub(crate) fn list(objects: &Path) -> Vec<PathBuf> {
    let mut packs: Vec<_> =
        files(objects).filter(|path| path.extension().is_some_and(|it| it == "idx")).collect();
    packs.sort();
    packs
}

fn files(objects: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(objects.join("pack")).into_iter().flatten().flatten().map(|file| file.path())
}

/// Removes these packs, and any that a killed process left without its index.
pub(crate) fn remove(locked: &Locked<'_>, packs: &[PathBuf]) {
    for index in packs {
        let _ = remove_cached(index);
    }
    for file in files(&locked.mirror.objects_folder()).filter(|file| !file.with_extension("idx").exists()) {
        let _ = remove_cached(&file);
    }
}

/// Merges the small packs into one, if there are too many.
pub(crate) fn merge(locked: &Locked<'_>, format: ObjectFormat, limits: &Limits) -> Result<()> {
    let mut packs = list(&locked.mirror.objects_folder());
    if packs.len() <= MOST_PACKS {
        return Ok(());
    }
    packs.sort_by_cached_key(|index| fs::metadata(index.with_extension("pack")).map_or(0, |it| it.len()));
    packs.truncate(packs.len() - PACKS_KEPT);

    let scratch = Scratch::new(locked, format, Holds::Commits(&[]))?;
    let mut packer = Packer::new(&scratch.repository, locked, limits)?;
    for id in ids_in(&packs, &scratch.objects_folder().join("merging"), format)? {
        packer.add(id, None)?;
    }
    packer.write(&scratch)?;
    scratch.keep_packs()?;
    remove(locked, &packs);
    Ok(())
}

/// libgit2 lists the objects of a whole folder only, so the packs get one of their own.
fn ids_in(packs: &[PathBuf], folder: &Path, format: ObjectFormat) -> Result<Vec<Oid>> {
    create_folder(&folder.join("pack"))?;
    for file in packs.iter().flat_map(|index| [index.clone(), index.with_extension("pack")]) {
        let copy = folder.join("pack").join(file.file_name().unwrap_or_default());
        fs::copy(&file, copy).map_err(|error| Error::io(&file, &error))?;
    }
    let mut ids = Vec::new();
    let listed = Objects::open(folder, format)?.odb().foreach(|&id| {
        ids.push(id);
        true
    });
    listed.map(|()| ids).map_err(in_mirror)
}

/// Gathers objects into one pack.
pub(crate) struct Packer<'a> {
    source: &'a Repository,
    builder: PackBuilder<'a>,
    seen: HashSet<Oid>,
    left_out: PathBuf,
    largest_blob: u64,
}

impl<'a> Packer<'a> {
    pub fn new(source: &'a Repository, locked: &Locked<'_>, limits: &Limits) -> Result<Self> {
        let mut builder = source.packbuilder().map_err(in_mirror)?;
        builder.set_threads(0);
        let left_out = locked.mirror.objects_folder().join(LEFT_OUT);
        let largest_blob = limits.file_bytes.max(limits.skill_md_bytes).max(Limits::default().file_bytes);
        Ok(Self { source, builder, seen: HashSet::new(), left_out, largest_blob })
    }

    /// Adds a commit with its trees and blobs, less what `held` has.
    pub fn add_commit(&mut self, id: Oid, held: Option<&Objects>) -> Result<()> {
        check_structure_size(id, self.header(id)?.0)?;
        let commit =
            self.source.find_object(id, None).and_then(|it| it.peel_to_commit()).map_err(in_mirror)?;
        let mut pending = vec![(id, None, false), (commit.id(), None, false), (commit.tree_id(), None, true)];
        while let Some((id, name, is_tree)) = pending.pop() {
            if !self.seen.insert(id) || held.is_some_and(|objects| objects.has(id)) {
                continue;
            }
            self.add(id, Option::<String>::as_deref(&name))?;
            if is_tree {
                let tree = self.source.find_tree(id).map_err(in_mirror)?;
                for entry in tree.iter().filter(|entry| entry.kind() != Some(ObjectType::Commit)) {
                    let name = entry.name().ok().map(String::from);
                    pending.push((entry.id(), name, entry.kind() == Some(ObjectType::Tree)));
                }
            }
        }
        Ok(())
    }

    /// Packing a blob means holding it in memory, so one that could never be served is only noted.
    fn add(&mut self, id: Oid, name: Option<&str>) -> Result<()> {
        match self.header(id)? {
            (size, ObjectType::Blob) if size as u64 > self.largest_blob => {
                return replace_cached(&self.left_out.join(id.to_string()), size.to_string().as_bytes());
            }
            (_, ObjectType::Blob) => {}
            (size, _) => check_structure_size(id, size)?,
        }
        self.builder.insert_object(id, name).map_err(in_mirror)
    }

    fn header(&self, id: Oid) -> Result<(usize, ObjectType)> {
        self.source.odb().and_then(|odb| odb.read_header(id)).map_err(in_mirror)
    }

    pub fn write(mut self, into: &Scratch<'_>) -> Result<()> {
        if self.builder.object_count() == 0 {
            return Ok(());
        }
        self.builder.write(&into.objects_folder().join("pack"), 0).map_err(in_mirror)
    }
}
