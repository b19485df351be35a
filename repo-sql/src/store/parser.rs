//! Making entries of a listing's rows while more of them arrive.

use std::sync::Arc;

use blocking::Task;
use skillstack_core::{
    Limits, SKILL_MD,
    backend::{Entry, Key, Place, Stamp},
};

use super::{LONGEST_FOLDER_NAME, LONGEST_KEY, RevisionId, load::damaged};
use crate::database::Row;

/// How many rows are worth handing to another thread.
const SHARE: usize = 64;

/// Hands each share of rows to a second thread, or parses it here while that one is busy. So no more
/// than two shares are ever held.
pub(super) struct Parser {
    limits: Limits,
    waiting: Vec<Row>,
    handed_over: Vec<Task<Vec<Arc<Entry>>>>,
    entries: Vec<Arc<Entry>>,
}

impl Parser {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, waiting: Vec::new(), handed_over: Vec::new(), entries: Vec::new() }
    }

    /// Takes a row of key, revision, size of SKILL.md, folder name and front matter.
    pub(super) fn push(&mut self, row: Row) {
        self.waiting.push(row);
        if self.waiting.len() < SHARE {
            return;
        }
        let (rows, limits) = (std::mem::take(&mut self.waiting), self.limits);
        let parse = move || rows.iter().map(|row| entry(row, &limits)).collect::<Vec<_>>();
        if self.handed_over.last().is_none_or(Task::is_finished) {
            self.handed_over.push(blocking::unblock(parse));
        } else {
            self.entries.extend(parse());
        }
    }

    /// The entries, in no order.
    pub(super) async fn finish(mut self) -> Vec<Arc<Entry>> {
        self.entries.extend(self.waiting.iter().map(|row| entry(row, &self.limits)));
        for task in self.handed_over {
            self.entries.extend(task.await);
        }
        self.entries
    }
}

fn entry(row: &Row, limits: &Limits) -> Arc<Entry> {
    let [key, folder_name] = [0, 3].map(|column| row.text(column).unwrap_or_default());
    let is_cut = key.len() > LONGEST_KEY || folder_name.len() > LONGEST_FOLDER_NAME;
    let (path, stamp) = ([&key, "/", SKILL_MD].concat(), RevisionId(row.int(1).unwrap_or(0)).text());
    let place = Place { key: Key::new(key), path, folder_name, stamp: Stamp::Whole(stamp) };
    let entry = Entry::parse(place, row.bytes(4).unwrap_or_default(), row.amount(2), limits);
    Arc::new(if is_cut {
        entry.refused(damaged("the skill's key or folder name is too long"))
    } else {
        entry
    })
}
