//! Reading one layer, whatever higher ones hide.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, header::CACHE_CONTROL},
    response::IntoResponse,
};
use serde::Serialize;
use skillstack_core::{LayerState, SKILL_MD};
use utoipa::ToSchema;

use super::{
    answers::{self, Page},
    skills::NamePart,
    target::{KeyPart, LayerPart, Target},
};
use crate::{
    http::{
        Shared,
        conditions::Tag,
        failure::{Answer, InPath, InQuery},
    },
    json::{FileSummary, LayerStatus, Problem, SkillDetail, SkillList, Which},
};

/// Gives one layer's health
#[utoipa::path(get, path = "/api/layers/{layer}", params(LayerPart),
    responses((status = 200, description = "Its health", body = LayerStatus)))]
pub(super) async fn show_layer(
    State(server): State<Shared>,
    InPath(at): InPath<LayerPart>,
) -> Answer<Json<LayerStatus>> {
    Ok(Json(LayerStatus::from(&server.stack.layer(&at.layer)?.health())))
}

/// Lists one layer now
#[utoipa::path(post, path = "/api/layers/{layer}/refresh", params(LayerPart),
    responses((status = 200, description = "It has answered", body = LayerStatus)))]
pub(super) async fn refresh_layer(server: State<Shared>, at: InPath<LayerPart>) -> Answer<Json<LayerStatus>> {
    server.stack.layer(&at.0.layer)?.refresh().await?;
    show_layer(server, at).await
}

/// Lists one layer's skills
#[utoipa::path(get, path = "/api/layers/{layer}/skills", params(LayerPart, Page),
    responses((status = 200, description = "Its skills, those that higher layers hide included", body = SkillList)))]
pub(super) async fn list_layer_skills(
    State(server): State<Shared>,
    InPath(at): InPath<LayerPart>,
    InQuery(page): InQuery<Page>,
    request: HeaderMap,
) -> Answer {
    let layer = server.stack.layer(&at.layer)?;
    let health = layer.health();
    if let (LayerState::Unavailable, Some(error)) = (health.state, &health.last_error) {
        return Err(error.clone().into());
    }
    let skills = blocking::unblock(move || layer.snapshot()).await;
    Ok(answers::list(skills, vec![health], page).await.answer(&request))
}

/// Gives a skill of one layer
#[utoipa::path(get, path = "/api/layers/{layer}/skills/{name}", params(LayerPart, NamePart, KeyPart),
    responses((status = 200, description = "What `show --json --from` prints", body = SkillDetail)))]
pub(super) async fn show_layer_skill(
    State(server): State<Shared>,
    target: Target,
    request: HeaderMap,
) -> Answer {
    let details = &server.details;
    Ok(target.read(|skill| async move { details.of(&skill).await }).await?.answer(&request))
}

/// What an editor needs of a skill, whether or not it loads.
#[derive(Serialize, ToSchema)]
struct Manifest<'a> {
    /// Its name or, if it does not load, the id that it claims.
    name: &'a str,
    description: Option<&'a str>,
    layer: &'a str,
    path: &'a str,
    key: &'a str,
    revision: &'a str,
    /// All of its files, SKILL.md first.
    files: Vec<FileSummary<'a>>,
    /// Why it does not load.
    problem: Option<Problem>,
    /// What was left out of it, such as a link that leaves the source.
    warnings: Vec<Problem>,
    /// The skills of the whole stack that claim its name, itself included.
    ranking: Option<Which<'a>>,
}

/// Opens a skill for editing or repair
#[utoipa::path(get, path = "/api/layers/{layer}/skills/{name}/manifest", params(LayerPart, NamePart, KeyPart),
    responses((status = 200, description = "Its files and its revision", body = Manifest)))]
pub(super) async fn manifest(State(server): State<Shared>, target: Target) -> Answer {
    let (manifest, skill) = target.read(|skill| async move { Ok((skill.manifest().await?, skill)) }).await?;
    let skills = server.stack.snapshot();
    let skill_md = FileSummary { path: SKILL_MD, size: manifest.skill_md.len() as u64, executable: false };
    let described = Manifest {
        name: skill.front_matter().map_or(skill.id().as_str(), |it| it.name()),
        description: skill.front_matter().map(|it| it.description()),
        layer: skill.layer(),
        path: skill.path(),
        key: skill.key().as_str(),
        revision: manifest.revision.as_str(),
        files: [skill_md].into_iter().chain(manifest.files.iter().map(FileSummary::from)).collect(),
        problem: skill.problem().map(Problem::from),
        warnings: manifest.warnings.iter().cloned().map(Problem::from).collect(),
        ranking: skills.which(skill.id().as_str()).ok().map(Which::from),
    };
    // The ranking can change while the tag does not, so this never answers 304 and is never kept.
    let tag = Tag::of_skill(skill.layer(), &manifest.revision).header();
    Ok((tag, [(CACHE_CONTROL, "no-store")], Json(described)).into_response())
}
