//! Storing whole skills in a layer by name: where each goes, and whether it may replace what is there.

use std::collections::HashSet;

use super::LayerHandle;
use crate::{
    Candidate, Digest, Document, Error, ErrorKind, FrontMatter, Limit, Limits, Package, Result, Skill,
    SkillId, Snapshot,
    backend::{Change, Expect, Key, Revision, SkillWriter, Write},
    name::fold,
    path::check_distinct,
};

/// How many bytes of skills a copy holds in memory for one write.
const BYTES_PER_WRITE: u64 = 128 << 20;

/// How [`LayerHandle::save`] and [`LayerHandle::copy`] write.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SaveOptions {
    force: bool,
    replacing: Option<Revision>,
    message: Option<String>,
}

impl SaveOptions {
    /// With `true`, replaces a different skill of the same name. It joins the layer's history.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Replaces a skill of the same name on condition that it is at this revision.
    pub fn replacing(self, revision: Revision) -> Self {
        Self { force: true, replacing: Some(revision), ..self }
    }

    /// Says why, for a store that keeps such a note, as git does.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

/// What saving did with one skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SaveOutcome {
    /// The layer had no skill of that name.
    Created,
    /// It had a different one.
    Replaced,
    /// It had the same one, so nothing was written.
    Unchanged,
}

/// One skill that was saved.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Saved {
    /// Its name.
    pub name: String,
    /// Its address in the layer.
    pub key: Key,
    /// What was done.
    pub outcome: SaveOutcome,
}

/// The skill that a layer holds under an incoming skill's name.
struct Existing {
    candidate: Candidate,
    revision: Option<Revision>,
    /// `None` if it cannot be read whole.
    digest: Option<Digest>,
}

/// How one incoming skill is stored.
struct Step {
    saved: Saved,
    expect: Expect,
    /// Removes the skill that it replaces, if that lies under another key.
    removal: Option<Write>,
}

impl LayerHandle {
    /// Stores skills under their names. If the layer holds a different skill of one of those names
    /// and `force` is not set, that is a conflict and nothing is written.
    pub async fn save(&self, packages: Vec<Package>, options: &SaveOptions) -> Result<Vec<Saved>> {
        let inspect = self.source().cx.blocking(|cx| {
            let inspect = |package: &Package| {
                let document =
                    Document::from_bytes(package.skill_md(), Some(package.folder_name()), cx.limits());
                let document =
                    document.map_err(|error| error.at_path(format!("{}/SKILL.md", package.folder_name())))?;
                Ok((document.front_matter().clone(), Some(package.digest())))
            };
            Ok((packages.iter().map(inspect).collect::<Result<(Vec<_>, Vec<_>)>>()?, packages))
        });
        let ((incoming, digests), packages) = inspect.await?;
        let incoming: Vec<&FrontMatter> = incoming.iter().collect();
        let (contents, existing) = self.find_existing(&incoming).await?;
        let steps = self.plan(&contents, &incoming, existing, &digests, options)?;
        self.apply(steps.iter().zip(packages).filter(|(step, _)| step.writes()).collect(), options).await?;
        Ok(steps.into_iter().map(|step| step.saved).collect())
    }

    /// [Saves](Self::save) skills from other layers or stacks, byte for byte. Their files are read
    /// as they are needed, so that any number can be copied in bounded memory.
    pub async fn copy(&self, skills: &[Skill], options: &SaveOptions) -> Result<Vec<Saved>> {
        // Refuses at the start what the write of a later batch would.
        skills.iter().try_for_each(|skill| skill.check_copyable(self.source().cx.limits()))?;
        let incoming: Vec<&FrontMatter> = skills.iter().map(Skill::front_matter).collect();
        let (contents, existing) = self.find_existing(&incoming).await?;

        let contested: Vec<usize> = (0..skills.len()).filter(|&at| existing[at].is_some()).collect();
        let rivals: Vec<Skill> = contested.iter().map(|&at| skills[at].clone()).collect();
        let mut digests = vec![None; skills.len()];
        for (at, digest) in contested.into_iter().zip(Skill::digests(&rivals).await) {
            digests[at] = Some(digest?);
        }
        let steps = self.plan(&contents, &incoming, existing, &digests, options)?;

        let mut pending =
            steps.iter().zip(skills).filter(|(step, _)| step.writes()).collect::<Vec<_>>().into_iter();
        while pending.len() > 0 {
            let (mut batch_steps, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some((step, skill)) = (bytes < BYTES_PER_WRITE).then(|| pending.next()).flatten() {
                bytes += skill.size();
                batch_steps.push(step);
                batch.push(skill.clone());
            }
            let packages = Skill::packages(&batch).await.into_iter().collect::<Result<Vec<_>>>()?;
            self.apply(batch_steps.into_iter().zip(packages).collect(), options).await?;
        }
        Ok(steps.into_iter().map(|step| step.saved).collect())
    }

    async fn find_existing(&self, incoming: &[&FrontMatter]) -> Result<(Snapshot, Vec<Option<Existing>>)> {
        self.writer()?;
        self.refresh().await?;
        let contents = self.contents();
        let holders: Vec<(usize, &Candidate)> = (incoming.iter().enumerate())
            .filter_map(|(at, skill)| {
                Some((at, contents.ranking(SkillId::new(skill.name()).as_str())?.winner()))
            })
            .collect();

        let mut existing: Vec<Option<Existing>> = incoming.iter().map(|_| None).collect();
        let candidates: Vec<&Candidate> = holders.iter().map(|(_, candidate)| *candidate).collect();
        let states = Skill::load_digests(&candidates, |skill, digest| {
            Ok((Some(skill.revision().clone()), digest.ok()))
        });
        for (&(at, candidate), state) in holders.iter().zip(states.await) {
            let (revision, digest) = match state {
                Ok(state) => state,
                Err(_) => (self.revision_at(candidate.key()).await?, None),
            };
            existing[at] = Some(Existing { candidate: candidate.clone(), revision, digest });
        }
        Ok((contents.clone(), existing))
    }

    fn plan(
        &self,
        contents: &Snapshot,
        incoming: &[&FrontMatter],
        existing: Vec<Option<Existing>>,
        digests: &[Option<Digest>],
        options: &SaveOptions,
    ) -> Result<Vec<Step>> {
        let listed = contents.rankings().flat_map(|ranking| ranking.candidates());
        let mut keys = FreeKeys {
            writer: self.writer()?,
            taken: listed.map(|it| fold(it.key().as_str()).into()).collect(),
        };
        let mut ids = HashSet::new();
        let mut steps = Vec::new();
        for ((skill, existing), digest) in incoming.iter().zip(existing).zip(digests) {
            if !ids.insert(SkillId::new(skill.name())) {
                let message = format!("two of the skills to store are named `{}`", skill.name());
                return Err(self.source().error(ErrorKind::Invalid, message));
            }
            let current = existing.as_ref().and_then(|existing| existing.revision.as_ref());
            if options.replacing.as_ref().is_some_and(|expected| Some(expected) != current) {
                let message = format!("`{}` has changed since it was read", skill.name());
                return Err(self.source().error(ErrorKind::Conflict, message));
            }
            steps.push(
                Step::new(skill, *digest, existing, &mut keys)
                    .map_err(|error| error.in_layer(self.name()))?,
            );
        }

        let replaced: Vec<String> = (steps.iter().map(|step| &step.saved))
            .filter(|saved| saved.outcome == SaveOutcome::Replaced)
            .map(|saved| format!("`{}`", saved.name))
            .collect();
        if options.force || replaced.is_empty() {
            return Ok(steps);
        }
        let shown = replaced[..replaced.len().min(10)].join(", ");
        let more =
            if replaced.len() > 10 { format!(" and {} more", replaced.len() - 10) } else { String::new() };
        let message =
            format!("conflict: a different skill already exists as {shown}{more}; nothing was written");
        Err(self.source().error(ErrorKind::Conflict, message))
    }

    async fn apply(&self, steps: Vec<(&Step, Package)>, options: &SaveOptions) -> Result<()> {
        let mut batch = Vec::new();
        for (step, package) in steps {
            batch.push(Write::new(step.saved.key.clone(), step.expect.clone(), Change::Replace(package)));
            batch.extend(step.removal.clone());
        }
        batch.iter_mut().for_each(|write| write.message.clone_from(&options.message));
        if batch.is_empty() { Ok(()) } else { self.write(batch).await.map(drop) }
    }
}

impl Skill {
    /// Fails if a write of this skill would: a file is over its limit, or two paths collide.
    pub fn check_copyable(&self, limits: &Limits) -> Result<()> {
        let check = || {
            for file in self.files() {
                let path = || format!("{}/{}", self.name(), file.path);
                limits.check(Limit::FileBytes, file.size).map_err(|error| error.at_path(path()))?;
            }
            check_distinct(self.files().iter().map(|file| &file.path))
        };
        check().map_err(|error| self.candidate().locate(error))
    }
}

impl Step {
    fn new(
        skill: &FrontMatter,
        digest: Option<Digest>,
        existing: Option<Existing>,
        keys: &mut FreeKeys,
    ) -> Result<Self> {
        let saved = |key, outcome| Saved { name: skill.name().to_owned(), key, outcome };
        let Some(Existing { candidate, revision, digest: old_digest }) = existing else {
            return Ok(Self {
                saved: saved(keys.take(skill)?, SaveOutcome::Created),
                expect: Expect::Absent,
                removal: None,
            });
        };
        let (key, expect) = (candidate.key().clone(), Expect::from(revision));
        if old_digest.is_some() && old_digest == digest {
            return Ok(Self { saved: saved(key, SaveOutcome::Unchanged), expect, removal: None });
        }
        // A skill that is named by its folder would take another name in the old skill's folder.
        let keeps_name = !skill.is_named_by_folder()
            || SkillId::new(&candidate.0.entry.place().folder_name) == *candidate.id()
            || keys.writer.key_for(skill.name()) == key;
        if keeps_name {
            return Ok(Self { saved: saved(key, SaveOutcome::Replaced), expect, removal: None });
        }
        let removal = Some(Write::new(key, expect, Change::Remove));
        Ok(Self { saved: saved(keys.take(skill)?, SaveOutcome::Replaced), expect: Expect::Absent, removal })
    }

    fn writes(&self) -> bool {
        self.saved.outcome != SaveOutcome::Unchanged
    }
}

/// Hands out keys that no skill of the layer has, in any letter case.
struct FreeKeys<'a> {
    writer: &'a dyn SkillWriter,
    taken: HashSet<String>,
}

impl FreeKeys<'_> {
    fn take(&mut self, skill: &FrontMatter) -> Result<Key> {
        // Only a skill that carries its name can lie under another.
        let others =
            (2..100).take_while(|_| !skill.is_named_by_folder()).map(|n| format!("{}-{n}", skill.name()));
        let mut keys =
            [skill.name().to_owned()].into_iter().chain(others).map(|name| self.writer.key_for(&name));
        keys.find(|key| self.taken.insert(fold(key.as_str()).into())).ok_or_else(|| {
            let message =
                format!("a skill of another name lies where `{}` must go; move or remove it", skill.name());
            Error::new(ErrorKind::Conflict, message)
        })
    }
}
