//! Entity tags: what a client already has, and what a write expects to find.

use axum::{
    body::Bytes,
    extract::FromRequestParts,
    http::{
        HeaderMap, HeaderName, HeaderValue, StatusCode,
        header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use serde::Serialize;
use skillstack_core::{Digest, backend::Revision};
use utoipa::IntoParams;

use super::failure::{Answer, Failure};

/// An entity tag, with its quotes.
#[derive(Clone)]
pub(super) struct Tag(HeaderValue);

impl Tag {
    /// The tag of a skill and of each of its files. Two layers may number their revisions alike.
    pub(super) fn of_skill(layer: &str, revision: &Revision) -> Self {
        let text = format!("\"{layer}:{revision}\"");
        HeaderValue::try_from(&text).map_or_else(|_| Self::of_bytes(text.as_bytes()), Self)
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        Self(HeaderValue::try_from(format!("\"{}\"", Digest::of(bytes))).expect("hex fits in a header"))
    }

    pub(super) fn header(self) -> [(HeaderName, HeaderValue); 1] {
        [(ETAG, self.0)]
    }

    pub(super) fn is_known_to(&self, request: &HeaderMap) -> bool {
        listed(request, &IF_NONE_MATCH)
            .any(|tag| tag == b"*" || tag.strip_prefix(b"W/").unwrap_or(tag) == self.0.as_bytes())
    }

    /// 304 if the client has this already, and otherwise the answer.
    pub(super) fn answer(self, request: &HeaderMap, answer: impl IntoResponse) -> Response {
        if self.is_known_to(request) {
            return (StatusCode::NOT_MODIFIED, self.header()).into_response();
        }
        (self.header(), answer).into_response()
    }
}

/// Serialized JSON with its tag. Cheap to clone.
#[derive(Clone)]
pub(super) struct TaggedJson {
    pub(super) bytes: Bytes,
    pub(super) tag: Tag,
}

impl TaggedJson {
    /// Tagged by its content, so that replicas agree.
    pub(super) fn new(value: &impl Serialize) -> Self {
        let bytes = serialize(value);
        Self { tag: Tag::of_bytes(&bytes), bytes }
    }

    pub(super) fn with_tag(value: &impl Serialize, tag: Tag) -> Self {
        Self { bytes: serialize(value), tag }
    }

    pub(super) fn answer(self, request: &HeaderMap) -> Response {
        self.tag.answer(request, ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], self.bytes))
    }
}

pub(super) fn serialize(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("the API's types are valid JSON").into_boxed_slice().into()
}

/// What a write expects to find. A request that does not say fails with 428.
pub(super) enum Precondition {
    /// `If-None-Match: *`
    Absent,
    /// `If-Match: *`
    Present,
    /// `If-Match` with tags.
    OneOf(Vec<Vec<u8>>),
}

/// Describes [`Precondition`].
#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code)]
pub(super) struct PreconditionHeaders {
    /// The skill's ETag, its revision in quotes, or `*` for any revision. A write needs this or `If-None-Match`.
    #[param(rename = "If-Match")]
    if_match: Option<String>,
    /// `*`, to write only where nothing is.
    #[param(rename = "If-None-Match")]
    if_none_match: Option<String>,
}

impl Precondition {
    /// Whether `If-Match` allows a skill at this revision.
    pub(super) fn matches(&self, layer: &str, revision: &Revision) -> bool {
        let Self::OneOf(tags) = self else { return matches!(self, Self::Present) };
        let (tag, bare) = (Tag::of_skill(layer, revision), format!("\"{revision}\""));
        tags.iter().any(|given| given == tag.0.as_bytes() || given == bare.as_bytes())
    }
}

impl<S: Sync> FromRequestParts<S> for Precondition {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let [wanted, unwanted] =
            [IF_MATCH, IF_NONE_MATCH].map(|name| listed(&parts.headers, &name).collect::<Vec<_>>());
        let malformed = |message| Err(Failure::new(StatusCode::BAD_REQUEST, message));
        match (&wanted[..], &unwanted[..]) {
            ([], [b"*"]) => Ok(Self::Absent),
            ([b"*"], []) => Ok(Self::Present),
            ([], []) => Err(Failure::new(
                StatusCode::PRECONDITION_REQUIRED,
                "a write must say what it expects: `If-Match` with the skill's ETag, or `If-None-Match: *` to create",
            )),
            (tags, []) if tags.iter().all(|tag| tag.ends_with(b"\"")) => {
                Ok(Self::OneOf(tags.iter().map(|tag| tag.to_vec()).collect()))
            }
            (_, []) => malformed("an entity tag in `If-Match` needs its double quotes"),
            _ => malformed("a write takes either `If-Match` or `If-None-Match: *`"),
        }
    }
}

fn listed<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let items =
        headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}
