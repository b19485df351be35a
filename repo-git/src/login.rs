//! Chooses what to log in with. Each credential is offered once, and only to the repository's own host.

use std::{
    cell::{Cell, OnceCell},
    env,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use git2::{
    CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks, cert::Cert,
};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{address::Address, command, credential::Secret, failure, settings::Settings};

/// GitHub wants this name for an app's token; other hosts take any.
const TOKEN_USER: &str = "x-access-token";
const KEY_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

/// The logins of one call, which may connect several times.
#[derive(Default)]
pub(crate) struct Login {
    offers: OnceCell<Vec<Secret>>,
    refused: Cell<usize>,
    /// The fingerprint that an SSH server showed.
    pub host_key: OnceCell<String>,
}

impl Login {
    /// Callbacks for one exchange with the server at `url`.
    pub fn callbacks<'a>(&'a self, settings: &'a Settings, url: &'a str) -> RemoteCallbacks<'a> {
        let mut callbacks = RemoteCallbacks::new();
        let is_http = url.starts_with("http://") || url.starts_with("https://");
        let mut has_offered = false;
        callbacks.credentials(move |asking, username, allowed| {
            if allowed == CredentialType::USERNAME {
                return Cred::username(&env::var("USER").unwrap_or_else(|_| "git".to_owned()));
            }

            if is_http && !is_same_server(url, asking) {
                return Err(refusal(&format!(
                    "it redirects to {asking}, which gets no credentials; use that address"
                )));
            }
            let offers = self.offers.get_or_init(|| offers(settings, url, is_http));
            // To be asked again is to have been refused.
            if std::mem::replace(&mut has_offered, true) {
                self.pass_over();
            }
            match (offers.get(self.refused.get()), offers.is_empty(), is_http) {
                (Some(secret), ..) => credential(secret, username),
                (None, false, _) => Err(refusal("it did not accept the credentials")),
                (None, true, true) => {
                    Err(refusal("it needs a login; give a token, or set up a credential helper"))
                }
                (None, true, false) => Err(refusal("it needs a login; give an SSH key, or start an agent")),
            }
        });
        if !is_http {
            callbacks
                .certificate_check(|certificate, _| self.check_host_key(certificate, &settings.host_keys));
        }
        callbacks
    }

    /// If no key is pinned, libgit2 goes by `~/.ssh/known_hosts`.
    fn check_host_key(
        &self,
        certificate: &Cert<'_>,
        pinned: &[String],
    ) -> Result<CertificateCheckStatus, git2::Error> {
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
        self.refused.set(self.refused.get() + 1);
        self.offers.get().is_some_and(|offers| self.refused.get() < offers.len())
    }

    /// A server's words made safe to show, even if it repeats a password that it was sent.
    pub fn quote(&self, said: &str) -> String {
        let mut said = said.to_owned();
        for offer in self.offers.get().into_iter().flatten() {
            if let Secret::Password { username, password } = offer {
                let user = username.as_ref().map_or(TOKEN_USER, ExposeSecret::expose_secret);
                let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}:{}", password.expose_secret()));
                said = said.replace(&header, "***");
                let secrets = [Some(password), username.as_ref()].into_iter().flatten();
                if let Some(secret) = secrets.map(ExposeSecret::expose_secret).find(|it| !it.is_empty()) {
                    said = said.replace(secret, "***");
                }
            }
        }
        failure::plain(&said)
    }
}

fn refusal(why: &str) -> git2::Error {
    git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why)
}

/// A redirect from `http` to `https` on one host stays with the same server.
fn is_same_server(url: &str, asking: &str) -> bool {
    let (Ok(url), Ok(asking)) = (Url::parse(url), Url::parse(asking)) else { return false };
    let is_upgrade = asking.scheme() == "https" && url.port().or(asking.port()).is_none();
    url.origin() == asking.origin() || (is_upgrade && url.host() == asking.host())
}

/// The credentials that were given or, if none suits the transport, the user's own. A refused token
/// is never followed by a person's login.
fn offers(settings: &Settings, url: &str, is_http: bool) -> Vec<Secret> {
    let Ok(Address { url: shown, username, password }) = settings.address().cloned() else {
        return Vec::new();
    };
    let given = [
        settings.credential.clone().map(|credential| credential.0),
        password.map(|password| Secret::Password { username: username.clone(), password }),
        settings.callback.as_ref().and_then(|callback| callback(&shown)).map(|credential| credential.0),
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
        offers.extend(ask_helpers(url, username.as_ref(), settings));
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
