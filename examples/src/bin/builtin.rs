//! Skills compiled into a program that has no async runtime. `build.rs` holds the other line it takes.
//!
//! `cargo run -p skillstack-examples --bin builtin`

use skillstack::{EmbeddedRepository, Result, SkillStack};

skillstack::embedded::embed_skills!(Builtin, "builtin");

fn main() -> Result<()> {
    let stack =
        SkillStack::builder().layer("builtin", EmbeddedRepository::<Builtin>::new()).open_blocking()?;
    let skills = stack.snapshot();
    for skill in &skills {
        println!("{}: {}", skill.name(), skill.description());
    }
    println!("\n{}", stack.load(&skills, "commit-message")?.instructions().trim());
    Ok(())
}
