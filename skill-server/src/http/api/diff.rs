//! How a winner differs from what it hides.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use skillstack_core::{Error, ErrorKind, Skill};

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
    let ranking = server.stack.snapshot().which(&skill.name)?.clone();
    let winner = Some(ranking.winner()).filter(|_| !ranking.hidden().is_empty());
    let compared = Skill::load_many(winner.into_iter().chain(ranking.hidden())).await;
    let bytes = compared.iter().flatten().map(Skill::size).fold(0, u64::saturating_add);
    let share = server.answer_room.take(bytes, server.client_timeout).await?;
    // In a task, as a client that hangs up does not stop the comparing thread, and must not free its room.
    let answer = tokio::spawn(async move {
        Diff::compare(&ranking).await.map(|files| share.holding(serialize(&Diff::new(&ranking, &files))))
    });
    let answer = answer.await.map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))??;
    Ok(([(CONTENT_TYPE, "application/json")], answer).into_response())
}
