//! A folder layer beside other loaders, and beside the least that any reader of the folder must do.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
};

use skillstack_agent::Catalog;
use skillstack_core::{SKILL_MD, SkillStack};
use skillstack_fs::FsRepository;

use crate::{
    Bench, Result,
    input::skill_folders,
    measure::Race,
    peers::{PEERS, SKILLS_IN_MEMORY},
    report::{Figure, Goal, Row},
    shapes,
};

/// Lists the folders that hold skills. Peers are told this, as they do not search.
type Parents<'a> = &'a dyn Fn() -> Result<Vec<PathBuf>>;

pub fn run(bench: &Bench) -> Result {
    let (path, skills) = (bench.input.path(), bench.input.skills());
    let flat = || Ok(vec![path.to_owned()]);
    let opening = opening("Open a folder and render the catalog", bench, &flat);
    if let Some(name) = bench.alone {
        return opening.run_alone(name);
    }
    opening.run(bench)?;

    if PEERS.iter().any(|(name, _)| *name == SKILLS_IN_MEMORY)
        && skills >= 10_000
        && let Some(ours) = bench.peak_memory_of(Race::OURS)?.map(Figure::Memory)
        && let Some(theirs) = bench.peak_memory_of(SKILLS_IN_MEMORY)?.map(Figure::Memory)
    {
        let (work, beside) = ("Peak memory of that process".to_owned(), SKILLS_IN_MEMORY.to_owned());
        bench.report.add(Row { work, skills, ours, beside, theirs, goal: Goal::Better(4.0) });
    }

    let stack = open(bench)?;
    Race::new("Refresh an unchanged folder", || Ok(bench.runtime.block_on(stack.refresh())?))
        .beside("a `stat` of each, on one thread", Goal::Within(1.3), || stat_floor(path))
        .run(bench)
}

/// Opens the same skills in two other layouts. Only a large input shows the difference.
pub fn run_shapes(bench: &Bench) -> Result {
    let packages = bench.runtime.block_on(bench.input.packages())?;
    let deep = shapes::in_plugins(&packages)?;
    opening("Open a deep plugin layout", &bench.on(&deep), &|| shapes::plugin_parents(deep.path()))
        .beside("searching every folder on two threads", Goal::None, || {
            on_two_threads(&skill_folders(&[deep.path()])?, search)
        })
        .run(&bench.on(&deep))?;

    let heavy = shapes::with_many_files(&packages)?;
    opening("Open skills with many and large files", &bench.on(&heavy), &|| Ok(vec![heavy.path().to_owned()]))
        .run(&bench.on(&heavy))
}

fn opening<'a>(work: &str, bench: &'a Bench, parents: Parents<'a>) -> Race<'a> {
    let (times_faster, floor) = match bench.input.skills() {
        10_000.. => (4.0, Goal::Within(2.0)),
        1000.. => (3.0, Goal::None),
        _ => (1.0, Goal::None),
    };
    let mut race = Race::new(work, || open(bench));
    for (name, open) in PEERS {
        race = race.beside(name, Goal::Better(times_faster), move || open(&parents()?));
    }
    race.beside("reading 4 KiB of each on two threads", floor, || {
        on_two_threads(&skill_folders(&parents()?)?, |folder| Ok(read_start(folder)?))
    })
}

fn open(bench: &Bench) -> Result<SkillStack> {
    let builder = SkillStack::builder().layer("bench", FsRepository::new(bench.input.path()));
    let stack = bench.runtime.block_on(builder.open_once())?;
    let skills = stack.snapshot();
    if skills.len() != bench.input.skills() || !Catalog::unlimited().render(&skills).is_complete() {
        return Err(format!("only {} skills loaded", skills.len()).into());
    }
    Ok(stack)
}

fn read_start(folder: &Path) -> io::Result<usize> {
    File::open(folder.join(SKILL_MD))?.read(&mut [0; 4096])
}

fn search(folder: &Path) -> Result<usize> {
    read_start(folder).or_else(|_| skill_folders(&[folder])?.iter().map(|below| search(below)).sum())
}

fn on_two_threads(folders: &[PathBuf], work: fn(&Path) -> Result<usize>) -> Result<usize> {
    let each = |folders: &[PathBuf]| folders.iter().map(|folder| work(folder)).sum::<Result<usize>>();
    let (first, second) = folders.split_at(folders.len() / 2);
    thread::scope(|scope| {
        let other = scope.spawn(|| each(second));
        Ok(each(first)? + other.join().map_err(|_| "a reader panicked")??)
    })
}

fn stat_floor(path: &Path) -> Result<u64> {
    skill_folders(&[path])?.iter().map(|folder| Ok(fs::metadata(folder.join(SKILL_MD))?.len())).sum()
}
