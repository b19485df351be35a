//! Source strings, and the repositories that they name.
//!
//! No message here quotes a source that is not a folder: any piece of it may be a password.

#[cfg(feature = "git")]
mod git;
mod identity;
mod kind;
pub(crate) mod path;
mod slips;
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
mod sql;
mod template;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub(crate) use kind::Kind;
use skillstack_core::settings;
pub(crate) use slips::trim;
pub(crate) use template::{Template, Variables};

use crate::{Result, backend::SkillRepository, wrong};

pub(crate) type Repository = Arc<dyn SkillRepository>;

/// What the host program lends to its sources.
#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) variables: Arc<Variables>,
    pub(crate) builtins: BTreeMap<String, Repository>,
}

/// The settings that only a git source takes.
#[derive(Debug, Clone, Default)]
pub(crate) struct GitSettings {
    pub(crate) token: Option<Template>,
    pub(crate) ssh_key: Option<Template>,
    pub(crate) ssh_passphrase: Option<Template>,
    pub(crate) ssh_host_keys: Vec<String>,
    pub(crate) proxy: Option<Template>,
    pub(crate) author: Option<Template>,
    pub(crate) push_branch: Option<Template>,
    /// From the lock, in place of the source's `ref`.
    pub(crate) commit: Option<String>,
}

impl GitSettings {
    fn templates(&self) -> impl Iterator<Item = &Template> {
        let Self { token, ssh_key, ssh_passphrase, ssh_host_keys: _, proxy, author, push_branch, commit: _ } =
            self;
        [token, ssh_key, ssh_passphrase, proxy, author, push_branch].into_iter().flatten()
    }
}

/// A source string as it was written.
#[derive(Clone)]
pub(crate) struct Source {
    text: Template,
    /// Where relative paths start.
    pub(crate) base: PathBuf,
    pub(crate) git: GitSettings,
}

impl Source {
    pub(crate) fn new(text: Template, base: &Path) -> Self {
        Self { text, base: base.to_owned(), git: GitSettings::default() }
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        [&self.text].into_iter().chain(self.git.templates()).flat_map(Template::variables)
    }

    /// The kind, and the text with the variables' values in it.
    pub(crate) fn expand(&self, variables: &Variables) -> Result<(Kind, String)> {
        let plain = self.text.expand(variables);
        // Only a variable at the very start has a say in the kind.
        let kind = match self.text.leading_variable() {
            Some(_) => Kind::of(trim(&plain))?,
            None => Kind::of(&self.text.unexpanded())?,
        };
        if matches!(kind, Kind::Folder | Kind::Builtin) || self.text.is_one_variable() {
            return Ok((kind, trim(&plain).to_owned()));
        }
        Ok((kind, self.text.expand_url(variables)))
    }

    /// The kind and the text, if no variable has a part in them.
    pub(crate) fn literal(&self) -> Option<(Kind, String)> {
        self.text.variables().next().is_none().then(|| self.expand(&|_| None).ok())?
    }

    /// Fails if the source names nothing on this machine, though it may on another: a variable has no
    /// value that can be used, or the path is for Windows.
    pub(crate) fn check_resolves(&self, variables: &Variables) -> Result<()> {
        if let Some(unset) = self.variables().find(|name| variables(name).is_none()) {
            return Err(wrong(format!("the variable {unset} is not set")));
        }
        // Without its value, `teams/${TEAM}` would hold the skills of all teams.
        let mut needed = self.text.leading_variable().into_iter().chain(self.text.whole_segments());
        if let Some(name) = needed.find(|name| variables(name).is_some_and(|value| value.trim().is_empty())) {
            return Err(wrong(format!("the variable {name} is empty")));
        }
        let Ok((Kind::Folder, text)) = self.expand(variables) else { return Ok(()) };
        let is_missing = || path::resolve(&text, &self.base).is_ok_and(|path| !path.exists());
        match self.text.leading_variable() {
            // The error about a missing folder would quote the value, which may be a misplaced secret.
            Some(name) if is_bare(&text) && is_missing() => Err(wrong(format!(
                "the variable {name} holds neither a URL nor a folder that exists; \
                     start a new folder's path with ./"
            ))),
            _ if !cfg!(windows) && text.contains('\\') && is_missing() => {
                Err(wrong("the path has a backslash, which only Windows reads; write it with `/`"))
            }
            _ => Ok(()),
        }
    }

    #[cfg_attr(not(feature = "git"), expect(unused_variables))]
    pub(crate) fn repository(&self, host: &Host, timeout: Option<Duration>) -> Result<Repository> {
        let (kind, text) = self.expand(&*host.variables)?;
        if kind != Kind::Git && (self.git.templates().next().is_some() || !self.git.ssh_host_keys.is_empty())
        {
            return Err(wrong(
                "`token`, `proxy`, `author`, `push_branch` and the `ssh_` keys are for git sources alone; \
                 a password goes in the URL, as in USER:${PASSWORD}@HOST",
            ));
        }
        match kind {
            Kind::Builtin => host.builtin(text.split_once(':').unwrap_or_default().1.trim()),
            #[cfg(feature = "fs")]
            Kind::Folder => folder(path::resolve(&text, &self.base)?),
            #[cfg(feature = "git")]
            Kind::Git => {
                Ok(Arc::new(git::repository(&text, &self.base, &self.git, timeout, &*host.variables)?))
            }
            #[cfg(feature = "postgres")]
            Kind::Postgres => sql::server(&text),
            #[cfg(feature = "mysql")]
            Kind::MySql => sql::server(&text),
            #[cfg(feature = "sqlite")]
            Kind::Sqlite => sql::sqlite(&text, &self.base),
            #[cfg(feature = "nacos")]
            Kind::Nacos => Ok(Arc::new(crate::NacosRepository::from_url(&text)?)),
            #[cfg(feature = "nacos")]
            Kind::NacosRegistry => Ok(Arc::new(crate::NacosRegistry::from_url(&text)?)),
            #[allow(unreachable_patterns, reason = "reached when a feature is off")]
            _ => Err(wrong(format!(
                "this build cannot read a {} source; build it with the Cargo feature `{}`",
                kind.name(),
                kind.feature()
            ))),
        }
    }
}

fn is_bare(path: &str) -> bool {
    !path.starts_with(['.', '~']) && !Path::new(path).has_root()
}

#[cfg(feature = "fs")]
fn folder(path: PathBuf) -> Result<Repository> {
    if path::is_bare_repository(&path) {
        let message = "this is a bare git repository, not a folder of skills; put `git+` before its path";
        return Err(wrong(message).at_path(path.display().to_string()));
    }
    if !path::is_zip(&path) {
        return Ok(Arc::new(crate::FsRepository::new(path)));
    }
    #[cfg(feature = "zip")]
    return Ok(Arc::new(crate::zip::ZipRepository::new(path)));
    #[cfg(not(feature = "zip"))]
    Err(wrong("this build cannot read a zip; build it with the Cargo feature `zip`"))
}

impl Host {
    fn builtin(&self, name: &str) -> Result<Repository> {
        self.builtins.get(name).cloned().ok_or_else(|| {
            let sources: Vec<String> = self.builtins.keys().map(|name| format!("builtin:{name}")).collect();
            let known: Vec<&str> = sources.iter().map(String::as_str).collect();
            wrong(match known[..] {
                [] => "this program has registered no built-in skills".to_owned(),
                _ => settings::unknown("set of built-in skills", name, &known),
            })
        })
    }
}

/// Shows the source without its login, parameters and options, and with its variables unexpanded.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HIDDEN: &str = "(an address that cannot be shown safely)";
        let text = self.text.unexpanded();
        let Some((scheme, rest)) = text.split_once("://") else {
            let has_login = text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
            return match (Kind::of(&text), text.find(['?', '#'])) {
                _ if has_login => f.write_str(HIDDEN),
                (Ok(Kind::Git | Kind::Sqlite), Some(at)) => write!(f, "{}…", &text[..=at]),
                (Ok(Kind::Folder | Kind::Builtin | Kind::Git | Kind::Sqlite), _) => f.write_str(&text),
                // Those of servers are mistyped without `://`.
                _ => f.write_str(HIDDEN),
            };
        };
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        // Either a password is cut in two, or the host is not the one that follows the `@`.
        if login.contains(['/', '\\', '?', '#']) || scheme.contains([':', '@', '=']) {
            return f.write_str(HIDDEN);
        }
        let login = if login.is_empty() { "" } else { "…@" };
        match place.find(['?', '#']) {
            Some(at) => write!(f, "{scheme}://{login}{}…", &place[..=at]),
            None => write!(f, "{scheme}://{login}{place}"),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}
