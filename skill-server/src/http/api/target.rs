//! Finding the skill of one layer that a request names, and holding a write to its precondition.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use skillstack_core::{
    Candidate, Error, ErrorKind, LayerHandle, Result, Skill, SkillStack,
    backend::{Change, Expect, Key, Revision, Version, Write},
};
use utoipa::IntoParams;

use super::skills::NamePart;
use crate::http::{
    Shared,
    conditions::{Precondition, Tag},
    failure::{Answer, Failure, InPath, InQuery},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct LayerPart {
    /// The layer's name.
    pub(super) layer: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct KeyPart {
    /// Picks the skill by its `key` in place of its name, which may then be `-`. Skills that do not
    /// load, or that share a name within the layer, need this.
    key: Option<String>,
}

/// A skill of one layer, which may be hidden, broken or gone.
pub(super) struct Target {
    stack: SkillStack,
    pub(super) layer: LayerHandle,
    pub(super) name: String,
    key: Option<Key>,
}

impl FromRequestParts<Shared> for Target {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> Answer<Self> {
        let InPath(LayerPart { layer }) = InPath::from_request_parts(parts, server).await?;
        let InPath(NamePart { name }) = InPath::from_request_parts(parts, server).await?;
        let InQuery(KeyPart { key }) = InQuery::from_request_parts(parts, server).await?;
        Ok(Self::new(&server.stack, &layer, name, key)?)
    }
}

impl Target {
    pub(super) fn new(stack: &SkillStack, layer: &str, name: String, key: Option<String>) -> Result<Self> {
        Ok(Self { stack: stack.clone(), layer: stack.layer(layer)?, name, key: key.map(Key::new) })
    }

    fn listed(&self) -> Option<Candidate> {
        if let Some(key) = &self.key {
            return self.layer.candidate(key);
        }
        let skills = self.stack.snapshot();
        let ranking = skills.which(&self.name).ok()?;
        [ranking.winner()]
            .into_iter()
            .chain(ranking.hidden())
            .find(|it| it.layer() == self.layer.name())
            .cloned()
    }

    /// Looks again before it says no, because another replica may just have written the skill.
    pub(super) async fn find(&self) -> Result<Option<Candidate>> {
        if let Some(listed) = self.listed() {
            return Ok(Some(listed));
        }
        self.layer.refresh().await?;
        Ok(self.listed())
    }

    /// Reads from the skill, and once more if it has changed since it was listed.
    pub(super) async fn read<T, F>(&self, read: impl Fn(Candidate) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        match read(self.find().await?.ok_or_else(|| self.missing())?).await {
            Err(error) if error.kind() == ErrorKind::Changed => {
                self.layer.refresh().await?;
                read(self.listed().ok_or_else(|| self.missing())?).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn load(&self) -> Result<Skill> {
        self.read(|candidate| async move { candidate.load().await }).await
    }

    /// Its key, or the one that it had before it was removed, and its earlier states.
    pub(super) async fn history(&self) -> Result<(Key, Vec<Version>)> {
        match self.find().await?.map(|listed| listed.key().clone()).or_else(|| self.key.clone()) {
            Some(key) => self.layer.history_at(&key).await.map(|versions| (key, versions)),
            None => self.layer.former_history(&self.name).await,
        }
    }

    /// The key and revision of a skill that exists and meets `If-Match`.
    pub(super) async fn existing(&self, condition: &Precondition) -> Result<(Key, Revision)> {
        require_writable(&self.layer)?;
        let Some(listed) = self.find().await? else { return Err(self.conflict("there is no such skill")) };
        match self.layer.revision_at(listed.key()).await? {
            Some(revision) if condition.matches(self.layer.name(), &revision) => {
                Ok((listed.key().clone(), revision))
            }
            current => {
                // So that the client's next read shows what it ran into.
                let _ = self.layer.refresh().await;
                Err(self.conflict(match (current, condition) {
                    (None, _) => "the skill was removed after it was read",
                    (_, Precondition::Absent) => "the skill exists already",
                    _ => "the skill has changed since it was read",
                }))
            }
        }
    }

    /// Applies a change, and answers with the skill's new tag.
    pub(super) async fn write(&self, key: Key, expect: Expect, change: Change) -> Answer<Response> {
        let revision = self.layer.write(vec![Write::new(key, expect, change)]).await?.pop().flatten();
        let tag = revision.map(|revision| Tag::of_skill(self.layer.name(), &revision).header());
        Ok((StatusCode::NO_CONTENT, tag, ()).into_response())
    }

    pub(super) fn conflict(&self, message: &str) -> Error {
        self.error(ErrorKind::Conflict, message)
    }

    pub(super) fn missing(&self) -> Error {
        let message = match &self.key {
            Some(key) => format!("there is no skill with the key `{key}`"),
            None => format!("there is no skill named `{}`", self.name),
        };
        self.error(ErrorKind::NotFound, &message)
    }

    fn error(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, message).in_layer(self.layer.name())
    }
}

pub(super) fn require_writable(layer: &LayerHandle) -> Result<()> {
    if layer.health().writable {
        return Ok(());
    }
    Err(Error::new(ErrorKind::ReadOnly, "the layer is read-only").in_layer(layer.name()))
}
