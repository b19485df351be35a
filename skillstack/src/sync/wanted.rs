//! The skills that every target is to hold.

use std::collections::{BTreeMap, HashSet};

use super::record::Written;
use crate::{
    Candidate, Error, ErrorKind, LayerState, Limits, Result, Skill, SkillId, SkillStack,
    backend::{Alphabet, escape_name},
};

/// A folder's name in any letter case and Unicode form, since some disks do not tell those apart.
pub(super) type Slot = SkillId;

pub(super) struct Wanted {
    pub(super) skills: BTreeMap<Slot, WantedSkill>,
    pub(super) problems: Vec<Error>,
    /// Where a skill would go that cannot be had at the moment.
    held: HashSet<Slot>,
    /// The keys of those skills, and the paths that a layer could not follow.
    held_keys: HashSet<String>,
    is_whole: bool,
}

pub(super) struct WantedSkill {
    pub(super) skill: Skill,
    pub(super) folder: String,
    pub(super) state: Written,
}

impl Wanted {
    pub(super) async fn load(stack: &SkillStack, limits: &Limits) -> Result<Self> {
        let (snapshot, health) = (stack.snapshot(), stack.health());
        snapshot.check_pinned()?;
        let broken =
            snapshot.candidates().filter(|it| it.front_matter().is_none()).map(|it| it.key().as_str());
        let unfollowed = health.iter().flat_map(|layer| &layer.warnings).filter_map(Error::path);
        let mut wanted = Self {
            skills: BTreeMap::new(),
            problems: snapshot.problems().collect(),
            held: snapshot.unloadable().map(|winner| slot_of(winner.id())).collect(),
            held_keys: broken.chain(unfollowed).map(String::from).collect(),
            is_whole: health.iter().all(|layer| layer.state != LayerState::Unavailable),
        };

        let is_builtin =
            |name: &str| health.iter().any(|it| it.name == name && it.origin.kind() == "builtin");
        let winners = snapshot.iter().filter(|skill| !is_builtin(skill.layer()));
        let winners: Vec<&Candidate> = winners.map(|skill| skill.candidate()).collect();
        let mut skills = Vec::new();
        for (winner, loaded) in winners.iter().zip(Skill::load_many(winners.clone()).await) {
            match loaded.and_then(|skill| skill.check_copyable(limits).map(|()| skill)) {
                Ok(skill) => skills.push(skill),
                Err(error) => wanted.leave_out(winner, error)?,
            }
        }
        let digests = Skill::digests(&skills).await;
        for (skill, digest) in skills.into_iter().zip(digests) {
            match digest {
                Ok(digest) => {
                    let folder = escape_name(skill.name(), Alphabet::Folder);
                    let state = Written::of(&skill, &folder, digest);
                    wanted.skills.insert(Slot::new(&folder), WantedSkill { skill, folder, state });
                }
                Err(error) => wanted.leave_out(skill.candidate(), error)?,
            }
        }
        Ok(wanted)
    }

    /// Whether the stack is known to have no skill for this slot, which was last filled from `key`. A fault
    /// must not remove one.
    pub(super) fn lacks(&self, slot: &Slot, key: &str) -> bool {
        let mut ends = key.match_indices('/').map(|(slash, _)| slash).chain([key.len()]);
        let is_held = self.held.contains(slot) || ends.any(|end| self.held_keys.contains(&key[..end]));
        self.is_whole && !self.skills.contains_key(slot) && !is_held
    }

    /// A skill's own fault costs only that skill. A fault of its source fails the whole run.
    fn leave_out(&mut self, skill: &Candidate, error: Error) -> Result<()> {
        if !matches!(error.kind(), ErrorKind::Invalid | ErrorKind::TooLarge | ErrorKind::Damaged) {
            return Err(error);
        }
        self.held.insert(slot_of(skill.id()));
        self.held_keys.insert(skill.key().to_string());
        self.problems.push(error);
        Ok(())
    }
}

fn slot_of(id: &SkillId) -> Slot {
    Slot::new(&escape_name(id.as_str(), Alphabet::Folder))
}
