//! The routes under `/api`.

mod answers;
mod details;
mod diff;
mod files;
mod history;
mod layers;
mod packages;
mod skills;
mod stack;
mod target;
mod trial;
mod writes;

pub(super) use details::Details;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Shared;

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(skills::list_skills))
        .routes(routes!(skills::show_skill))
        .routes(routes!(skills::read_file))
        .routes(routes!(skills::which))
        .routes(routes!(diff::diff))
        .routes(routes!(trial::prompt))
        .routes(routes!(packages::export))
        .routes(routes!(stack::status))
        .routes(routes!(stack::refresh))
        .routes(routes!(stack::events))
        .routes(routes!(layers::show_layer))
        .routes(routes!(layers::refresh_layer))
        .routes(routes!(layers::list_layer_skills))
        .routes(routes!(layers::show_layer_skill, writes::create_skill, writes::remove_skill))
        .routes(routes!(layers::manifest))
        .routes(routes!(files::read_layer_file, files::write_file, files::delete_file))
        .routes(routes!(writes::copy_skill))
        .routes(routes!(history::history))
        .routes(routes!(history::restore))
        .routes(routes!(packages::import))
        .routes(routes!(packages::export_from_layer))
}

/// The routes that change nothing, though they take a POST.
pub(super) fn queries() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(trial::try_request))
}
