//! The flags that all commands share.

use std::{env, path::PathBuf, process};

use clap::{
    Args, CommandFactory, FromArgMatches, Parser,
    builder::{PathBufValueParser, TypedValueParser},
};

use crate::{commands::Command, output};

pub const EXAMPLES: &str = "Examples:
  skillstack list
  skillstack -s mine=skills -s team=git+https://example.com/team/skills.git -s builtin: which pdf
  skillstack -s mine=skills -s db=sqlite:skills.db copy pdf --from mine --to db";

/// One stack of agent skills from folders, git, SQL, Nacos and the binary itself
#[derive(Parser)]
#[command(name = "skillstack", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    #[command(flatten)]
    sources: Sources,
    /// Read this file in place of the nearest skillstack.toml [env: SKILLSTACK_CONFIG]
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    pub config: Option<PathBuf>,
    /// Touch no network: serve remote layers from their copies, marked stale
    #[arg(long, global = true, overrides_with = "offline")]
    pub offline: bool,
    /// Hold remote layers to skillstack.lock, and fail if a skill differs from it
    #[arg(long, global = true, overrides_with = "locked")]
    pub locked: bool,
    /// Print the result as JSON
    #[arg(long, global = true, overrides_with = "json")]
    pub json: bool,
}

// Not `global`, with which clap lets the values after the command replace those before it.
#[derive(Args)]
struct Sources {
    /// Use this layer in place of the configured ones; repeat it for more, highest first
    #[arg(short, long = "source", value_name = "[NAME=]SOURCE", help_heading = "Global options")]
    sources: Vec<String>,
}

impl Options {
    /// Each `-s`, in order.
    pub fn sources(&self) -> &[String] {
        &self.sources.sources
    }
}

/// Parses a path, with `~` as in a source. A shell leaves that alone in quotes, after `=` and on Windows.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.strip_prefix("~") {
        Ok(rest) => env::home_dir().map(|home| home.join(rest)).ok_or("there is no home folder"),
        Err(_) => Ok(path),
    })
}

/// Reads the process's arguments, or ends it with help or a usage error.
pub fn parse() -> (Options, Command) {
    try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        // clap quotes the offending argument, which may hold a password.
        error.to_string().lines().for_each(output::note);
        process::exit(error.exit_code())
    })
}

/// Every command and flag.
pub fn command() -> clap::Command {
    Cli::command().mut_subcommands(Sources::augment_args)
}

fn try_parse() -> Result<(Options, Command), clap::Error> {
    let matches = command().try_get_matches()?;
    let Cli { mut options, command } = Cli::from_arg_matches(&matches)?;
    if let Some((_, after_command)) = matches.subcommand() {
        options.sources.sources.extend(Sources::from_arg_matches(after_command)?.sources);
    }
    Ok((options, command))
}
