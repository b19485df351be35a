//! The Nacos backends against r-nacos, and against a fake for all that r-nacos lacks.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod connecting;
mod cost;
mod fake;
mod limits;
mod listing;
mod real;
mod registry;
mod sources;
mod stored_format;
mod storing;
mod suites;
mod support;
mod tls;
mod writing;
