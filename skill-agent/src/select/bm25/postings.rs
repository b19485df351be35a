//! For each term, the skills that have it, all in one allocation.

/// Fewer postings than this are not worth moving the lists for.
const LEAST_BATCH: usize = 1 << 17;

/// How often a term occurs in one skill. Packed, as these are nearly all of an index's memory.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub(super) struct Posting<Counts> {
    pub(super) skill: u16,
    pub(super) counts: Counts,
}

#[derive(Default)]
pub(super) struct Lists<Counts> {
    /// Where each term's list starts, and where the last ends.
    starts: Vec<u32>,
    postings: Vec<Posting<Counts>>,
}

impl<Counts> Lists<Counts> {
    pub(super) fn of(&self, term: u32) -> &[Posting<Counts>] {
        match self.starts.get(term as usize..) {
            Some(&[start, end, ..]) => &self.postings[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Sorts postings into their lists in place, in batches that grow with the lists. So the time is
/// linear, and the memory little more than the result's.
#[derive(Default)]
pub(super) struct ListsBuilder<Counts> {
    lists: Lists<Counts>,
    waiting: Vec<(u32, Posting<Counts>)>,
}

impl<Counts: Copy + Default> ListsBuilder<Counts> {
    /// Takes postings with their terms.
    pub(super) fn extend(&mut self, postings: impl Iterator<Item = (u32, Posting<Counts>)>) {
        self.waiting.extend(postings);
        if self.waiting.len() >= LEAST_BATCH.max(self.lists.postings.len() / 6) {
            self.sort_in();
        }
    }

    pub(super) fn finish(mut self) -> Lists<Counts> {
        self.sort_in();
        self.lists
    }

    fn sort_in(&mut self) {
        let Lists { starts, postings } = &mut self.lists;
        let Some(highest) = self.waiting.iter().map(|(term, _)| *term as usize).max() else { return };
        starts.resize(starts.len().max(highest + 2), postings.len() as u32);
        // First how many are added to each list, and then where the next of them goes.
        let mut added = vec![0_u32; starts.len() - 1];
        self.waiting.iter().for_each(|(term, _)| added[*term as usize] += 1);

        postings.reserve_exact(self.waiting.len());
        postings.resize(postings.len() + self.waiting.len(), Posting::default());
        // The lists move apart, from the last on, to leave each its room.
        let mut end = postings.len() as u32;
        for (term, added) in added.iter_mut().enumerate().rev() {
            let old = starts[term] as usize..starts[term + 1] as usize;
            (starts[term + 1], *added) = (end, end - *added);
            end = *added - old.len() as u32;
            if !old.is_empty() {
                postings.copy_within(old, end as usize);
            }
        }
        for (term, posting) in self.waiting.drain(..) {
            let next = &mut added[term as usize];
            postings[*next as usize] = posting;
            *next += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_keeps_its_postings_across_batches() {
        let (mut random, mut builder) = (fastrand::Rng::with_seed(3), ListsBuilder::default());
        let mut expected = vec![Vec::new(); 5000];
        for skill in 0..4000 {
            let row = [(); 100].map(|()| (random.u32(..=u32::from(skill)) & !1, random.u8(..)));
            row.iter().for_each(|&(term, counts)| expected[term as usize].push((skill, counts)));
            builder.extend(row.into_iter().map(|(term, counts)| (term, Posting { skill, counts })));
        }
        let lists = builder.finish();
        for (term, expected) in (0..).zip(expected) {
            assert!(lists.of(term).iter().map(|it| (it.skill, it.counts)).eq(expected), "{term}");
        }
    }
}
