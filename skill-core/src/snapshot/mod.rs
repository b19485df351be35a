//! The skills of a stack at one moment.

mod attachments;
mod candidate;
mod precedence;
mod view;

use std::{any::Any, fmt, sync::Arc};

pub(crate) use attachments::Attachments;
pub use candidate::Candidate;
pub use precedence::{Ranking, SkillInfo};
use view::Rankings;

use crate::{Error, ErrorKind, Result, Skill, SkillId};

/// The skills of a stack at one moment. It never changes, and is as cheap to clone as an `Arc`.
///
/// Names are looked up by [id](SkillId), so letter case does not matter.
#[derive(Clone, Default)]
pub struct Snapshot(pub(crate) Arc<Contents>);

#[derive(Default)]
pub(crate) struct Contents {
    /// Sorted by id. They stand in for the base's rankings of the same ids.
    own: Vec<Ranking>,
    base: Option<Snapshot>,
    /// Ids of the base that are left out, sorted.
    masked: Vec<SkillId>,
    len: usize,
    /// The stacks' own snapshots that this one is derived from. Empty if it is one itself.
    roots: Vec<Snapshot>,
    attachments: Attachments,
    stack_attachments: Arc<Attachments>,
}

impl Snapshot {
    pub(crate) fn of_layers<'a>(
        layers: impl IntoIterator<Item = impl IntoIterator<Item = &'a Candidate>>,
        stack_attachments: Arc<Attachments>,
    ) -> Self {
        let own = precedence::rank(layers);
        Self(Arc::new(Contents { len: count_skills(&own), own, stack_attachments, ..Contents::default() }))
    }

    /// How many skills win.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there is no skill.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The winning skills, sorted by id.
    pub fn iter(&self) -> Iter<'_> {
        Iter { rankings: self.rankings(), left: self.len() }
    }

    /// The winning skill with this name.
    pub fn get(&self, name: &str) -> Option<SkillInfo<'_>> {
        self.ranking(&crate::name::fold(name.trim()))?.skill()
    }

    /// Who ranks first for this name, and who is hidden. It also answers when the first will not load.
    /// The error for an unknown name suggests near ones.
    pub fn which(&self, name: &str) -> Result<&Ranking> {
        self.ranking(&crate::name::fold(name.trim())).ok_or_else(|| self.unknown(name))
    }

    /// Loads the instructions and the list of files of the winning skill with this name.
    pub async fn load(&self, name: &str) -> Result<Skill> {
        self.which(name)?.winner().load().await
    }

    /// One error for each SKILL.md that did not load, with its layer, path and line, sorted by id.
    pub fn problems(&self) -> impl Iterator<Item = Error> {
        self.candidates().filter_map(Candidate::problem)
    }

    /// Every SKILL.md, whether it wins, is hidden or will not load, sorted by id and then by rank.
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.rankings().flat_map(Ranking::candidates)
    }

    /// The candidates that rank first but will not load, so that their ids have no skill.
    pub fn unloadable(&self) -> impl Iterator<Item = &Candidate> {
        self.rankings().map(Ranking::winner).filter(|winner| winner.front_matter().is_none())
    }

    /// Whether the two are clones of one snapshot. A stack gives the same one until a skill changes.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The stacks' own snapshots that this view or overlay is made from, or else this snapshot. Each
    /// of its skills wins in one of them, so an index of each can serve all views.
    pub fn roots(&self) -> &[Self] {
        if self.0.roots.is_empty() { std::slice::from_ref(self) } else { &self.0.roots }
    }

    /// This snapshot's one value of type `T`, in which to keep what is derived from it, such as a
    /// catalog. The value must not hold the snapshot or a view of it, or neither is ever freed.
    pub fn attachment<T: Any + Default + Send + Sync>(&self) -> &T {
        self.0.attachments.get()
    }

    /// The same for one of the [`roots`](Self::roots), but shared by all snapshots that its stack
    /// gives over time, as suits an index that follows changes. It may hold [`Candidate`]s.
    pub fn stack_attachment<T: Any + Default + Send + Sync>(&self) -> &T {
        self.0.stack_attachments.get()
    }

    pub(crate) fn rankings(&self) -> Rankings<'_> {
        Rankings::new(&self.0)
    }

    pub(crate) fn ranking(&self, id: &str) -> Option<&Ranking> {
        let Contents { own, base, masked, .. } = &*self.0;
        match own.binary_search_by(|ranking| ranking.id().as_str().cmp(id)) {
            Ok(at) => own.get(at),
            Err(_) if masked.binary_search_by(|masked| masked.as_str().cmp(id)).is_ok() => None,
            Err(_) => base.as_ref()?.ranking(id),
        }
    }

    /// Up to three skills whose names are near this one, nearest first.
    pub fn similar(&self, name: &str) -> Vec<SkillInfo<'_>> {
        // A comparison costs the product of the two lengths.
        let wanted = SkillId::new(&name[..name.floor_char_boundary(128)]);
        let mut near: Vec<(f64, SkillInfo)> = (self.iter())
            .map(|skill| (nearness(wanted.as_str(), skill.id().as_str()), skill))
            .filter(|(nearness, _)| *nearness >= 0.8)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.into_iter().take(3).map(|(_, skill)| skill).collect()
    }

    fn unknown(&self, name: &str) -> Error {
        let near: Vec<String> =
            self.similar(name).iter().map(|skill| format!("`{}`", skill.name())).collect();
        let hint =
            if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) };
        Error::new(ErrorKind::NotFound, format!("there is no skill named `{name}`{hint}"))
    }
}

fn nearness(wanted: &str, id: &str) -> f64 {
    let is_part = wanted.len() > 2 && id.contains(wanted);
    let (shorter, longer) = (wanted.chars().count(), id.chars().count());
    let (shorter, longer) = (shorter.min(longer) as f64, shorter.max(longer) as f64);
    // Counting edits is slow, and there are at least as many as the lengths differ by.
    let edits = if shorter >= 0.65 * longer { strsim::osa_distance(wanted, id) as f64 } else { longer };
    let typo = strsim::jaro_winkler(wanted, id).max(1.15 - edits / longer);
    typo.max(if is_part { 0.85 } else { 0.0 })
}

fn count_skills(rankings: &[Ranking]) -> usize {
    rankings.iter().filter_map(Ranking::skill).count()
}

/// The winning skills of a [`Snapshot`], sorted by id.
pub struct Iter<'a> {
    rankings: Rankings<'a>,
    left: usize,
}

impl<'a> Iterator for Iter<'a> {
    type Item = SkillInfo<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let skill = self.rankings.find_map(Ranking::skill)?;
        self.left -= 1;
        Some(skill)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl<'a> IntoIterator for &'a Snapshot {
    type Item = SkillInfo<'a>;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("len", &self.len()).finish_non_exhaustive()
    }
}
