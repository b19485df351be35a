//! A repository's URL, split from the credentials that were typed into it.

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use skillstack_core::{Error, ErrorKind, Result};
use url::Url;

/// Where a repository is.
#[derive(Debug, Clone)]
pub(crate) struct Address {
    /// Holds no secret, so it may be shown and stored.
    pub url: String,
    pub username: Option<SecretString>,
    pub password: Option<SecretString>,
}

impl Address {
    /// No error quotes `text`: where it does not parse, nobody knows which part is the password.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let text = text.strip_prefix("git+").filter(|rest| rest.contains("://")).unwrap_or(text);
        if text.is_empty() || text.contains(char::is_control) {
            return Err(malformed("it is empty or holds a control character"));
        }
        if text.contains("://") {
            return Self::from_url(text);
        }
        if !is_scp_like(text) {
            let path = std::path::absolute(text).map_err(|error| malformed(&error.to_string()))?;
            return Ok(Self::public(path.display().to_string()));
        }
        let path = text.split_once(':').map_or("", |(_, path)| path);
        if path.split_once('@').is_some_and(|(_, rest)| rest.contains([':', '/'])) {
            return Err(malformed("an address with a password must start with https:// or ssh://"));
        }
        Ok(Self::public(text.to_owned()))
    }

    fn from_url(text: &str) -> Result<Self> {
        const ESCAPE: &str = "write `/`, `?`, `#` and `@` in a password as %2F, %3F, %23 and %40";
        let mut url = Url::parse(text).map_err(|error| match error {
            url::ParseError::InvalidPort => {
                malformed(&format!("{error}; start a URL's path with `/`, not `:`, and {ESCAPE}"))
            }
            _ => malformed(&format!("{error}; {ESCAPE}")),
        })?;
        // `https://user:123/abc@host` parses, with the password as its port and path.
        let hides_password = url.scheme() != "file" && url.path().contains('@');
        if url.query().is_some() || url.fragment().is_some() || hides_password {
            return Err(malformed(&format!("it has `?`, `#` or `@` in its path; {ESCAPE}")));
        }
        let secret = |text: &str| SecretString::from(percent_decode_str(text).decode_utf8_lossy().as_ref());
        let password = url.password().map(secret);
        let username = Some(url.username()).filter(|name| !name.is_empty()).map(secret);
        let _ = url.set_password(None);
        match url.scheme() {
            "file" => {
                let path = url.to_file_path().map_err(|()| malformed("write file:///ABSOLUTE/PATH"))?;
                return Ok(Self::public(path.display().to_string()));
            }
            "ssh" => {}
            // Over HTTP people also put a token in the user name's place.
            "http" | "https" | "git" => drop(url.set_username("")),
            _ => return Err(malformed("it must start with https://, http://, ssh://, git:// or file://")),
        }
        if url.host().is_none() {
            return Err(malformed("it names no host"));
        }
        Ok(Self { url: url.into(), username, password })
    }

    pub fn is_http(&self) -> bool {
        self.url.starts_with("http://") || self.url.starts_with("https://")
    }

    /// Whether a login that was typed into this address may go to `other`.
    pub fn shares_server_with(&self, other: &Self) -> bool {
        let urls = Url::parse(&self.url).ok().zip(Url::parse(&other.url).ok());
        self.url == other.url || urls.is_some_and(|(own, other)| is_same_server(&own, &other))
    }

    fn public(url: String) -> Self {
        Self { url, username: None, password: None }
    }
}

/// A redirect from `http` to `https` on one host stays with the same server.
pub(crate) fn is_same_server(home: &Url, asking: &Url) -> bool {
    let is_upgrade = asking.scheme() == "https" && home.port().or(asking.port()).is_none();
    home.origin() == asking.origin() || (is_upgrade && home.host() == asking.host())
}

/// Whether this is `[user@]host:path`, by git's rule: a colon before any slash, and not a drive's.
fn is_scp_like(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(host, _)| !(host.contains(['/', '\\']) || cfg!(windows) && host.len() == 1))
}

fn malformed(why: &str) -> Error {
    Error::new(ErrorKind::Config, format!("the git address is not valid: {why}"))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn credentials_leave_the_url() {
        for (text, url, password) in [
            ("git+https://me:p%40ss@example.com/a.git", "https://example.com/a.git", Some("p@ss")),
            ("https://me:p@ss@example.com/a.git", "https://example.com/a.git", Some("p@ss")),
            ("https://token@example.com/a.git", "https://example.com/a.git", None),
            ("ssh://git:pw@example.com:22/a.git", "ssh://git@example.com:22/a.git", Some("pw")),
            (" git@example.com:team/a.git\n", "git@example.com:team/a.git", None),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!(address.url, url);
            assert_eq!(address.password.as_ref().map(ExposeSecret::expose_secret), password);
        }
    }

    #[test]
    fn a_malformed_address_is_not_quoted() {
        for text in [
            "https://me:MARK/x@example.com/a.git",
            "https://me:12/MARK@example.com/a.git",
            "https://me@corp:12/MARK@example.com/a.git",
            "https://me:12#MARK@example.com/a.git",
            "https://example.com/a.git?token=MARK",
            "me:MARK@example.com:a.git",
            "ftp://me:MARK@example.com/a.git",
            "https://example.com/MARK\n/a.git",
        ] {
            let error = Address::parse(text).unwrap_err();
            assert!(error.kind() == ErrorKind::Config && !error.to_string().contains("MARK"), "{text}");
        }
    }
}
