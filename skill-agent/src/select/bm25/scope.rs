//! The part of an index that one snapshot holds, and scoring within it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use skillstack_core::{Candidate, Error, Snapshot};

use super::{
    postings::Posting,
    segment::{FIELDS, Holders, INSTRUCTIONS, Segment},
    terms::{Term, pieces, tokenize},
};
use crate::{Query, Selection, catalog::visible, select::Best};

/// What one occurrence counts for in the name, the description and the instructions.
const FIELD_WEIGHTS: [f32; FIELDS] = [2.0, 1.0, 0.5];
/// BM25's `b` for each field: how far a long field's occurrences are discounted.
const LENGTH_DISCOUNTS: [f32; FIELDS] = [0.5, 0.5, 0.9];
/// BM25's `k1` and `k3`: how slowly repeats stop counting, in a skill and in the query.
const SKILL_SATURATION: f32 = 3.0;
const QUERY_SATURATION: f32 = 8.0;
const PREFIX_WEIGHT: f32 = 0.7;
/// So many sums are compared at once.
const BLOCK: usize = 32;

/// A segment, and which of its skills are in scope.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) segment: Arc<Segment>,
    /// One bit for each skill, so that a tenant's scope costs little however large the base is.
    members: Vec<u64>,
    pub(super) len: usize,
}

impl Part {
    fn new(segment: Arc<Segment>, mut is_member: impl FnMut(&Candidate) -> bool) -> Self {
        let mut members = vec![0_u64; segment.skills.len().div_ceil(64)];
        for (at, skill) in segment.skills.iter().enumerate() {
            members[at / 64] |= u64::from(is_member(skill)) << (at % 64);
        }
        Self { len: members.iter().map(|bits| bits.count_ones() as usize).sum(), segment, members }
    }

    pub(super) fn whole(segment: Segment) -> Self {
        Self::new(Arc::new(segment), |_| true)
    }

    pub(super) fn holds(&self, at: usize) -> bool {
        self.members[at / 64] >> (at % 64) & 1 == 1
    }

    fn is_whole(&self) -> bool {
        self.len == self.segment.skills.len()
    }

    fn count_members<Counts: Copy>(&self, postings: &[Posting<Counts>]) -> usize {
        if self.is_whole() {
            return postings.len();
        }
        postings.iter().filter(|posting| self.holds(posting.skill.into())).count()
    }
}

/// Finds each skill that a model may know of in the first segment that has it. Also gives those that none has.
pub(super) fn find(segments: Vec<Arc<Segment>>, skills: &Snapshot) -> (Vec<Part>, Vec<Candidate>) {
    let skills: Vec<&Candidate> = visible(skills).map(|skill| skill.candidate()).collect();
    let mut wanted: HashSet<u64> = skills.iter().map(|skill| skill.serial()).collect();
    let parts = segments.into_iter().map(|it| Part::new(it, |skill| wanted.remove(&skill.serial())));
    let parts = parts.filter(|part| part.len > 0).collect();
    (parts, skills.into_iter().filter(|skill| wanted.contains(&skill.serial())).cloned().collect())
}

pub(super) struct Scope {
    pub(super) parts: Vec<Part>,
    pub(super) is_provisional: bool,
    /// The skills whose instructions would not load.
    pub(super) failures: Vec<(Candidate, Error)>,
    len: usize,
    /// For each field, an occurrence counts for one over `base + slope * length`.
    base: [f32; FIELDS],
    slope: [f32; FIELDS],
}

impl Scope {
    pub(super) fn new(parts: Vec<Part>, is_provisional: bool, failures: Vec<(Candidate, Error)>) -> Self {
        let len: usize = parts.iter().map(|part| part.len).sum();
        let mean_length = |field: usize| {
            let lengths = parts
                .iter()
                .flat_map(|part| part.segment.lengths.iter().enumerate().filter(|(at, _)| part.holds(*at)));
            let total: u64 = lengths.map(|(_, lengths)| lengths[field] as u64).sum();
            total.max(1) as f32 / len.max(1) as f32
        };
        let base = std::array::from_fn(|field| (1.0 - LENGTH_DISCOUNTS[field]) / FIELD_WEIGHTS[field]);
        let slope =
            std::array::from_fn(|field| LENGTH_DISCOUNTS[field] / FIELD_WEIGHTS[field] / mean_length(field));
        Self { parts, is_provisional, failures, len, base, slope }
    }

    pub(super) fn select(&self, query: &Query) -> Selection {
        let sums = self.sums(query.text());
        let (least, mut best) = (least_of_the_best(&sums, query), Best::new(query));
        for (part, sums) in self.parts.iter().zip(&sums) {
            for (block, sums) in sums.as_chunks::<BLOCK>().0.iter().enumerate() {
                // Most blocks are passed over.
                if sums.iter().fold(false, |any, sum| any | (*sum >= least)) {
                    for (at, sum) in (block * BLOCK..).zip(sums).filter(|(_, sum)| **sum >= least) {
                        // A sum of 1 is worth one word that no other skill has, repeated without end.
                        best.offer(&part.segment.skills[at], sum / (sum + 1.0));
                    }
                }
            }
        }
        Selection {
            is_provisional: self.is_provisional,
            warnings: self.warning().into_iter().collect(),
            ..best.finish()
        }
    }

    /// For each part, its skills' BM25F sums in whole blocks. Those out of scope are zero.
    fn sums(&self, text: &str) -> Vec<Vec<f32>> {
        let zeros = |part: &Part| vec![0.0; part.segment.skills.len().next_multiple_of(BLOCK)];
        let mut sums: Vec<_> = self.parts.iter().map(zeros).collect();
        let (terms, rarest) = (weighted_terms(text), self.rarity(1));
        // All are looked up first, so that their waits for memory overlap.
        let mut holders = Vec::with_capacity(terms.len() * self.parts.len());
        for (term, _) in &terms {
            holders.extend(self.parts.iter().map(|part| part.segment.holders(*term)));
        }
        for ((_, weight), holders) in terms.iter().zip(holders.chunks(self.parts.len().max(1))) {
            let count = |(part, it): (&Part, &Holders)| {
                part.count_members(it.in_front_matter) + part.count_members(it.in_instructions)
            };
            let weight = weight * (self.rarity(self.parts.iter().zip(holders).map(count).sum()) / rarest);
            for ((part, holders), sums) in self.parts.iter().zip(holders).zip(&mut sums) {
                self.add(*holders, weight, &part.segment.lengths, sums);
            }
        }
        for (part, sums) in self.parts.iter().zip(&mut sums).filter(|(part, _)| !part.is_whole()) {
            (0..part.segment.skills.len()).filter(|at| !part.holds(*at)).for_each(|at| sums[at] = 0.0);
        }
        sums
    }

    fn add(&self, holders: Holders, weight: f32, lengths: &[[f32; FIELDS]], sums: &mut [f32]) {
        let (sums, Self { base, slope, .. }) = (&mut sums[..lengths.len()], self);
        let discount = |at: usize, field: usize| base[field] + slope[field] * lengths[at][field];
        // The frequency is kept as a fraction, so that a posting takes one division.
        let saturate = |above: f32, below: f32| weight * above / (above + SKILL_SATURATION * below);
        for &Posting { skill, counts } in holders.in_instructions {
            let at = usize::from(skill);
            sums[at] += saturate(counts.into(), discount(at, INSTRUCTIONS));
        }
        for &Posting { skill, counts } in holders.in_front_matter {
            let at = usize::from(skill);
            let fraction = |field: usize| (f32::from(counts[field]), discount(at, field));
            let add = |(a, b): (f32, f32), (c, d): (f32, f32)| (a * d + c * b, b * d);
            let (above, below) = add(add(fraction(0), fraction(1)), fraction(INSTRUCTIONS));
            sums[at] += saturate(above, below);
        }
    }

    /// BM25's inverse document frequency, in the form that is never negative.
    fn rarity(&self, holders: usize) -> f32 {
        ((self.len as f32 + 1.0) / (holders as f32 + 0.5)).ln()
    }

    fn warning(&self) -> Option<Error> {
        let ((_, first), count) = (self.failures.first()?, self.failures.len());
        let subject = if count == 1 { "1 skill was".to_owned() } else { format!("{count} skills were") };
        Some(Error::new(first.kind(), format!("{subject} ranked by name and description alone: {first}")))
    }
}

/// A sum above zero that all of the best reach, and few others.
fn least_of_the_best(sums: &[Vec<f32>], query: &Query) -> f32 {
    let Some(last) = query.plain_top_k().and_then(|k| k.checked_sub(1)).filter(|last| *last < BLOCK) else {
        return f32::MIN_POSITIVE;
    };
    // Each place in a block has its highest sum from another skill, so k skills reach the k-th of these.
    let mut highest = [0.0_f32; BLOCK];
    for block in sums.iter().flat_map(|sums| sums.as_chunks::<BLOCK>().0) {
        for (highest, sum) in highest.iter_mut().zip(block) {
            *highest = if *sum > *highest { *sum } else { *highest };
        }
    }
    let reached = *highest.select_nth_unstable_by(last, |a, b| b.total_cmp(a)).1;
    // A slightly lower sum can round to the same score, and win by its id.
    (reached * 0.99).max(f32::MIN_POSITIVE)
}

/// The query's terms in the order in which they first occur, so that sums round alike in every run.
fn weighted_terms(text: &str) -> Vec<(Term, f32)> {
    let mut places = HashMap::with_capacity_and_hasher(28, Default::default());
    let mut terms: Vec<(Term, f32, f32)> = Vec::with_capacity(28);
    let mut count = |term, weight| {
        let at = *places.entry(term).or_insert(terms.len());
        if at == terms.len() {
            terms.push((term, weight, 0.0));
        }
        terms[at].2 += 1.0;
    };
    for piece in pieces(text) {
        tokenize(&text[piece], &mut |token| {
            count(token.word, 1.0);
            if let Some(prefix) = token.prefix {
                count(prefix, PREFIX_WEIGHT);
            }
        });
    }
    let saturate = |count: f32| count * (QUERY_SATURATION + 1.0) / (count + QUERY_SATURATION);
    terms.into_iter().map(|(term, weight, count)| (term, weight * saturate(count))).collect()
}
