//! Carries libgit2's exchanges over HTTP.
//!
//! libgit2's own client crashes on a stray `Proxy-Authenticate`, reads a refusal's body without end, and
//! stalls for lack of `TCP_NODELAY`. This one has a scheme of its own, so the host's use of git2 is
//! untouched.

mod client;
mod errors;
mod proxy;
mod session;

use std::{
    cell::RefCell,
    io::{self, Read, Write},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
};

use git2::{
    Config, Remote, Repository,
    transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport},
};
use skillstack_core::{Error, Result};

use self::session::Session;
use crate::{call::Call, failure, login::Login, ref_list::RefList};

const SCHEME: &str = "skillstack-http";

thread_local! {
    /// libgit2 gives a transport's factory nothing of the caller's, but calls it on the caller's thread.
    static CONNECTING: RefCell<Weak<Mutex<State>>> = const { RefCell::new(Weak::new()) };
}

/// One repository's transport, for the length of a call.
#[derive(Clone)]
pub(crate) struct Http(Arc<Mutex<State>>);

struct State {
    session: Session,
    /// An error would lose its kind on the way through libgit2.
    failure: Option<Error>,
}

impl Http {
    pub fn new(url: &str, call: &Call, login: &Arc<Login>, config: &Config) -> Result<Self> {
        let session = Session::new(url, call.clone(), login.clone(), config)?;
        Ok(Self(Arc::new(Mutex::new(State { session, failure: None }))))
    }

    /// A remote that goes through this transport. It must be the next one that this thread connects.
    pub fn remote<'r>(&self, repository: &'r Repository) -> Result<Remote<'r>, git2::Error> {
        CONNECTING.set(Arc::downgrade(&self.0));
        repository.remote_anonymous(&format!("{SCHEME}://server"))
    }

    /// Why libgit2 has failed, if the cause lay here.
    pub fn take_failure(&self) -> Option<Error> {
        self.state().failure.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Makes the scheme known. Call it before any connection, over whatever protocol.
#[allow(unsafe_code)]
pub(crate) fn register() -> Result<()> {
    fn connect<'r>(remote: &'r Remote<'_>) -> Result<Transport<'r>, git2::Error> {
        let state = CONNECTING.take().upgrade().ok_or_else(|| git2::Error::from_str("unknown scheme"))?;
        Transport::smart(remote, true, Http(state))
    }
    static REGISTERED: OnceLock<Result<()>> = OnceLock::new();
    // SAFETY: libgit2 adds to a list that it reads when a remote connects. Every connection of this crate
    // waits for this block first, and the block never runs again.
    let register = || unsafe { git2::transport::register(SCHEME, connect) }.map_err(failure::in_mirror);
    REGISTERED.get_or_init(register).clone()
}

impl SmartSubtransport for Http {
    fn action(&self, _url: &str, service: Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let refs = session::is_list(service).then(RefList::default);
        Ok(Box::new(Exchange { http: self.clone(), service, unsent: Some(Vec::new()), refs }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request and its reply. The request goes out whole at the first read, so that it can be repeated
/// with a login.
struct Exchange {
    http: Http,
    service: Service,
    unsent: Option<Vec<u8>>,
    refs: Option<RefList>,
}

impl Write for Exchange {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let State { session, failure } = &mut *self.http.state();
        let sent = self.unsent.take().map_or(Ok(()), |body| session.send(self.service, body.into()));
        let read = |()| match &mut self.refs {
            Some(refs) => refs.read(buffer, |buffer| session.read(buffer)),
            None => session.read(buffer),
        };
        sent.and_then(read).map_err(|error| {
            *failure = Some(error);
            io::ErrorKind::Other.into()
        })
    }
}
