//! Reading the winning skills.

use axum::{
    extract::{Request, State},
    http::HeaderMap,
};
use serde::Deserialize;
use skillstack_core::{Candidate, ErrorKind, Result, Skill, SkillStack};
use utoipa::IntoParams;

use super::{
    answers::{self, Page},
    files::FilePart,
};
use crate::{
    http::{
        Shared,
        conditions::{Tag, TaggedJson},
        failure::{Answer, InPath, InQuery},
    },
    json::{SkillDetail, SkillList, Which},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct NamePart {
    /// The skill's name, in any letter case.
    pub(super) name: String,
}

/// Lists the winning skills
#[utoipa::path(get, path = "/api/skills", params(Page),
    responses((status = 200, description = "What `list --json` prints", body = SkillList)))]
pub(super) async fn list_skills(
    State(server): State<Shared>,
    InQuery(page): InQuery<Page>,
    request: HeaderMap,
) -> Answer {
    // Health first: a layer that is fresh has its skills in any later snapshot.
    let layers = server.stack.health();
    Ok(answers::list(server.stack.snapshot(), layers, page).await.answer(&request))
}

/// Gives the winning skill of a name
#[utoipa::path(get, path = "/api/skills/{name}", params(NamePart),
    responses((status = 200, description = "What `show --json` prints", body = SkillDetail)))]
pub(super) async fn show_skill(
    State(server): State<Shared>,
    InPath(skill): InPath<NamePart>,
    request: Request,
) -> Answer {
    let details = &server.details;
    let detail = read(&server.stack, &skill.name, |skill| async move { details.of(&skill).await });
    Ok(detail.await?.answer(request.headers()))
}

/// Gives a file of the winning skill
#[utoipa::path(get, path = "/api/skills/{name}/files/{*path}", params(NamePart, FilePart),
    responses((status = 200, description = "Its exact bytes", content_type = "*/*")))]
pub(super) async fn read_file(
    State(server): State<Shared>,
    InPath(skill): InPath<NamePart>,
    InPath(file): InPath<FilePart>,
    request: HeaderMap,
) -> Answer {
    let path = &file.path;
    let read = read(&server.stack, &skill.name, |skill| async move {
        let skill = skill.load().await?;
        Ok((Tag::of_skill(skill.layer(), skill.revision()), skill.read(path).await?))
    });
    let (tag, bytes) = read.await?;
    Ok(answers::file(&request, tag, path, bytes))
}

/// Says who wins a name, and who is hidden
#[utoipa::path(get, path = "/api/skills/{name}/which", params(NamePart),
    responses((status = 200, description = "What `which --json` prints", body = Which)))]
pub(super) async fn which(
    State(server): State<Shared>,
    InPath(skill): InPath<NamePart>,
    request: HeaderMap,
) -> Answer {
    Ok(TaggedJson::new(&Which::from(server.stack.snapshot().which(&skill.name)?)).answer(&request))
}

pub(super) async fn load(stack: &SkillStack, name: &str) -> Result<Skill> {
    read(stack, name, |skill| async move { skill.load().await }).await
}

/// Reads from a winner, and from the new one if another process has replaced it since it was listed.
async fn read<T, F>(stack: &SkillStack, name: &str, read: impl Fn(Candidate) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let skills = stack.snapshot();
    let winner = skills.which(name)?.winner();
    match read(winner.clone()).await {
        Err(error) if error.kind() == ErrorKind::Changed => {
            let again = async {
                stack.layer(winner.layer())?.refresh().await?;
                read(stack.snapshot().which(name)?.winner().clone()).await
            };
            Box::pin(again).await
        }
        outcome => outcome,
    }
}
