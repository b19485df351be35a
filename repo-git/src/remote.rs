//! Reaching the server, and asking for its refs.

use std::path::{Path, PathBuf};

use git2::{Direction, ErrorCode, Odb, ProxyOptions, Remote, RemoteCallbacks, Repository};
use secrecy::ExposeSecret;
use skillstack_core::{Error, ErrorKind, Result};

use crate::{address::Address, call::Call, failure, memory::Bound, proxy, refs::Refs};

/// The repository at the other end, for the length of one call.
pub(crate) struct Server<'a> {
    pub call: &'a Call,
    /// The address after git's `url.<base>.insteadOf`, which may have put a secret into it.
    url: String,
    /// A repository in memory, through which libgit2 sees the user's configuration.
    nowhere: Repository,
}

impl<'a> Server<'a> {
    pub fn new(call: &'a Call) -> Result<Self> {
        if call.cx.is_offline() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "this needs the git server, and the layer is offline",
            ));
        }
        let nowhere = Odb::new().and_then(Repository::from_odb).map_err(failure::in_mirror)?;
        let server = Self { call, url: String::new(), nowhere };
        let url = String::from_utf8_lossy(server.remote(&server.nowhere)?.url_bytes()).into_owned();
        Ok(Self { url, ..server })
    }

    /// Where the repository lies, if it is on this machine.
    pub fn local_path(&self) -> Option<PathBuf> {
        Some(PathBuf::from(Address::parse(&self.url).ok()?.url)).filter(|path| path.is_absolute())
    }

    /// One ref advertisement. It touches no disk of ours.
    pub fn refs(&self) -> Result<Refs> {
        match self.local_path() {
            // libgit2 would take a path with a colon for an SSH address, and fail on any one broken ref.
            Some(path) => self
                .call
                .connecting(|| Refs::of_local(&open_local(&path)?).map_err(|error| self.failure(&error))),
            None => self.connected(&self.nowhere, |_, refs, _| Ok(refs)),
        }
    }

    /// Connects `repository` to the server for fetching, and hands over the refs that it names.
    pub fn connected<T>(
        &self,
        repository: &Repository,
        exchange: impl FnOnce(&mut Remote<'_>, Refs, &Bound) -> Result<T>,
    ) -> Result<T> {
        loop {
            let (mut remote, proxy) = (self.remote(repository)?, self.proxy()?);
            let memory = Bound::new(self.call.cx.limits());
            let connect = || remote.connect_auth(Direction::Fetch, Some(self.callbacks()), Some(proxy));
            let mut connection = match self.call.connecting(connect) {
                Err(error) if failure::is_unusable_key(&error) && self.call.login.pass_over() => continue,
                made => made.map_err(|error| memory.overrun().unwrap_or_else(|| self.failure(&error)))?,
            };
            let refs = Refs::of_remote(connection.remote()).map_err(|error| self.failure(&error))?;
            // libgit2 passes over a failure to index the list, which then seems shorter than it is.
            memory.overrun().map_or(Ok(()), Err)?;
            memory.expect_reply();
            return exchange(connection.remote(), refs, &memory);
        }
    }

    pub fn remote<'r>(&self, repository: &'r Repository) -> Result<Remote<'r>> {
        repository.remote_anonymous(&self.call.settings.address()?.url).map_err(|error| self.failure(&error))
    }

    pub fn callbacks(&self) -> RemoteCallbacks<'_> {
        self.call.login.callbacks(&self.call.settings, &self.url)
    }

    pub fn proxy(&self) -> Result<ProxyOptions<'static>> {
        let config = self.nowhere.config().map_err(failure::in_mirror)?;
        proxy::options(&self.url, self.call.settings.proxy.as_ref().map(ExposeSecret::expose_secret), &config)
    }

    pub fn failure(&self, error: &git2::Error) -> Error {
        let login = &self.call.login;
        let host_key = login.host_key.get().filter(|_| error.code() == ErrorCode::Certificate);
        failure::of_remote(error, &login.quote(host_key.map_or(error.message(), String::as_str)))
    }
}

pub(crate) fn open_local(path: &Path) -> Result<Repository> {
    Repository::open(path).map_err(|error| match error.code() {
        ErrorCode::NotFound => {
            let why = if path.exists() { "name the folder that holds it" } else { "the path does not exist" };
            Error::new(ErrorKind::Config, format!("there is no git repository at {}; {why}", path.display()))
        }
        _ => failure::of_remote(&error, &failure::plain(error.message())),
    })
}
