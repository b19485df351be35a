//! Chooses what to log in with. Each credential is offered once.

use std::{
    env,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use git2::{
    CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks, cert::Cert,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{address::Address, command, credential::Secret, failure, settings::Settings};

/// GitHub wants this name for an app's token. For a host that wants another, that goes into the URL.
const TOKEN_USER: &str = "x-access-token";
const KEY_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

/// The logins of one call, which may connect several times.
pub(crate) struct Login {
    settings: Arc<Settings>,
    /// After git's `url.<base>.insteadOf`, which may have put a login into it.
    server: Address,
    offers: OnceLock<Vec<Secret>>,
    refused: AtomicUsize,
    /// The fingerprint that an SSH server showed.
    pub host_key: OnceLock<String>,
}

impl Login {
    pub fn new(settings: Arc<Settings>, server: Address) -> Self {
        Self { settings, server, offers: OnceLock::new(), refused: 0.into(), host_key: OnceLock::new() }
    }

    /// Callbacks for one exchange, with those that SSH needs.
    pub fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        let mut has_offered = false;
        callbacks.credentials(move |_, username, allowed| {
            if allowed == CredentialType::USERNAME {
                let local = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| env::var(name).ok());
                return Cred::username(local.as_deref().unwrap_or("git"));
            }
            // To be asked again is to have been refused.
            let mut offer = self.next(std::mem::replace(&mut has_offered, true)).map_err(refusal)?;
            while let Some(why) = mismatch(offer, allowed) {
                offer = self.next(true).map_err(|_| refusal(why))?;
            }
            credential(offer, username)
        });
        callbacks.certificate_check(|certificate, _| self.check_host_key(certificate));
        callbacks
    }

    /// The next value for HTTP's `Authorization`, or why there is none.
    pub fn basic(&self, was_refused: bool) -> Result<SecretString, &'static str> {
        let encoded = encode(self.next(was_refused)?).ok_or("it takes no SSH key")?;
        Ok(format!("Basic {encoded}").into())
    }

    fn next(&self, was_refused: bool) -> Result<&Secret, &'static str> {
        let offers = self.offers.get_or_init(|| offers(&self.settings, &self.server));
        if was_refused {
            self.pass_over();
        }
        offers.get(self.refused.load(Ordering::Relaxed)).ok_or(
            match (offers.is_empty(), self.server.is_http()) {
                (false, _) => "it did not accept the credentials",
                (true, true) => "it needs a login; give a token, or set up a credential helper",
                (true, false) => "it needs a login; give an SSH key, or start an agent",
            },
        )
    }

    /// If no key is pinned, libgit2 goes by `~/.ssh/known_hosts`.
    fn check_host_key(&self, certificate: &Cert<'_>) -> Result<CertificateCheckStatus, git2::Error> {
        let pinned = &self.settings.host_keys;
        let Some(key) = certificate.as_hostkey() else {
            return Ok(CertificateCheckStatus::CertificatePassthrough);
        };
        let hash = key.hash_sha256().map(|hash| BASE64_STANDARD_NO_PAD.encode(hash));
        let fingerprint = format!("SHA256:{}", hash.unwrap_or_default());
        let is_pinned = pinned.contains(&fingerprint);
        let _ = self.host_key.set(fingerprint);
        match (is_pinned, pinned.is_empty()) {
            (true, _) => Ok(CertificateCheckStatus::CertificateOk),
            (false, true) => Ok(CertificateCheckStatus::CertificatePassthrough),
            (false, false) => {
                Err(git2::Error::new(ErrorCode::Certificate, ErrorClass::Ssh, "another host key"))
            }
        }
    }

    /// Gives up the present credential, and says whether there is another.
    pub fn pass_over(&self) -> bool {
        let refused = self.refused.fetch_add(1, Ordering::Relaxed) + 1;
        self.offers.get().is_some_and(|offers| refused < offers.len())
    }

    /// A server's words made safe to show, even if it repeats a password that it was sent.
    pub fn quote(&self, said: &str) -> String {
        let mut said = said.to_owned();
        for offer in self.offers.get().into_iter().flatten() {
            if let (Secret::Password { username, password }, Some(encoded)) = (offer, encode(offer)) {
                said = said.replace(encoded.trim_end_matches('='), "***");
                let secrets = [Some(password), username.as_ref()].into_iter().flatten();
                if let Some(secret) = secrets.map(ExposeSecret::expose_secret).find(|it| !it.is_empty()) {
                    said = said.replace(secret, "***");
                }
            }
        }
        failure::plain(&said)
    }
}

/// Why an SSH server that takes these kinds of login has no use for this one.
fn mismatch(offer: &Secret, allowed: CredentialType) -> Option<&'static str> {
    let (kind, why) = match offer {
        Secret::Password { .. } => {
            (CredentialType::USER_PASS_PLAINTEXT, "it takes no password; give an SSH key")
        }
        _ => (CredentialType::SSH_KEY, "it takes no SSH key"),
    };
    (!allowed.contains(kind)).then_some(why)
}

fn refusal(why: &str) -> git2::Error {
    git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why)
}

/// A password with its user, as HTTP's Basic scheme has them.
fn encode(secret: &Secret) -> Option<String> {
    let Secret::Password { username, password } = secret else { return None };
    let user = username.as_ref().map_or(TOKEN_USER, ExposeSecret::expose_secret);
    Some(BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret())))
}

/// The credentials that were given or, if none suits the transport, the user's own. A refused token
/// is never followed by a person's login.
fn offers(settings: &Settings, server: &Address) -> Vec<Secret> {
    let Ok(typed) = settings.address() else { return Vec::new() };
    let own = Some(typed.clone()).filter(|typed| typed.shares_server_with(server));
    let (is_http, username) = (server.is_http(), server.username.clone().or_else(|| own.clone()?.username));
    let in_url =
        |Address { username, password, .. }| Some(Secret::Password { username, password: password? });
    let given = [
        in_url(server.clone()),
        settings.credential.clone().map(|credential| credential.0),
        own.and_then(in_url),
        settings.callback.as_ref().and_then(|callback| callback(&typed.url)).map(|credential| credential.0),
    ];
    let mut offers: Vec<_> = (given.into_iter().flatten())
        .filter_map(|secret| match secret {
            Secret::Password { username: None, password } => {
                is_http.then(|| Secret::Password { username: username.clone(), password })
            }
            Secret::Password { .. } => Some(secret),
            _ => (!is_http).then_some(secret),
        })
        .collect();
    if offers.is_empty() && is_http {
        offers.extend(ask_helpers(&server.url, username.as_ref(), settings));
        // `https://TOKEN@host`
        offers.extend(username.map(|name| Secret::Password { username: Some(name), password: "".into() }));
    } else if offers.is_empty() {
        if cfg!(windows) || env::var_os("SSH_AUTH_SOCK").is_some() {
            offers.push(Secret::Agent);
        }
        let paths =
            env::home_dir().into_iter().flat_map(|home| KEY_FILES.map(|name| home.join(".ssh").join(name)));
        offers.extend(
            paths.filter(|path| path.is_file()).map(|path| Secret::KeyFile { path, passphrase: None }),
        );
    }
    offers
}

/// Goes through `git credential`, because git2's own client runs only one helper, and lets it prompt.
fn ask_helpers(url: &str, username: Option<&SecretString>, settings: &Settings) -> Option<Secret> {
    let mut question = format!("url={url}\n");
    if let Some(name) = username.map(ExposeSecret::expose_secret).filter(|it| !it.contains(char::is_control))
    {
        question += &format!("username={name}\n");
    }
    let mut git = command::git();
    git.args(["credential", "fill"]);
    // Half of the time, so that a helper that hangs shows as a missing login and not as a silent server.
    let (_, answer) = command::run(git, &question, false, settings.timeout / 2).ok()?;
    let field = |name| answer.lines().find_map(|line| line.strip_prefix(name)).map(SecretString::from);
    Some(Secret::Password { username: field("username="), password: field("password=")? })
}

fn credential(secret: &Secret, ssh_user: Option<&str>) -> Result<Cred, git2::Error> {
    fn text(secret: &Option<SecretString>) -> Option<&str> {
        secret.as_ref().map(ExposeSecret::expose_secret)
    }
    let user = ssh_user.unwrap_or("git");
    match secret {
        Secret::Password { username, password } => {
            Cred::userpass_plaintext(text(username).unwrap_or(TOKEN_USER), password.expose_secret())
        }
        Secret::KeyFile { path, passphrase } => Cred::ssh_key(user, None, path, text(passphrase)),
        Secret::KeyText { key, passphrase } => {
            Cred::ssh_key_from_memory(user, None, key.expose_secret(), text(passphrase))
        }
        Secret::Agent => Cred::ssh_key_from_agent(user),
    }
    .map_err(|_| refusal("the credential holds a NUL character"))
}
