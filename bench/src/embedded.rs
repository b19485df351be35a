//! Compiled-in skills beside the same skills in a folder.
//!
//! The skills are those under `bench/embedded` at build time, where `scripts/bench` links an input.

use std::sync::Once;

use skillstack_agent::Catalog;
use skillstack_core::{SkillStack, backend::SkillRepository};
use skillstack_embedded::{EmbeddedRepository, embed_skills};
use skillstack_fs::FsRepository;

use crate::{
    Bench, Result,
    input::{Input, packages_of},
    measure::Race,
    report::Goal,
};

embed_skills!(Compiled, "embedded");

/// Runs once, however many inputs there are.
pub fn run(bench: &Bench) -> Result {
    static ONCE: Once = Once::new();
    let mut outcome = Ok(());
    ONCE.call_once(|| outcome = compare(bench));
    outcome
}

fn compare(bench: &Bench) -> Result {
    let folder = Input::of(&bench.runtime.block_on(packages_of(EmbeddedRepository::<Compiled>::new()))?)?;
    Race::new("Open embedded skills", || open(bench, EmbeddedRepository::<Compiled>::new()))
        .beside("our own folder", Goal::Better(2.0), || open(bench, FsRepository::new(folder.path())))
        .run(&bench.on(&folder))
}

fn open(bench: &Bench, repository: impl SkillRepository) -> Result<SkillStack> {
    let stack = bench.runtime.block_on(SkillStack::builder().layer("bench", repository).open_once())?;
    Catalog::unlimited().render(&stack.snapshot());
    Ok(stack)
}
