//! A throwaway repository for one transfer.
//!
//! libgit2 decides what to ask for and what to send from a repository's refs and its `shallow` file.
//! Making those afresh for each transfer keeps them small and true, and a process that is killed
//! leaves nothing half done in the mirror itself.

use std::{fs, path::PathBuf};

use git2::{ObjectFormat, Oid, Repository, RepositoryInitOptions};
use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{remove_cached, replace_cached},
};

use crate::{
    failure::{in_mirror, plain},
    mirror::Locked,
    packs,
};

/// What a scratch repository holds at its start.
pub(crate) enum Holds<'a> {
    Nothing,
    /// The mirror's objects, and these commits as ones without history.
    Commits(&'a [Oid]),
    /// The mirror's objects, and this commit with all of its history.
    History(Oid),
}

pub(crate) struct Scratch<'a> {
    pub repository: Repository,
    locked: &'a Locked<'a>,
    // After `repository`, whose files must be closed first.
    folder: Removed,
}

struct Removed(PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        let _ = remove_cached(&self.0);
    }
}

impl<'a> Scratch<'a> {
    /// There is one at a time, under one name, so each also clears up after a killed process.
    pub fn new(locked: &'a Locked<'a>, format: ObjectFormat, holds: Holds<'_>) -> Result<Self> {
        let folder = Removed(locked.mirror.path().join("scratch"));
        remove_cached(&folder.0)?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).object_format(format);
        // Whatever libgit2 blames, as on a full disk, neither the objects nor a setting are at fault.
        Repository::init_opts(&folder.0, &options).map_err(|error| {
            Error::new(ErrorKind::Io, format!("the mirror failed: {}", plain(error.message())))
        })?;

        let write = |name: &str, text: &str| replace_cached(&folder.0.join(name), text.as_bytes());
        if !matches!(holds, Holds::Nothing) {
            write("objects/info/alternates", "../../objects\n")?;
        }
        match holds {
            Holds::Commits(ids @ [_, ..]) => {
                write("shallow", &ids.iter().map(|id| format!("{id}\n")).collect::<String>())?;
            }
            // The graft keeps libgit2 from naming the commit's ancestors too, which takes more rounds.
            Holds::History(id) => write("info/grafts", &format!("{id}\n"))?,
            _ => {}
        }
        // libgit2 reads those files when it opens a repository, though not in `open_bare`.
        let repository = Repository::open(&folder.0).map_err(in_mirror)?;
        Ok(Self { repository, locked, folder })
    }

    /// Has the next download tell the server that these commits need not be sent.
    pub fn announce(&self, commits: &[Oid]) -> Result<()> {
        commits.iter().try_for_each(|&id| {
            self.repository.reference(&format!("refs/have/{id}"), id, true, "").map(drop).map_err(in_mirror)
        })
    }

    pub fn objects_folder(&self) -> PathBuf {
        self.folder.0.join("objects")
    }

    /// Moves the packs that have arrived into the mirror.
    pub fn keep_packs(self) -> Result<()> {
        let arrived = packs::list(&self.objects_folder());
        let Self { repository, locked, folder: _folder } = self;
        drop(repository);
        for pack in arrived {
            // libgit2 knows an open pack by its path, so a repaired one must not take the damaged one's.
            let name = format!("pack/pack-{:032x}{:08x}", fastrand::u128(..), fastrand::u32(..));
            let kept = locked.mirror.objects_folder().join(name);
            // Readers go by the index, so it comes last.
            for extension in ["pack", "idx"] {
                fs::rename(pack.with_extension(extension), kept.with_extension(extension))
                    .map_err(|error| Error::io(&kept, &error))?;
            }
        }
        Ok(())
    }
}
