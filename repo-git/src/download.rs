//! Receiving one pack from the server, within the limits.

use std::cell::{Cell, OnceCell};

use git2::{AutotagOption, FetchOptions, Repository};
use skillstack_core::{Error, ErrorKind, Result, backend::Progress};

use crate::{refs::Refs, remote::Server};

/// Indexing takes memory for each object, however small, so each counts as this many bytes at least.
const BYTES_FOR_EACH_OBJECT: u64 = 1024;
/// The versions in a history are many times the size of their deltas.
const HISTORY_GROWTH: u64 = 16;
/// For each base that it takes from the mirror, libgit2 tries every waiting delta again. So a commit
/// that changes thousands of files is quicker to download whole. This many tries take half a second.
const MOST_TRIES: usize = 1_000_000;

pub(crate) enum Download {
    /// With the refs as they were at that moment.
    Done(Refs),
    /// The server takes no depth but 0.
    NeedsHistory,
    /// Too much of the pack builds on objects that were announced.
    TooThin,
    /// A delta or its base is too large to hold. Sent whole, the object would only pass through.
    DeltaTooLarge(Error),
}

impl Server<'_> {
    /// Downloads into `into` what `choose` names among the refs, as refspecs. That may be nothing.
    pub fn download(
        &self,
        into: &Repository,
        depth: i32,
        choose: impl FnOnce(&Refs) -> Vec<String>,
    ) -> Result<Download> {
        self.connected(into, |remote, refs, memory| {
            let refspecs = choose(&refs);
            if refspecs.is_empty() {
                return Ok(Download::Done(refs));
            }
            let (built, stopped) = (Cell::new(0_u64), OnceCell::new());
            let mut callbacks = self.login.callbacks();
            callbacks.sideband_progress(|_| self.call.may_go_on_downloading());
            callbacks.transfer_progress(|progress| {
                // libgit2 reports after each delta, whose result is about the largest thing it has held.
                let largest = memory.expect_objects() as u64;
                if progress.indexed_deltas() > 0 {
                    built.set(built.get().saturating_add(largest));
                }
                let (done, total) = (progress.indexed_objects() as u64, progress.total_objects() as u64);
                self.call.cx.report(Progress { unit: "objects", done, total });
                let built = if depth == 1 { built.get() } else { built.get() / HISTORY_GROWTH };
                if let Some(outcome) = reason_to_stop(&progress, built, self.call.settings.download_limit) {
                    let _ = stopped.set(outcome);
                }
                stopped.get().is_none() && self.call.may_go_on_downloading()
            });
            let mut options = FetchOptions::new();
            options.remote_callbacks(callbacks).depth(depth).download_tags(AutotagOption::None);

            let downloaded = remote.download(&refspecs, Some(&mut options));
            drop(options);
            match (memory.overrun().map(Err).or(stopped.into_inner()), downloaded) {
                (Some(Err(error)), _) if memory.has_refused_object() => Ok(Download::DeltaTooLarge(error)),
                (Some(outcome), _) => outcome,
                (None, Ok(())) => Ok(Download::Done(refs)),
                (None, Err(error)) if depth > 0 && is_about_depth(&error) => Ok(Download::NeedsHistory),
                (None, Err(error)) => Err(self.failure(&error)),
            }
        })
    }
}

/// The protocol lets a `shallow` line end in a line break, which libgit2 takes for an invalid line.
fn is_about_depth(error: &git2::Error) -> bool {
    ["support shallow", "invalid packet line"].iter().any(|words| error.message().contains(words))
}

/// `built` is the size of what the deltas have given so far.
fn reason_to_stop(progress: &git2::Progress<'_>, built: u64, limit: u64) -> Option<Result<Download>> {
    let what = if progress.received_bytes() as u64 > limit {
        "the fetch is"
    } else if progress.total_objects() as u64 > limit / BYTES_FOR_EACH_OBJECT {
        "the fetch's objects, at 1 KiB each, are"
    } else if built > limit {
        "the files that the fetch's deltas unpack to are"
    } else {
        let waiting = progress.total_deltas().saturating_sub(progress.indexed_deltas());
        let is_too_thin = progress.local_objects().saturating_mul(waiting) > MOST_TRIES;
        return is_too_thin.then_some(Ok(Download::TooThin));
    };
    let message = format!("{what} over the limit of {limit} bytes (download_limit)");
    Some(Err(Error::new(ErrorKind::TooLarge, message)))
}
