//! What an agent pays on each turn, for a cached skill, and when one skill changes.

use std::{fs, hint::black_box, sync::Arc, thread};

use skillstack_agent::{Bm25, Catalog, Selector};
use skillstack_core::{MemoryRepository, SkillStack, backend::SkillRepository};
use skillstack_fs::FsRepository;

use crate::{Bench, Result, input::Input, measure::Race, report::Goal};

const TURNS: usize = 200_000;
const LOADS: usize = 20_000;
const LOADED_SKILLS: usize = 100;

pub fn run(bench: &Bench) -> Result {
    let packages = bench.runtime.block_on(bench.input.packages())?;
    // A skill is edited, so this works on a copy.
    let copy = Input::of(&packages)?;
    let stack = open(bench, FsRepository::new(copy.path()))?;
    turn(bench, &stack)?;
    // The stack caches these as it does the skills of git, SQL and Nacos.
    cached_load(bench, &open(bench, MemoryRepository::from_iter(packages))?)?;
    change(bench, &stack, &copy)
}

fn open(bench: &Bench, repository: impl SkillRepository) -> Result<SkillStack> {
    Ok(bench.runtime.block_on(SkillStack::builder().layer("skills", repository).open_once())?)
}

fn turn(bench: &Bench, stack: &SkillStack) -> Result {
    let arc = Arc::new(0);
    for (work, threads) in [("A turn: snapshot and catalog", 1), ("A turn, on two threads at once", 2)] {
        let turn = || _ = black_box(Catalog::new().render(&stack.snapshot()).as_str());
        let clone = || drop(black_box(black_box(&arc).clone()));
        Race::new(work, || repeat(threads, turn))
            .beside("cloning an `Arc`", Goal::Within(10.0), || repeat(threads, clone))
            .repeats(TURNS)
            .run(bench)?;
    }
    Ok(())
}

fn repeat(threads: usize, turn: impl Fn() + Sync) -> Result {
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(|| (0..TURNS).for_each(|_| turn()))));
    Ok(())
}

fn cached_load(bench: &Bench, stack: &SkillStack) -> Result {
    let (skills, cache) = (stack.snapshot(), moka::future::Cache::new(10_000));
    let names = skills.iter().step_by(skills.len().div_ceil(LOADED_SKILLS)).map(|skill| skill.name());
    let names: Vec<&str> = names.collect();
    for name in &names {
        bench.runtime.block_on(cache.insert(name.to_string(), Arc::new(0)));
    }
    let load = || {
        bench.runtime.block_on(async {
            for name in names.iter().cycle().take(LOADS) {
                black_box(skills.load(name).await?);
            }
            Ok(())
        })
    };
    let get = || {
        bench.runtime.block_on(async {
            for name in names.iter().cycle().take(LOADS) {
                black_box(cache.get(*name).await.ok_or("moka dropped an item")?);
            }
            Ok(())
        })
    };
    Race::new("Load a cached remote skill", load)
        .beside("a bare moka `get`", Goal::Within(3.0), get)
        .repeats(LOADS)
        .run(bench)
}

fn change(bench: &Bench, stack: &SkillStack, copy: &Input) -> Result {
    let edited = copy.path().join(stack.snapshot().iter().next().ok_or("no skill")?.candidate().path());
    let mut text = fs::read(&edited)?;
    let refresh_and_turn = || {
        bench.runtime.block_on(async {
            stack.refresh().await?;
            let skills = stack.snapshot();
            Bm25.prepare(&skills).await;
            Ok(Catalog::new().render(&skills).len())
        })
    };
    let edit_and_refresh = || {
        text.extend(b" more");
        fs::write(&edited, &text)?;
        refresh_and_turn()
    };
    // A file that was just written is given a tick of the clock to settle, which only a large layer hides.
    let goal = if bench.input.skills() >= 10_000 { Goal::Within(1.5) } else { Goal::None };
    Race::new("Take in one changed skill, with catalog and index", edit_and_refresh)
        .beside("an unchanged refresh", goal, refresh_and_turn)
        .run(bench)
}
