//! Benchmarks of skillstack beside its peers and the floor that the machine sets.
//!
//! `scripts/bench` runs them all. docs/performance.md has the method.

mod chart;
mod commands;
mod embedded;
mod folder;
#[cfg(feature = "git")]
mod git;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod http_site;
mod input;
mod live;
mod measure;
#[cfg(feature = "nacos")]
mod nacos;
mod peers;
mod report;
#[cfg(feature = "http")]
mod routes;
mod search;
mod select;
mod shapes;
#[cfg(feature = "sql")]
mod sql;
mod suite;
#[cfg(feature = "tokens")]
mod tokens;
mod turn;

use std::path::PathBuf;

use clap::Parser;
use skillstack_test_support::{generate_skills, write_folders};

use crate::suite::{Bench, Benchmark};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BENCHMARKS: &[Benchmark] = &[
    ("folder", folder::run),
    ("shapes", folder::run_shapes),
    ("turn", turn::run),
    ("embedded", embedded::run),
    #[cfg(feature = "git")]
    ("git", git::run),
    #[cfg(feature = "git")]
    ("git-growth", git::run_growth),
    #[cfg(feature = "sql")]
    ("sql", sql::run),
    #[cfg(feature = "nacos")]
    ("nacos", nacos::run),
    ("search", search::run),
    #[cfg(feature = "http")]
    ("http", http::run),
    #[cfg(feature = "http")]
    ("routes", routes::run),
    ("commands", commands::run),
];

/// Measures skillstack.
#[derive(Parser)]
enum Command {
    /// Time each kind of work beside its peers or its floor, with the runs interleaved
    All(suite::Args),
    /// Fill a folder with generated skills
    Generate { count: usize, folder: PathBuf },
    /// Measure how well the selectors find the right skills
    Select(select::Args),
    /// Count the tokens that a turn spends on skills
    #[cfg(feature = "tokens")]
    Tokens(tokens::Args),
    /// A stack that runs for long
    #[command(subcommand)]
    Live(live::Args),
}

fn main() -> Result {
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its times mean little.");
    }
    match Command::parse() {
        Command::All(args) => suite::run(&args, BENCHMARKS),
        Command::Generate { count, folder } => Ok(write_folders(&folder, &generate_skills(count))?),
        Command::Select(args) => select::run(&args),
        #[cfg(feature = "tokens")]
        Command::Tokens(args) => tokens::run(&args),
        Command::Live(args) => live::run(&args),
    }
}
