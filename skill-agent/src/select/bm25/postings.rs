//! For each term, the skills that have it, all in one allocation.

/// How often a term occurs in one skill. Packed, as these are nearly all of an index's memory.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub(super) struct Posting<Counts> {
    pub(super) skill: u16,
    pub(super) counts: Counts,
}

/// The same, before skills and terms have changed places.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Occurrence<Counts> {
    pub(super) term: u32,
    pub(super) counts: Counts,
}

/// The terms of one skill.
pub(super) type Row<Counts> = Vec<Occurrence<Counts>>;

pub(super) struct Lists<Counts> {
    /// Where each term's list starts, and where the last ends.
    starts: Vec<u32>,
    postings: Vec<Posting<Counts>>,
}

impl<Counts: Copy + Default> Lists<Counts> {
    /// A counting sort, so each posting is written once and no list ever grows.
    pub(super) fn invert(rows: Vec<Row<Counts>>, terms: usize) -> Self {
        let mut starts = vec![0_u32; terms + 1];
        rows.iter().flatten().for_each(|it| starts[it.term as usize] += 1);
        let mut total = 0;
        for end in &mut starts {
            total += *end;
            *end = total;
        }
        // Each list is filled from its end, which so becomes its start.
        let mut postings = vec![Posting::default(); total as usize];
        for (skill, row) in rows.into_iter().enumerate().rev() {
            for Occurrence { term, counts } in row {
                let start = &mut starts[term as usize];
                *start -= 1;
                postings[*start as usize] = Posting { skill: skill as u16, counts };
            }
        }
        Self { starts, postings }
    }

    pub(super) fn of(&self, term: u32) -> &[Posting<Counts>] {
        &self.postings[self.starts[term as usize] as usize..self.starts[term as usize + 1] as usize]
    }
}
