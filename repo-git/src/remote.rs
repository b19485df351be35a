//! Reaching the server, and asking for its refs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use git2::{Direction, ErrorCode, Odb, Remote, Repository};
use skillstack_core::{Error, ErrorKind, Result};

use crate::{
    address::Address,
    call::Call,
    failure,
    http::{self, Http},
    login::Login,
    memory::Bound,
    refs::Refs,
    socket::{self, Socket},
};

/// The repository at the other end, for the length of one call.
pub(crate) struct Server<'a> {
    pub call: &'a Call,
    pub login: Arc<Login>,
    /// The address after git's `url.<base>.insteadOf`.
    url: String,
    transport: Transport,
    /// A repository in memory, through which libgit2 sees the user's configuration.
    nowhere: Repository,
    /// Where git's `url.<base>.pushInsteadOf` sends pushes.
    push_url: Option<Vec<u8>>,
}

enum Transport {
    Http(Http),
    Socket(Socket),
}

impl<'a> Server<'a> {
    pub fn new(call: &'a Call) -> Result<Self> {
        if call.cx.is_offline() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "this needs the git server, and the layer is offline",
            ));
        }
        http::register()?;
        socket::register()?;
        let nowhere = repository_in_memory()?;
        let remote = nowhere.remote_anonymous(&call.settings.address()?.url).map_err(failure::in_mirror)?;
        let (url, push_url) = (remote.url_bytes().to_vec(), remote.pushurl_bytes().map(Vec::from));
        drop(remote);
        Ok(Self { push_url, ..Self::at(call, &url, nowhere)? })
    }

    /// The server that takes pushes, if that is another.
    pub fn for_pushes(&self) -> Result<Option<Self>> {
        self.push_url.as_ref().map(|url| Self::at(self.call, url, repository_in_memory()?)).transpose()
    }

    fn at(call: &'a Call, url: &[u8], nowhere: Repository) -> Result<Self> {
        let address = Address::parse(&String::from_utf8_lossy(url)).map_err(|error| {
            Error::new(ErrorKind::Config, format!("after git's insteadOf or pushInsteadOf, {error}"))
        })?;
        let (url, is_http) = (address.url.clone(), address.is_http());
        let login = Arc::new(Login::new(call.settings.clone(), address));
        let config = nowhere.config().map_err(failure::in_mirror)?;
        let transport = if is_http {
            Transport::Http(Http::new(&url, call, &login, &config)?)
        } else {
            Transport::Socket(Socket::new(&url, call)?)
        };
        Ok(Self { call, login, url, transport, nowhere, push_url: None })
    }

    /// Where the repository lies, if it is on this machine.
    pub fn local_path(&self) -> Option<PathBuf> {
        Some(PathBuf::from(&self.url)).filter(|path| path.is_absolute())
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
            let mut remote = self.remote(repository)?;
            let memory = Bound::new(self.call.cx.limits());
            let callbacks = Some(self.login.callbacks());
            let connect = || remote.connect_auth(Direction::Fetch, callbacks, None);
            let mut connection = match self.call.connecting(connect) {
                Err(error) if failure::is_unusable_key(&error) && self.login.pass_over() => continue,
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
        match &self.transport {
            Transport::Http(http) => http.remote(repository),
            Transport::Socket(socket) => socket.remote(repository),
        }
        .map_err(|error| self.failure(&error))
    }

    pub fn failure(&self, error: &git2::Error) -> Error {
        let own = match &self.transport {
            Transport::Http(http) => http.take_failure(),
            Transport::Socket(socket) => socket.take_failure(),
        };
        own.unwrap_or_else(|| {
            let host_key = self.login.host_key.get().filter(|_| error.code() == ErrorCode::Certificate);
            failure::of_remote(error, &self.login.quote(host_key.map_or(error.message(), String::as_str)))
        })
    }
}

fn repository_in_memory() -> Result<Repository> {
    Odb::new().and_then(Repository::from_odb).map_err(failure::in_mirror)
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
