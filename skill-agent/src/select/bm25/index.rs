//! Builds each stack's index, and keeps it in step with the stack's snapshots.

use std::{
    num::NonZero,
    sync::{Arc, Weak},
    time::Duration,
};

use arc_swap::{ArcSwap, ArcSwapOption};
use blocking::unblock;
use futures_util::future::join_all;
use skillstack_core::{Candidate, Error, Skill, Snapshot};
use tokio::{
    runtime::Handle,
    sync::{Mutex, OnceCell},
    time::Instant,
};

use super::{
    scope::{Part, Scope, find},
    segment::{MOST_SKILLS, Segment, SegmentBuilder},
};

/// Bounds the instructions that are in memory at once.
const SKILLS_PER_LOAD: usize = 128;
const MOST_WORKERS: usize = 4;
/// How long instructions that would not load are done without.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Kept with a stack: the segments of its last complete snapshot, oldest first.
#[derive(Default)]
struct StackIndex {
    segments: ArcSwap<Vec<Arc<Segment>>>,
    writing: Mutex<()>,
}

/// Kept with one of a stack's own snapshots.
#[derive(Default)]
struct RootIndex {
    /// The best so far.
    scope: ArcSwapOption<Scope>,
    first: OnceCell<()>,
    /// Locked while instructions are being indexed. Holds when that last ended.
    completing: Arc<Mutex<Option<Instant>>>,
}

/// Kept with a view or an overlay.
#[derive(Default)]
struct ViewIndex(ArcSwapOption<Derived>);

struct Derived {
    from: Vec<Weak<Scope>>,
    scope: Arc<Scope>,
}

/// The best scope that can be had without waiting for a source.
pub(super) async fn scope_of(skills: &Snapshot) -> Arc<Scope> {
    if let [root] = skills.roots()
        && root.is_same(skills)
    {
        return scope_of_root(root).await;
    }
    let mut roots = Vec::new();
    for root in skills.roots() {
        roots.push(scope_of_root(root).await);
    }
    let kept = &skills.attachment::<ViewIndex>().0;
    let is_current =
        |kept: &Arc<Derived>| kept.from.iter().map(Weak::as_ptr).eq(roots.iter().map(Arc::as_ptr));
    if let Some(kept) = kept.load_full().filter(is_current) {
        return kept.scope.clone();
    }
    let (from, view) = (roots.iter().map(Arc::downgrade).collect(), skills.clone());
    let scope = Arc::new(unblock(move || narrow(&roots, &view)).await);
    kept.store(Some(Arc::new(Derived { from, scope: scope.clone() })));
    scope
}

fn narrow(roots: &[Arc<Scope>], view: &Snapshot) -> Scope {
    let segments = roots.iter().flat_map(|root| &root.parts).map(|part| part.segment.clone());
    let is_in_view = |skill: &Candidate| {
        view.get(skill.id().as_str()).is_some_and(|it| it.candidate().serial() == skill.serial())
    };
    let failures = roots.iter().flat_map(|root| &root.failures).filter(|(skill, _)| is_in_view(skill));
    let is_provisional = roots.iter().any(|root| root.is_provisional);
    Scope::new(find(segments.collect(), view).0, is_provisional, failures.cloned().collect())
}

async fn scope_of_root(root: &Snapshot) -> Arc<Scope> {
    let index = root.attachment::<RootIndex>();
    loop {
        if let Some(scope) = index.scope.load_full() {
            if scope.is_provisional || !scope.failures.is_empty() {
                complete_in_background(root);
            }
            return scope;
        }
        let store_first = || async {
            let root = root.clone();
            let first = Arc::new(unblock(move || without_loading(&root)).await);
            // A complete scope may have arrived meanwhile.
            index.scope.compare_and_swap(&None::<Arc<Scope>>, Some(first));
        };
        Box::pin(index.first.get_or_init(store_first)).await;
    }
}

/// What the stack has indexed already, and the names and descriptions of the rest.
fn without_loading(root: &Snapshot) -> Scope {
    let (mut parts, missing) = find(root.stack_attachment::<StackIndex>().segments.load().to_vec(), root);
    parts.extend(front_matter_only(&missing));
    Scope::new(parts, !missing.is_empty(), Vec::new())
}

fn front_matter_only(skills: &[Candidate]) -> impl Iterator<Item = Part> {
    skills.chunks(MOST_SKILLS).map(|skills| {
        let mut builder = SegmentBuilder::default();
        skills.iter().for_each(|skill| builder.add(skill, ""));
        Part::whole(builder.finish())
    })
}

fn complete_in_background(root: &Snapshot) {
    let Ok(mut ended) = root.attachment::<RootIndex>().completing.clone().try_lock_owned() else { return };
    if ended.is_none_or(|ended| ended.elapsed() >= RETRY_AFTER)
        && let Ok(runtime) = Handle::try_current()
    {
        let root = root.clone();
        runtime.spawn(async move {
            index_instructions(&root).await;
            *ended = Some(Instant::now());
        });
    }
}

/// Waits until the instructions of all of these skills have been indexed, or tried.
pub(super) async fn complete(root: &Snapshot) {
    let index = root.attachment::<RootIndex>();
    let mut ended = index.completing.lock().await;
    if index.scope.load_full().is_none_or(|scope| scope.is_provisional || !scope.failures.is_empty()) {
        index_instructions(root).await;
        *ended = Some(Instant::now());
    }
}

async fn index_instructions(root: &Snapshot) {
    let stack = root.stack_attachment::<StackIndex>();
    let _writing = stack.writing.lock().await;
    let (segments, skills) = (stack.segments.load().to_vec(), root.clone());
    let (parts, missing) = unblock(move || find(segments, &skills)).await;

    let workers = if missing.len() > SKILLS_PER_LOAD {
        unblock(std::thread::available_parallelism).await.map_or(1, NonZero::get).min(MOST_WORKERS)
    } else {
        1
    };
    let shares: Vec<_> =
        missing.chunks(missing.len().div_ceil(workers).clamp(1, MOST_SKILLS)).map(load_and_index).collect();
    let (added, failures): (Vec<Part>, Vec<Vec<_>>) = join_all(shares).await.into_iter().unzip();

    let (segments, scope) = unblock(move || {
        let mut parts = compact(parts);
        parts.extend(added.into_iter().filter(|part| part.len > 0));
        let segments: Vec<_> = parts.iter().map(|part| part.segment.clone()).collect();
        let failures = failures.concat();
        parts.extend(front_matter_only(&Vec::from_iter(failures.iter().map(|(skill, _)| skill.clone()))));
        (segments, Scope::new(parts, false, failures))
    })
    .await;
    stack.segments.store(Arc::new(segments));
    root.attachment::<RootIndex>().scope.store(Some(Arc::new(scope)));
}

async fn load_and_index(skills: &[Candidate]) -> (Part, Vec<(Candidate, Error)>) {
    let (mut builder, mut failures) = (SegmentBuilder::default(), Vec::new());
    for chunk in skills.chunks(SKILLS_PER_LOAD) {
        let mut loaded = Vec::with_capacity(chunk.len());
        for (skill, result) in chunk.iter().zip(Skill::load_many(chunk).await) {
            match result {
                Ok(skill) => loaded.push(skill),
                Err(error) => failures.push((skill.clone(), error)),
            }
        }
        builder = unblock(move || {
            for skill in loaded {
                // A folder may have been edited since the snapshot.
                let is_hidden = skill.front_matter().disable_model_invocation();
                builder.add(skill.candidate(), if is_hidden { "" } else { skill.instructions() });
            }
            builder
        })
        .await;
    }
    (unblock(|| Part::whole(builder.finish())).await, failures)
}

/// Keeps segments few and mostly in use, at a cost that is spread over many changes: the newest
/// are merged until they are a small fraction of the one before them.
fn compact(mut parts: Vec<Part>) -> Vec<Part> {
    let is_mostly_unused = |part: &Part| part.len * 2 < part.segment.skills.len();
    let mut start = parts.iter().position(is_mostly_unused).unwrap_or(parts.len());
    if parts.len() > 2 * MOST_WORKERS {
        start = start.min(parts.len() - 2);
        while start > 0
            && parts[start..].iter().map(|part| part.len).sum::<usize>() * 2 >= parts[start - 1].len
        {
            start -= 1;
        }
    }
    let mut merged = SegmentBuilder::default();
    for part in parts.split_off(start) {
        if merged.len() + part.len > MOST_SKILLS {
            parts.push(Part::whole(std::mem::take(&mut merged).finish()));
        }
        merged.absorb(&part.segment, |at| part.holds(at));
    }
    if merged.len() > 0 {
        parts.push(Part::whole(merged.finish()));
    }
    parts
}
