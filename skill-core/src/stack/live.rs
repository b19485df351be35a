//! One open layer: its last good listing, and how it gets the next.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak, atomic::AtomicU64},
    time::SystemTime,
};

use tracing::Instrument;

use super::{Layer, LayerHealth, LayerState};
use crate::{
    Candidate, Error, ErrorKind, Limit, Result, Snapshot,
    backend::{Context, Listing, Locality},
    content::Source,
};

pub(super) struct LiveLayer {
    pub(super) declared: Layer,
    pub(super) source: Arc<Source>,
    /// Held for a refresh. The value is the number of the last one that was completed.
    pub(super) refreshing: tokio::sync::Mutex<u64>,
    pub(super) refreshes_started: AtomicU64,
    listing_cx: Context,
    status: Mutex<Status>,
    /// The listing that the offline copy was last given, or why it could not take it.
    copied: Mutex<Result<Weak<Held>>>,
}

#[derive(Clone, Default)]
pub(super) struct Status {
    pub(super) held: Option<Arc<Held>>,
    pub(super) confirmed_at: Option<SystemTime>,
    pub(super) error: Option<Error>,
}

/// A listing, with a candidate for each of its entries.
#[derive(Default)]
pub(super) struct Held {
    pub(super) listing: Listing,
    pub(super) candidates: Vec<Candidate>,
    /// A refused candidate for each pinned skill that the listing lacks, sorted by id.
    pub(super) missing: Vec<Candidate>,
    /// Whether the source gave it in this process, and not a copy or a stand-in for a missing source.
    is_from_source: bool,
    /// What follows from the admitted candidates, once someone has asked.
    ranked: OnceLock<Snapshot>,
    loadable: OnceLock<usize>,
    unmatched_names: OnceLock<Vec<Error>>,
}

impl Held {
    /// The serial numbers of the candidates whose place no longer claims their id in `next`.
    pub(super) fn gone_in(&self, next: &Self) -> HashSet<u64> {
        let stays = |candidate: &Candidate| {
            let at = next.candidates.binary_search_by(|other| other.key().cmp(candidate.key()));
            at.is_ok_and(|at| next.candidates[at].id() == candidate.id())
        };
        self.candidates.iter().filter(|candidate| !stays(candidate)).map(Candidate::serial).collect()
    }

    pub(super) fn has_same_skills(&self, other: &Self) -> bool {
        self.candidates.iter().map(Candidate::serial).eq(other.candidates.iter().map(Candidate::serial))
    }
}

impl LiveLayer {
    pub(super) fn new(source: Source, declared: Layer) -> Self {
        Self {
            declared,
            listing_cx: source.cx.with_one_thread(),
            source: Arc::new(source),
            refreshing: tokio::sync::Mutex::new(0),
            refreshes_started: AtomicU64::new(0),
            status: Mutex::default(),
            copied: Mutex::new(Ok(Weak::new())),
        }
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn copied(&self) -> MutexGuard<'_, Result<Weak<Held>>> {
        self.copied.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn held(&self) -> Option<Arc<Held>> {
        self.status().held.clone()
    }

    /// Gets the first listing, from the source or else from its copy.
    pub(super) async fn open(&self) -> Result<()> {
        let span = tracing::info_span!("open", layer = self.declared.name);
        let status = match self.list(None).instrument(span).await {
            Ok(held) => {
                self.update_copy(&held).await;
                Status { held: Some(held), confirmed_at: Some(SystemTime::now()), error: None }
            }
            Err(error) => {
                let status = self.open_copy(error).await;
                match (&status.held, &status.error) {
                    (None, Some(error)) if !self.declared.optional => return Err(error.clone()),
                    (_, Some(error)) if !self.source.cx.offline => {
                        tracing::warn!(target: "skillstack::health", %error, "the layer is not fresh")
                    }
                    _ => {}
                }
                status
            }
        };
        *self.status() = status;
        Ok(())
    }

    /// Asks the source. Gives `last` itself if nothing has changed.
    pub(super) async fn list(&self, last: Option<&Arc<Held>>) -> Result<Arc<Held>> {
        let source = &self.source;
        if self.is_off() {
            return Err(source.error(ErrorKind::Unavailable, "the stack is offline"));
        }
        let known = last.filter(|last| last.is_from_source);
        let answer =
            source.call(source.repository.list(known.map(|last| &last.listing), &self.listing_cx)).await;
        match (answer, known) {
            (Ok(Some(listing)), _) => Box::pin(self.hold(listing, last, true)).await,
            (Ok(None), Some(known)) => Ok(known.clone()),
            (Ok(None), None) => Err(source.error(ErrorKind::Io, "the backend gave no first listing")),
            // A source that vanishes with its skills is out of reach, not empty.
            (Err(error), _)
                if error.kind() == ErrorKind::SourceMissing
                    && self.declared.allow_missing
                    && last.is_none_or(|last| last.candidates.is_empty()) =>
            {
                Box::pin(self.hold(Listing::default(), last, false)).await
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn hold(
        &self,
        listing: Listing,
        last: Option<&Arc<Held>>,
        is_from_source: bool,
    ) -> Result<Arc<Held>> {
        let checked = self.source.cx.limits.check(Limit::LayerSkills, listing.entries().len() as u64);
        checked.map_err(|error| error.in_layer(&self.source.name))?;
        // Both are sorted by key, so one pass pairs each entry with its predecessor.
        let mut before = last.map_or(&[][..], |last| &last.candidates).iter().peekable();
        let candidates = (listing.entries().iter())
            .map(|entry| {
                while before.next_if(|candidate| candidate.key() < entry.key()).is_some() {}
                Candidate::after(
                    before.next_if(|candidate| candidate.key() == entry.key()),
                    entry,
                    &self.source,
                )
            })
            .collect();
        let mut held = Held { listing, candidates, is_from_source, ..Held::default() };
        self.apply_pins(&mut held, last.map(Arc::as_ref)).await?;
        Ok(Arc::new(held))
    }

    /// What can stand in for a source that failed with `error`. Only one that is out of reach has a
    /// stand-in: a refusal or a wrong setting must be seen.
    async fn open_copy(&self, error: Error) -> Status {
        let unavailable = |error| Status { held: None, confirmed_at: None, error: Some(error) };
        if error.kind() != ErrorKind::Unavailable {
            return unavailable(error);
        }
        match self.read_copy().await {
            Ok((held, confirmed_at)) => Status { held: Some(held), confirmed_at, error: Some(error) },
            // The source was not asked, so all that there is to tell is why the copy has no answer.
            Err(cause) if self.is_off() => unavailable(cause),
            Err(_) => unavailable(error),
        }
    }

    /// Whether the layer is remote and the stack is offline.
    pub(super) fn is_off(&self) -> bool {
        self.source.cx.offline && self.source.repository.origin().is_remote()
    }

    async fn read_copy(&self) -> Result<(Arc<Held>, Option<SystemTime>)> {
        let source = &self.source;
        let lacks = |why| source.error(ErrorKind::NotFetched, format!("the stack is offline, and {why}"));
        if !self.declared.offline_copy {
            return Err(lacks("this layer keeps no offline copy"));
        }
        let stored = match source.copy.clone() {
            Some(copy) => source.call(source.cx.blocking(move |_| Ok(copy.listing()))).await?,
            None if source.repository.origin().locality() == Locality::Mirrored => {
                let offline = source.cx.clone().with_offline(true);
                match source.call(source.repository.list(None, &offline)).await {
                    Err(error) if error.kind() == ErrorKind::NotFetched => None,
                    Err(error) if error.kind() == ErrorKind::SourceMissing && self.declared.allow_missing => {
                        Some((Listing::default(), None))
                    }
                    listed => listed?.map(|listing| (listing, None)),
                }
            }
            None => None,
        };
        let (listing, confirmed_at) =
            stored.ok_or_else(|| lacks("this layer was never fetched; run `fetch` while online"))?;
        Ok((self.hold(listing, None, false).await?, confirmed_at))
    }

    /// Brings the offline copy up to date with a listing that the source has just given or confirmed.
    /// A failure is a warning in the layer's health, and the next refresh tries again.
    pub(super) async fn update_copy(&self, held: &Arc<Held>) {
        let is_stored = self.copied().as_ref().is_ok_and(|copied| copied.ptr_eq(&Arc::downgrade(held)));
        if held.is_from_source {
            let _ = self.store_listing(held, !is_stored).await;
        }
    }

    pub(super) async fn store_listing(&self, held: &Arc<Held>, is_new: bool) -> Result<()> {
        let source = &self.source;
        let Some(copy) = source.copy.clone() else {
            if source.repository.origin().locality() != Locality::Mirrored {
                return Ok(());
            }
            let tidy = source.cx.blocking(|cx| {
                cx.disk.tidy(0);
                Ok(())
            });
            return source.call(tidy).await;
        };
        let listed = held.clone();
        let store = source.cx.blocking(move |_| {
            if is_new { copy.store_listing(&listed.listing) } else { copy.confirm_listing(&listed.listing) }
        });
        let stored = source.call(store).await.map_err(|cause| {
            let path = cause.path().map(|path| format!("{path}: ")).unwrap_or_default();
            source.error(cause.kind(), format!("cannot keep an offline copy: {path}{}", cause.message()))
        });
        let before = std::mem::replace(&mut *self.copied(), stored.clone().map(|()| Arc::downgrade(held)));
        if let (Ok(_), Err(error)) = (before, &stored) {
            tracing::warn!(target: "skillstack::health", %error, "the offline copy is out of date");
        }
        stored
    }

    /// The candidates that `only` and `except` let into the stack.
    pub(super) fn admitted<'a>(&'a self, held: Option<&'a Held>) -> impl Iterator<Item = &'a Candidate> {
        held.into_iter()
            .flat_map(|held| held.candidates.iter().chain(&held.missing))
            .filter(|candidate| self.declared.admits(candidate.id()))
    }

    /// The skills of this layer alone.
    pub(super) fn snapshot(&self) -> Snapshot {
        let held = self.held().unwrap_or_default();
        held.ranked.get_or_init(|| Snapshot::of_layers([self.admitted(Some(&held))], Arc::default())).clone()
    }

    pub(super) fn health(&self) -> LayerHealth {
        let status = self.status().clone();
        let listing = status.held.as_ref().map(|held| &held.listing);
        let no_copy = self.copied().clone().err();
        let unmatched = (status.held.iter()).flat_map(|held| {
            held.unmatched_names.get_or_init(|| self.declared.unmatched_names(&held.candidates))
        });
        let warnings =
            listing.into_iter().flat_map(|listing| &listing.warnings).chain(unmatched).chain(&no_copy);
        LayerHealth {
            name: self.declared.name.clone(),
            origin: self.source.repository.origin().clone(),
            state: status.state(),
            age: status.confirmed_at.map(|time| time.elapsed().unwrap_or_default()),
            version: listing.and_then(|listing| listing.version.clone()),
            warnings: warnings.map(|warning| warning.clone().in_layer(&self.declared.name)).collect(),
            skills: status.held.as_deref().map_or(0, |held| {
                *held
                    .loadable
                    .get_or_init(|| self.admitted(Some(held)).filter_map(Candidate::front_matter).count())
            }),
            last_error: status.error,
            optional: self.declared.optional,
            writable: self.declared.is_writable(),
        }
    }
}

impl Status {
    pub(super) fn state(&self) -> LayerState {
        match (&self.held, &self.error) {
            (None, _) => LayerState::Unavailable,
            (Some(_), Some(_)) => LayerState::Stale,
            (Some(_), None) => LayerState::Fresh,
        }
    }
}
