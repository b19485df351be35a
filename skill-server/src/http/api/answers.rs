//! The answers that the whole stack and a single layer give alike.

use std::{num::NonZeroUsize, sync::Arc};

use arc_swap::ArcSwapOption;
use axum::{
    body::Bytes,
    http::{HeaderMap, header::CONTENT_TYPE},
    response::Response,
};
use serde::Deserialize;
use skillstack_core::{LayerHealth, LayerState, SkillId, Snapshot};
use utoipa::IntoParams;

use crate::{
    http::conditions::{Tag, TaggedJson},
    json::SkillList,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Page {
    /// The most skills to give. Without it, all are given.
    #[param(value_type = Option<u32>, minimum = 1)]
    limit: Option<NonZeroUsize>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// A snapshot's whole list, with the states of the layers that it gives.
#[derive(Default)]
struct WholeList(ArcSwapOption<(Vec<LayerState>, TaggedJson)>);

pub(super) async fn list(skills: Snapshot, layers: Vec<LayerHealth>, page: Page) -> TaggedJson {
    let states: Vec<LayerState> = layers.iter().map(|layer| layer.state).collect();
    let is_whole = page.limit.is_none() && page.after.is_none();
    let kept = skills.attachment::<WholeList>().0.load_full();
    if let Some(kept) = kept.filter(|kept| is_whole && kept.0 == states) {
        return kept.1.clone();
    }
    blocking::unblock(move || {
        let (after, limit) =
            (page.after.as_deref().map(SkillId::new), page.limit.map_or(usize::MAX, usize::from));
        let list = TaggedJson::new(&SkillList::page(&skills, &layers, after.as_ref(), limit));
        if is_whole {
            skills.attachment::<WholeList>().0.store(Some(Arc::new((states, list.clone()))));
        }
        list
    })
    .await
}

/// A file's exact bytes, under a type that no browser runs: HTML and SVG are plain text here.
pub(super) fn file(request: &HeaderMap, tag: Tag, path: &str, bytes: Bytes) -> Response {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    let content_type = match extension.as_deref() {
        Some("png") => "image/png",
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("gif") => "image/gif",
        Some("webp") => "image/webp",
        _ if str::from_utf8(&bytes).is_ok() => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    };
    tag.answer(request, ([(CONTENT_TYPE, content_type)], bytes))
}
