//! The search index beside zeph's `Bm25Index`, on the same text. The feature `search-peers` adds that.

use std::hint::black_box;

use skillstack_agent::{Bm25, Query, Selector};
use skillstack_core::{MemoryRepository, Package, Skill, SkillStack, Snapshot, backend::SkillRepository};
use skillstack_fs::FsRepository;
use tokio::runtime::Runtime;
#[cfg(feature = "search-peers")]
use zeph_skills::bm25::Bm25Index;

use crate::{Bench, Result, measure::Race, report::Goal};

const QUERIES: usize = 200;

pub fn run(bench: &Bench) -> Result {
    let (input, runtime) = (bench.input, bench.runtime);
    let skills = open(runtime, FsRepository::new(input.path()))?;
    let loaded = runtime.block_on(Skill::load_many(skills.iter().map(|skill| skill.candidate())));
    let loaded: Vec<Skill> = loaded.into_iter().collect::<skillstack_core::Result<_>>()?;
    let memory =
        MemoryRepository::from_iter(loaded.iter().map(|it| Package::new(it.name(), it.skill_md().clone())));
    #[cfg(feature = "search-peers")]
    let texts: Vec<String> = loaded.iter().map(indexed_text).collect();
    #[cfg(feature = "search-peers")]
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();

    // An index lives with its stack, so each build needs a new one, opened off the clock.
    let builds = bench.rounds + 1;
    let in_memory = (0..builds).map(|_| open(runtime, memory.clone())).collect::<Result<_>>()?;
    let on_disk =
        (0..builds).map(|_| open(runtime, FsRepository::new(input.path()))).collect::<Result<_>>()?;
    let build_next = |mut fresh: Vec<Snapshot>| {
        move || {
            Ok(fresh
                .pop()
                .inspect(|skills| runtime.block_on(Bm25.prepare(skills)))
                .ok_or("no stack is left")?)
        }
    };
    let building = Race::new("Search: build the index", build_next(in_memory)).beside(
        "ours, reading a folder",
        Goal::None,
        build_next(on_disk),
    );
    #[cfg(feature = "search-peers")]
    let building = building.beside("zeph", Goal::Better(4.0), || Ok(Bm25Index::build(&texts)));
    building.run(bench)?;

    let first_words = |text: &str| Vec::from_iter(text.split_whitespace().take(8)).join(" ");
    let sample = loaded.iter().step_by(loaded.len().div_ceil(QUERIES).max(1));
    let queries: Vec<String> = sample.map(|skill| first_words(skill.description())).collect();
    runtime.block_on(Bm25.prepare(&skills));
    let querying = Race::new("Search: a query of 8 words", || {
        runtime.block_on(async {
            for query in &queries {
                black_box(Bm25.select(&skills, &Query::new(query).top_k(10)).await?);
            }
            Ok(())
        })
    });
    #[cfg(feature = "search-peers")]
    let querying = {
        let (index, queries) = (Bm25Index::build(&texts), &queries);
        querying.beside("zeph", Goal::Better(2.0), move || {
            Ok(queries.iter().map(|query| index.search(query, 10).len()).sum::<usize>())
        })
    };
    querying.repeats(queries.len()).run(bench)
}

fn open(runtime: &Runtime, repository: impl SkillRepository) -> Result<Snapshot> {
    Ok(runtime.block_on(SkillStack::builder().layer("skills", repository).open_once())?.snapshot())
}

/// What [`Bm25`] indexes.
#[cfg(feature = "search-peers")]
fn indexed_text(skill: &Skill) -> String {
    let instructions = skill.instructions();
    [skill.name(), skill.description(), &instructions[..instructions.floor_char_boundary(8 * 1024)]].join(" ")
}
