//! Zips in and out.

use axum::{
    body::Body,
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use skillstack_core::{
    Error, ErrorKind, SaveOptions, Skill,
    zip::{self, ImportOptions},
};
use utoipa::{IntoParams, ToSchema};

use super::{
    skills::{self, NamePart},
    target::{KeyPart, LayerPart, Target, require_writable},
    writes,
};
use crate::{
    http::{
        Shared,
        body::at_most,
        conditions::{Precondition, PreconditionHeaders, Tag},
        failure::{Answer, Failure, InPath, InQuery},
    },
    json::{Problem, SaveReport},
};

/// Room for the largest skill that the default limits allow, even if it does not compress.
const ZIP_BYTES: u64 = 128 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportPart {
    /// The zip's file name, which names a skill at its top that has no name of its own.
    name: Option<String>,
    /// Looks for skills in this subfolder alone.
    root: Option<String>,
    /// The encoding of file names that are not UTF-8, such as `gbk`.
    encoding: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ImportReport {
    #[serde(flatten)]
    saved: SaveReport,
    /// What else a person should know, such as a skill that holds further SKILL.md files.
    notes: Vec<Problem>,
}

/// Stores every skill of a zip
///
/// With `If-None-Match: *`, a different skill of the same name fails the request and nothing is
/// written. With `If-Match: *` it is replaced, and joins the history.
#[utoipa::path(post, path = "/api/layers/{layer}/import", params(LayerPart, ImportPart, PreconditionHeaders),
    request_body(description = "The zip", content_type = "application/zip"), responses(
        (status = 201, description = "A skill was created", body = ImportReport),
        (status = 200, description = "Each skill was replaced, or was the same", body = ImportReport)))]
pub(super) async fn import(
    State(server): State<Shared>,
    InPath(at): InPath<LayerPart>,
    InQuery(how): InQuery<ImportPart>,
    condition: Precondition,
    body: Body,
) -> Answer {
    let layer = server.stack.layer(&at.layer)?;
    let (archive, _room) = server.receive(body, at_most(ZIP_BYTES)).await?;
    require_writable(&layer)?;
    let force = match condition {
        Precondition::Absent => false,
        Precondition::Present => true,
        Precondition::OneOf(_) => {
            let message = "a zip can hold many skills, so `If-Match` takes only `*` here";
            return Err(Failure::new(StatusCode::PRECONDITION_FAILED, message));
        }
    };
    let options = ImportOptions::default().limits(*layer.limits()).root(how.root.unwrap_or_default());
    let options = how.encoding.into_iter().fold(options, ImportOptions::encoding);
    let name = how.name.unwrap_or_else(|| "skill".to_owned());

    // An import can hold 512 MiB, so they take turns. A client that hangs up does not stop the thread.
    let turn = server.importing.clone().lock_owned().await;
    let (import, _turn) = blocking::unblock(move || (zip::import(archive, &name, &options), turn)).await;
    let import = import.map_err(blame_zip)?;
    let saved = layer.save(import.packages, &SaveOptions::default().force(force)).await?;
    let report = ImportReport {
        saved: SaveReport::new(layer.name(), &saved, import.problems),
        notes: import.notes.into_iter().map(Problem::from).collect(),
    };
    Ok(writes::answer(&saved, report))
}

/// The zip and the options are the client's, whatever the kind of the error.
fn blame_zip(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::TooLarge => error.into(),
        _ => Failure::from(error).with_status(StatusCode::UNPROCESSABLE_ENTITY),
    }
}

/// Gives the winning skill as a zip
#[utoipa::path(get, path = "/api/skills/{name}/export", params(NamePart),
    responses((status = 200, description = "A reproducible zip", content_type = "application/zip")))]
pub(super) async fn export(
    State(server): State<Shared>,
    InPath(skill): InPath<NamePart>,
    request: HeaderMap,
) -> Answer {
    answer_zip(&server, skills::load(&server.stack, &skill.name).await?, &request).await
}

/// Gives a skill of one layer as a zip
#[utoipa::path(get, path = "/api/layers/{layer}/skills/{name}/export", params(LayerPart, NamePart, KeyPart),
    responses((status = 200, description = "A reproducible zip", content_type = "application/zip")))]
pub(super) async fn export_from_layer(
    State(server): State<Shared>,
    target: Target,
    request: HeaderMap,
) -> Answer {
    answer_zip(&server, target.load().await?, &request).await
}

async fn answer_zip(server: &Shared, skill: Skill, request: &HeaderMap) -> Answer {
    skill.check_copyable(server.stack.layer(skill.layer())?.limits())?;
    let tag = Tag::of_skill(skill.layer(), skill.revision());
    if tag.is_known_to(request) {
        return Ok(tag.answer(request, ()));
    }
    let share = server.answer_room.take(skill.size(), server.client_timeout).await?;
    let package = skill.package().await?;
    let archive = blocking::unblock(move || zip::export(&package).map(|zip| share.holding(zip))).await?;
    let attachment =
        format!("attachment; filename*=UTF-8''{}.zip", utf8_percent_encode(skill.name(), NON_ALPHANUMERIC));
    let headers = [(CONTENT_TYPE, "application/zip"), (CONTENT_DISPOSITION, &attachment)];
    Ok(tag.answer(request, (headers, archive)))
}
