//! Writes. Parts and history go first; publishing the head is the commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, OnceLock},
    time::Duration,
};

use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{
        Alphabet, Context, Freed, Key, Revision, SkillWriter, Version, Write, async_trait, escape_name, retry,
    },
};

use super::{
    NacosRepository,
    group::{Config, NO_MD5},
    head::Head,
    head_id, is_data_id,
    locks::lock_all,
    plan::{Plan, revision_of},
    read::at,
    watch::Written,
};
use crate::{client::lock, side_by_side, to_their_ends};

/// Leaves room for a generation and a part's number in the 255 bytes of a data id.
const LONGEST_KEY: usize = 215;

#[async_trait]
impl SkillWriter for NacosRepository {
    fn key_for(&self, name: &str) -> Key {
        Key::new(escape_name(name, Alphabet::Ascii))
    }

    async fn revision(&self, key: &Key, _cx: &Context) -> Result<Option<Revision>> {
        Ok(revision_of(self.heads.stored(&checked_id(key)?).await?.as_ref()))
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        Write::check_batch(&batch)?;
        let ids = batch.iter().map(|write| checked_id(&write.key)).collect::<Result<Vec<_>>>()?;
        let (client, group) = (&self.heads.client, &self.heads.name);
        let names: BTreeSet<_> = ids
            .iter()
            .map(|id| format!("{} {} {group} {id}", client.address(), client.namespace()))
            .collect();
        let _guards = lock_all(names).await;

        let current = self.heads_now(ids.iter().map(String::as_str).collect()).await?;
        let steps = || batch.iter().zip(&ids).map(|(write, id)| (write, id, current.get(id)));
        let plans = steps().map(|(write, id, old)| async move {
            let plan = self.plan(write, old, cx).await.map_err(at(&write.key))?;
            Ok(plan.map(|plan| (Target { key: &write.key, id, old }, plan)))
        });
        let plans = side_by_side(plans.collect()).await?.into_iter().flatten();

        let (removals, mut first): (Vec<_>, Vec<_>) = plans.partition(|(_, plan)| plan.head.line.removed);
        // One skill goes ahead, which shows what kind of server this is and whether it stores anything.
        let rest = first.split_off(first.len().min(1));
        let outcome = Outcome::default();
        self.apply(first, &outcome, cx).await;
        self.apply(rest, &outcome, cx).await;
        // A head that marks a removal must be deleted at once, so it does not wait for others.
        to_their_ends(removals.into_iter().map(|one| self.apply(vec![one], &outcome, cx)).collect()).await;

        let written = std::mem::take(&mut *lock(&outcome.written));
        if !written.is_empty() {
            self.announce(written.clone()).await;
        }
        if let Some(error) = outcome.failure.get() {
            return Err(error.clone());
        }
        let revision = |(_, id, old)| match written.get::<String>(id) {
            Some(md5) => md5.clone().map(Revision::new),
            None => revision_of(old),
        };
        Ok(steps().map(revision).collect())
    }

    async fn history(&self, key: &Key, cx: &Context) -> Result<Vec<Version>> {
        self.versions(key, self.heads.stored(&checked_id(key)?).await?.as_ref(), cx.limits()).await
    }

    async fn former_key(&self, name: &str, _cx: &Context) -> Result<Key> {
        Ok(self.last_key(name).await?.unwrap_or_else(|| self.key_for(name)))
    }

    async fn collect_garbage(&self, older_than: Option<Duration>, _cx: &Context) -> Result<Freed> {
        self.clean_up(older_than).await
    }
}

fn checked_id(key: &Key) -> Result<String> {
    if is_data_id(key.as_str()) && key.as_str().len() <= LONGEST_KEY {
        return Ok(head_id(key));
    }
    let message = format!("a key in Nacos is 1 to {LONGEST_KEY} letters, digits and any of _ - . :");
    Err(Error::new(ErrorKind::Invalid, message).at_path(key.as_str()))
}

/// The head that a write replaces.
#[derive(Clone, Copy)]
struct Target<'a> {
    key: &'a Key,
    id: &'a str,
    old: Option<&'a Config>,
}

/// A head that the server has accepted.
struct Published<'a> {
    target: Target<'a>,
    md5: String,
    /// The data id of the copy of the old head.
    copy: Option<String>,
    is_removal: bool,
}

/// What has become of a batch so far. A failure lets the writes in flight finish, and starts no more.
#[derive(Default)]
struct Outcome {
    written: Mutex<Written>,
    failure: OnceLock<Error>,
}

impl Outcome {
    fn note<T>(&self, target: Target<'_>, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failure.set(at(target.key)(error))).ok()
    }
}

impl NacosRepository {
    async fn heads_now(&self, ids: Vec<&str>) -> Result<BTreeMap<String, Config>> {
        self.heads.stored_many(&ids, |_: &str, config| config).await
    }

    /// Publishes each plan, and then reads all of their heads back together.
    async fn apply(&self, plans: Vec<(Target<'_>, Plan)>, outcome: &Outcome, cx: &Context) {
        let publications = plans.into_iter().map(|(target, plan)| async move {
            let plan = outcome.failure.get().is_none().then_some(plan)?;
            let published = outcome.note(target, self.publish(target, plan, cx).await)?;
            let md5 = (!published.is_removal).then(|| published.md5.clone());
            lock(&outcome.written).insert(target.id.to_owned(), md5);
            Some(published)
        });
        let published: Vec<_> = to_their_ends(publications.collect()).await.into_iter().flatten().collect();
        let Some(first) = published.first() else { return };
        let heads = self.heads_now(published.iter().map(|it| it.target.id).collect()).await;
        let Some(heads) = &outcome.note(first.target, heads) else { return };
        let endings = published.iter().map(|it| async move {
            if outcome.note(it.target, self.confirm(it, heads.get(it.target.id)).await) == Some(true)
                && let Err(error) = self.tidy_up(it).await
            {
                tracing::warn!(%error, "the skill was written, but tidying up after it failed");
            }
        });
        to_their_ends(endings.collect()).await;
    }

    async fn publish<'a>(&self, target: Target<'a>, plan: Plan, cx: &Context) -> Result<Published<'a>> {
        let (Target { key, id, old }, Plan { generation, parts, mut head }) = (target, plan);
        side_by_side(parts.iter().map(|(id, part)| self.put_part(id, part)).collect()).await?;
        let copy = self.keep_in_history(key, old, &generation).await?;
        if let (Some(old), Some(copy), true) = (old, &copy, head.line.removed) {
            self.mark_name(key, old, copy, cx.limits()).await?;
        }
        head.line.prev.clone_from(&copy);
        let new = Config::from(head.render());

        if let Err(error) = self.commit(id, old, &new).await {
            if error.kind() == ErrorKind::Conflict {
                // No head will name these. If deleting them fails, a clean-up finds them.
                let unused = parts.iter().map(|(id, _)| id).chain(&copy);
                let _ = side_by_side(unused.map(|id| self.parts.delete(id)).collect()).await;
            }
            return Err(error);
        }
        Ok(Published { target, md5: new.md5, copy, is_removal: head.line.removed })
    }

    /// What follows a write that is done. Readers cope without it.
    async fn tidy_up(&self, published: &Published<'_>) -> Result<()> {
        let Some(copy) = &published.copy else { return Ok(()) };
        self.mark_latest(published.target.key, copy).await?;
        if published.is_removal { self.heads.delete(published.target.id).await } else { Ok(()) }
    }

    /// Publishes `new` in place of `old`. `Conflict` means that it was surely not published.
    async fn commit(&self, id: &str, old: Option<&Config>, new: &Config) -> Result<()> {
        let was_sent = &OnceLock::new();
        let attempt = || async move {
            // Where compare-and-set is ignored, this look is all that stands between two processes.
            let now = self.settled_head(id).await?;
            if was_sent.get().is_some() && now.as_ref().is_some_and(|now| now.md5 == new.md5) {
                return Ok(());
            }
            let published = if revision_of(now.as_ref()) == revision_of(old) {
                self.swap(id, now.as_ref(), new).await
            } else {
                Err(lost_race())
            };
            match published {
                Err(error) if error.kind() != ErrorKind::Conflict => {
                    let _ = was_sent.set(());
                    Err(error)
                }
                Err(_) if was_sent.get().is_some() => Err(Error::new(
                    ErrorKind::Io,
                    "Nacos did not confirm the write, and the skill has changed since; check its history",
                )),
                published => published.map_err(|_| lost_race()),
            }
        };
        let started = std::time::Instant::now();
        retry(attempt, |error| self.heads.client.is_worth_retrying(error, started)).await
    }

    async fn swap(&self, id: &str, old: Option<&Config>, new: &Config) -> Result<()> {
        let swapped = self.heads.put_once(id, &new.content, Some(old.map_or(NO_MD5, |old| &old.md5))).await;
        if let (Err(error), Some(old)) = (&swapped, old)
            && error.kind() == ErrorKind::Conflict
            && self.heads.stored(id).await?.is_some_and(|now| now.md5 == old.md5)
        {
            // The right MD5 was refused, so this server's compare-and-set is broken, as in Nacos 2.3.
            return self.heads.put_once(id, &new.content, None).await;
        }
        swapped
    }

    /// The head, once a removal under way has had time to delete it, so that it deletes no successor.
    async fn settled_head(&self, id: &str) -> Result<Option<Config>> {
        let is_marked = |error: &Error| error.kind() == ErrorKind::Changed;
        let unmarked = || async {
            match self.heads.stored(id).await? {
                Some(head) if revision_of(Some(&head)).is_none() => Err(Error::new(ErrorKind::Changed, id)),
                head => Ok(head),
            }
        };
        match retry(unmarked, is_marked).await {
            Err(error) if is_marked(&error) => self.heads.stored(id).await,
            head => head,
        }
    }

    /// Judges the head that was read back. `false` if a later write has replaced it already.
    async fn confirm(&self, published: &Published<'_>, seen: Option<&Config>) -> Result<bool> {
        let Target { id, old, .. } = published.target;
        let md5_of = |config: Option<&Config>| config.map(|config| config.md5.clone());
        let moved = || async {
            let now = self.heads.stored(id).await?;
            if md5_of(now.as_ref()) == md5_of(old) {
                return Err(Error::new(ErrorKind::Io, "Nacos accepted the write, but does not show it"));
            }
            Ok(now)
        };
        let now = if md5_of(seen) == md5_of(old) {
            retry(moved, |error| error.kind() == ErrorKind::Io).await?
        } else {
            seen.cloned()
        };
        let Some(now) = now else { return Ok(false) };
        if now.md5 == published.md5 {
            return Ok(true);
        }
        // A head that follows the old one, not ours, has overwritten ours without compare-and-set.
        let is_rival = match Head::parse(&now.content).ok().and_then(|head| head.line.prev) {
            None => old.is_none(),
            Some(copy) if Some(&copy) == published.copy.as_ref() => false,
            Some(copy) => self.copy(&copy).await?.is_some_and(|copy| Some(copy.head.md5) == md5_of(old)),
        };
        if is_rival { Err(lost_race()) } else { Ok(false) }
    }
}

fn lost_race() -> Error {
    Error::new(ErrorKind::Conflict, "the skill has changed since it was read")
}
