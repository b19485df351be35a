//! How a winner differs from what it hides.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use skillstack_core::Skill;

use super::skills::NamePart;
use crate::{
    http::{
        Shared,
        conditions::serialize,
        failure::{Answer, InPath},
    },
    json::Diff,
};

/// Compares the winning skill with each that it hides
#[utoipa::path(get, path = "/api/skills/{name}/diff", params(NamePart),
    responses((status = 200, description = "What `diff --json` prints", body = Diff)))]
pub(super) async fn diff(State(server): State<Shared>, InPath(skill): InPath<NamePart>) -> Answer {
    let skills = server.stack.snapshot();
    let ranking = skills.which(&skill.name)?;
    let sizes = Skill::load_many([ranking.winner()].into_iter().chain(ranking.hidden()))
        .await
        .into_iter()
        .flatten()
        .map(|skill| skill.size());
    let share = server.answer_room.take(sizes.fold(0, u64::saturating_add)).await;
    let answer = share.holding(serialize(&Diff::new(ranking, &Diff::compare(ranking).await?)));
    Ok(([(CONTENT_TYPE, "application/json")], answer).into_response())
}
