//! Runs every benchmark on every input, and gathers one report.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use tokio::runtime::Runtime;

use skillstack_test_support::peak_memory_kib;

use crate::{
    Result, chart,
    input::{Input, InputArgs},
    report::Report,
};

/// A name for `--only`, and what to run.
pub type Benchmark = (&'static str, fn(&Bench) -> Result);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,
    /// Run only these benchmarks
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// How often to time each contender
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    /// Draw the ratios to peers in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Run one contender once, and print the peak memory in KiB
    #[arg(long, value_name = "CONTENDER", hide = true)]
    alone: Option<String>,
}

/// What a benchmark works with.
pub struct Bench<'a> {
    pub input: &'a Input,
    pub rounds: usize,
    /// Has a worker for each core.
    pub runtime: &'a Runtime,
    pub report: &'a Report,
    /// Set in the process that [`Bench::peak_memory_of`] starts. The benchmark then does this
    /// contender's work once, and nothing else.
    pub alone: Option<&'a str>,
    name: &'static str,
}

pub fn run(args: &Args, benchmarks: &[Benchmark]) -> Result {
    let names: Vec<&str> = benchmarks.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = args.only.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("there is no benchmark `{unknown}`; this build has {}", names.join(", ")).into());
    }
    let (inputs, runtime, report) = (args.inputs.prepare()?, Runtime::new()?, Report::default());
    let (rounds, alone) = (args.rounds.max(1), args.alone.as_deref());
    for &(name, run) in benchmarks {
        if args.only.is_empty() || args.only.iter().any(|only| only == name) {
            for input in &inputs {
                run(&Bench { input, rounds, runtime: &runtime, report: &report, alone, name })
                    .map_err(|error| format!("{name}, on {} skills: {error}", input.skills()))?;
            }
        }
    }
    if alone.is_some() {
        println!("{}", peak_memory_kib().map(|peak| peak.to_string()).unwrap_or_default());
        return Ok(());
    }
    print!("{report}");
    if let Some(path) = &args.chart {
        fs::write(path, chart::draw(&report.rows()))?;
    }
    Ok(())
}

impl Bench<'_> {
    /// The same bench with another input.
    pub fn on<'a>(&'a self, input: &'a Input) -> Bench<'a> {
        Bench { input, ..*self }
    }

    /// The peak memory, in bytes, of a process that runs this benchmark with [`Bench::alone`] set.
    pub fn peak_memory_of(&self, contender: &str) -> Result<Option<u64>> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["all", "--only", self.name, "--alone", contender]).arg(self.input.path());
        let output = command.stderr(Stdio::null()).output()?;
        if !output.status.success() {
            return Err(format!("the run of {contender} alone failed").into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse::<u64>().ok().map(|kib| kib * 1024))
    }
}
