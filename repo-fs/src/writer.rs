//! Batches of writes: check all, stage all, sync once, then apply each.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::Path,
    sync::Arc,
    time::Duration,
};

use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{
        Alphabet, Context, Freed, Key, Revision, SkillWriter, Version, Write, async_trait, escape_name,
    },
    folder::{Folder, sync},
};

use crate::{
    FsRepository,
    plan::{Plan, Planner, Step, path_of},
    state::{At, State, subfolders},
    work::{Work, finish_all},
};

impl FsRepository {
    /// Waits until no other thread or process has reserved the folder, and reserves it until the result
    /// is dropped. This lets jobs of several writes take turns, and holds up no write. This call blocks.
    pub fn reserve(&self) -> Result<std::fs::File> {
        State::of(&self.path).reserve()
    }

    /// Does `work` while no other thread or process writes to the folder.
    async fn exclusively<T: Send + 'static>(
        &self,
        cx: &Context,
        work: impl FnOnce(&State, &Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, state) = (self.turn.clone().lock_owned().await, State::of(&self.path));
        let caller = Arc::new(());
        let waiting = Arc::downgrade(&caller);
        cx.blocking(move |cx| {
            let (_turn, _lock) = (turn, state.lock()?);
            // A write that was reported as timed out must not happen much later.
            if waiting.strong_count() == 0 {
                return Err(Error::new(ErrorKind::Unavailable, "another writer held the folder too long"));
            }
            finish_all(&state)?;
            work(&state, cx)
        })
        .await
    }

    /// Looks into the trash, once any write that was cut short has reached it.
    async fn in_trash<T: Send + 'static>(
        &self,
        cx: &Context,
        look: impl FnOnce(&State, &Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = State::of(&self.path);
        let work = state.work();
        if cx.blocking(move |_| subfolders(&work)).await?.is_empty() {
            cx.blocking(move |cx| look(&state, cx)).await
        } else {
            self.exclusively(cx, look).await
        }
    }
}

#[async_trait]
impl SkillWriter for FsRepository {
    fn key_for(&self, name: &str) -> Key {
        Key::new(escape_name(name, Alphabet::Folder))
    }

    async fn revision(&self, key: &Key, cx: &Context) -> Result<Option<Revision>> {
        let (path, key) = (self.path.clone(), key.clone());
        cx.blocking(move |cx| revision(&path, &key, cx)).await
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        check_apart(&batch)?;
        self.exclusively(cx, move |state, cx| write(&batch, state, cx)).await
    }

    async fn history(&self, key: &Key, cx: &Context) -> Result<Vec<Version>> {
        let key = key.clone();
        self.in_trash(cx, move |state, cx| {
            let current = revision(state.root(), &key, cx).unwrap_or_default();
            let earlier = (state.trash().versions(&key)?.into_iter())
                .filter(|(record, _)| current.as_ref() != Some(&record.revision))
                .map(|(it, _)| Version {
                    time: Some(it.time()),
                    id: it.id(),
                    revision: it.revision,
                    author: None,
                    message: None,
                });
            Ok(earlier.collect())
        })
        .await
    }

    async fn former_key(&self, name: &str, cx: &Context) -> Result<Key> {
        let wanted = name.to_owned();
        let found = self.in_trash(cx, move |state, _| state.trash().former_key(&wanted)).await?;
        Ok(found.unwrap_or_else(|| self.key_for(name)))
    }

    async fn collect_garbage(&self, older_than: Option<Duration>, cx: &Context) -> Result<Freed> {
        let state = State::of(&self.path);
        if !cx.blocking(move |_| Ok(state.exists())).await? {
            return Ok(Freed::default());
        }
        self.exclusively(cx, move |state, _| {
            older_than.map_or(Ok(Freed::default()), |age| state.trash().empty(age, &state.work()))
        })
        .await
    }
}

fn revision(root: &Path, key: &Key, cx: &Context) -> Result<Option<Revision>> {
    path_of(key, root)?;
    match Folder::open(root, cx) {
        Err(error) if error.kind() == ErrorKind::SourceMissing => Ok(None),
        folder => folder.and_then(|folder| folder.revision(key).inspect(|_| folder.settle())),
    }
}

/// Each write is checked against the folder as it was before the batch, so none may affect another.
fn check_apart(batch: &[Write]) -> Result<()> {
    let overlap = |key: &str| Error::new(ErrorKind::Invalid, "the batch writes here twice").at_path(key);
    Write::check_batch(batch)?;
    let keys: HashSet<&str> = batch.iter().map(|write| write.key.as_str()).collect();
    let mut above = keys.iter().flat_map(|key| key.match_indices('/').map(|(slash, _)| &key[..slash]));
    above.find(|above| keys.contains(above)).map_or(Ok(()), |key| Err(overlap(key)))
}

fn write(batch: &[Write], state: &State, cx: &Context) -> Result<Vec<Option<Revision>>> {
    let folder = Folder::open(state.root(), cx)?;
    let planner = Planner::new(&folder, state.trash(), cx.limits());
    let plans: Vec<Plan> =
        folder.map(batch, |write| planner.plan(write)).into_iter().collect::<Result<_>>()?;

    // New skills share one folder, as removing a folder for each takes longer than writing them.
    let batch_name = format!("{:x}", fastrand::u64(..));
    let shared = state.work().join(&batch_name);
    fs::create_dir(&shared).at(&shared)?;
    let place = |(at, plan): (usize, &Plan)| match plan.old {
        Some(_) => state.work().join(format!("{batch_name}-{at}")),
        None => shared.join(at.to_string()),
    };
    let scratch: Vec<_> = plans.iter().enumerate().map(place).collect();
    let jobs: Vec<_> = plans.iter().zip(&scratch).collect();
    let staged = folder.map(&jobs, |(plan, scratch)| Work::stage(plan, scratch, cx.limits()));
    let staged = staged.into_iter().collect::<Result<Vec<_>>>();
    let staged = staged.and_then(|staged| sync(&scratch).at(&state.work()).map(|()| staged));
    let staged = staged
        .inspect_err(|_| scratch.iter().chain([&shared]).for_each(|it| drop(fs::remove_dir_all(it))))?;

    let applied = staged.iter().try_for_each(Work::apply);
    let synced = sync_parents(&plans);
    finish_all(state)?;
    applied.and(synced)?;

    let revisions = folder.map(&plans, |plan| match plan.step {
        Step::Remove => Ok(None),
        _ => folder.revision(&plan.key),
    });
    // Under the lock, so that the next write cannot arrive at the same revision.
    folder.settle();
    revisions.into_iter().collect()
}

/// A rename lasts once its folder is on the disk.
fn sync_parents(plans: &[Plan]) -> Result<()> {
    let parents: BTreeSet<_> = plans.iter().filter_map(|plan| plan.target.parent()).collect();
    for parent in parents.into_iter().filter(|_| cfg!(unix)) {
        // A deletion may have taken the folder along, and some mounts cannot sync one.
        match fs::File::open(parent).and_then(|folder| folder.sync_all()) {
            Err(error)
                if matches!(
                    error.kind(),
                    std::io::ErrorKind::NotFound | std::io::ErrorKind::InvalidInput
                ) => {}
            synced => synced.at(parent)?,
        }
    }
    Ok(())
}
