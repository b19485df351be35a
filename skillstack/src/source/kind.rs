//! Which backend a source string names.

use crate::{Result, wrong};

const SCHEMES: &str = "git+https://, ssh://, git://, postgres://, mysql://, nacos:// or nacos-registry://";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Folder,
    Builtin,
    Git,
    Postgres,
    MySql,
    Sqlite,
    Nacos,
    NacosRegistry,
}

impl Kind {
    pub(crate) fn of(source: &str) -> Result<Self> {
        super::slips::check(source).and_then(|()| Self::named_by(source))
    }

    pub(super) fn named_by(source: &str) -> Result<Self> {
        let lower = source.to_ascii_lowercase();
        let address = lower.split('#').next().unwrap_or_default();
        let scheme = lower.split_once(':').map_or("", |(scheme, _)| scheme);
        Ok(match scheme {
            _ if lower.is_empty() => return Err(wrong("the source is empty")),
            _ if lower.starts_with("git+") => Self::Git,
            "builtin" => Self::Builtin,
            "sqlite" => Self::Sqlite,
            "postgres" | "postgresql" => Self::Postgres,
            "mysql" | "mariadb" => Self::MySql,
            "nacos" | "nacos+http" | "nacos+https" => Self::Nacos,
            "nacos-registry" | "nacos-registry+http" | "nacos-registry+https" => Self::NacosRegistry,
            _ if !lower.contains("://") => return Self::without_scheme(address, &lower),
            "git" | "ssh" => Self::Git,
            "http" | "https" | "file" if address.trim_end_matches('/').ends_with(".git") => Self::Git,
            "http" | "https" | "file" => {
                return Err(wrong(format!(
                    "the source is a URL that does not end in `.git`; write git+{scheme}://… for a git \
                     repository, a plain path for a folder, and `#` in a password as %23"
                )));
            }
            _ if scheme.contains('=') => {
                return Err(wrong("the name in NAME=SOURCE must be made of letters, digits, `_` and `-`"));
            }
            _ => {
                return Err(wrong(format!(
                    "the source is a URL of an unknown kind; start it with {SCHEMES}"
                )));
            }
        })
    }

    fn without_scheme(address: &str, source: &str) -> Result<Self> {
        let (first, rest) = address.split_once(':').unwrap_or_default();
        if first.contains('@') && !first.contains(['/', '\\']) {
            return Ok(Self::Git);
        }
        // As a missing folder, a mistyped URL would be quoted with its password, or even created.
        let is_drive = first.len() == 1 && rest.starts_with(['/', '\\']);
        let has_password = source.contains("password=")
            || source.contains("pwd=")
            || source.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
        if has_password && !is_drive && !source.starts_with(['.', '/', '\\', '~']) {
            return Err(wrong(format!(
                "the source seems to hold a password but is no URL; start it with {SCHEMES}, \
                 or with ./ if it is a folder"
            )));
        }
        // `host:path` as git reads it, where ssh's own settings give the user.
        let has_host = first.len() > 1 && !first.contains(['/', '\\']);
        Ok(if has_host && rest.trim_end_matches('/').ends_with(".git") { Self::Git } else { Self::Folder })
    }

    /// What an unnamed layer of this kind is called.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Folder => "folder",
            Self::Builtin => "builtin",
            Self::Git => "git",
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
            Self::Sqlite => "sqlite",
            Self::Nacos => "nacos",
            Self::NacosRegistry => "nacos-registry",
        }
    }

    /// The Cargo feature that it needs.
    pub(crate) fn feature(self) -> &'static str {
        match self {
            Self::Folder => "fs",
            Self::NacosRegistry => "nacos",
            other => other.name(),
        }
    }
}
