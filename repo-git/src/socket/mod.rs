//! Stands between libgit2 and its own transports for SSH and `git://`, to check what they receive.

mod incoming;
mod wrapper;

use std::{
    cell::{Cell, RefCell},
    ffi::CString,
    rc::{Rc, Weak},
};

use git2::{Remote, Repository};
use percent_encoding::percent_decode_str;
use skillstack_core::{Error, ErrorKind, Result};
pub(crate) use wrapper::register;

use crate::call::Call;

thread_local! {
    /// libgit2 gives a transport's factory nothing of the caller's, but calls it on the caller's thread.
    static CONNECTING: RefCell<Weak<Target>> = const { RefCell::new(Weak::new()) };
}

/// One repository's transport, for the length of a call.
pub(crate) struct Socket(Rc<Target>);

struct Target {
    url: CString,
    call: Call,
    /// An error would lose its kind on the way through libgit2.
    failure: Cell<Option<Error>>,
}

impl Socket {
    pub fn new(url: &str, call: &Call) -> Result<Self> {
        let url = with_plain_path(url).ok_or_else(|| {
            Error::new(ErrorKind::Config, "the git address is not valid: it holds a control character")
        })?;
        Ok(Self(Rc::new(Target { url, call: call.clone(), failure: Cell::new(None) })))
    }

    /// A remote that goes through this transport. It must be the next one that this thread connects.
    pub fn remote<'r>(&self, repository: &'r Repository) -> Result<Remote<'r>, git2::Error> {
        wrapper::set_timeouts();
        CONNECTING.set(Rc::downgrade(&self.0));
        repository.remote_anonymous(&format!("{}://server", wrapper::SCHEME.to_string_lossy()))
    }

    /// Why libgit2 has failed, if the cause lay here.
    pub fn take_failure(&self) -> Option<Error> {
        self.0.failure.take()
    }
}

/// Git undoes the `%` escapes in a URL's path, and libgit2 would send them as they are.
fn with_plain_path(url: &str) -> Option<CString> {
    let path = url.split_once("://").and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default().1;
    let plain = Vec::from_iter(url[..url.len() - path.len()].bytes().chain(percent_decode_str(path)));
    CString::new(plain).ok().filter(|url| !url.as_bytes().iter().any(u8::is_ascii_control))
}

#[test]
fn only_the_path_of_a_url_is_decoded() {
    assert_eq!(with_plain_path("ssh://a%40b@host/%C3%89%20A.git").unwrap(), c"ssh://a%40b@host/É A.git");
    assert_eq!(with_plain_path("git@host:a/b%20c.git").unwrap(), c"git@host:a/b%20c.git");
    assert_eq!(["git://host/a%00b", "git://host/a%0Ab"].map(with_plain_path), [None, None]);
}
