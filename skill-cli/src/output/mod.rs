//! Everything that is printed: results to stdout, and all else to stderr.
//!
//! Text from skills, paths and servers passes through [`text`] on its way out. Only [`bytes`] is exact.

mod json;
pub mod log;
mod passwords;
pub mod progress;
mod table;
pub mod text;

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    sync::atomic::{AtomicBool, Ordering},
};

pub use json::json;
pub use passwords::hide_passwords;
pub use table::Table;

use crate::{Failure, Outcome};

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Writes to stdout in one call. A reader that has gone is no error.
pub fn bytes(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => IS_CLOSED.store(true, Ordering::Relaxed),
        Err(error) => return Err(Failure::new(format_args!("cannot write the output: {error}"))),
        Ok(()) => {}
    }
    Ok(())
}

/// Whether stdout's reader has gone, so that a command that runs on can stop.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

/// Prints text of any number of lines.
pub fn block(block: &str) -> Outcome {
    let mut block = text::block(block).into_owned();
    if !block.is_empty() && !block.ends_with('\n') {
        block.push('\n');
    }
    bytes(block.as_bytes())
}

/// Prints each item on one line.
pub fn lines(lines: impl IntoIterator<Item = impl Display>) -> Outcome {
    let lines: String =
        lines.into_iter().map(|line| format!("{}\n", text::line(&line.to_string()))).collect();
    bytes(lines.as_bytes())
}

/// Prints one line to stderr.
pub fn note(message: impl Display) {
    let line = format!("{}\n", text::line(&hide_passwords(message.to_string())));
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}
