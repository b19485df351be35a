//! Choosing the skills that suit a query.

mod bm25;
mod hybrid;
mod vectors;

use std::{cmp::Ordering, fmt::Debug};

use async_trait::async_trait;
pub use bm25::Bm25;
pub use hybrid::Hybrid;
use skillstack_core::{Candidate, Error, FrontMatter, Result, Snapshot};

use crate::has_tools_for;

/// Ranks skills for a query.
///
/// To write one, score the skills of the snapshot and pass them to [`Selection::rank`].
#[async_trait]
pub trait Selector: Debug + Send + Sync {
    /// The skills of this snapshot that suit the query, best first.
    async fn select(&self, skills: &Snapshot, query: &Query<'_>) -> Result<Selection>;

    /// Does now, and waits for, the work that [`select`](Self::select) would start in the background.
    /// What fails shows in the [warnings](Selection::warnings) of later selections.
    async fn prepare(&self, _skills: &Snapshot) {}
}

/// What to select skills for, and which of them to keep.
#[derive(Debug, Clone)]
#[must_use]
pub struct Query<'a> {
    text: &'a str,
    top_k: usize,
    min_score: f32,
    available_tools: Option<Vec<String>>,
}

impl<'a> Query<'a> {
    /// How many skills are kept unless [`top_k`](Self::top_k) says otherwise.
    pub const DEFAULT_TOP_K: usize = 10;

    /// A query for a task, such as the user's message. Its first 32 KiB count.
    pub fn new(text: &'a str) -> Self {
        let text = &text[..text.floor_char_boundary(32 * 1024)];
        Self { text, top_k: Self::DEFAULT_TOP_K, min_score: 0.0, available_tools: None }
    }

    /// Keeps at most this many skills.
    pub fn top_k(self, top_k: usize) -> Self {
        Self { top_k, ..self }
    }

    /// Keeps the skills that score at least this, from 0 to 1. A score of 0 is never kept.
    pub fn min_score(self, min_score: f32) -> Self {
        Self { min_score, ..self }
    }

    /// Keeps the skills that [these tools suffice for](has_tools_for).
    pub fn available_tools(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { available_tools: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// The text.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// How many skills are kept, if their scores alone decide which.
    fn plain_top_k(&self) -> Option<usize> {
        self.available_tools.is_none().then_some(self.top_k)
    }

    pub(crate) fn admits(&self, skill: &FrontMatter) -> bool {
        !skill.disable_model_invocation()
            && self.available_tools.as_ref().is_none_or(|tools| has_tools_for(skill, tools))
    }
}

/// The skills that a [`Selector`] chose.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The skills, best first. Equal scores are in the order of their ids.
    pub matches: Vec<Match>,
    /// Whether instructions were still being indexed, so that some skills were judged by name and
    /// description alone.
    pub is_provisional: bool,
    /// What made the ranking worse than it could be: instructions that would not load, or an
    /// embedder that failed.
    pub warnings: Vec<Error>,
}

impl Selection {
    /// Sorts scored skills, and keeps those that the query asks for. Skills with
    /// `disable-model-invocation` are never kept.
    pub fn rank<'a>(query: &Query, scored: impl IntoIterator<Item = (&'a Candidate, f32)>) -> Self {
        let mut best = Best::new(query);
        scored.into_iter().for_each(|(skill, score)| best.offer(skill, score));
        best.finish()
    }

    /// The skills' names, best first. [`Snapshot::only`] makes a view of them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.matches.iter().map(Match::name)
    }
}

/// A skill that suits a query.
#[derive(Debug, Clone)]
pub struct Match {
    skill: Candidate,
    score: f32,
}

impl Match {
    /// The name as written.
    pub fn name(&self) -> &str {
        self.skill.front_matter().map_or("", FrontMatter::name)
    }

    /// What the skill is for.
    pub fn description(&self) -> &str {
        self.skill.front_matter().map_or("", FrontMatter::description)
    }

    /// How well it suits: above 0, and at most 1.
    pub fn score(&self) -> f32 {
        self.score
    }

    /// The skill, to load it or to learn its layer.
    pub fn candidate(&self) -> &Candidate {
        &self.skill
    }
}

/// Keeps the best of many scored skills, in time that grows no faster than their number.
struct Best<'a, 'q> {
    query: &'q Query<'q>,
    kept: Vec<(&'a Candidate, f32)>,
    /// No lower score can be among the best.
    floor: f32,
}

impl<'a, 'q> Best<'a, 'q> {
    fn new(query: &'q Query<'q>) -> Self {
        Self { query, kept: Vec::with_capacity(32), floor: query.min_score.max(f32::MIN_POSITIVE) }
    }

    fn offer(&mut self, skill: &'a Candidate, score: f32) {
        if score >= self.floor && skill.front_matter().is_some_and(|it| self.query.admits(it)) {
            self.kept.push((skill, score.min(1.0)));
            let top_k = self.query.top_k;
            if self.kept.len() > top_k.saturating_mul(2) {
                self.floor = self.kept.select_nth_unstable_by(top_k, Self::order).1.1;
                self.kept.truncate(top_k);
            }
        }
    }

    fn order(a: &(&Candidate, f32), b: &(&Candidate, f32)) -> Ordering {
        b.1.total_cmp(&a.1).then_with(|| a.0.id().cmp(b.0.id()))
    }

    fn finish(mut self) -> Selection {
        self.kept.sort_unstable_by(Self::order);
        let best = self.kept.into_iter().take(self.query.top_k);
        let matches = best.map(|(skill, score)| Match { skill: skill.clone(), score }).collect();
        Selection { matches, ..Selection::default() }
    }
}
