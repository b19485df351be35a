//! One layer of an open stack: reading it alone, and writing to it.

use std::{fmt, sync::Arc, time::Duration};

use tracing::Instrument;

use super::{LayerHealth, SkillStack, live::LiveLayer, shared::Drops};
use crate::{
    Candidate, Document, Error, ErrorKind, Limits, Result, Skill, Snapshot,
    backend::{Change, Freed, Key, Locality, Origin, Revision, SkillWriter, Write},
    content::{SKILLS_PER_CALL, Source},
};

/// How many of a layer's timeouts a migration or a clean-up may take.
const UPKEEP_TIMEOUTS: u32 = 60;

/// One layer of an open stack. Cheap to clone.
///
/// What is written through it is in the stack's next snapshot.
#[derive(Clone)]
pub struct LayerHandle {
    pub(super) stack: SkillStack,
    pub(super) index: usize,
}

/// What a preload fetched.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Preloaded {
    /// How many skills were loaded.
    pub skills: usize,
    /// The skills and files that could not be fetched.
    pub failures: Vec<Error>,
}

impl LayerHandle {
    /// The layer's name.
    pub fn name(&self) -> &str {
        self.live().declared.name()
    }

    /// Where its skills come from.
    pub fn origin(&self) -> &Origin {
        self.source().repository.origin()
    }

    /// How it is doing.
    pub fn health(&self) -> LayerHealth {
        self.live().health()
    }

    /// The skills of this layer alone, those that higher layers hide included.
    pub fn snapshot(&self) -> Snapshot {
        self.live().snapshot()
    }

    /// Lists the layer now. If that fails, it is stale and keeps its last good listing.
    pub async fn refresh(&self) -> Result<()> {
        self.stack.shared.refresh(self.live(), Drops::AtOnce).await
    }

    /// Refreshes the layer and stores all of its skills and files in its offline copy, so that a
    /// later process can do without the source. A layer that keeps no copy loads its skills into memory.
    pub async fn preload(&self) -> Result<Preloaded> {
        self.refresh().await?;
        let (live, held) = (self.live(), self.live().held().unwrap_or_default());
        live.store_listing(&held, true).await?;
        let skills: Vec<&Candidate> =
            live.admitted(Some(&held)).filter(|it| it.front_matter().is_some()).collect();
        let mut preloaded = Preloaded::default();
        if self.origin().locality() == Locality::Mirrored {
            preloaded.skills = skills.len();
            return Ok(preloaded);
        }
        for batch in skills.chunks(SKILLS_PER_CALL) {
            let mut loaded = Vec::new();
            for result in Skill::load_many(batch.iter().copied()).await {
                match result {
                    Ok(skill) => loaded.push(skill),
                    Err(error) => preloaded.failures.push(error),
                }
            }
            preloaded.skills += loaded.len();
            if live.source.copy.is_some() {
                preloaded.failures.extend(live.source.store(&loaded).await?);
            }
        }
        Ok(preloaded)
    }

    /// Applies conditional writes, and gives each skill's new revision, or `None` for a removal.
    /// A SKILL.md that would not load is refused, with its line.
    pub async fn write(&self, batch: Vec<Write>) -> Result<Vec<Option<Revision>>> {
        let writer = self.writer()?;
        let limits = *self.limits();
        let check = move || batch.iter().try_for_each(|write| check_loadable(write, &limits)).map(|()| batch);
        let batch = blocking::unblock(check).await.map_err(|error| error.in_layer(self.name()))?;
        let source = self.source();
        let (count, bytes) = (batch.len(), batch.iter().map(bytes_in).sum::<usize>());
        let timeouts = u32::try_from(1 + count / 100 + (bytes >> 23)).unwrap_or(u32::MAX);
        let write =
            source.call_within(source.timeout.saturating_mul(timeouts), writer.write(batch, &source.cx));
        let written =
            write.instrument(tracing::info_span!("write", layer = self.name(), skills = count)).await;

        let result = if written.is_ok() { "done" } else { "failed" };
        metrics::counter!("skillstack_writes_total", "layer" => source.name.clone(), "result" => result)
            .increment(count as u64);
        match &written {
            Err(error) if error.kind() == ErrorKind::Unavailable => source.wake.notify_one(),
            // The write stands whatever becomes of this. A failure shows in the layer's health.
            _ => drop(self.refresh().await),
        }
        written
    }

    /// Removes a skill, even one that does not load. [`restore`](Self::restore) brings it back.
    /// `name` can also be the skill's path within the layer.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.writer()?;
        self.refresh().await?;
        let key = self.listed_key(name)?;
        let current = self.revision_at(&key).await?;
        self.write(vec![Write::new(key, current.into(), Change::Remove)]).await.map(drop)
    }

    /// Creates the layer's tables, or brings them up to date. A layer that has none needs nothing.
    pub async fn migrate(&self) -> Result<()> {
        let (writer, source) = (self.writer()?, self.source());
        source
            .call_within(source.timeout.saturating_mul(UPKEEP_TIMEOUTS), writer.migrate(&source.cx))
            .await?;
        self.refresh().await
    }

    /// Frees what nothing in the layer refers to and, with `older_than`, its history or trash from
    /// longer ago than that.
    pub async fn collect_garbage(&self, older_than: Option<Duration>) -> Result<Freed> {
        let (writer, source) = (self.writer()?, self.source());
        let collect = writer.collect_garbage(older_than, &source.cx);
        source.call_within(source.timeout.saturating_mul(UPKEEP_TIMEOUTS), collect).await
    }

    pub(super) fn live(&self) -> &LiveLayer {
        &self.stack.shared.layers[self.index]
    }

    pub(super) fn source(&self) -> &Source {
        &self.live().source
    }

    pub(super) fn writer(&self) -> Result<&dyn SkillWriter> {
        let writer = self.keeper_of_history()?;
        if !self.live().declared.writable {
            return Err(self
                .source()
                .error(ErrorKind::ReadOnly, "the layer is read-only; declare it writable"));
        }
        Ok(writer)
    }

    /// All that the layer holds, ranked, whatever `only` and `except` say.
    pub(super) fn contents(&self) -> Snapshot {
        Snapshot::of_layers([&self.live().held().unwrap_or_default().candidates], Arc::default())
    }

    /// The writer, for calls that write nothing.
    pub(super) fn keeper_of_history(&self) -> Result<&dyn SkillWriter> {
        let source = self.source();
        let Some(writer) = source.repository.writer() else {
            return Err(source.error(ErrorKind::ReadOnly, format!("{} is read-only", self.origin())));
        };
        if self.live().is_off() {
            return Err(source.error(ErrorKind::Unavailable, "the stack is offline"));
        }
        Ok(writer)
    }

    pub(super) fn listed_key(&self, name: &str) -> Result<Key> {
        let contents = self.contents();
        let by_name = contents.which(name).map(|ranking| ranking.winner().key().clone());
        by_name.or_else(|unknown| {
            let mut all = contents.rankings().flat_map(|ranking| ranking.candidates());
            let found = all.find(|it| !name.is_empty() && (it.path() == name || it.key().as_str() == name));
            found.map(|it| it.key().clone()).ok_or_else(|| unknown.in_layer(self.name()))
        })
    }
}

fn check_loadable(write: &Write, limits: &Limits) -> Result<()> {
    let (skill_md, folder_name) = match &write.change {
        Change::Replace(package) => (package.skill_md(), package.folder_name()),
        // The skill has a folder already, so any name stands for it.
        Change::PutFile(file) if file.path.as_str() == crate::SKILL_MD => (&file.bytes, "skill"),
        _ => return Ok(()),
    };
    let parsed = Document::from_bytes(skill_md, Some(folder_name), limits);
    parsed.map(drop).map_err(|error| error.at_path(write.key.as_str()))
}

fn bytes_in(write: &Write) -> usize {
    match &write.change {
        Change::Replace(package) => package.files().iter().map(|file| file.bytes.len()).sum(),
        Change::PutFile(file) => file.bytes.len(),
        Change::DeleteFile(_) | Change::Remove | Change::Restore(_) => 0,
    }
}

impl fmt::Debug for LayerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LayerHandle").field("name", &self.name()).field("origin", self.origin()).finish()
    }
}
