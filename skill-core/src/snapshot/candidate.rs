//! One SKILL.md of one layer, whether it wins, is hidden or will not load.

use std::{
    fmt,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use arc_swap::ArcSwapOption;

use crate::{
    Error, FrontMatter, Result, Skill, SkillId,
    backend::{Entry, Key, Lease, Manifest, Stamp},
    content::Source,
};

/// One SKILL.md of one layer, whether it wins, is hidden or will not load. Cheap to clone.
#[derive(Clone)]
pub struct Candidate(pub(crate) Arc<Listed>);

pub(crate) struct Listed {
    source: Arc<Source>,
    pub(crate) entry: Arc<Entry>,
    id: SkillId,
    pub(crate) serial: u64,
    /// An equal entry from a later listing, whose handle may work where the first no longer does.
    relisted: ArcSwapOption<Entry>,
    /// What the layer's pins say of it. It is judged before any snapshot shows it as a winner.
    pub(crate) verdict: OnceLock<Result<()>>,
    /// Most candidates never have any.
    leases: OnceLock<Box<Leases>>,
}

/// The places in the cache that a candidate holds.
#[derive(Default)]
pub(crate) struct Leases {
    pub(crate) copy: OnceLock<Lease>,
    folders: Mutex<Vec<Lease>>,
}

impl Candidate {
    /// The candidate for a listed entry, given the one that had its key before.
    pub(crate) fn after(previous: Option<&Self>, entry: &Arc<Entry>, source: &Arc<Source>) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        match previous {
            Some(same) if Arc::ptr_eq(&same.0.entry, entry) => return same.clone(),
            Some(same) if same.0.entry == *entry => {
                same.0.relisted.store(Some(entry.clone()));
                return same.clone();
            }
            _ => {}
        }
        let claimed = entry.id().or(previous.map(Self::id));
        Self(Arc::new(Listed {
            source: source.clone(),
            entry: entry.clone(),
            id: claimed.cloned().unwrap_or_else(|| entry.claimed_id()),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            relisted: ArcSwapOption::empty(),
            verdict: OnceLock::new(),
            leases: OnceLock::new(),
        }))
    }

    /// The id that it claims: that of its name if this is readable, else the id that it last had,
    /// else that of its folder's name.
    pub fn id(&self) -> &SkillId {
        &self.0.id
    }

    /// The name of its layer.
    pub fn layer(&self) -> &str {
        &self.0.source.name
    }

    /// Where its SKILL.md lies within the layer.
    pub fn path(&self) -> &str {
        &self.0.entry.place().path
    }

    /// The layer's own address for it, which a [write](crate::backend::Write) takes.
    pub fn key(&self) -> &Key {
        self.0.entry.key()
    }

    /// A number that nothing else in this process has, and that stays until the layer lists the
    /// skill as changed. What is derived from a skill can be kept under it.
    pub fn serial(&self) -> u64 {
        self.0.serial
    }

    /// Its front matter as listed, unless it will not load.
    pub fn front_matter(&self) -> Option<&FrontMatter> {
        self.outcome().ok()
    }

    /// Why it will not load, if so.
    pub fn problem(&self) -> Option<Error> {
        self.outcome().err().map(|error| self.locate(error.clone()))
    }

    /// Loads its instructions and its list of files.
    pub async fn load(&self) -> Result<Skill> {
        match self.problem() {
            Some(problem) => Err(problem),
            None => Skill::load(self).await,
        }
    }

    /// SKILL.md and the list of files from the source itself, even if SKILL.md does not parse, so
    /// that it can be repaired.
    pub async fn manifest(&self) -> Result<Manifest> {
        self.source().manifests(&[self]).await.swap_remove(0).map_err(|error| self.locate(error))
    }

    fn outcome(&self) -> Result<&FrontMatter, &Error> {
        match self.0.verdict.get() {
            Some(Err(refusal)) => Err(refusal),
            _ => self.0.entry.front_matter(),
        }
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    pub(crate) fn latest_entry(&self) -> Arc<Entry> {
        self.0.relisted.load_full().unwrap_or_else(|| self.0.entry.clone())
    }

    pub(crate) fn is_cacheable(&self) -> bool {
        matches!(self.0.entry.stamp(), Stamp::Whole(_))
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        error.in_layer(self.layer()).at_path(self.path())
    }

    pub(crate) fn leases(&self) -> &Leases {
        self.0.leases.get_or_init(Box::default)
    }

    /// Holds a lease for as long as a snapshot or a skill holds this candidate.
    pub(crate) fn keep(&self, lease: Lease) {
        let mut leases = self.leases().folders.lock().unwrap_or_else(PoisonError::into_inner);
        if leases.iter().all(|held| held.path() != lease.path()) {
            leases.push(lease);
        }
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidate")
            .field("layer", &self.layer())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
