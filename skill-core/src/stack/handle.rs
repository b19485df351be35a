//! One layer of an open stack: reading it alone, and writing to it.

use std::{fmt, sync::Arc, time::Duration};

use tracing::Instrument;

use super::{LayerHealth, SkillStack, live::LiveLayer, shared::Drops};
use crate::{
    Candidate, Document, Error, ErrorKind, Result, Skill, Snapshot,
    backend::{Change, Freed, Key, Locality, Origin, Revision, SkillWriter, Version, Write},
    content::{SKILLS_PER_CALL, Source},
    path::is_skill_md,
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
        batch.iter().try_for_each(|write| self.check_loadable(write))?;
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
    /// Here and below, `name` can also be the skill's path within the layer.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.writer()?;
        self.refresh().await?;
        let key = self.listed_key(name)?;
        let current = self.revision_at(&key).await?;
        self.write(vec![Write::new(key, current.into(), Change::Remove)]).await.map(drop)
    }

    /// The earlier states of a skill, present or removed, newest first.
    pub async fn history(&self, name: &str) -> Result<Vec<Version>> {
        Ok(self.key_and_history(name).await?.1)
    }

    /// Brings back a state from a skill's [`history`](Self::history), by default the newest, and
    /// gives that state. The start of a revision is enough if only one begins so.
    pub async fn restore(&self, name: &str, revision: Option<&str>) -> Result<Version> {
        self.writer()?;
        let (key, history) = self.key_and_history(name).await?;
        let version = pick(history, revision).map_err(|error| error.in_layer(self.name()).at_path(name))?;
        let current = self.revision_at(&key).await?;
        self.write(vec![Write::new(key, current.into(), Change::Restore(version.revision.clone()))]).await?;
        Ok(version)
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

    fn listed_key(&self, name: &str) -> Result<Key> {
        let contents = self.contents();
        let by_name = contents.which(name).map(|ranking| ranking.winner().key().clone());
        by_name.or_else(|unknown| {
            let mut all = contents.rankings().flat_map(|ranking| ranking.candidates());
            let found = all.find(|it| !name.is_empty() && (it.path() == name || it.key().as_str() == name));
            found.map(|it| it.key().clone()).ok_or_else(|| unknown.in_layer(self.name()))
        })
    }

    async fn key_and_history(&self, name: &str) -> Result<(Key, Vec<Version>)> {
        self.keeper_of_history()?;
        self.refresh().await?;
        let listed = self.listed_key(name);
        let key = match &listed {
            Ok(key) => key.clone(),
            Err(_) => self.former_key(name).await?,
        };
        let history = self.history_at(&key).await?;
        match listed {
            Err(unknown) if history.is_empty() => self.history_at_path(name).await?.ok_or(unknown),
            _ => Ok((key, history)),
        }
    }

    /// The key and the history of a skill that was removed from `path`: its folder or its SKILL.md.
    async fn history_at_path(&self, path: &str) -> Result<Option<(Key, Vec<Version>)>> {
        let Some((folder, file)) = path.rsplit_once('/') else { return Ok(None) };
        let key = Key::new(if is_skill_md(file) { folder } else { path });
        match self.history_at(&key).await {
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
            history => Ok(Some((key, history?)).filter(|(_, history)| !history.is_empty())),
        }
    }

    fn check_loadable(&self, write: &Write) -> Result<()> {
        let (skill_md, folder_name) = match &write.change {
            Change::Replace(package) => (package.skill_md(), package.folder_name()),
            // The skill has a folder already, so any name stands for it.
            Change::PutFile(file) if file.path.as_str() == crate::SKILL_MD => (&file.bytes, "skill"),
            _ => return Ok(()),
        };
        let parsed = Document::from_bytes(skill_md, Some(folder_name), &self.source().cx.limits);
        parsed.map(drop).map_err(|error| error.in_layer(self.name()).at_path(write.key.as_str()))
    }
}

fn bytes_in(write: &Write) -> usize {
    match &write.change {
        Change::Replace(package) => package.files().iter().map(|file| file.bytes.len()).sum(),
        Change::PutFile(file) => file.bytes.len(),
        Change::DeleteFile(_) | Change::Remove | Change::Restore(_) => 0,
    }
}

fn pick(mut history: Vec<Version>, revision: Option<&str>) -> Result<Version> {
    let Some(start) = revision else {
        return history
            .into_iter()
            .next()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "the skill has no earlier version"));
    };
    history.retain(|version| version.revision.as_str().starts_with(start));
    match history.iter().position(|version| version.revision.as_str() == start) {
        Some(exact) => Ok(history.swap_remove(exact)),
        // A state that was restored and replaced again is in the history twice.
        None if history.iter().any(|version| version.revision != history[0].revision) => {
            Err(Error::new(ErrorKind::Invalid, format!("several revisions begin with `{start}`")))
        }
        None => history
            .into_iter()
            .next()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("its history has no revision `{start}`"))),
    }
}

impl fmt::Debug for LayerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LayerHandle").field("name", &self.name()).field("origin", self.origin()).finish()
    }
}
