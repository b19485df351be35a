//! The declaration of a layer.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    Candidate, Digest, Error, ErrorKind, SkillId,
    backend::{Locality, SkillRepository},
};

/// A named repository and its settings, for [`StackBuilder::add_layer`](super::StackBuilder::add_layer).
#[derive(Debug, Clone)]
#[must_use]
pub struct Layer {
    pub(super) name: String,
    pub(super) repository: Arc<dyn SkillRepository>,
    pub(super) optional: bool,
    pub(super) allow_missing: bool,
    pub(super) writable: bool,
    pub(super) recursive: bool,
    pub(super) offline_copy: bool,
    pub(super) watch: bool,
    pub(super) timeout: Duration,
    pub(super) refresh_every: Option<Duration>,
    pub(super) pins: Option<BTreeMap<SkillId, Option<Digest>>>,
    only: Option<HashSet<SkillId>>,
    except: HashSet<SkillId>,
}

impl Layer {
    /// A layer with default settings. Its name is made of letters, digits, `_` and `-`.
    pub fn new(name: impl Into<String>, repository: impl SkillRepository) -> Self {
        Self::shared(name, Arc::new(repository))
    }

    /// The same for a repository that is shared, or chosen at run time.
    pub fn shared(name: impl Into<String>, repository: Arc<dyn SkillRepository>) -> Self {
        let locality = repository.origin().locality();
        Self {
            name: name.into(),
            optional: false,
            allow_missing: false,
            writable: locality == Locality::Local,
            recursive: true,
            offline_copy: matches!(locality, Locality::Remote | Locality::Mirrored),
            watch: true,
            timeout: Duration::from_secs(30),
            refresh_every: repository.poll_interval(),
            pins: None,
            only: None,
            except: HashSet::new(),
            repository,
        }
    }

    /// The layer's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The layer's repository.
    pub fn repository(&self) -> &dyn SkillRepository {
        &*self.repository
    }

    /// Lets the stack open without this layer. Until it first answers, it is unavailable and hides nothing.
    pub fn optional(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    /// Takes a folder, file or tables that do not exist yet as an empty layer, for a write to create.
    pub fn allow_missing(self, allow_missing: bool) -> Self {
        Self { allow_missing, ..self }
    }

    /// Allows or forbids writes. Local layers allow them by default, and remote ones do not.
    pub fn writable(self, writable: bool) -> Self {
        Self { writable, ..self }
    }

    /// With `false`, looks for skills at the top level alone.
    pub fn recursive(self, recursive: bool) -> Self {
        Self { recursive, ..self }
    }

    /// Whether the stack may open from what it last saw of a remote source, kept in the cache. This
    /// is on by default, except for databases.
    pub fn offline_copy(self, offline_copy: bool) -> Self {
        Self { offline_copy, ..self }
    }

    /// With `false`, ignores the backend's change signal and only polls.
    pub fn watch(self, watch: bool) -> Self {
        Self { watch, ..self }
    }

    /// How long a call to the source may go without an answer or progress: 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How often to poll, in place of the backend's own interval. It is also the longest wait
    /// between retries of a stale layer.
    pub fn refresh_every(self, interval: Duration) -> Self {
        Self { refresh_every: Some(interval), ..self }
    }

    /// Takes only the skills with these names from the layer. The others hide nothing.
    pub fn only(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { only: Some(ids(names)), ..self }
    }

    /// Leaves out the skills with these names. They hide nothing.
    pub fn except(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { except: ids(names), ..self }
    }

    /// Holds the layer to these [digests](super::LayerHandle::digests). A skill that differs, is not
    /// among them or is missing becomes a problem of the kind [`NotPinned`](crate::ErrorKind::NotPinned),
    /// and still hides its id in lower layers. It is for sources whose stamps cover whole skills.
    pub fn pinned(self, digests: BTreeMap<SkillId, Option<Digest>>) -> Self {
        Self { pins: Some(digests), ..self }
    }

    pub(super) fn admits(&self, id: &SkillId) -> bool {
        !self.except.contains(id) && self.only.as_ref().is_none_or(|only| only.contains(id))
    }

    /// A warning for each name in `only` and `except` that none of the layer's skills has.
    pub(super) fn unmatched_names(&self, candidates: &[Candidate]) -> Vec<Error> {
        let only = self.only.iter().flatten().map(|id| (id, "only"));
        let mut names = BTreeMap::from_iter(only.chain(self.except.iter().map(|id| (id, "except"))));
        for candidate in candidates {
            names.remove(candidate.id());
        }
        let warning = |(id, key)| format!("`{key}` names `{id}`, but the layer has no such skill");
        names.into_iter().map(|name| Error::new(ErrorKind::Config, warning(name))).collect()
    }

    pub(super) fn is_writable(&self) -> bool {
        self.writable && self.repository.writer().is_some()
    }
}

fn ids(names: impl IntoIterator<Item = impl AsRef<str>>) -> HashSet<SkillId> {
    names.into_iter().map(|name| SkillId::new(name.as_ref())).collect()
}
