//! Runs the binary as a user would.

#![allow(clippy::unwrap_used, reason = "helpers fail as their tests do")]

mod agent;
mod config;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(all(feature = "git", feature = "mysql", feature = "nacos", feature = "openai", feature = "postgres"))]
mod manual;
mod mcp;
mod packages;
#[cfg(all(feature = "git", feature = "mysql", feature = "nacos", feature = "postgres", feature = "sqlite"))]
mod pinning;
mod reading;
mod reference;
#[cfg(all(feature = "git", feature = "mysql", feature = "nacos", feature = "postgres", feature = "sqlite"))]
mod remote;
#[cfg(all(
    unix,
    feature = "git",
    feature = "mysql",
    feature = "nacos",
    feature = "openai",
    feature = "postgres"
))]
mod secrets;
mod serve;
mod syncing;
#[cfg(unix)]
mod terminal;
mod user;
mod writing;
