//! Listing, loading and reading.

use std::{path::PathBuf, sync::Arc, thread};

use git2::Oid;
use skillstack_core::{
    Bytes, Error, ErrorKind, Result,
    backend::{
        Context, Entry, FileInfo, Handle, Listing, Manifest, Origin, SkillRepository, SkillWriter,
        async_trait, spread,
    },
    tree::Source,
};

use crate::{
    GitRepository,
    call::Call,
    fetch::{self, Packs},
    mirror::{Mark, Mirror},
    refs::{BRANCHES, TAGS, could_be_id, full_id},
    tree::GitTree,
};

/// An entry's handle.
#[derive(Clone)]
struct Listed {
    commit: Oid,
    /// Its lease keeps clean-up away.
    _mirror: Arc<Mirror>,
}

/// A manifest's handle.
struct Loaded {
    at: Listed,
    /// As discovery made it, with a handle that knows each file's blob.
    manifest: Arc<Manifest>,
}

#[async_trait]
impl SkillRepository for GitRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let last = last.cloned();
        self.call(cx, move |call, mirror| fetch::repairing(|packs| list(call, mirror, last.as_ref(), packs)))
            .await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        let jobs = entries.iter().map(|entry| {
            // Loading goes by the place alone, and an entry cannot be cloned.
            let place = Entry::unreadable(entry.place().clone(), changed());
            (entry.handle().get::<Listed>().map(|listed| listed.commit), place)
        });
        self.for_each(jobs.collect(), cx, |source, at, entry| {
            let manifest = source.load(entry)?;
            let loaded = Loaded { at: at.clone(), manifest: Arc::new(manifest.clone()) };
            Ok(manifest.with_handle(Handle::new(loaded)))
        })
        .await
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        let jobs = files.iter().map(|&(manifest, file)| {
            let loaded = manifest.handle.get::<Loaded>();
            (loaded.map(|it| it.at.commit), (loaded.map(|it| it.manifest.clone()), file.clone()))
        });
        self.for_each(jobs.collect(), cx, |source, _, (manifest, file)| {
            source.read(manifest.as_ref().ok_or_else(changed)?, file)
        })
        .await
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        // A tag by its short name shows only when a write asks the server.
        let reference = self.settings.reference.as_deref();
        let is_fixed = reference.is_some_and(|name| name.starts_with(TAGS) || full_id(name).is_some());
        (!is_fixed).then_some(self)
    }
}

impl GitRepository {
    /// Does `work` for each job, on the commit at which the job was listed.
    async fn for_each<Job: Send + Sync + 'static, T: Send + 'static>(
        &self,
        jobs: Vec<(Option<Oid>, Job)>,
        cx: &Context,
        work: impl Fn(&Source<GitTree>, &Listed, &Job) -> Result<T> + Send + Sync + 'static,
    ) -> Vec<Result<T>> {
        let count = jobs.len();
        let results = self.call(cx, move |call, mirror| {
            let work_at = |commit, jobs: &[(Option<Oid>, Job)]| {
                let source = tree_of(mirror, commit)?.source_if_any(call)?.ok_or_else(changed)?;
                let at = Listed { commit, _mirror: mirror.clone() };
                Ok(source.map(jobs, |source, (_, job)| work(source, &at, job)))
            };
            let mut fallback = Fallback { call, mirror, current: None, rebuilt: None };
            let mut results = Vec::with_capacity(count);
            for run in jobs.chunk_by(|a, b| a.0 == b.0) {
                let done: Option<Result<Vec<_>>> = run[0].0.map(|commit| work_at(commit, run));
                let mut done = done.and_then(Result::ok).into_iter().flatten();
                results.extend(run.chunks(1).map(|job| match done.next() {
                    Some(result) if !is_damaged(&result) => result,
                    _ => fallback.attempt(job[0].0, |commit| work_at(commit, job)?.remove(0)),
                }));
            }
            Ok(results)
        });
        spread(results.await, count)
    }
}

/// Finds a skill when the mirror is damaged, or has lost the commit by being rebuilt or deleted. The
/// current commit will do if the skill is the same there. A batch goes to the server once for each cause.
struct Fallback<'a> {
    call: &'a Call,
    mirror: &'a Mirror,
    current: Option<Result<Oid>>,
    rebuilt: Option<Result<Oid>>,
}

impl Fallback<'_> {
    fn attempt<T>(&mut self, commit: Option<Oid>, work: impl Fn(Oid) -> Result<T>) -> Result<T> {
        let (call, mirror) = (self.call, self.mirror);
        let fetch = |packs| fetch::tracked(call, mirror, packs).map(|tip| tip.commit);
        let current = match commit.filter(|&commit| mirror.has(commit)) {
            Some(commit) => {
                // Another process may have merged the packs at that moment.
                let again = work(commit);
                if !is_damaged(&again) {
                    return again;
                }
                self.rebuilt.get_or_insert_with(|| fetch(Packs::Suspect))
            }
            None => self.current.get_or_insert_with(|| {
                let known = mirror.recall(Mark::Tip(call.settings.reference.as_deref()));
                known.map_or_else(|| fetch(Packs::Trusted), |tip| Ok(tip.commit))
            }),
        };
        let current = current.clone()?;
        let result = work(current);
        if is_damaged(&result) && commit != Some(current) { Err(changed()) } else { result }
    }
}

fn is_damaged<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Damaged)
}

fn list(call: &Call, mirror: &Arc<Mirror>, last: Option<&Listing>, packs: Packs) -> Result<Option<Listing>> {
    let file = listing_file(call, mirror);
    let handle = |commit| Handle::new(Listed { commit, _mirror: mirror.clone() });
    // The saved listing is read while the server answers.
    let (tip, saved) = thread::scope(|scope| {
        let read = || Listing::read_cached(&file, |saved| full_id(saved.version.as_ref()?).map(handle));
        let reading = last.is_none().then(|| thread::Builder::new().spawn_scoped(scope, read));
        (fetch::tracked(call, mirror, packs), reading.and_then(|reading| reading.ok()?.join().ok()?))
    });
    let tip = tip?;
    let version = tip.commit.to_string();
    let is_current = |listing: &Listing| listing.version.as_ref() == Some(&version);
    if last.is_some_and(is_current) {
        return Ok(None);
    }
    if saved.as_ref().is_some_and(is_current) {
        return Ok(saved);
    }
    let listing =
        tree_of(mirror, tip.commit)?.bounded(call.cx.limits(), last.or(saved.as_ref()), |tree, last| {
            let source = tree.source(call).map_err(|error| match error.kind() {
                // No write can create it.
                ErrorKind::SourceMissing if !tip.name.starts_with(BRANCHES) => {
                    Error::new(ErrorKind::Config, error.message()).at_path(&call.settings.subfolder)
                }
                _ => error,
            })?;
            source.with_handle(handle(tip.commit)).list(last)
        })?;
    let listing = listing.with_version(version);
    // A failure, as in a read-only cache, costs only time.
    if let Err(error) = listing.write_cached(&file) {
        tracing::debug!(%error, "cannot keep the listing of a git mirror");
    }
    Ok(Some(listing))
}

/// Everything but the commit that could change a listing is part of the file's name.
fn listing_file(call: &Call, mirror: &Mirror) -> PathBuf {
    let Call { settings, cx, .. } = call;
    let version = env!("CARGO_PKG_VERSION");
    // Pinned commits share a file, so that moving a pin leaves none behind.
    let reference = settings.reference.as_deref().map(|name| if could_be_id(name) { "" } else { name });
    let key = (version, reference, &settings.subfolder, cx.is_recursive(), cx.limits());
    mirror.file_for("listings", &format!("{key:?}"))
}

pub(crate) fn tree_of(mirror: &Mirror, commit: Oid) -> Result<GitTree> {
    GitTree::of_commit(mirror.objects(commit.object_format())?, commit)
}

fn changed() -> Error {
    Error::new(ErrorKind::Changed, "the skill has changed since it was listed; load it again")
}
