//! The search index beside zeph's `Bm25Index`, on the same text. The feature `search-peers` adds that.

use std::hint::black_box;

use skillstack_agent::{Bm25, Query, Selector};
use skillstack_core::{MemoryRepository, SkillStack, Snapshot, backend::SkillRepository};
use skillstack_fs::FsRepository;

use crate::{Bench, Result, measure::Race};

const QUERIES: usize = 200;
const MOST_BUILDS: usize = 5;

pub fn run(bench: &Bench) -> Result {
    let folder = || FsRepository::new(bench.input.path());
    match bench.alone {
        Some("stack") => return open(bench, folder()).map(drop),
        Some("stack and index") => {
            return open(bench, folder()).map(|it| bench.runtime.block_on(Bm25.prepare(&it)));
        }
        #[cfg(feature = "search-peers")]
        Some(contender) => return zeph::run_alone(bench, contender),
        _ => {}
    }
    #[cfg(feature = "search-peers")]
    let texts = zeph::read_texts(bench)?;
    let builds = bench.rounds.min(MOST_BUILDS);

    let memory = MemoryRepository::from_iter(bench.runtime.block_on(bench.input.packages())?);
    let race = Race::new("Search: index skills in memory", indexer(bench, builds, &|| memory.clone())?);
    #[cfg(feature = "search-peers")]
    let race = race.beside(zeph::NAME, zeph::goal(bench, 4.0), || Ok(zeph::build(&texts)));
    race.run_rounds(bench, builds)?;

    let race = Race::new("Search: read a folder and index it", indexer(bench, builds, &folder)?);
    #[cfg(feature = "search-peers")]
    let race = race.beside(zeph::NAME, zeph::goal(bench, 4.0), || Ok(zeph::build(&zeph::read_texts(bench)?)));
    race.run_rounds(bench, builds)?;

    let skills = open(bench, memory)?;
    bench.runtime.block_on(Bm25.prepare(&skills));
    let first_words = |text: &str| Vec::from_iter(text.split_whitespace().take(8)).join(" ");
    let sample = skills.iter().step_by(skills.len().div_ceil(QUERIES).max(1));
    let queries: Vec<String> = sample.map(|skill| first_words(skill.description())).collect();
    #[cfg(feature = "search-peers")]
    let index = zeph::build(&texts);
    let race = Race::new("Search: the top ten for 8 words", || {
        bench.runtime.block_on(async {
            for query in &queries {
                black_box(Bm25.select(&skills, &Query::new(query).top_k(10)).await?);
            }
            Ok(())
        })
    });
    #[cfg(feature = "search-peers")]
    let race = race.beside(zeph::NAME, zeph::goal(bench, 2.0), || {
        Ok(queries.iter().map(|query| index.search(query, 10).len()).sum::<usize>())
    });
    race.repeats(queries.len()).run(bench)?;

    #[cfg(feature = "search-peers")]
    zeph::compare_memory(bench)?;
    Ok(())
}

fn open(bench: &Bench, repository: impl SkillRepository) -> Result<Snapshot> {
    Ok(bench.runtime.block_on(SkillStack::builder().layer("skills", repository).open_once())?.snapshot())
}

/// An index lives with its stack, so each build needs a new one, opened off the clock.
fn indexer<'a, R: SkillRepository>(
    bench: &'a Bench<'a>,
    builds: usize,
    repository: &dyn Fn() -> R,
) -> Result<impl FnMut() -> Result<Snapshot> + use<'a, R>> {
    let mut fresh = (0..=builds).map(|_| open(bench, repository())).collect::<Result<Vec<_>>>()?;
    Ok(move || {
        let skills = fresh.pop().ok_or("no stack is left")?;
        bench.runtime.block_on(Bm25.prepare(&skills));
        Ok(skills)
    })
}

#[cfg(feature = "search-peers")]
mod zeph {
    use std::{fs, hint::black_box};

    use skillstack_core::{Document, Limits, SKILL_MD};
    use zeph_skills::bm25::Bm25Index;

    use crate::{
        Bench, Result,
        input::skill_folders,
        report::{Figure, Goal, Row},
    };

    pub const NAME: &str = "zeph's `Bm25Index`";

    /// A few skills need no search, and then fixed costs are all that is measured.
    pub fn goal(bench: &Bench, times: f64) -> Goal {
        if bench.input.skills() < 1000 { Goal::None } else { Goal::Better(times) }
    }

    /// What our index takes of each skill.
    pub fn read_texts(bench: &Bench) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        for folder in skill_folders(&[bench.input.path()])? {
            let skill =
                Document::from_bytes(&fs::read(folder.join(SKILL_MD))?, Some("-"), &Limits::default())?;
            let (keys, body) = (skill.front_matter(), skill.instructions());
            texts.push(
                [keys.name(), keys.description(), &body[..body.floor_char_boundary(8 * 1024)]].join(" "),
            );
        }
        Ok(texts)
    }

    pub fn build(texts: &[String]) -> Bm25Index {
        Bm25Index::build(&Vec::from_iter(texts.iter().map(String::as_str)))
    }

    pub fn run_alone(bench: &Bench, contender: &str) -> Result {
        let texts = read_texts(bench)?;
        black_box((contender == "texts and index").then(|| build(&texts)));
        Ok(())
    }

    /// What indexing adds to a process's peak. Ours includes the text that it loads; theirs does not.
    pub fn compare_memory(bench: &Bench) -> Result {
        let added = |before: &str| -> Result<_> {
            let peaks =
                bench.peak_memory_of(before)?.zip(bench.peak_memory_of(&format!("{before} and index"))?);
            Ok(peaks.map(|(before, after)| Figure::Memory(after.saturating_sub(before))))
        };
        if let Some((ours, theirs)) = added("stack")?.zip(added("texts")?) {
            let (work, skills) = ("Search: peak memory of indexing".to_owned(), bench.input.skills());
            bench.report.add(Row {
                work,
                skills,
                ours,
                beside: NAME.to_owned(),
                theirs,
                goal: goal(bench, 2.0),
            });
        }
        Ok(())
    }
}
