//! The public type and its settings.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use skillstack_core::{
    Result,
    backend::{Context, Origin},
};

use crate::{Credential, call::Call, mirror::Mirror, settings::Settings};

/// Skills in a git repository, read from a mirror of its objects with no checkout.
///
/// Making one does no I/O and cannot fail: a wrong setting is an error at first use.
///
/// ```
/// use skillstack_git::GitRepository;
///
/// let team = GitRepository::new("https://example.com/team/skills.git")
///     .reference("main")
///     .subfolder("skills")
///     .token(std::env::var("TEAM_TOKEN").unwrap_or_default());
/// ```
#[derive(Clone)]
pub struct GitRepository {
    pub(crate) settings: Arc<Settings>,
    pub(crate) origin: Origin,
    mirror: Arc<Mutex<Option<Arc<Mirror>>>>,
    /// Writes wait their turn here, where they hold no thread.
    pub(crate) turn_to_write: Arc<tokio::sync::Mutex<()>>,
}

impl GitRepository {
    /// Takes an `https`, `http`, `ssh`, `git` or `file` URL, `user@host:path`, or a local path. A user
    /// and password in the URL are used to log in, and are neither shown nor stored.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self::from_settings(Settings::new(url.as_ref()))
    }

    fn from_settings(settings: Settings) -> Self {
        let (mirror, turn_to_write) = Default::default();
        Self { origin: settings.origin(), settings: Arc::new(settings), mirror, turn_to_write }
    }

    /// Runs blocking work on the mirror in `cx`'s cache. All refs and subfolders of one URL share it.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        cx: &Context,
        work: impl FnOnce(&Call, &Arc<Mirror>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let kept = self.mirror.clone();
        Call::run(&self.settings, cx, move |call| {
            let lease = call.cx.cache_folder(&format!("git {}", call.settings.address()?.url))?;
            let mirror = {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.take_if(|mirror| mirror.path() != lease.path());
                kept.get_or_insert_with(|| Arc::new(Mirror::new(lease))).clone()
            };
            work(call, &mirror)
        })
        .await
    }

    fn with(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Arc::unwrap_or_clone(self.settings);
        change(&mut settings);
        Self::from_settings(settings)
    }

    /// Reads this branch, tag or commit in place of the default branch. Only a branch can be written.
    #[must_use]
    pub fn reference(self, reference: impl Into<String>) -> Self {
        let reference = Some(reference.into().trim().to_owned());
        self.with(|it| it.reference = reference.filter(|name| !matches!(name.as_str(), "" | "HEAD")))
    }

    /// Looks for skills in this folder of the repository only.
    #[must_use]
    pub fn subfolder(self, path: impl Into<String>) -> Self {
        let path = path.into();
        let names: Vec<_> = path.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
        self.with(|it| it.subfolder = names.join("/"))
    }

    /// Logs in over HTTP with [`Credential::token`]. An empty token is no token.
    #[must_use]
    pub fn token(self, token: impl Into<String>) -> Self {
        let token = token.into();
        if token.trim().is_empty() { self } else { self.credential(Credential::token(token)) }
    }

    /// Logs in over SSH with [`Credential::ssh_key`].
    #[must_use]
    pub fn ssh_key(self, path: impl Into<PathBuf>, passphrase: Option<&str>) -> Self {
        self.credential(Credential::ssh_key(path, passphrase))
    }

    /// Logs in with this credential.
    ///
    /// Where none is given here, in the URL or by a callback, the user's own are tried: git's
    /// credential helpers over HTTP; the agent and the usual key files over SSH.
    #[must_use]
    pub fn credential(self, credential: Credential) -> Self {
        self.with(|it| it.credential = Some(credential))
    }

    /// Asks `callback`, with the repository's URL, each time that the server wants a login. This suits
    /// tokens that expire. It runs off the async runtime, so it may block.
    #[must_use]
    pub fn credential_callback(
        self,
        callback: impl Fn(&str) -> Option<Credential> + Send + Sync + 'static,
    ) -> Self {
        self.with(|it| it.callback = Some(Arc::new(callback)))
    }

    /// Trusts the SSH host key with this fingerprint (`SHA256:…`, as `ssh-keygen -l` prints it) in
    /// place of `~/.ssh/known_hosts`. Call it once for each of the server's keys.
    #[must_use]
    pub fn ssh_host_key(self, fingerprint: impl Into<String>) -> Self {
        self.with(|it| it.host_keys.push(fingerprint.into().trim().to_owned()))
    }

    /// Reaches an `https` or `http` address through this HTTP or SOCKS5 proxy, or through none if it is
    /// empty. By default git's `http.proxy` and variables such as `https_proxy` and `no_proxy` decide.
    #[must_use]
    pub fn proxy(self, url: impl Into<String>) -> Self {
        self.with(|it| it.proxy = Some(url.into().into()))
    }

    /// How long the server may take to accept a connection, log us in and name its branches: 15 seconds
    /// by default. A transfer that has begun fails after 60 seconds of silence.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|it| it.timeout = timeout)
    }

    /// The most bytes that one fetch may download: 2 GiB by default.
    #[must_use]
    pub fn download_limit(self, bytes: u64) -> Self {
        self.with(|it| it.download_limit = bytes)
    }

    /// The author of commits. By default git's `user.name` and `user.email`, or else `skillstack`.
    #[must_use]
    pub fn author(self, name: impl Into<String>, email: impl Into<String>) -> Self {
        self.with(|it| it.author = Some((name.into(), email.into())))
    }

    /// Pushes to this branch, for review, while skills are still read from the tracked one.
    ///
    /// The branch starts from the tracked one, and again once it has been merged. Until then writes
    /// add commits to it, and may expect a skill as either branch has it.
    #[must_use]
    pub fn push_branch(self, branch: impl Into<String>) -> Self {
        let branch = branch.into();
        self.with(|it| it.push_branch = Some(branch.trim().trim_start_matches("refs/heads/").to_owned()))
    }
}

impl fmt::Debug for GitRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitRepository").field("location", &self.origin.location()).finish_non_exhaustive()
    }
}
