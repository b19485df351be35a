//! The table of ratios, with the goal of each.

use std::{cell::RefCell, fmt, time::Duration};

use bytesize::ByteSize;

/// What a cost is compared with, to see how it grows.
pub const TENTH: &str = "a tenth of the skills";
/// How much more ten times the skills may cost.
pub const TIME_GROWTH: Goal = Goal::Within(15.0);
pub const MEMORY_GROWTH: Goal = Goal::Within(10.0);

/// What our figure should be, beside the other one.
#[derive(Clone, Copy)]
pub enum Goal {
    /// At least this many times less: for a peer.
    Better(f64),
    /// At most this many times as much: for a floor, or for a tenth of the input.
    Within(f64),
    /// The ratio is only shown.
    None,
}

#[derive(Clone, Copy)]
pub enum Figure {
    Time(Duration),
    Memory(u64),
}

#[derive(Clone)]
pub struct Row {
    pub work: String,
    pub skills: usize,
    pub ours: Figure,
    pub beside: String,
    pub theirs: Figure,
    pub goal: Goal,
}

#[derive(Default)]
pub struct Report(RefCell<Vec<Row>>);

impl Report {
    /// Also shows the row at once, as a whole run takes minutes.
    pub fn add(&self, row: Row) {
        eprintln!("{row}");
        self.0.borrow_mut().push(row);
    }

    pub fn rows(&self) -> Vec<Row> {
        self.0.borrow().clone()
    }
}

impl Row {
    /// Ours, as a multiple of theirs.
    pub fn share(&self) -> f64 {
        self.ours.amount() / self.theirs.amount()
    }

    pub fn is_missed(&self) -> bool {
        match self.goal {
            Goal::Better(times) => self.share() * times > 1.0,
            Goal::Within(times) => self.share() > times,
            Goal::None => false,
        }
    }
}

impl Figure {
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Memory(bytes) => bytes as f64,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Work | Skills | skillstack | Beside | Theirs | Ratio | Goal |")?;
        writeln!(f, "|---|---|---|---|---|---|---|")?;
        self.0.borrow().iter().try_for_each(|row| writeln!(f, "{row}"))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, skills, ours, beside, theirs, goal } = self;
        let (ratio, goal) = match goal {
            Goal::Better(times) => {
                (format!("{:.2} times less", 1.0 / self.share()), format!("{times} or more"))
            }
            Goal::Within(times) => (format!("{:.2} times", self.share()), format!("{times} at most")),
            Goal::None => (format!("{:.2} times", self.share()), "none".to_owned()),
        };
        let verdict = if self.is_missed() { ": **missed**" } else { "" };
        write!(f, "| {work} | {skills} | {ours} | {beside} | {theirs} | {ratio} | {goal}{verdict} |")
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "{time:.1?}"),
            Self::Memory(bytes) => write!(f, "{}", ByteSize(bytes)),
        }
    }
}
