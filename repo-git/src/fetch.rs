//! Brings commits into the mirror.

use std::{collections::BTreeSet, path::Path, slice};

use git2::{ObjectFormat, Oid};
use skillstack_core::{Error, ErrorKind, Result};

use crate::{
    call::Call,
    download::Download,
    failure::in_mirror,
    mirror::{Locked, Mark, Mirror},
    packs::{self, Packer},
    refs::{Refs, Target, Tip, could_be_id, full_id},
    remote::{Server, open_local},
    scratch::{Holds, Scratch},
};

/// From twenty on, libgit2 negotiates in several rounds.
const MOST_ANNOUNCED: usize = 16;
const EVERY_REF: [&str; 2] = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// One commit and its files.
    Commit,
    /// All that led to it, too.
    History,
}

/// Whether the mirror's packs are to be built on, or replaced once the download has succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packs {
    Trusted,
    Suspect,
}

/// Does `work`, and once more from a new download if it finds the mirror damaged.
pub(crate) fn repairing<T>(mut work: impl FnMut(Packs) -> Result<T>) -> Result<T> {
    match work(Packs::Trusted) {
        Err(error) if error.kind() == ErrorKind::Damaged => work(Packs::Suspect),
        result => result,
    }
}

/// What the `reference` setting means now, with that commit in the mirror.
pub(crate) fn tracked(call: &Call, mirror: &Mirror, packs: Packs) -> Result<Tip> {
    let reference = call.settings.reference.as_deref();

    let pinned = reference.and_then(full_id).filter(|&id| mirror.has(id)).map(tip_of_id);
    let known = pinned.or_else(|| mirror.recall(Mark::Tip(reference))).filter(|_| packs == Packs::Trusted);
    match known {
        Some(tip) if call.cx.is_offline() || could_be_id(&tip.name) => return Ok(tip),
        None if call.cx.is_offline() => {
            let message = "the cache holds no whole copy of this repository; run `skillstack fetch` when it can be reached";
            return Err(Error::new(ErrorKind::NotFetched, message));
        }
        _ => {}
    }

    // With a read-only cache, a full disk or a corrupt download, the last copy can still be served.
    ask_server(call, mirror, packs).map_err(|error| match error.kind() {
        ErrorKind::Io | ErrorKind::Damaged => {
            Error::new(ErrorKind::Unavailable, format!("the mirror cannot be brought up to date: {error}"))
        }
        _ => error,
    })
}

fn ask_server(call: &Call, mirror: &Mirror, packs: Packs) -> Result<Tip> {
    let reference = call.settings.reference.as_deref();
    let server = Server::new(call)?;
    let refs = first_download(call, &server, mirror)?.map_or_else(|| server.refs(), Ok)?;
    let tip = match refs.resolve(reference)? {
        Target::Ref(tip) if packs == Packs::Trusted && mirror.has(tip.commit) => tip,
        Target::Ref(tip) => {
            let locked = mirror.lock(call)?;
            Fetcher::new(call, &server, &locked, &refs).fetch(&tip, Extent::Commit, packs)?
        }
        Target::Commit(id) => {
            let locked = mirror.lock(call)?;
            Fetcher::new(call, &server, &locked, &refs).fetch_by_id(&id, packs)?
        }
        Target::Unborn(_) => return Err(Error::new(ErrorKind::SourceMissing, "the repository is empty")),
    };
    mirror.remember(Mark::Tip(reference), &tip)?;
    Ok(tip)
}

/// An empty mirror is sure to need a download, so that can share a connection with the question for the
/// refs. Gives those if it has asked. Any unusual case is left to the usual way.
fn first_download(call: &Call, server: &Server<'_>, mirror: &Mirror) -> Result<Option<Refs>> {
    if !packs::list(&mirror.objects_folder()).is_empty() || server.local_path().is_some() {
        return Ok(None);
    }
    let Ok(Some(locked)) = mirror.try_lock() else { return Ok(None) };
    let scratch = Scratch::new(&locked, ObjectFormat::Sha1, Holds::Nothing)?;
    let choose = |refs: &Refs| match refs.resolve(call.settings.reference.as_deref()) {
        Ok(Target::Ref(tip)) if refs.format == ObjectFormat::Sha1 => refspecs(Some(&tip)),
        _ => Vec::new(),
    };
    let Download::Done(refs) = server.download(&scratch.repository, 1, choose)? else { return Ok(None) };
    locked.forget_history()?;
    scratch.keep_packs()?;
    Ok(Some(refs))
}

/// Asks for one tip, or with `None` for every ref.
fn refspecs(tip: Option<&Tip>) -> Vec<String> {
    tip.map_or_else(|| EVERY_REF.map(String::from).into(), |tip| vec![format!("{}:refs/wanted", tip.name)])
}

fn tip_of_id(commit: Oid) -> Tip {
    Tip { name: commit.to_string(), commit }
}

pub(crate) struct Fetcher<'a> {
    call: &'a Call,
    server: &'a Server<'a>,
    locked: &'a Locked<'a>,
    refs: &'a Refs,
}

impl<'a> Fetcher<'a> {
    pub fn new(call: &'a Call, server: &'a Server<'a>, locked: &'a Locked<'a>, refs: &'a Refs) -> Self {
        Self { call, server, locked, refs }
    }

    /// Gives the commit that was fetched, which is a later one if the ref has moved on meanwhile.
    pub fn fetch(&self, tip: &Tip, extent: Extent, packs: Packs) -> Result<Tip> {
        let mirror = self.locked.mirror;
        let whole = mirror.recall(Mark::History(&tip.name)).map(|it| it.commit);
        let is_here =
            if extent == Extent::History { whole == Some(tip.commit) } else { mirror.has(tip.commit) };
        if is_here && packs == Packs::Trusted {
            return Ok(tip.clone());
        }
        let fetched = match self.transfer(Some(tip), extent, packs) {
            Err(error) if error.kind() == ErrorKind::Damaged && packs == Packs::Trusted => {
                self.transfer(Some(tip), extent, Packs::Suspect)
            }
            transferred => transferred,
        }?;
        let fetched = fetched.and_then(|refs| refs.get(&tip.name)).unwrap_or_else(|| tip.clone());
        if !mirror.has(fetched.commit) {
            return Err(Error::new(
                ErrorKind::Unavailable,
                format!("the git server did not send {}", tip.name),
            ));
        }
        if extent == Extent::History {
            mirror.remember(Mark::History(&tip.name), &fetched)?;
        }
        Ok(fetched)
    }

    /// Asks for the commit itself. Where the server refuses that, or the id is cut short, looks for it
    /// in the history of every branch and tag.
    fn fetch_by_id(&self, id: &str, packs: Packs) -> Result<Tip> {
        let missing = || {
            let message = format!("the repository has no branch, tag or single commit `{id}`");
            Error::new(ErrorKind::Config, message)
        };
        let format = self.refs.format;
        let start = Oid::from_str_ext(id, format).map_err(|_| missing())?;
        if let Some(path) = self.server.local_path() {
            let source = open_local(&path)?;
            let commit =
                source.odb().and_then(|odb| odb.exists_prefix(start, id.len())).map_err(|_| missing())?;
            source.find_object(commit, None).and_then(|it| it.peel_to_commit()).map_err(|_| missing())?;
            return self.fetch(&tip_of_id(commit), Extent::Commit, packs);
        }
        if let Some(commit) = full_id(id) {
            match self.fetch(&tip_of_id(commit), Extent::Commit, packs) {
                Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Config) => {}
                fetched => return fetched,
            }
        }
        self.transfer(None, Extent::History, packs)?;
        let found = self.locked.mirror.objects(format)?.odb().exists_prefix(start, id.len());
        found.map(tip_of_id).map_err(|_| missing())
    }

    /// Adds one tip to the mirror, or with `None` every ref. Gives the refs that a download saw.
    fn transfer(&self, tip: Option<&Tip>, extent: Extent, packs: Packs) -> Result<Option<Refs>> {
        let before = packs::list(&self.locked.mirror.objects_folder());
        let (scratch, refs) = match (self.server.local_path(), tip) {
            (Some(path), Some(tip)) => (self.copy(&path, tip, extent, packs)?, None),
            _ => self.download(tip, extent, packs).map(|(scratch, refs)| (scratch, Some(refs)))?,
        };
        if packs == Packs::Suspect {
            tracing::info!(url = self.call.settings.address()?.url, "rebuilding a damaged git mirror");
        }
        if packs == Packs::Suspect || before.is_empty() {
            self.locked.forget_history()?;
        }
        scratch.keep_packs()?;
        packs::remove(self.locked, if packs == Packs::Suspect { &before } else { &[] });
        match packs::merge(self.locked, self.refs.format, self.call.cx.limits()) {
            Err(error) if error.kind() == ErrorKind::Damaged => return Err(error),
            Err(error) => tracing::warn!(%error, "cannot merge the packs of a git mirror"),
            Ok(()) => {}
        }
        Ok(refs)
    }

    fn download(&self, tip: Option<&Tip>, extent: Extent, packs: Packs) -> Result<(Scratch<'a>, Refs)> {
        let mirror = self.locked.mirror;
        let tips = mirror.tips().filter(|id| id.object_format() == self.refs.format).take(MOST_ANNOUNCED);
        let tips = Vec::from_iter(tips.collect::<BTreeSet<_>>());
        let whole = tip.and_then(|tip| mirror.recall(Mark::History(&tip.name))).map(|it| it.commit);
        let alone = |depth| (Holds::Nothing, &[][..], depth);
        let least_depth = i32::from(extent == Extent::Commit);
        let mut next = match (packs, extent, &whole) {
            (Packs::Trusted, Extent::Commit, _) => (Holds::Commits(&tips), &tips[..], 1),
            // Without a depth libgit2 would not ask for a commit that is here, whatever its history.
            (Packs::Trusted, Extent::History, Some(id)) => {
                (Holds::History(*id), slice::from_ref(id), i32::MAX)
            }
            _ => alone(least_depth),
        };
        loop {
            let (holds, announced, depth) = next;
            let is_alone = matches!(holds, Holds::Nothing);
            let scratch = self.scratch(holds)?;
            scratch.announce(announced)?;
            next = match self.server.download(&scratch.repository, depth, |_| refspecs(tip))? {
                Download::Done(refs) => return Ok((scratch, refs)),
                Download::TooThin if !is_alone => alone(least_depth),
                Download::DeltaTooLarge(_) if !announced.is_empty() => alone(least_depth),
                Download::DeltaTooLarge(error) => return Err(error),
                Download::NeedsHistory if depth > 0 => alone(0),
                _ => return Err(Error::new(ErrorKind::Unavailable, "the git server refused the fetch")),
            };
        }
    }

    /// libgit2's own local transport would pack the whole history of every ref.
    fn copy(&self, path: &Path, tip: &Tip, extent: Extent, packs: Packs) -> Result<Scratch<'a>> {
        let source = open_local(path)?;
        let scratch = self.scratch(Holds::Nothing)?;
        let held = self.locked.mirror.objects(self.refs.format)?;
        let held = (packs == Packs::Trusted).then_some(&*held);
        let mut packer = Packer::new(&source, self.locked, self.call.cx.limits())?;
        packer.add_commit(tip.commit, held)?;
        if extent == Extent::History {
            let mut walk = source.revwalk().map_err(in_mirror)?;
            walk.push(tip.commit).map_err(in_mirror)?;
            for commit in walk {
                packer.add_commit(commit.map_err(in_mirror)?, held)?;
            }
        }
        packer.write(&scratch)?;
        Ok(scratch)
    }

    fn scratch(&self, holds: Holds<'_>) -> Result<Scratch<'a>> {
        Scratch::new(self.locked, self.refs.format, holds)
    }
}
