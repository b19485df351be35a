//! Moving a branch on the server, on the condition that nobody else has.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    time::Duration,
};

use git2::{ErrorClass, ErrorCode, Oid, PushOptions, Repository};
use skillstack_core::{Error, ErrorKind, Result, backend::Progress};

use crate::{command, failure, memory::Bound, remote::Server};

const LONGEST_LOCAL_PUSH: Duration = Duration::from_secs(300);
const LONGEST_HOOK_OUTPUT: usize = 4096;

/// A branch's move, on the condition that it is still at `from`.
pub(crate) struct Update<'a> {
    pub branch: &'a str,
    pub from: Option<Oid>,
    pub to: Oid,
}

pub(crate) enum Pushed {
    Accepted,
    /// With the server's reason.
    Rejected(String),
}

impl Server<'_> {
    pub fn push(&self, from: &Repository, update: &Update<'_>) -> Result<Pushed> {
        if self.call.is_abandoned() {
            return Err(Error::new(ErrorKind::Unavailable, "the write was cancelled"));
        }
        let other = self.for_pushes()?;
        let server = other.as_ref().unwrap_or(self);
        match server.local_path() {
            Some(path) => server.push_locally(from, &path, update),
            None if other.is_some() => server.push_remotely(from, update),
            // Servers refuse a push in the words that they have for a missing repository. This one was just read.
            None => self.push_remotely(from, update).map_err(|error| {
                match error.message().strip_prefix(failure::MISSING) {
                    Some(said) => Error::new(
                        ErrorKind::Denied,
                        format!("the git server takes no push to this repository{said}"),
                    ),
                    None => error,
                }
            }),
        }
    }

    fn push_remotely(&self, from: &Repository, update: &Update<'_>) -> Result<Pushed> {
        let (verdict, hook_output) = (RefCell::new(None), RefCell::new(Vec::new()));
        let mut remote = self.remote(from)?;
        let memory = Bound::new(self.call.cx.limits());
        let mut callbacks = self.login.callbacks();
        // The server moves the branch only from where it has just said that it is. That makes this
        // check a compare-and-set, and spares libgit2's own, which needs the history.
        callbacks.push_negotiation(|updates| {
            memory.lift();
            let is_expected = |id: Oid| Some(id).filter(|id| !id.is_zero()) == update.from;
            if updates.iter().all(|it| is_expected(it.src())) && !self.call.is_abandoned() {
                return Ok(());
            }
            Err(git2::Error::new(ErrorCode::NotFastForward, ErrorClass::Callback, "the branch has moved"))
        });
        callbacks.push_transfer_progress(|done, total, _| {
            memory.expect_report();
            self.call.cx.report(Progress { unit: "objects", done: done as u64, total: total as u64 });
        });
        callbacks.sideband_progress(|text| {
            let mut output = hook_output.borrow_mut();
            let room = LONGEST_HOOK_OUTPUT - output.len();
            output.extend(text.iter().take(room));
            self.call.may_go_on_downloading()
        });
        // A rejection reaches only this callback: the push itself still succeeds.
        callbacks.push_update_reference(|branch, rejection| {
            if branch == update.branch {
                verdict.replace(Some(rejection.map(String::from)));
            }
            Ok(())
        });
        let mut options = PushOptions::new();
        options.remote_callbacks(callbacks).packbuilder_parallelism(0);

        let refspec = format!("+{}:{}", update.to, update.branch);
        // git2 panics on a verdict that is not UTF-8, and has no other way to give it.
        let push = AssertUnwindSafe(|| remote.push(&[refspec], Some(&mut options)));
        let Ok(pushed) = catch_unwind(push) else {
            return Ok(Pushed::Rejected("the server's reason is not UTF-8".to_owned()));
        };
        match (pushed, verdict.take()) {
            (_, Some(None)) => Ok(Pushed::Accepted),
            (_, Some(Some(reason))) => {
                let said = format!("{reason} {}", String::from_utf8_lossy(&hook_output.borrow()));
                Ok(Pushed::Rejected(self.login.quote(&said)))
            }
            (Err(error), None) if error.code() == ErrorCode::NotFastForward => {
                Ok(Pushed::Rejected(error.message().to_owned()))
            }
            (Err(error), None) => Err(memory.overrun().unwrap_or_else(|| self.failure(&error))),
            (Ok(()), None) => {
                Err(Error::new(ErrorKind::Unavailable, "the git server did not say whether it took the push"))
            }
        }
    }

    /// libgit2's local push runs no hooks, and overwrites a commit that another writer has just pushed.
    fn push_locally(&self, from: &Repository, to: &Path, update: &Update<'_>) -> Result<Pushed> {
        let expected = update.from.map(|id| id.to_string()).unwrap_or_default();
        let mut git = command::git();
        git.env("GIT_DIR", from.path()).args([
            "push",
            "--porcelain",
            "--no-verify",
            "--no-thin",
            "--no-signed",
        ]);
        git.arg(format!("--force-with-lease={}:{expected}", update.branch));
        git.arg("--").arg(to).arg(format!("{}:{}", update.to, update.branch));
        match command::run(git, "", true, LONGEST_LOCAL_PUSH) {
            // `=` says that the branch was there already: a rival has pushed the very same commit.
            Ok((true, said)) if !said.lines().any(|line| line.starts_with("=\t")) => Ok(Pushed::Accepted),
            Ok((_, said)) => Ok(Pushed::Rejected(failure::plain(&said))),
            Err(error) => {
                let message =
                    format!("a push to a local repository runs the `git` program, which failed: {error}");
                Err(Error::new(ErrorKind::Io, message))
            }
        }
    }
}
