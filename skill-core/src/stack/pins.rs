//! Holding a layer to the digests in a lock.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    LayerHandle,
    live::{Held, LiveLayer},
};
use crate::{
    Candidate, Digest, Error, ErrorKind, Result, Skill, SkillId, Snapshot,
    backend::{Entry, Key, Place, Stamp},
};

const REMEDY: &str = "; review the change, then run `lock` to accept it";

impl LayerHandle {
    /// The digest of each skill that this layer offers, for [`Layer::pinned`](super::Layer::pinned).
    /// A skill that does not load has `None`, as it still hides its id in lower layers.
    ///
    /// Fails if one that is listed as loadable cannot be read whole.
    pub async fn digests(&self) -> Result<BTreeMap<SkillId, Option<Digest>>> {
        let snapshot = self.snapshot();
        let skills: Vec<&Candidate> = snapshot.iter().map(|skill| skill.candidate()).collect();
        let digests = Skill::load_digests(&skills, digest_as_listed).await;
        let loadable =
            skills.iter().zip(digests).map(|(skill, digest)| Ok((skill.id().clone(), Some(digest?))));
        loadable.chain(snapshot.unloadable().map(|skill| Ok((skill.id().clone(), None)))).collect()
    }
}

impl Snapshot {
    /// Fails, naming them, if the pins of a layer refuse any skill, even a hidden one.
    pub fn check_pinned(&self) -> Result<()> {
        const MOST_NAMED: usize = 10;
        let mut refused = self.problems().filter(|problem| problem.kind() == ErrorKind::NotPinned);
        let named: Vec<String> = (refused.by_ref().take(MOST_NAMED))
            .map(|it| {
                format!("layer {}: {}", it.layer().unwrap_or_default(), it.message().trim_end_matches(REMEDY))
            })
            .collect();
        let more = match refused.count() {
            _ if named.is_empty() => return Ok(()),
            0 => String::new(),
            count => format!("; {count} more are refused"),
        };
        Err(Error::new(ErrorKind::NotPinned, format!("{}{more}{REMEDY}", named.join("; "))))
    }
}

impl LiveLayer {
    /// Refuses each skill of a new listing that the pins do not vouch for, and adds a refused
    /// candidate for each pinned skill that it lacks. Fails if the source does.
    pub(super) async fn apply_pins(&self, held: &mut Held, last: Option<&Held>) -> Result<()> {
        let Some(pins) = &self.declared.pins else { return Ok(()) };
        // Refusing a skill uncovers the next one of its name in the layer, which is judged in turn.
        // Each round looks twice as deep, so that many namesakes take few rounds.
        let mut depth = 1;
        loop {
            let ranked = Snapshot::of_layers([self.admitted(Some(held))], Arc::default());
            let unjudged = ranked.iter().filter(|skill| skill.candidate().0.verdict.get().is_none());
            let unjudged = unjudged.flat_map(|skill| {
                let rivals = [skill.candidate()].into_iter().chain(skill.hidden());
                rivals.filter(|it| it.front_matter().is_some()).take(depth)
            });
            let (pinned, unknown): (Vec<&Candidate>, Vec<_>) =
                unjudged.partition(|it| matches!(pins.get(it.id()), Some(Some(_))));
            if pinned.is_empty() && unknown.is_empty() {
                for skill in ranked.unloadable().filter(|it| !pins.contains_key(it.id())) {
                    let reason = "is not in the lock, and does not load";
                    skill.0.verdict.get_or_init(|| Err(refusal(skill.id(), reason)));
                }
                let lacking = pins
                    .iter()
                    .filter(|(id, pin)| self.declared.admits(id) && !offers(&ranked, id, pin.is_some()));
                held.missing = lacking.map(|(id, _)| self.missing(id, last)).collect();
                return Ok(());
            }
            for skill in unknown {
                let reason = if pins.contains_key(skill.id()) {
                    "differs from the lock"
                } else {
                    "is not in the lock"
                };
                skill.0.verdict.get_or_init(|| Err(refusal(skill.id(), reason)));
            }
            let mut accepted = None;
            for (skill, digest) in pinned.iter().zip(Skill::load_digests(&pinned, digest_as_listed).await) {
                if accepted == Some(skill.id()) {
                    continue;
                }
                let verdict = match digest {
                    Ok(digest) if pins.get(skill.id()) == Some(&Some(digest)) => Ok(()),
                    Ok(_) => Err(refusal(skill.id(), "differs from the lock")),
                    Err(error) if is_the_skills_own(&error) => Err(refusal(
                        skill.id(),
                        &format!("cannot be compared with the lock ({})", error.message()),
                    )),
                    Err(error) => return Err(error),
                };
                accepted = skill.0.verdict.get_or_init(|| verdict).is_ok().then(|| skill.id());
            }
            depth = depth.saturating_mul(2);
        }
    }

    fn missing(&self, id: &SkillId, last: Option<&Held>) -> Candidate {
        let place = Place {
            key: Key::new(id.as_str()),
            path: id.to_string(),
            folder_name: id.to_string(),
            stamp: Stamp::SkillMd(String::new()),
        };
        let entry = Entry::unreadable(place, refusal(id, "is in the lock, but missing or unloadable"));
        let before =
            last.and_then(|last| last.missing.get(last.missing.binary_search_by(|it| it.id().cmp(id)).ok()?));
        Candidate::after(before, &Arc::new(entry), &self.source)
    }
}

/// Whether the layer has a skill with this id. Only one that loads is accepted or refused by its digest.
fn offers(ranked: &Snapshot, id: &SkillId, must_load: bool) -> bool {
    ranked
        .ranking(id.as_str())
        .is_some_and(|ranking| !must_load || ranking.candidates().any(|it| it.0.verdict.get().is_some()))
}

/// Whether trying again later would give the same error.
fn is_the_skills_own(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Invalid | ErrorKind::TooLarge | ErrorKind::Damaged)
}

fn refusal(id: &SkillId, reason: &str) -> Error {
    Error::new(ErrorKind::NotPinned, format!("`{id}` {reason}{REMEDY}"))
}

/// A store may list front matter from a copy of its own. The catalog shows that, and no digest covers it.
fn digest_as_listed(skill: Skill, digest: Result<Digest>) -> Result<Digest> {
    let listed = skill.candidate();
    if listed.is_cacheable() && listed.front_matter() != Some(skill.front_matter()) {
        let message = "the front matter that the source lists is not that of SKILL.md; store the skill anew";
        return Err(listed.locate(Error::new(ErrorKind::Damaged, message)));
    }
    digest
}
