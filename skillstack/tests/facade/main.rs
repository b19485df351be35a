//! Source strings and `skillstack.toml`, through the public API.

#![allow(clippy::unwrap_used, reason = "helpers fail as their tests do")]

mod atomicity;
mod calls;
mod file;
mod lock;
mod outages;
mod sources;
mod sync;

use skillstack::{Config, MemoryRepository, Result};

/// Stands for a password.
const MARK: &str = "MARK7";

/// Each layer as `name = kind location`.
fn origins(config: Config) -> Result<Vec<String>> {
    let mut builder = config.builtin("", MemoryRepository::new()).builder()?;
    assert!(!format!("{builder:?}").contains(MARK));
    Ok(builder
        .layers_mut()
        .iter()
        .map(|it| format!("{} = {}", it.name(), it.repository().origin()))
        .collect())
}
