//! `completions`, `man` and `schema`: what other programs need to know about this one.

use clap_complete::Shell;
use skillstack::Config;

use crate::{Failure, Outcome, args, man, output};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {}

#[derive(clap::Args)]
pub struct Schema {}

impl Completions {
    pub fn run(self) -> Outcome {
        // Written to stdout directly, a closed pipe would be a panic.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut args::command(), "skillstack", &mut script);
        output::bytes(&script)
    }
}

impl Man {
    pub fn run(self) -> Outcome {
        output::bytes(man::page().map_err(Failure::new)?.as_bytes())
    }
}

impl Schema {
    pub fn run(self) -> Outcome {
        output::bytes(Config::SCHEMA.as_bytes())
    }
}
