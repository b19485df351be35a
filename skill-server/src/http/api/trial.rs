//! What a model would be given for a request.

use std::time::Duration;

use axum::{Json, body::Body, extract::State, response::IntoResponse};
use serde::{Deserialize, Serialize};
use skillstack_agent::{Activation, ActivationOptions, Bm25, Catalog, Query, Selector};
use utoipa::ToSchema;

use super::skills::{self, NamePart};
use crate::{
    http::{
        Shared,
        failure::{Answer, InPath},
    },
    indexing::wait_once,
    json::Problem,
};

/// After this long, the answer is provisional.
const WAIT_FOR_INDEX: Duration = Duration::from_secs(2);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    /// What a user would ask.
    request: String,
    /// The most skills to select: 10.
    top_k: Option<u8>,
}

#[derive(Serialize, ToSchema)]
struct Outcome<'a> {
    /// The selected skills, best first.
    results: Vec<Selected<'a>>,
    /// The block for the model's prompt, as `catalog --query` prints it.
    catalog: &'a str,
    /// Whether instructions were still being indexed, so that the order may yet change.
    provisional: bool,
    warnings: Vec<Problem>,
}

#[derive(Serialize, ToSchema)]
struct Selected<'a> {
    name: &'a str,
    description: &'a str,
    layer: &'a str,
    key: &'a str,
    /// Above 0, and at most 1.
    score: f32,
}

/// Selects skills for a request
///
/// It changes nothing, and the read token may use it.
#[utoipa::path(post, path = "/api/try", request_body = Trial,
    responses((status = 200, description = "The selection and the catalog", body = Outcome)))]
pub(super) async fn try_request(State(server): State<Shared>, body: Body) -> Answer {
    let trial: Trial = server.receive_json(body).await?;
    // The catalog orders all skills that match.
    let query = Query::new(&trial.request).top_k(usize::MAX);
    let top_k = trial.top_k.map_or(Query::DEFAULT_TOP_K, usize::from);
    let skills = server.stack.snapshot();
    let owned = skills.clone();
    wait_once(&skills, WAIT_FOR_INDEX, async move { Bm25.prepare(&owned).await }).await;
    let selection = Bm25.select(&skills, &query).await?;
    let results = selection.matches.iter().take(top_k).map(|found| Selected {
        name: found.name(),
        description: found.description(),
        layer: found.candidate().layer(),
        key: found.candidate().key().as_str(),
        score: found.score(),
    });
    let catalog = Catalog::new().render_ranked(&skills, selection.names());
    let outcome = Outcome {
        results: results.collect(),
        catalog: catalog.as_str(),
        provisional: selection.is_provisional,
        warnings: selection.warnings.iter().cloned().map(Problem::from).collect(),
    };
    Ok(Json(outcome).into_response())
}

/// Gives the text that a model gets when it starts the winning skill
#[utoipa::path(get, path = "/api/skills/{name}/prompt", params(NamePart),
    responses((status = 200, description = "What `prompt` prints", body = String)))]
pub(super) async fn prompt(State(server): State<Shared>, InPath(skill): InPath<NamePart>) -> Answer<String> {
    let skill = skills::load(&server.stack, &skill.name).await?;
    Ok(Activation::of(vec![skill], ActivationOptions::new()).await?.prompt().to_owned())
}
