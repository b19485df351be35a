//! The `skillstack` command line.

mod args;
mod builtin;
mod commands;
mod failure;
mod layers;
mod man;
mod output;
mod selector;

use std::process;

use failure::{Failure, Outcome};

fn main() {
    let (options, command) = args::parse();
    output::log::install();
    let mut runtime = match command {
        commands::Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    match runtime.enable_all().build() {
        // The runtime is never dropped, as that would wait for any thread that hangs on a source.
        Ok(runtime) => exit(runtime.block_on(command.run(&options))),
        Err(error) => exit(Err(Failure::new(error))),
    }
}

fn exit(outcome: Outcome) -> ! {
    process::exit(outcome.and_then(|()| layers::lock::check()).map_or_else(Failure::report, |()| 0))
}
