//! Timing contenders in turns.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use crate::{
    Bench, Result,
    report::{Figure, Goal, Row},
};

/// Our way to do one job, and the ways that it is compared with.
pub struct Race<'a> {
    work: String,
    /// Ours comes first.
    contenders: Vec<Contender<'a>>,
    repeats: u32,
}

struct Contender<'a> {
    name: &'a str,
    goal: Goal,
    time_once: Box<dyn FnMut() -> Result<Duration> + 'a>,
}

impl<'a> Race<'a> {
    pub const OURS: &'static str = "skillstack";

    /// What a contender returns is dropped after the clock has stopped.
    pub fn new<T>(work: impl Into<String>, ours: impl FnMut() -> Result<T> + 'a) -> Self {
        Self { work: work.into(), contenders: Vec::new(), repeats: 1 }.beside(Self::OURS, Goal::None, ours)
    }

    /// Adds a peer or a floor, which gives one row of the report.
    pub fn beside<T>(mut self, name: &'a str, goal: Goal, mut work: impl FnMut() -> Result<T> + 'a) -> Self {
        let time_once = Box::new(move || {
            let started = Instant::now();
            let _output = black_box(work()?);
            Ok(started.elapsed())
        });
        self.contenders.push(Contender { name, goal, time_once });
        self
    }

    /// Says that each contender does the job this many times in one call.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats: repeats as u32, ..self }
    }

    /// Runs one contender once, for [`Bench::alone`].
    pub fn run_alone(mut self, name: &str) -> Result {
        let contender = self.contenders.iter_mut().find(|it| it.name == name).ok_or("no such contender")?;
        (contender.time_once)().map(drop)
    }

    /// Reports the medians of the bench's rounds.
    pub fn run(self, bench: &Bench) -> Result {
        self.run_rounds(bench, bench.rounds)
    }

    /// Runs each contender once to warm the caches and then `rounds` times, in turns, so that a noisy
    /// moment hits all alike.
    pub fn run_rounds(mut self, bench: &Bench, rounds: usize) -> Result {
        let count = self.contenders.len();
        let mut times = vec![Vec::new(); count];
        for round in 0..=rounds {
            for at in (0..count).map(|turn| (round + turn) % count) {
                let time = (self.contenders[at].time_once)()?;
                times[at].extend((round > 0).then_some(time));
            }
        }
        let medians =
            Vec::from_iter(times.into_iter().map(|times| Figure::Time(median(times) / self.repeats)));
        for (at, other) in self.contenders.iter().enumerate().skip(1) {
            let (work, skills, beside) = (self.work.clone(), bench.input.skills(), other.name.to_owned());
            bench.report.add(Row {
                work,
                skills,
                ours: medians[0],
                beside,
                theirs: medians[at],
                goal: other.goal,
            });
        }
        Ok(())
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
