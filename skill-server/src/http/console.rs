//! The console's files, compiled in.

use std::sync::LazyLock;

use axum::{
    Router,
    extract::OriginalUri,
    http::{
        HeaderMap,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    response::{Html, IntoResponse},
    routing::{MethodRouter, get},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Shared, Token, conditions::Tag, failure::Answer};

const PAGE: &str = include_str!("../../console/index.html");
const SCRIPT: &str = include_str!("../../console/dist/console.js");
const STYLE: &str = include_str!("../../console/dist/console.css");
/// The licences of the libraries in the script ask that their notices go wherever it goes.
const LICENCES: &str = include_str!("../../console/dist/LICENSES.txt");

/// Nothing is loaded from elsewhere, and no text becomes markup except through the sanitiser.
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types dompurify";

const UNSAFE_IN_ATTRIBUTE: &AsciiSet = &CONTROLS.add(b'"').add(b'&').add(b'<').add(b'>').add(b'\\');

pub(super) fn routes() -> Router<Shared> {
    static SCRIPT_TAG: LazyLock<Tag> = LazyLock::new(|| Tag::of_bytes(SCRIPT.as_bytes()));
    static STYLE_TAG: LazyLock<Tag> = LazyLock::new(|| Tag::of_bytes(STYLE.as_bytes()));
    Router::new()
        .route("/", get(page))
        .route("/console.js", asset(SCRIPT, "text/javascript; charset=utf-8", &SCRIPT_TAG))
        .route("/console.css", asset(STYLE, "text/css; charset=utf-8", &STYLE_TAG))
        .route("/LICENSES.txt", get(LICENCES))
}

fn asset(
    text: &'static str,
    content_type: &'static str,
    tag: &'static LazyLock<Tag>,
) -> MethodRouter<Shared> {
    get(async move |request: HeaderMap| {
        Tag::clone(tag).answer(&request, ([(CONTENT_TYPE, content_type)], text))
    })
}

async fn page(OriginalUri(uri): OriginalUri) -> Answer {
    // Relative links work under any prefix. At `/prefix`, with no slash after it, they must repeat it.
    let base = match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => ".".to_owned(),
        last => format!("./{}", utf8_percent_encode(last, UNSAFE_IN_ATTRIBUTE)),
    };
    // The editor adds style elements of its own.
    let nonce = Token::random_text()?;
    let policy = format!("{POLICY}; style-src 'self' 'nonce-{nonce}'");
    let page = PAGE.replace("$NONCE", &nonce).replace("$BASE", &base);
    Ok(([(CONTENT_SECURITY_POLICY, policy.as_str()), (CACHE_CONTROL, "no-store")], Html(page))
        .into_response())
}
