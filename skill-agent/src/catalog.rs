//! The names and descriptions of skills, as a block for the system prompt.

use std::{borrow::Cow, fmt, ops::Deref, sync::OnceLock};

use foldhash::HashMap;
use skillstack_core::{SkillId, SkillInfo, Snapshot};

use crate::markup::{escaped_length, push_escaped};

const OPEN: &str = "<available_skills>\n";
const CLOSE: &str = "</available_skills>\n";
const SKILL_TAGS: [&str; 3] = ["<skill><name>", "</name><description>", "</description></skill>\n"];
const SKILL_TAGS_LENGTH: usize = SKILL_TAGS[0].len() + SKILL_TAGS[1].len() + SKILL_TAGS[2].len();
/// With fewer characters than this, a description no longer says what its skill is for.
const SHORTEST_DESCRIPTION: usize = 80;
/// The specification's limit. Skills that break it load all the same.
pub(crate) const LONGEST_DESCRIPTION: usize = 1024;
const KEPT_BUDGETS: usize = 8;

/// Renders the `<available_skills>` block of a snapshot or a view, within a budget of characters.
///
/// Skills with `disable-model-invocation` are never listed, and with no skill to list the block is empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Catalog {
    budget: Option<usize>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

impl Catalog {
    /// The default budget in characters: room for about 80 typical skills, whole.
    pub const DEFAULT_BUDGET: usize = 32_000;

    /// A catalog with the default budget.
    pub const fn new() -> Self {
        Self::with_budget(Some(Self::DEFAULT_BUDGET))
    }

    /// A catalog that lists every skill whole.
    pub const fn unlimited() -> Self {
        Self::with_budget(None)
    }

    /// A catalog of at most this many characters, tags included. `None` sets no limit.
    pub const fn with_budget(budget: Option<usize>) -> Self {
        Self { budget }
    }

    /// The block for these skills, sorted by id. The same skills give the same bytes.
    ///
    /// Over the budget, the longest descriptions are cut to one length, of at least 80 characters.
    /// If that is not enough, the layers take turns to list their next skill until no more fit, so
    /// that a large layer cannot crowd out a small one.
    ///
    /// A snapshot keeps its blocks for eight budgets, so asking again takes no lock and allocates nothing.
    pub fn render<'a>(&self, skills: &'a Snapshot) -> RenderedCatalog<'a> {
        let compose = || self.compose(skills, &[]);
        let slots = skills.attachment::<Kept>().0.iter();
        let mut kept = slots.map(|slot| slot.get_or_init(|| Box::new((*self, compose()))));
        let block = match kept.find(|kept| kept.0 == *self) {
            Some(kept) => Cow::Borrowed(&kept.1),
            None => Cow::Owned(compose()),
        };
        RenderedCatalog { skills, block }
    }

    /// The block for these skills, given the names of those that matter most, best first.
    ///
    /// Within the budget this is what [`render`](Self::render) gives. Over it, the named skills come
    /// first, and each skill that still fits is listed, with at least 1,024 characters of its description.
    pub fn render_ranked<'a>(
        &self,
        skills: &'a Snapshot,
        ranked: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> RenderedCatalog<'a> {
        let (plain, mut ranked) = (self.render(skills), ranked.into_iter().peekable());
        if plain.is_complete() || ranked.peek().is_none() {
            return plain;
        }
        let ranked: Vec<SkillId> = ranked.map(|name| SkillId::new(name.as_ref())).collect();
        RenderedCatalog { skills, block: Cow::Owned(self.compose(skills, &ranked)) }
    }

    fn compose(self, skills: &Snapshot, ranked: &[SkillId]) -> Block {
        let mut listed = Vec::with_capacity(skills.len());
        listed.extend(visible(skills));
        let total = listed.len();
        let room = self.budget.map(|budget| budget.saturating_sub(OPEN.len() + CLOSE.len()));
        let Some(room) = room.filter(|&room| !all_fit(&listed, usize::MAX, room)) else {
            return Block { text: write(&listed, usize::MAX, ""), cuts: None };
        };

        let room = room.saturating_sub(note(total).len());
        order_by_turns(&mut listed);
        if ranked.is_empty() {
            listed.retain(fits_in(room, SHORTEST_DESCRIPTION));
            listed.sort_by_key(|skill| skill.id());
        } else {
            let places: HashMap<_, _> = ranked.iter().enumerate().rev().map(|(at, id)| (id, at)).collect();
            listed.sort_by_cached_key(|skill| places.get(skill.id()).copied().unwrap_or(usize::MAX));
            let best_fits = |longest| all_fit(&listed[..1], longest, room);
            if best_fits(SHORTEST_DESCRIPTION) && !best_fits(LONGEST_DESCRIPTION) {
                // The best match is worth all the room.
                listed.truncate(1);
            } else {
                listed.retain(fits_in(room, LONGEST_DESCRIPTION));
            }
        }

        let longest = longest_fitting_description(&listed, room);
        let text =
            if room == 0 { String::new() } else { write(&listed, longest, &note(total - listed.len())) };
        let mut listed: Vec<SkillId> = listed.iter().map(|skill| skill.id().clone()).collect();
        listed.sort_unstable();
        Block { text, cuts: Some(Cuts { listed, longest }) }
    }
}

/// The skills that a model may know of.
pub(crate) fn visible(skills: &Snapshot) -> impl Iterator<Item = SkillInfo<'_>> {
    skills.iter().filter(|skill| !skill.front_matter().disable_model_invocation())
}

/// Puts the first skill of each layer first, then the second of each, and so on.
fn order_by_turns(skills: &mut Vec<SkillInfo>) {
    let mut layers: Vec<&str> = Vec::new();
    let mut queues: Vec<Vec<SkillInfo>> = Vec::new();
    for skill in skills.drain(..) {
        match layers.iter().position(|layer| *layer == skill.layer()) {
            Some(at) => queues[at].push(skill),
            None => {
                layers.push(skill.layer());
                queues.push(vec![skill]);
            }
        }
    }
    for turn in 0..queues.iter().map(Vec::len).max().unwrap_or(0) {
        skills.extend(queues.iter().filter_map(|queue| queue.get(turn)));
    }
}

/// Says whether a skill fits, with at most `longest` characters of its description, and if so takes its room.
fn fits_in(mut room: usize, longest: usize) -> impl FnMut(&SkillInfo) -> bool {
    move |skill| {
        // A character has at most four bytes. This spares counting once the room is nearly gone.
        if SKILL_TAGS_LENGTH + longest.min(skill.description().len() / 4) > room {
            return false;
        }
        let (description, mark) = shorten(skill.description(), longest);
        let length = escaped_length(skill.name()) + escaped_length(description) + mark.chars().count();
        room.checked_sub(SKILL_TAGS_LENGTH + length).map(|left| room = left).is_some()
    }
}

fn all_fit(skills: &[SkillInfo], longest: usize, room: usize) -> bool {
    skills.iter().all(fits_in(room, longest))
}

fn longest_fitting_description(skills: &[SkillInfo], room: usize) -> usize {
    let (mut fits, mut too_long) = (SHORTEST_DESCRIPTION, room);
    while fits + 1 < too_long {
        let middle = fits.midpoint(too_long);
        if all_fit(skills, middle, room) { fits = middle } else { too_long = middle }
    }
    fits
}

/// The start of a text and the mark of a cut, together at most `longest` characters.
pub(crate) fn shorten(text: &str, longest: usize) -> (&str, &'static str) {
    if text.len() <= longest {
        return (text, "");
    }
    let mut last_two = text.char_indices().skip(longest - 1);
    match (last_two.next(), last_two.next()) {
        (Some((end, _)), Some(_)) => (&text[..end], "…"),
        _ => (text, ""),
    }
}

fn note(left_out: usize) -> String {
    let cause = match left_out {
        0 => "Long descriptions are cut short".to_owned(),
        _ => format!("There are more skills than are listed here ({left_out} more)"),
    };
    format!("<note>{cause}. Call search_skills to find the ones for a task.</note>\n")
}

/// The block that lists these skills, in this order.
pub(crate) fn write(skills: &[SkillInfo], longest: usize, note: &str) -> String {
    if skills.is_empty() && note.is_empty() {
        return String::new();
    }
    let size =
        |skill: &SkillInfo| SKILL_TAGS_LENGTH + skill.name().len() + skill.description().len().min(longest);
    let size: usize = skills.iter().map(size).sum();
    // With room for the usual number of escapes, so that the text is never moved.
    let mut text = String::with_capacity(256 + size + size / 32);
    text.push_str(OPEN);
    for skill in skills {
        let (description, mark) = shorten(skill.description(), longest);
        text.push_str(SKILL_TAGS[0]);
        push_escaped(&mut text, skill.name());
        text.push_str(SKILL_TAGS[1]);
        push_escaped(&mut text, description);
        text.extend([mark, SKILL_TAGS[2]]);
    }
    text.extend([note, CLOSE]);
    text
}

/// A snapshot's blocks, for the first budgets that were asked for.
#[derive(Default)]
struct Kept([OnceLock<Box<(Catalog, Block)>>; KEPT_BUDGETS]);

#[derive(Debug, Clone)]
struct Block {
    text: String,
    cuts: Option<Cuts>,
}

/// Holds what was listed and not what was left out, so that its size follows the budget.
#[derive(Debug, Clone)]
struct Cuts {
    /// Sorted.
    listed: Vec<SkillId>,
    longest: usize,
}

/// The text of a catalog, and what its budget cost. It derefs to `str`.
#[derive(Debug, Clone)]
pub struct RenderedCatalog<'a> {
    skills: &'a Snapshot,
    block: Cow<'a, Block>,
}

impl<'a> RenderedCatalog<'a> {
    /// The block.
    pub fn as_str(&self) -> &str {
        &self.block.text
    }

    /// Whether every skill that a model may use is listed whole.
    pub fn is_complete(&self) -> bool {
        self.block.cuts.is_none()
    }

    /// The skills that are listed, sorted by id.
    pub fn listed(&self) -> impl Iterator<Item = SkillInfo<'a>> {
        visible(self.skills).filter(|skill| self.lists(*skill))
    }

    /// The listed skills whose descriptions were cut, sorted by id.
    pub fn shortened(&self) -> impl Iterator<Item = SkillInfo<'a>> {
        let longest = self.block.cuts.as_ref().map_or(usize::MAX, |cuts| cuts.longest);
        self.listed().filter(move |skill| !shorten(skill.description(), longest).1.is_empty())
    }

    /// The skills for which there was no room, sorted by id.
    pub fn left_out(&self) -> impl Iterator<Item = SkillInfo<'a>> {
        visible(self.skills).filter(|skill| !self.lists(*skill))
    }

    fn lists(&self, skill: SkillInfo) -> bool {
        self.block.cuts.as_ref().is_none_or(|cuts| cuts.listed.binary_search(skill.id()).is_ok())
    }
}

impl Deref for RenderedCatalog<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for RenderedCatalog<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}
