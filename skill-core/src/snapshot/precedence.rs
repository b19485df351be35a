//! Who wins: the one place that ranks candidates.

use std::sync::Arc;

use super::Candidate;
use crate::{FrontMatter, Result, Skill, SkillId};

/// The candidates for one id: the one that ranks first, and those that it hides.
#[derive(Debug, Clone)]
pub struct Ranking {
    /// The winner's, kept here so that a search by id follows one pointer less at each step.
    id: SkillId,
    winner: Candidate,
    hidden: Option<Arc<[Candidate]>>,
}

impl Ranking {
    /// The candidate that ranks first. If it will not load, the id has no skill.
    pub fn winner(&self) -> &Candidate {
        &self.winner
    }

    /// The other candidates, highest first.
    pub fn hidden(&self) -> &[Candidate] {
        self.hidden.as_deref().unwrap_or_default()
    }

    pub(crate) fn id(&self) -> &SkillId {
        &self.id
    }

    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        [&self.winner].into_iter().chain(self.hidden())
    }

    pub(crate) fn skill(&self) -> Option<SkillInfo<'_>> {
        Some(SkillInfo { ranking: self, front_matter: self.winner.front_matter()? })
    }

    pub(super) fn over(&self, lower: &Self) -> Self {
        let hidden = self.hidden().iter().chain(lower.candidates()).cloned().collect();
        Self { hidden: Some(hidden), ..self.clone() }
    }
}

/// Ranks the candidates of layers, given highest first and each in the order of its keys. The result
/// is sorted by id.
pub(super) fn rank<'a>(
    layers: impl IntoIterator<Item = impl IntoIterator<Item = &'a Candidate>>,
) -> Vec<Ranking> {
    let mut claims = Vec::new();
    for (layer, candidates) in layers.into_iter().enumerate() {
        // Within a layer, a skill that loads goes before one that does not.
        claims.extend(
            candidates.into_iter().map(|it| ((it.id().as_str(), layer, it.front_matter().is_none()), it)),
        );
    }
    claims.sort_by_key(|(order, _)| *order);
    let mut rankings = Vec::with_capacity(claims.len());
    rankings.extend(claims.chunk_by(|(a, _), (b, _)| a.0 == b.0).map(|rivals| Ranking {
        id: rivals[0].1.id().clone(),
        winner: rivals[0].1.clone(),
        hidden: (rivals.len() > 1).then(|| rivals[1..].iter().map(|(_, hidden)| (*hidden).clone()).collect()),
    }));
    rankings
}

/// A winning skill, as a snapshot lists it: its front matter, its layer and what it hides.
#[derive(Debug, Clone, Copy)]
pub struct SkillInfo<'a> {
    ranking: &'a Ranking,
    front_matter: &'a FrontMatter,
}

impl<'a> SkillInfo<'a> {
    /// The name as written.
    pub fn name(self) -> &'a str {
        self.front_matter.name()
    }

    /// The id.
    pub fn id(self) -> &'a SkillId {
        self.ranking.id()
    }

    /// What the skill is for.
    pub fn description(self) -> &'a str {
        self.front_matter.description()
    }

    /// All of the front matter.
    pub fn front_matter(self) -> &'a FrontMatter {
        self.front_matter
    }

    /// The name of the layer that it comes from.
    pub fn layer(self) -> &'a str {
        self.ranking.winner.layer()
    }

    /// Where it lies in that layer. A clone of this outlives the snapshot.
    pub fn candidate(self) -> &'a Candidate {
        &self.ranking.winner
    }

    /// The candidates that it hides, highest first.
    pub fn hidden(self) -> &'a [Candidate] {
        self.ranking.hidden()
    }

    /// Loads its instructions and its list of files.
    pub async fn load(self) -> Result<Skill> {
        Skill::load(self.candidate()).await
    }
}
