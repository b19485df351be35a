//! Turns libgit2's errors and a server's words into errors that are safe to show.

use std::time::Duration;

use git2::{ErrorClass, ErrorCode};
use skillstack_core::{Error, ErrorKind};

pub(crate) const MISSING: &str =
    "there is no git repository at this address, or these credentials may not see it";
pub(crate) const REFUSED: &str = "the git server refused access";
pub(crate) const UNREACHABLE: &str = "the git server cannot be reached";
const LONGEST_QUOTE: usize = 1000;

/// A failure to read or write the mirror. `Damaged` has it rebuilt.
pub(crate) fn in_mirror(error: git2::Error) -> Error {
    let (kind, what) = match error.class() {
        ErrorClass::Config => (ErrorKind::Config, "git's configuration cannot be read"),
        ErrorClass::Os | ErrorClass::Filesystem | ErrorClass::NoMemory => {
            (ErrorKind::Io, "the mirror failed")
        }
        _ => (ErrorKind::Damaged, "git objects are missing or corrupt"),
    };
    Error::new(kind, format!("{what}: {}", plain(error.message())))
}

pub(crate) fn silent(waited: Duration) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the git server did not answer within {waited:?}"))
}

/// libgit2's failure in talking to the server. `said` is the error's message, cleared of secrets.
pub(crate) fn of_remote(error: &git2::Error, said: &str) -> Error {
    use ErrorKind::{Config, Damaged, Denied, Io, TooLarge, Unavailable};

    let lower = error.message().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let (kind, what) = match (error.code(), error.class()) {
        (ErrorCode::Auth, _) => (Denied, REFUSED),
        (ErrorCode::Certificate, _) => (
            Config,
            "the server's SSH host key is unknown or has changed; check it, then add it to known_hosts or pin it",
        ),
        (ErrorCode::NotFound, ErrorClass::Repository) => (Config, MISSING),
        (ErrorCode::Owner, _) => {
            (Config, "another user owns the repository; name it in git's safe.directory")
        }
        (_, ErrorClass::Indexer) if says(&["object too large"]) => {
            (TooLarge, "a file is over libgit2's limit of 2 GiB; remove it from the repository")
        }
        _ if says(&NO_REPOSITORY) => (Config, MISSING),
        _ if says(&["could not read report"]) => {
            (Unavailable, "the git server hung up during the push, which may be too large for it")
        }
        _ if is_unusable_key(error) => (Denied, "the SSH key cannot be used; check its file and passphrase"),
        (_, ErrorClass::Ssh | ErrorClass::Net) if says(&NO_PERMISSION) => (Denied, REFUSED),
        (_, ErrorClass::Config) => (Config, "git's configuration cannot be read"),
        (_, ErrorClass::Odb | ErrorClass::Indexer | ErrorClass::Zlib | ErrorClass::Object) => {
            (Damaged, "the objects are incomplete or corrupt")
        }
        (_, ErrorClass::Os) if !says(&["connect"]) => (Io, "the transfer failed"),
        _ => (Unavailable, UNREACHABLE),
    };
    Error::new(kind, format!("{what} ({said})"))
}

/// Over SSH and `git://` there are no codes, only the words of git and of the large hosts.
const NO_REPOSITORY: [&str; 8] = [
    "could not find repository",
    "does not appear to be a git repository",
    "repository not found",
    "repository not exported",
    "could not be found",
    "does not exist",
    "unsupported url protocol",
    "failed to resolve path",
];
const NO_PERMISSION: [&str; 5] =
    ["permission", "access denied", "not allowed", "read only", "not authorized"];

/// Whether a key could not even be offered, which ends the connection.
pub(crate) fn is_unusable_key(error: &git2::Error) -> bool {
    let message = error.message().to_lowercase();
    error.class() == ErrorClass::Ssh
        && message.contains("failed to authenticate")
        && ["key", "passphrase", "agent"].iter().any(|word| message.contains(word))
}

/// Someone else's text as one short line, without control characters or any URL's user and password.
pub(crate) fn plain(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let words = words.filter(|word| !word.is_empty()).map(|word| {
        let around_userinfo = word.split_once("://").zip(word.rsplit_once('@'));
        around_userinfo.map_or(word.to_owned(), |((scheme, _), (_, host))| format!("{scheme}://{host}"))
    });
    words.collect::<Vec<_>>().join(" ").chars().take(LONGEST_QUOTE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_one_line_without_credentials() {
        let said = plain("invalid URL:\r\n\x1b[2J 'http://me:secret@proxy:1'");
        assert_eq!(said, "invalid URL: [2J 'http://proxy:1'");
    }
}
