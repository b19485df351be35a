//! A skill's earlier states.

use axum::{Json, body::Body, extract::State};
use serde::Deserialize;
use skillstack_core::backend::{Change, Expect, Version};
use utoipa::ToSchema;

use super::{
    skills::NamePart,
    target::{KeyPart, LayerPart, Target},
};
use crate::{
    http::{
        Shared,
        conditions::{Precondition, PreconditionHeaders},
        failure::Answer,
    },
    json::History,
};

/// Lists the earlier states of a skill, present or removed
#[utoipa::path(get, path = "/api/layers/{layer}/skills/{name}/history", params(LayerPart, NamePart, KeyPart),
    responses((status = 200, description = "What `history --json` prints", body = History)))]
pub(super) async fn history(target: Target) -> Answer<Json<History>> {
    let (key, versions) = target.history().await?;
    if versions.is_empty() && target.layer.candidate(&key).is_none() {
        return Err(target.missing().into());
    }
    Ok(Json(versions.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Restoration {
    /// A revision from the skill's history, or its start. Without it, the newest.
    revision: Option<String>,
}

/// Brings back an earlier state of a skill
///
/// For a skill that was removed, send `If-None-Match: *`.
#[utoipa::path(post, path = "/api/layers/{layer}/skills/{name}/restore",
    params(LayerPart, NamePart, KeyPart, PreconditionHeaders), request_body = Restoration,
    responses((status = 204, description = "It is restored, and the ETag is the skill's new one")))]
pub(super) async fn restore(
    State(server): State<Shared>,
    target: Target,
    condition: Precondition,
    body: Body,
) -> Answer {
    let Restoration { revision } = server.receive_json(body).await?;
    let expect = match condition {
        Precondition::Absent => Expect::Absent,
        _ => Expect::Revision(target.existing(&condition).await?.1),
    };
    let (key, versions) = target.history().await?;
    target.write(key, expect, Change::Restore(Version::pick(versions, revision.as_deref())?.revision)).await
}
