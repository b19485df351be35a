//! An immutable inverted index of some skills.

use foldhash::HashMap;
use skillstack_core::Candidate;

use super::{
    postings::{Lists, ListsBuilder, Posting},
    terms::Term,
    vocabulary::{NOTHING, Vocabulary},
};

/// Name, description and instructions.
pub(super) const FIELDS: usize = 3;
pub(super) const INSTRUCTIONS: usize = 2;
/// In one segment, so that a skill's place fits in 16 bits, and a posting's in 32.
pub(super) const MOST_SKILLS: usize = 1 << 15;
/// The start of a text says what it is about.
const INDEXED_BYTES: usize = 8 * 1024;

pub(super) struct Segment {
    pub(super) skills: Vec<Candidate>,
    /// The number of tokens in each field of each skill.
    pub(super) lengths: Vec<[f32; FIELDS]>,
    numbers: HashMap<Term, u32>,
    in_front_matter: Lists<[u8; FIELDS]>,
    in_instructions: Lists<u8>,
}

/// The skills that have a term. Each is in one of the two lists.
#[derive(Clone, Copy, Default)]
pub(super) struct Holders<'a> {
    /// Those with the term in their name or description, and its count in each field.
    pub(super) in_front_matter: &'a [Posting<[u8; FIELDS]>],
    /// Those with it in their instructions alone. They are the most, and take less to store and to score.
    pub(super) in_instructions: &'a [Posting<u8>],
}

impl Segment {
    pub(super) fn holders(&self, term: Term) -> Holders<'_> {
        self.numbers.get(&term).map_or_else(Holders::default, |&number| Holders {
            in_front_matter: self.in_front_matter.of(number),
            in_instructions: self.in_instructions.of(number),
        })
    }
}

/// Makes a [`Segment`] of at most [`MOST_SKILLS`].
#[derive(Default)]
pub(super) struct SegmentBuilder {
    skills: Vec<Candidate>,
    lengths: Vec<[f32; FIELDS]>,
    vocabulary: Vocabulary,
    in_front_matter: ListsBuilder<[u8; FIELDS]>,
    in_instructions: ListsBuilder<u8>,
    /// By each term's number, a byte for each field. All are zero between skills.
    counts: Vec<u32>,
    /// The terms that have occurred in the skill that is being added.
    terms: Vec<u32>,
}

impl SegmentBuilder {
    pub(super) fn len(&self) -> usize {
        self.skills.len()
    }

    pub(super) fn add(&mut self, skill: &Candidate, instructions: &str) {
        let Some(front_matter) = skill.front_matter() else { return };
        let name = self.count::<0>(front_matter.name());
        let description = self.count::<1>(front_matter.description());
        let first_of_instructions = self.terms.len();
        let instructions = self.count::<INSTRUCTIONS>(instructions);

        let (early, late) = self.terms.split_at(first_of_instructions);
        let mut take = |term: u32| std::mem::take(&mut self.counts[term as usize]).to_le_bytes();
        let place = self.skills.len() as u16;
        self.in_front_matter.extend(early.iter().map(|&term| {
            let [counts @ .., _] = take(term);
            (term, Posting { skill: place, counts })
        }));
        let late =
            late.iter().map(|&term| (term, Posting { skill: place, counts: take(term)[INSTRUCTIONS] }));
        self.in_instructions.extend(late);
        self.terms.clear();
        self.lengths.push([name, description, instructions]);
        self.skills.push(skill.clone());
    }

    /// Counts the terms of one field, and gives the number of its tokens.
    fn count<const FIELD: usize>(&mut self, text: &str) -> f32 {
        let (start, mut length) = (self.terms.len(), 0_u32);
        self.vocabulary.read(&text[..text.floor_char_boundary(INDEXED_BYTES)], |[word, prefix]| {
            length += u32::from(word != NOTHING);
            self.terms.push(word);
            if FIELD != INSTRUCTIONS {
                self.terms.push(prefix);
            }
        });
        self.counts.resize(self.vocabulary.len(), 0);
        let (counts, terms) = (&mut self.counts[..], &mut self.terms[..]);
        // With a count, it is never new, and so never kept.
        counts[NOTHING as usize] = 1;
        // Whether a term is new cannot be predicted, so this takes no branch on it.
        let mut end = start;
        for at in start..terms.len() {
            let term = terms[at];
            let count = &mut counts[term as usize];
            terms[end] = term;
            end += usize::from(*count == 0);
            *count += u32::from(count.to_le_bytes()[FIELD] < u8::MAX) << (8 * FIELD);
        }
        self.terms.truncate(end);
        length as f32
    }

    /// Takes in the skills of a segment that are to be kept, without their text.
    pub(super) fn absorb(&mut self, other: &Segment, keeps: impl Fn(usize) -> bool) {
        let mut places = vec![None; other.skills.len()];
        for at in (0..other.skills.len()).filter(|at| keeps(*at)) {
            places[at] = Some(self.skills.len() as u16);
            self.skills.push(other.skills[at].clone());
            self.lengths.push(other.lengths[at]);
        }
        for (&term, &number) in &other.numbers {
            // A term that no kept skill has is forgotten.
            let mut own = None;
            let mut own = || *own.get_or_insert_with(|| self.vocabulary.number(term));
            copy(other.in_front_matter.of(number), &places, &mut own, &mut self.in_front_matter);
            copy(other.in_instructions.of(number), &places, &mut own, &mut self.in_instructions);
        }
    }

    pub(super) fn finish(self) -> Segment {
        Segment {
            skills: self.skills,
            lengths: self.lengths,
            numbers: self.vocabulary.into_numbers(),
            in_front_matter: self.in_front_matter.finish(),
            in_instructions: self.in_instructions.finish(),
        }
    }
}

fn copy<Counts: Copy + Default>(
    postings: &[Posting<Counts>],
    places: &[Option<u16>],
    mut term: impl FnMut() -> u32,
    lists: &mut ListsBuilder<Counts>,
) {
    let moved =
        |it: &Posting<Counts>| Some(Posting { skill: places[usize::from(it.skill)]?, counts: it.counts });
    lists.extend(postings.iter().filter_map(moved).map(|posting| (term(), posting)));
}
