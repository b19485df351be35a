//! Writing: one batch is one commit, pushed on the condition that the branch has not moved.

use std::{sync::Arc, thread, time::Duration};

use git2::Oid;
use skillstack_core::{
    Error, ErrorKind, FilePath, Result,
    backend::{
        Alphabet, Change, Context, Key, Revision, SkillWriter, Version, Write, async_trait, escape_name,
    },
    tree::ROOT_KEY,
};

use crate::{
    GitRepository,
    branch::Branch,
    call::Call,
    commit,
    draft::Draft,
    edits::empty_tree,
    fetch::{Extent, Packs, repairing},
    history::History,
    mirror::{Locked, Mirror},
    objects::Objects,
    push::{Pushed, Update},
    reader::tree_of,
    refs::Refs,
    remote::Server,
    scratch::{Holds, Scratch},
    state::State,
    tree::GitTree,
};

/// Each race that is lost was won by someone, so this many writers can push at once.
const MOST_PUSHES: u64 = 40;
/// A branch that is locked is about to move, unless a crash has left the lock behind.
const MOST_PUSHES_WHILE_LOCKED: u64 = 4;

type Revisions = Vec<Option<Revision>>;

#[async_trait]
impl SkillWriter for GitRepository {
    fn key_for(&self, name: &str) -> Key {
        Key::new(escape_name(name, Alphabet::Folder))
    }

    async fn revision(&self, key: &Key, cx: &Context) -> Result<Option<Revision>> {
        let key = key.clone();
        self.on_branch(cx, Extent::Commit, move |call, locked, branch| match branch.base {
            Some(commit) => State::new(call, tree_of(locked.mirror, commit)?)?.revision(&key),
            None => Ok(None),
        })
        .await
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Revisions> {
        for key in batch.iter().map(|write| write.key.as_str()).filter(|&key| key != ROOT_KEY) {
            FilePath::new(key)?;
        }
        Write::check_batch(&batch)?;
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let _turn = self.turn_to_write.lock().await;
        self.call(cx, move |call, mirror| repairing(|packs| write(call, mirror, &batch, packs))).await
    }

    async fn history(&self, key: &Key, cx: &Context) -> Result<Vec<Version>> {
        let key = key.clone();
        Ok(self.in_history(cx, move |history| history.versions(&key)).await?.unwrap_or_default())
    }

    async fn former_key(&self, name: &str, cx: &Context) -> Result<Key> {
        let wanted = name.to_owned();
        let found = self.in_history(cx, move |history| history.last_key(&wanted)).await?;
        Ok(found.flatten().unwrap_or_else(|| self.key_for(name)))
    }
}

impl GitRepository {
    async fn on_branch<T: Send + 'static>(
        &self,
        cx: &Context,
        extent: Extent,
        work: impl Fn(&Call, &Locked<'_>, Branch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(cx, move |call, mirror| {
            let server = Server::new(call)?;
            let refs = server.refs()?;
            let locked = mirror.lock(call)?;
            repairing(|packs| {
                work(call, &locked, Branch::fetch(call, &server, &locked, &refs, extent, packs)?)
            })
        })
        .await
    }

    /// `None` for an empty repository.
    async fn in_history<T: Send + 'static>(
        &self,
        cx: &Context,
        work: impl Fn(History<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.on_branch(cx, Extent::History, move |call, locked, branch| {
            let Some(format) = branch.base.map(|commit| commit.object_format()) else { return Ok(None) };
            let objects = locked.mirror.objects(format)?;
            work(History { call, objects, tip: branch.base }).map(Some)
        })
        .await
    }
}

fn write(call: &Call, mirror: &Mirror, batch: &[Write], packs: Packs) -> Result<Revisions> {
    let restores = batch.iter().any(|write| matches!(write.change, Change::Restore(_)));
    let extent = if restores { Extent::History } else { Extent::Commit };
    let server = Server::new(call)?;
    let mut refs = server.refs()?;
    let locked = mirror.lock(call)?;
    for pushes in 1..=MOST_PUSHES {
        let packs = if pushes == 1 { packs } else { Packs::Trusted };
        let branch = Branch::fetch(call, &server, &locked, &refs, extent, packs)?;
        let reason = match commit_and_push(call, &server, &locked, &refs, &branch, batch)? {
            (Pushed::Accepted, revisions) => return Ok(revisions),
            (Pushed::Rejected(reason), _) => reason,
        };
        thread::sleep(Duration::from_millis(fastrand::u64(..25 * pushes)));
        refs = server.refs()?;
        let has_moved = refs.get(&branch.name).map(|tip| tip.commit) != branch.pushed;
        let was_locked = reason.contains("cannot lock ref") && pushes < MOST_PUSHES_WHILE_LOCKED;
        if !has_moved && !was_locked {
            let message = format!("the push to {} was rejected: {reason}", branch.name);
            return Err(Error::new(ErrorKind::Denied, message));
        }
    }
    Err(Error::new(
        ErrorKind::Unavailable,
        "the branch moved before every push, and nothing was written; try again",
    ))
}

fn commit_and_push(
    call: &Call,
    server: &Server<'_>,
    locked: &Locked<'_>,
    refs: &Refs,
    branch: &Branch,
    batch: &[Write],
) -> Result<(Pushed, Revisions)> {
    // A push walks back from each of the server's commits that is here, and their parents may not be.
    let held = locked.mirror.objects(refs.format)?;
    let mut boundary: Vec<Oid> = refs.commits().filter(|&id| held.has(id)).chain(branch.base).collect();
    boundary.sort();
    boundary.dedup();
    let scratch = Scratch::new(locked, refs.format, Holds::Commits(&boundary))?;
    let repository = &scratch.repository;

    let objects = Arc::new(Objects::open(&scratch.objects_folder(), refs.format)?);
    let state_at = |commit: Option<Oid>| {
        let root = commit.map_or_else(|| empty_tree(repository), |commit| objects.root(commit))?;
        State::new(call, GitTree { objects: objects.clone(), root })
    };
    let before = state_at(branch.base)?;
    let tracked = branch.tracked.map(|commit| state_at(Some(commit))).transpose()?;
    let history = History { call, objects: objects.clone(), tip: branch.base };

    let mut draft = Draft::new(repository, &before);
    for write in batch {
        check_expectation(write, &before, tracked.as_ref())?;
        draft.add(write, |revision| history.state_with(&write.key, revision))?;
    }
    let after = draft.finish(batch)?;
    let revisions = batch.iter().map(|write| after.revision(&write.key)).collect::<Result<_>>()?;
    if after.tree.root == before.tree.root {
        return Ok((Pushed::Accepted, revisions));
    }
    let to = commit::create(repository, &call.settings, batch, after.tree.root, branch.base)?;
    Ok((server.push(repository, &Update { branch: &branch.name, from: branch.pushed, to })?, revisions))
}

/// Readers see only the tracked branch, so a write to another may expect either's state. It then
/// takes the place of what was proposed for the skill, but an edit never undoes an edit of its file.
fn check_expectation(write: &Write, before: &State<'_>, tracked: Option<&State<'_>>) -> Result<()> {
    let key = &write.key;
    let current = before.revision(key)?;
    let (Err(mismatch), Some(tracked)) = (write.check_expectation(current.as_ref()), tracked) else {
        return write.check_expectation(current.as_ref());
    };
    write.check_expectation(tracked.revision(key)?.as_ref()).map_err(|_| mismatch)?;
    let path = match &write.change {
        Change::PutFile(file) => file.path.as_str(),
        Change::DeleteFile(path) => path.as_str(),
        Change::Replace(_) | Change::Remove | Change::Restore(_) => return Ok(()),
    };
    if current.is_some() && before.file(key, path)? == tracked.file(key, path)? {
        return Ok(());
    }
    let message = format!("`{path}` differs on the branch that writes go to; merge that branch first");
    Err(Error::new(ErrorKind::Conflict, message).at_path(key.as_str()))
}
