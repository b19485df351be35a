//! The git backend against real servers on loopback: `git http-backend`, `git daemon` and `sshd`.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod bombs;
mod content;
mod costs;
mod http;
mod logins;
mod mirror;
mod network;
mod references;
mod replies;
mod ssh;
mod suites;
mod writing;
