//! One target: deciding what to do in it, and doing that.

use std::path::PathBuf;

use super::{
    Action, Obstacle, Step,
    record::{Record, Written},
    survey::{Occupant, Survey, within},
    wanted::{Slot, Wanted, WantedSkill},
};
use crate::{
    Error, ErrorKind, FsRepository, Result, Skill,
    backend::{Change, Context, Expect, Key, SkillWriter, Write},
};

/// How many bytes of skills are held in memory for one write.
const BYTES_PER_WRITE: u64 = 32 << 20;

pub(super) struct Target {
    path: PathBuf,
    pub(super) steps: Vec<Step>,
    pub(super) notes: Vec<Error>,
    removals: Vec<Write>,
    writes: Vec<(Key, Expect, Skill)>,
    /// The record as it is, while the skills are written, and once they are.
    before: Record,
    during: Record,
    after: Record,
}

impl Target {
    /// This call blocks.
    pub(super) fn plan(path: PathBuf, wanted: &Wanted, force: bool, cx: &Context) -> Result<Self> {
        let before = Record::read(&path)?;
        let Survey { mut occupants, notes } = Survey::of(&path, &before, wanted, cx)?;
        let (steps, removals, writes, during, after) = Default::default();
        let mut target = Self { path, steps, notes, removals, writes, before, during, after };
        for (slot, skill) in &wanted.skills {
            target.place(skill, occupants.remove(slot).unwrap_or_default(), force);
        }
        for occupant in occupants.into_values().flatten().filter(|it| it.revision.is_some()) {
            if wanted.lacks(&Slot::new(&occupant.name), target.before.original(&occupant.name)) {
                target.remove(occupant);
            } else if let Some(state) = target.carry_over(&occupant) {
                target.after.skills.insert(occupant.name, state);
            }
        }
        Ok(target)
    }

    fn place(&mut self, wanted: &WantedSkill, occupants: Vec<Occupant>, force: bool) {
        let WantedSkill { skill, folder, state } = wanted;
        let (own, other_spellings): (Vec<_>, Vec<_>) =
            occupants.into_iter().partition(|it| it.name == *folder);
        other_spellings.into_iter().for_each(|occupant| self.remove(occupant));
        let occupant = own.into_iter().next();

        if let Some(same) = occupant.as_ref().filter(|it| it.is_wanted) {
            // An equal skill that someone else put there stays theirs.
            if !same.is_link && (force || self.before.states(folder).next().is_some()) {
                self.during.skills.insert(folder.clone(), state.clone());
                self.after.skills.insert(folder.clone(), state.clone());
            }
            return self.add_step(folder, Action::Keep, None);
        }
        let action = if occupant.is_some() { Action::Update } else { Action::Create };
        self.add_step(folder, action, occupant.as_ref().and_then(|it| self.obstacle(it)));
        if let Some(occupant) = &occupant {
            self.carry_over(occupant);
        }
        self.during.pending.insert(folder.clone(), state.clone());
        self.after.skills.insert(folder.clone(), state.clone());
        let expect = Expect::from(occupant.and_then(|occupant| occupant.revision));
        self.writes.push((Key::new(folder.as_str()), expect, skill.clone()));
    }

    fn remove(&mut self, occupant: Occupant) {
        self.add_step(&occupant.name, Action::Remove, self.obstacle(&occupant));
        self.carry_over(&occupant);
        self.removals.push(Write::new(Key::new(occupant.name), occupant.revision.into(), Change::Remove));
    }

    /// Keeps in the record what is known of an occupant, for as long as it is there.
    fn carry_over(&mut self, occupant: &Occupant) -> Option<Written> {
        let state = occupant.ours.as_ref().or(self.before.states(&occupant.name).next())?.clone();
        self.during.skills.insert(occupant.name.clone(), state.clone());
        Some(state)
    }

    fn obstacle(&self, occupant: &Occupant) -> Option<Obstacle> {
        match occupant {
            Occupant { ours: Some(_), .. } => None,
            Occupant { revision: None, .. } => Some(Obstacle::NoSkill),
            _ if self.before.states(&occupant.name).next().is_some() => Some(Obstacle::Edited),
            _ => Some(Obstacle::Foreign),
        }
    }

    fn add_step(&mut self, folder: &str, action: Action, obstacle: Option<Obstacle>) {
        self.steps.push(Step { target: self.path.clone(), folder: folder.to_owned(), action, obstacle });
    }

    pub(super) fn is_current(&self) -> bool {
        self.removals.is_empty() && self.writes.is_empty() && self.before == self.after
    }

    /// The folder layer's writer makes each change atomic and conditional, and keeps the trash.
    pub(super) async fn apply(&self, cx: &Context) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        let folder = FsRepository::new(&self.path);
        // The record is replaced whole, so runs take turns, and each builds on the record that is there.
        let path = self.path.clone();
        let reserve = cx.blocking(move |_| Ok((FsRepository::new(&path).reserve()?, Record::read(&path)?)));
        let (_turn, record) = reserve.await?;
        if record != self.before {
            let overtaken =
                Error::new(ErrorKind::Conflict, "another sync has changed the folder; run it again");
            return if record == self.after { Ok(()) } else { Err(within(&self.path, &overtaken)) };
        }
        let write = async |batch| folder.write(batch, cx).await.map_err(|error| within(&self.path, &error));
        if !self.writes.is_empty() {
            self.record(&self.during, cx).await?;
        }
        // First, since on some disks `PDF` is in the way of `pdf`.
        write(self.removals.clone()).await?;
        let mut rest = &self.writes[..];
        while !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(batch_length(rest.iter().map(|(.., skill)| skill)));
            let skills: Vec<Skill> = batch.iter().map(|(.., skill)| skill.clone()).collect();
            let mut writes = Vec::new();
            for ((key, expect, _), package) in batch.iter().zip(Skill::packages(&skills).await) {
                writes.push(Write::new(key.clone(), expect.clone(), Change::Replace(package?)));
            }
            write(writes).await?;
        }
        self.record(&self.after, cx).await
    }

    async fn record(&self, record: &Record, cx: &Context) -> Result<()> {
        let (record, path) = (record.clone(), self.path.clone());
        cx.blocking(move |_| record.write(&path)).await
    }
}

/// How many of these skills go into one write: at least one.
fn batch_length<'a>(skills: impl Iterator<Item = &'a Skill>) -> usize {
    let bytes_before = skills.scan(0, |sum, skill| Some(std::mem::replace(sum, *sum + skill.size())));
    bytes_before.take_while(|bytes| *bytes < BYTES_PER_WRITE).count()
}
