//! History: a chain of copies of replaced heads, each of which names the one before it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use skillstack_core::{
    ErrorKind, Limits, Result, SkillId,
    backend::{Alphabet, Key, Revision, Version, escape_name},
};

use super::{
    NacosRepository,
    group::Config,
    head::{Head, parse_line, render_line},
    is_data_id,
    listing::entry,
    parts::PartId,
    plan::revision_of,
};

pub(super) const COPY_SUFFIX: &str = ".h";
/// The config that names the newest copy. It keeps the chain when the head is deleted or pasted over.
pub(super) const LATEST_SUFFIX: &str = ".last";

/// The first line of a copy, and all of the config that names the newest one.
#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub(super) prev: Option<String>,
}

pub(super) struct HeadCopy {
    pub(super) head: Config,
    prev: Option<String>,
}

impl HeadCopy {
    pub(super) fn parse(content: &str) -> Result<Self> {
        let (line, head) = content.split_once('\n').unwrap_or((content, ""));
        Ok(Self { prev: parse_line::<Link>(line)?.prev, head: head.to_owned().into() })
    }
}

/// The key that a skill's id alone leads to.
fn plain_key(id: &SkillId) -> String {
    escape_name(id.as_str(), Alphabet::Ascii)
}

/// The config that names the copy of a removed skill that lay under another key than its plain one.
/// No escaped name ends in a colon.
fn alias_id(plain_key: &str) -> String {
    format!("{plain_key}:{LATEST_SUFFIX}")
}

impl NacosRepository {
    /// Copies a head that is about to be replaced, and gives the copy's data id.
    pub(super) async fn keep_in_history(
        &self,
        key: &Key,
        old: Option<&Config>,
        generation: &str,
    ) -> Result<Option<String>> {
        let Some(old) = old else { return Ok(None) };
        let link = render_line(&Link { prev: self.newest_copy(key, Some(old)).await? });
        let id = format!("{generation}{COPY_SUFFIX}");
        self.parts.put(&id, &format!("{link}\n{}", old.content)).await?;
        Ok(Some(id))
    }

    pub(super) async fn mark_latest(&self, key: &Key, copy: &str) -> Result<()> {
        self.put_link(&format!("{key}{LATEST_SUFFIX}"), copy).await
    }

    /// Lets a skill that is about to be removed be found by its name, whatever its key is.
    pub(super) async fn mark_name(&self, key: &Key, old: &Config, copy: &str, limits: &Limits) -> Result<()> {
        let Some(entry) = entry(key.as_str(), old, limits) else { return Ok(()) };
        let plain = plain_key(&entry.claimed_id());
        if plain == key.as_str() { Ok(()) } else { self.put_link(&alias_id(&plain), copy).await }
    }

    /// Where a skill of this name was last replaced or removed.
    pub(super) async fn last_key(&self, name: &str) -> Result<Option<Key>> {
        let plain = plain_key(&SkillId::new(name));
        let copies =
            [self.link(&alias_id(&plain)).await?, self.link(&format!("{plain}{LATEST_SUFFIX}")).await?];
        let newest = copies.iter().flatten().filter_map(|id| PartId::parse(id)).max_by_key(|copy| copy.time);
        Ok(newest.map(|copy| Key::new(copy.key)))
    }

    async fn put_link(&self, id: &str, copy: &str) -> Result<()> {
        self.parts.put(id, &render_line(&Link { prev: Some(copy.to_owned()) })).await
    }

    /// The data id of the copy that the config `id` names.
    async fn link(&self, id: &str) -> Result<Option<String>> {
        let link = self.parts.stored(id).await?;
        Ok(link.and_then(|config| parse_line::<Link>(&config.content).ok()?.prev))
    }

    async fn newest_copy(&self, key: &Key, head: Option<&Config>) -> Result<Option<String>> {
        let named = head.and_then(|config| Head::parse(&config.content).ok()?.line.prev);
        // A head that was cloned in the console names another skill's history.
        if let Some(id) = named.filter(|id| PartId::parse(id).is_some_and(|id| id.key == key.as_str())) {
            return Ok(Some(id));
        }
        self.link(&format!("{key}{LATEST_SUFFIX}")).await
    }

    /// The copy with this data id, unless it has been freed.
    pub(super) async fn copy(&self, id: &str) -> Result<Option<HeadCopy>> {
        if !is_data_id(id) {
            return Ok(None);
        }
        self.unchanging(id)
            .await?
            .map(|content| HeadCopy::parse(&content).map_err(|error| error.at_path(id)))
            .transpose()
    }

    /// Gives each earlier head and its copy's data id to `visit`, newest first, until that says yes.
    async fn walk(
        &self,
        key: &Key,
        current: Option<&Config>,
        mut visit: impl FnMut(&str, &Config) -> bool,
    ) -> Result<Option<Config>> {
        let mut next = self.newest_copy(key, current).await?;
        let mut seen = HashSet::new();
        while let Some(id) = next.filter(|id| seen.insert(id.clone())) {
            let copy = match self.copy(&id).await {
                Ok(Some(copy)) => copy,
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    tracing::warn!(%error, "the history ends at a damaged copy");
                    break;
                }
                Err(error) => return Err(error),
            };
            if revision_of(Some(&copy.head)).is_some() && visit(&id, &copy.head) {
                return Ok(Some(copy.head));
            }
            next = copy.prev;
        }
        Ok(None)
    }

    pub(super) async fn versions(
        &self,
        key: &Key,
        current: Option<&Config>,
        limits: &Limits,
    ) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        let mut seen: HashSet<_> = current.iter().map(|config| config.md5.clone()).collect();
        self.walk(key, current, |id, head| {
            if seen.insert(head.md5.clone()) {
                let time = PartId::parse(id).map(|id| id.time);
                versions.push(Version {
                    revision: Revision::new(&head.md5),
                    id: entry(key.as_str(), head, limits).map(|entry| entry.claimed_id()),
                    time,
                    author: None,
                    message: None,
                });
            }
            false
        })
        .await?;
        Ok(versions)
    }

    pub(super) async fn find_in_history(
        &self,
        key: &Key,
        current: Option<&Config>,
        revision: &Revision,
    ) -> Result<Option<Config>> {
        self.walk(key, current, |_, head| head.md5 == revision.as_str()).await
    }
}
