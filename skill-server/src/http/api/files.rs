//! One file of a skill in one layer.

use axum::{
    body::{Body, Bytes},
    extract::State,
    http::HeaderMap,
};
use serde::Deserialize;
use skillstack_core::{
    Candidate, Error, ErrorKind, File, FilePath, Package, Result,
    backend::{Change, Expect, Limit, Revision},
};
use utoipa::IntoParams;

use super::{
    answers,
    skills::NamePart,
    target::{KeyPart, LayerPart, Target},
    writes,
};
use crate::http::{
    Shared,
    conditions::{Precondition, PreconditionHeaders, Tag},
    failure::{Answer, InPath, InQuery},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct FilePart {
    /// The file's path within the skill. It may hold slashes.
    pub(super) path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Mode {
    /// Sets the execute bit. Without it, the file keeps the one that it has.
    executable: Option<bool>,
}

/// Gives a file of a skill in one layer
///
/// Of a skill that does not load, only SKILL.md can be read.
#[utoipa::path(get, path = "/api/layers/{layer}/skills/{name}/files/{*path}", params(LayerPart, NamePart, FilePart, KeyPart),
    responses((status = 200, description = "Its exact bytes", content_type = "*/*")))]
pub(super) async fn read_layer_file(
    target: Target,
    InPath(file): InPath<FilePart>,
    request: HeaderMap,
) -> Answer {
    let path = FilePath::new(&file.path)?;
    let (revision, bytes) = target.read(|skill| read(skill, &path)).await?;
    Ok(answers::file(&request, Tag::of_skill(target.layer.name(), &revision), path.as_str(), bytes))
}

async fn read(skill: Candidate, path: &FilePath) -> Result<(Revision, Bytes)> {
    match skill.load().await {
        Ok(skill) => Ok((skill.revision().clone(), skill.read(path.as_str()).await?)),
        Err(error)
            if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::TooLarge) && path.is_skill_md() =>
        {
            skill.manifest().await.map(|manifest| (manifest.revision, manifest.skill_md))
        }
        Err(error) => Err(error),
    }
}

/// Adds or replaces one file
///
/// With `If-None-Match: *` the file must be new, and a new SKILL.md makes a new skill. A SKILL.md
/// that would not load is refused, with its line.
#[utoipa::path(put, path = "/api/layers/{layer}/skills/{name}/files/{*path}",
    params(LayerPart, NamePart, FilePart, KeyPart, Mode, PreconditionHeaders),
    request_body(description = "The file's bytes", content_type = "application/octet-stream"),
    responses(
        (status = 204, description = "It is written, and the ETag is the skill's new one"),
        (status = 201, description = "A skill is created", body = crate::json::SaveReport)))]
pub(super) async fn write_file(
    State(server): State<Shared>,
    target: Target,
    InPath(file): InPath<FilePart>,
    InQuery(mode): InQuery<Mode>,
    condition: Precondition,
    body: Body,
) -> Answer {
    let path = FilePath::new(&file.path)?;
    let (path, limit) = if path.is_skill_md() {
        (FilePath::skill_md(), Limit::SkillMdBytes)
    } else {
        (path, Limit::FileBytes)
    };
    let (bytes, _room) = server.receive(body, |size| target.layer.limits().check(limit, size)).await?;
    let is_new = matches!(condition, Precondition::Absent);
    if is_new && path.is_skill_md() {
        if target.find().await?.is_some() {
            return Err(target.conflict("the skill exists already").into());
        }
        return writes::create(&target, Package::new(&target.name, bytes)).await;
    }

    let (key, revision) = target.existing(if is_new { &Precondition::Present } else { &condition }).await?;
    let old = if path.is_skill_md() { None } else { execute_bit(&target, &revision, &path).await? };
    if is_new && old.is_some() {
        return Err(target.conflict("the file exists already").at_path(path.as_str()).into());
    }
    let file = File { path, bytes, executable: mode.executable.or(old).unwrap_or(false) };
    target.write(key, Expect::Revision(revision), Change::PutFile(file)).await
}

/// The file's execute bit at this revision, if the skill has the file.
async fn execute_bit(target: &Target, revision: &Revision, path: &FilePath) -> Result<Option<bool>> {
    let current = |skill: Candidate| async move {
        let manifest = skill.manifest().await?;
        if manifest.revision != *revision {
            return Err(Error::new(ErrorKind::Changed, "the skill has changed since it was read"));
        }
        Ok(manifest.file(path.as_str()).map(|file| file.executable))
    };
    target.read(current).await.map_err(|error| match error.kind() {
        ErrorKind::Changed => target.conflict(error.message()),
        _ => error,
    })
}

/// Deletes one file other than SKILL.md
#[utoipa::path(delete, path = "/api/layers/{layer}/skills/{name}/files/{*path}",
    params(LayerPart, NamePart, FilePart, KeyPart, PreconditionHeaders),
    responses((status = 204, description = "It is deleted, and the ETag is the skill's new one")))]
pub(super) async fn delete_file(
    target: Target,
    InPath(file): InPath<FilePart>,
    condition: Precondition,
) -> Answer {
    let path = FilePath::new(&file.path)?;
    let (key, revision) = target.existing(&condition).await?;
    target.write(key, Expect::Revision(revision), Change::DeleteFile(path)).await
}
