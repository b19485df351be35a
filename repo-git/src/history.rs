//! A skill's earlier states, from the commits that a branch has pointed to.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use git2::{Commit, Oid};
use skillstack_core::{
    Error, ErrorKind, Result, SkillId,
    backend::{Key, Listing, Revision, Version},
};

use crate::{
    call::Call,
    failure::{in_mirror, plain},
    objects::Objects,
    state::State,
    tree::GitTree,
};

/// The first parents of a commit whose history is in the mirror.
pub(crate) struct History<'a> {
    pub call: &'a Call,
    pub objects: Arc<Objects>,
    pub tip: Option<Oid>,
}

impl<'a> History<'a> {
    /// Newest first, without the current one. Each is described by the commit that made it. One that was
    /// restored stays, as in other stores, so that a restore that is repeated goes no further back.
    pub fn versions(&self, key: &Key) -> Result<Vec<Version>> {
        let mut states: Vec<Option<Version>> = Vec::new();
        self.walk(|commit, state| {
            let revision = state.revision(key)?;
            let same = states.pop_if(|newer| newer.as_ref().map(|it| &it.revision) == revision.as_ref());
            let id = || same.flatten().map_or_else(|| state.claimed_id(key), |newer| newer.id);
            states.push(revision.map(|revision| describe(commit, revision, id())));
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        Ok(states.into_iter().skip(1).flatten().collect())
    }

    /// The newest state in which the skill at `key` had this revision.
    pub fn state_with(&self, key: &Key, revision: &Revision) -> Result<State<'a>> {
        let found = self.walk(|_, state| {
            let is_it = state.revision(key)?.as_ref() == Some(revision);
            Ok(if is_it { ControlFlow::Break(state) } else { ControlFlow::Continue(()) })
        })?;
        found.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("the skill has no version `{revision}`"))
                .at_path(key.as_str())
        })
    }

    /// Where a skill of this name last lay.
    pub fn last_key(&self, name: &str) -> Result<Option<Key>> {
        let id = SkillId::new(name);
        let mut newer = Listing::default();
        self.walk(|_, state| {
            if state.source.is_none() {
                return Ok(ControlFlow::Continue(()));
            }
            newer = state.tree.bounded(self.call.cx.limits(), Some(&newer), |tree, last| {
                tree.source(self.call)?.list(last)
            })?;
            let found = newer.entries().iter().find(|entry| entry.claimed_id() == id);
            Ok(found.map_or(ControlFlow::Continue(()), |entry| ControlFlow::Break(entry.key().clone())))
        })
    }

    fn walk<T>(
        &self,
        mut visit: impl FnMut(&Commit<'_>, State<'a>) -> Result<ControlFlow<T>>,
    ) -> Result<Option<T>> {
        let repository = self.objects.repository()?;
        let mut next = self.tip;
        // The source may itself be a shallow clone.
        while let Some(id) = next.filter(|&id| self.objects.has(id)) {
            if self.call.is_abandoned() {
                return Err(Error::new(ErrorKind::Unavailable, "the search of the history was cancelled"));
            }
            // First, as it refuses a commit that is too large to parse.
            let tree = GitTree::of_commit(self.objects.clone(), id)?;
            let commit = repository.find_commit(id).map_err(in_mirror)?;
            match State::new(self.call, tree).and_then(|state| visit(&commit, state)) {
                Ok(ControlFlow::Break(found)) => return Ok(Some(found)),
                // The path was then something else: a file, a submodule or a broken link.
                Err(error) if !matches!(error.kind(), ErrorKind::Config | ErrorKind::Invalid) => {
                    return Err(error);
                }
                _ => next = commit.parent_ids().next(),
            }
        }
        Ok(None)
    }
}

fn describe(commit: &Commit<'_>, revision: Revision, id: Option<SkillId>) -> Version {
    let author = commit.author();
    let text = |bytes: &[u8]| plain(&String::from_utf8_lossy(bytes));
    let age = u64::try_from(author.when().seconds()).ok().map(Duration::from_secs);
    Version {
        revision,
        id,
        time: age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)),
        author: Some(format!("{} <{}>", text(author.name_bytes()), text(author.email_bytes()))),
        message: commit.summary_bytes().map(text),
    }
}
