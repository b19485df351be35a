//! The commands. Each is a struct of its arguments with a `run` method.

mod catalog;
mod copy;
mod diff;
mod history;
mod list;
mod lock;
mod mcp;
mod new;
mod package;
mod prompt;
mod reference;
mod search;
mod serve;
mod setup;
mod show;
mod status;
mod sync;
mod upkeep;
mod validate;
mod watch;
mod which;

use crate::{Outcome, args::Options};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the winning skills
    #[command(alias = "ls")]
    List(list::List),
    /// Show a skill's fields, files and instructions
    Show(show::Show),
    /// Print the exact bytes of one of a skill's files
    Cat(show::Cat),
    /// Say which layer's skill wins, and which are hidden
    Which(which::Which),
    /// Compare the winning skill with those that it hides
    Diff(diff::Diff),
    /// Show each layer's state, age, version and last error
    Status(status::Status),
    /// Print changes as they happen
    Watch(watch::Watch),
    /// Print the block of names and descriptions for a model's prompt
    Catalog(catalog::Catalog),
    /// Rank the skills for a task
    Search(search::Search),
    /// Print the text that starts one or more skills
    Prompt(prompt::Prompt),
    /// Serve the skills to an MCP client on stdin and stdout
    Mcp(mcp::Mcp),
    /// Check skills against the Agent Skills specification
    Validate(validate::Validate),
    /// Create a starter skill
    New(new::New),
    /// Write a starter skillstack.toml
    Init(setup::Init),
    /// Let this folder's skillstack.toml use variables, remote sources and outside folders
    Trust(setup::Trust),
    /// Store the skills of a zip or a folder in a layer
    Import(package::Import),
    /// Write a skill as a zip, the same to the byte each time
    Export(package::Export),
    /// Copy skills to a layer, byte for byte
    #[command(alias = "cp")]
    Copy(copy::Copy),
    /// Remove a skill from a layer; `restore` brings it back
    #[command(alias = "rm")]
    Remove(history::Remove),
    /// List a skill's earlier revisions, newest first
    History(history::History),
    /// Bring back an earlier revision of a skill
    Restore(history::Restore),
    /// Pin each git layer's commit and each remote skill's digest in skillstack.lock
    Lock(lock::Lock),
    /// Write the winning skills out, for agents that only read folders
    Sync(sync::Sync),
    /// Create or upgrade a layer's tables
    Migrate(upkeep::Migrate),
    /// Store all remote skills for offline use
    Fetch(upkeep::Fetch),
    /// Free caches and unused parts, and on request old history and trash
    Gc(upkeep::Gc),
    /// Serve the HTTP API, MCP over HTTP and the web console
    Serve(serve::Serve),
    /// Print a shell's completion script
    Completions(reference::Completions),
    /// Print the man page
    Man(reference::Man),
    /// Print the JSON Schema of skillstack.toml
    Schema(reference::Schema),
}

impl Command {
    pub async fn run(self, options: &Options) -> Outcome {
        match self {
            Self::List(command) => command.run(options).await,
            Self::Show(command) => command.run(options).await,
            Self::Cat(command) => command.run(options).await,
            Self::Which(command) => command.run(options).await,
            Self::Diff(command) => command.run(options).await,
            Self::Status(command) => command.run(options).await,
            Self::Watch(command) => command.run(options).await,
            Self::Catalog(command) => command.run(options).await,
            Self::Search(command) => command.run(options).await,
            Self::Prompt(command) => command.run(options).await,
            Self::Mcp(command) => command.run(options).await,
            Self::Validate(command) => command.run(options),
            Self::New(command) => command.run(options).await,
            Self::Init(command) => command.run(options),
            Self::Trust(command) => command.run(options),
            Self::Import(command) => command.run(options).await,
            Self::Export(command) => command.run(options).await,
            Self::Copy(command) => command.run(options).await,
            Self::Remove(command) => command.run(options).await,
            Self::History(command) => command.run(options).await,
            Self::Restore(command) => command.run(options).await,
            Self::Lock(command) => command.run(options).await,
            Self::Sync(command) => command.run(options).await,
            Self::Migrate(command) => command.run(options).await,
            Self::Fetch(command) => command.run(options).await,
            Self::Gc(command) => command.run(options).await,
            Self::Serve(command) => command.run(options).await,
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
            Self::Schema(command) => command.run(),
        }
    }
}
