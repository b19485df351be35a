//! A commit's files, as the core's discovery reads them.

use std::{
    io::{Cursor, Read},
    sync::Arc,
};

use git2::{OdbObject, Oid};
use skillstack_core::{
    Error, ErrorKind, Limits, Result,
    backend::Listing,
    tree::{Child, Kind, Source, Stat, Tree},
};

use crate::{
    call::Call,
    objects::{Item, Mode, Objects},
    tally::Tally,
};

/// The format's three required lines take 126 bytes or more, and it allows fewer than 1024.
const LFS_POINTER_SIZES: std::ops::Range<u64> = 126..1024;
const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

#[derive(Clone)]
pub(crate) struct GitTree {
    pub objects: Arc<Objects>,
    pub root: Oid,
}

impl GitTree {
    pub fn of_commit(objects: Arc<Objects>, commit: Oid) -> Result<Self> {
        Ok(Self { root: objects.root(commit)?, objects })
    }

    /// Runs `list` on this tree, and cuts it short if it reads the same objects too often.
    pub fn bounded(
        &self,
        limits: &Limits,
        last: Option<&Listing>,
        list: impl Fn(Self, Option<&Listing>) -> Result<Listing>,
    ) -> Result<Listing> {
        let tally = Arc::new(Tally::new(limits));
        let listing = list(self.counted_by(&tally)?, last);
        let objects = match tally.finish() {
            // What was taken over unread has earned no allowance. A tree that opens must also refresh.
            Err(_) if last.is_some() => return self.bounded(limits, None, list),
            objects => objects?,
        };
        tracing::debug!(objects, "listed a git commit");
        listing
    }

    fn counted_by(&self, tally: &Arc<Tally>) -> Result<Self> {
        Ok(Self { objects: Arc::new(self.objects.counted_by(tally.clone())?), root: self.root })
    }

    /// The skills in the subfolder. Fails as `SourceMissing` if it is not there.
    pub fn source(self, call: &Call) -> Result<Source<Self>> {
        Source::new(self, &call.settings.subfolder, call.settings.source_name(), &call.cx)
    }

    pub fn source_if_any(self, call: &Call) -> Result<Option<Source<Self>>> {
        match self.source(call) {
            Err(error) if error.kind() == ErrorKind::SourceMissing => Ok(None),
            source => source.map(Some),
        }
    }
}

impl Tree for GitTree {
    type Node = Item;

    fn root(&self) -> Result<Item> {
        Ok(Item { mode: Mode::Folder, id: self.root })
    }

    fn children(&self, folder: &Item) -> Result<Vec<Child<Item>>> {
        Ok(self.objects.children(folder.id)?.iter().map(|(name, item)| child(name, *item)).collect())
    }

    fn child(&self, folder: &Item, name: &str) -> Result<Option<Child<Item>>> {
        Ok(self.objects.child(folder.id, name)?.map(|item| child(name.as_bytes(), item)))
    }

    fn stat(&self, file: &Item) -> Result<Stat> {
        let size = self.objects.size(file.id)?;
        if LFS_POINTER_SIZES.contains(&size)
            && self.objects.blob(file.id)?.data().starts_with(LFS_POINTER_START)
        {
            let message = "this is a Git LFS pointer, and LFS content is not fetched; commit the file itself";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(Stat { id: file.id.to_string(), size, executable: file.mode == Mode::Executable, sha256: None })
    }

    fn open(&self, file: &Item) -> Result<impl Read> {
        self.objects.blob(file.id).map(Blob).map(Cursor::new)
    }

    fn folder_id(&self, folder: &Item) -> Option<String> {
        Some(folder.id.to_string())
    }

    fn fork(&self) -> Option<Self> {
        Some(Self { objects: Arc::new(self.objects.fork().ok()?), root: self.root })
    }
}

fn child(name: &[u8], item: Item) -> Child<Item> {
    let kind = match item.mode {
        Mode::Folder => Kind::Folder,
        Mode::File | Mode::Executable => Kind::File,
        Mode::Link => Kind::Link,
        Mode::Submodule => {
            Kind::Unserved("this is a submodule, which is not fetched; add its repository as a layer")
        }
    };
    Child::new(name, kind, item)
}

struct Blob<'a>(OdbObject<'a>);

impl AsRef<[u8]> for Blob<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0.data()
    }
}

#[cfg(test)]
mod tests {
    use git2::ObjectFormat;
    use skillstack_core::{File, Package, backend::Context};
    use skillstack_test_support::GitRemote;

    use super::*;

    #[test]
    fn a_listing_reads_no_resource_and_no_unchanged_skill() {
        let skill = |number: usize, version: usize| {
            let text = format!("---\nname: s{number}\ndescription: Version {version}.\n---\n");
            let notes = File::new("notes.md", format!("{number:500}")).unwrap();
            Package::new(format!("s{number}"), text).with_files([notes])
        };
        let (remote, cx) = (GitRemote::empty(), Context::default());
        let list = |skills: &[Package], last: Option<&Listing>| {
            let commit = crate::refs::full_id(&remote.commit_skills(skills)).unwrap();
            let objects = Objects::open(&remote.path().join("objects"), ObjectFormat::Sha1).unwrap();
            let tally = Arc::new(Tally::new(cx.limits()));
            let tree = GitTree::of_commit(objects.into(), commit).unwrap().counted_by(&tally).unwrap();
            (Source::new(tree, "", "", &cx).unwrap().list(last).unwrap(), tally.finish().unwrap())
        };
        let mut skills: Vec<_> = (0..100).map(|number| skill(number, 1)).collect();
        let (first, objects) = list(&skills, None);
        assert_eq!((first.entries().len(), objects), (100, 201), "the root, each folder and each SKILL.md");
        skills[7] = skill(7, 2);
        assert_eq!(list(&skills, Some(&first)).1, 3);
    }
}
