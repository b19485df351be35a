//! Finding a skill's earlier states by its name, and bringing one back.

use super::LayerHandle;
use crate::{
    Error, ErrorKind, Result, SkillId,
    backend::{Change, Key, Version, Write},
    path::is_skill_md,
};

impl LayerHandle {
    /// The earlier states of a skill, present or removed, newest first. `name` can also be its path
    /// within the layer.
    pub async fn history(&self, name: &str) -> Result<Vec<Version>> {
        Ok(self.key_and_history(name).await?.1)
    }

    /// Brings back the state that [`Version::pick`] takes from a skill's [`history`](Self::history),
    /// and gives that state.
    pub async fn restore(&self, name: &str, revision: Option<&str>) -> Result<Version> {
        self.writer()?;
        let (key, history) = self.key_and_history(name).await?;
        let locate = |error: Error| error.in_layer(self.name()).at_path(name);
        let version = Version::pick(history, revision).map_err(locate)?;
        let current = self.revision_at(&key).await?;
        if current.is_some() {
            self.check_may_replace(name, &key, &version, revision.is_some()).map_err(locate)?;
        }
        self.write(vec![Write::new(key, current.into(), Change::Restore(version.revision.clone()))]).await?;
        Ok(version)
    }

    /// The key and the history of a skill that is no longer listed. What others have left under that key
    /// since is not part of it.
    pub async fn former_history(&self, name: &str) -> Result<(Key, Vec<Version>)> {
        let key =
            self.source().call(self.keeper_of_history()?.former_key(name.trim(), &self.source().cx)).await?;
        let (mut history, id) = (self.history_at(&key).await?, Some(SkillId::new(name)));
        history.drain(..history.iter().position(|it| it.id.is_none() || it.id == id).unwrap_or(0));
        Ok((key, history))
    }

    /// Skills take turns under one key, and nobody means to undo one by losing another.
    fn check_may_replace(&self, name: &str, key: &Key, version: &Version, is_chosen: bool) -> Result<()> {
        let present = self.candidate(key).filter(|it| it.front_matter().is_some());
        let message = match (&version.id, present) {
            _ if self.listed_key(name).is_err() => {
                format!("another skill now lies where it did, at {key}; remove that first")
            }
            (Some(id), Some(present)) if id != present.id() && !is_chosen => format!(
                "the version before `{}` was named `{id}`; to bring that back in its place, give the revision {}",
                present.id(),
                version.revision
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Conflict, message))
    }

    async fn key_and_history(&self, name: &str) -> Result<(Key, Vec<Version>)> {
        self.keeper_of_history()?;
        self.refresh().await?;
        match self.listed_key(name) {
            Ok(key) => self.history_at(&key).await.map(|history| (key, history)),
            Err(unknown) => match self.former_history(name).await? {
                (_, history) if history.is_empty() => self.history_at_path(name).await?.ok_or(unknown),
                found => Ok(found),
            },
        }
    }

    /// The key and the history of a skill that was removed from `path`: its folder or its SKILL.md.
    async fn history_at_path(&self, path: &str) -> Result<Option<(Key, Vec<Version>)>> {
        let Some((folder, file)) = path.rsplit_once('/') else { return Ok(None) };
        let key = Key::new(if is_skill_md(file) { folder } else { path });
        match self.history_at(&key).await {
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
            history => Ok(Some((key, history?)).filter(|(_, history)| !history.is_empty())),
        }
    }
}

impl Version {
    /// The version with this revision, or without one the newest. The start of a revision is enough if
    /// only one begins so.
    pub fn pick(mut history: Vec<Self>, revision: Option<&str>) -> Result<Self> {
        let Some(start) = revision else {
            let message = "the skill has no earlier version; one that lay at another path goes by that path";
            return history.into_iter().next().ok_or_else(|| Error::new(ErrorKind::NotFound, message));
        };
        history.retain(|version| version.revision.as_str().starts_with(start));
        match history.iter().position(|version| version.revision.as_str() == start) {
            Some(exact) => Ok(history.swap_remove(exact)),
            // A state that was restored and replaced again is in the history twice.
            None if history.iter().any(|version| version.revision != history[0].revision) => {
                Err(Error::new(ErrorKind::Invalid, format!("several revisions begin with `{start}`")))
            }
            None => history.into_iter().next().ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("its history has no revision `{start}`"))
            }),
        }
    }
}
