//! Tests of the folder layer, on real folders.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[cfg(target_os = "linux")]
mod costs;
#[cfg(unix)]
mod crashes;
#[cfg(unix)]
mod discovery;
#[cfg(unix)]
mod format;
#[cfg(target_os = "linux")]
mod full_disk;
#[cfg(unix)]
mod scratch;
mod shared;
#[cfg(unix)]
mod watching;
#[cfg(unix)]
mod writes;
