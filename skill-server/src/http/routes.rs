//! All routes, and the checks that stand before them.

use std::time::Instant;

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{
        HeaderName, HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{MethodRouter, any, get},
};

use super::{
    Access, HttpServer, Shared, api,
    body::at_most,
    conditions::TaggedJson,
    console,
    failure::{Answer, Failure},
    monitoring, openapi,
};
use crate::mcp::MESSAGE_BYTES;

/// Each answer has these unless it sets its own. With them, no browser runs a skill's file.
const SAFE_HEADERS: [(HeaderName, &str); 5] = [
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "private, no-cache"),
];

/// What a request must show to reach a route. Each level includes the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Needs {
    /// Probes come from load balancers, under any name.
    Nothing,
    KnownHost,
    AnyAccess,
    /// Only GET and HEAD are open to the read token.
    AccessForMethod,
}

pub(super) fn router(server: Shared) -> Router {
    let (api, mut description) = api::routes().merge(monitoring::metrics_route()).split_for_parts();
    let (probes, of_probes) = monitoring::probes().split_for_parts();
    let (queries, of_queries) = api::queries().split_for_parts();
    description.merge(of_probes);
    description.merge(of_queries);
    let description = TaggedJson::new(&openapi::complete(description));
    let api =
        api.route("/openapi.json", get(async move |request: Request| description.answer(request.headers())));

    let guarded = |routes: Router<Shared>, needs| {
        routes
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
            })
            .layer(from_fn_with_state((server.clone(), needs), guard))
    };
    let unknown =
        async || Failure::new(StatusCode::NOT_FOUND, "there is no such path; /openapi.json lists them");
    guarded(api.route("/api/{*unknown}", any(unknown)), Needs::AccessForMethod)
        .merge(guarded(queries.route("/mcp", mcp(&server)), Needs::AnyAccess))
        .merge(guarded(probes, Needs::Nothing))
        .merge(guarded(console::routes(), Needs::KnownHost))
        .with_state(server)
}

/// For a connection over the limit. A busy server is still alive, and must not be restarted for it.
pub(super) fn when_full(most: usize) -> Router {
    Router::new().route("/healthz", get(monitoring::health)).fallback(async move || {
        Failure::busy(format!("the server is at its limit of {most} connections; try again"))
    })
}

/// MCP only reads. Its body is received here, under the same bounds of time and memory as any other.
fn mcp(server: &Shared) -> MethodRouter<Shared> {
    let receive = async |State(server): State<Shared>, request: Request, next: Next| -> Answer {
        let (parts, body) = request.into_parts();
        let (body, _room) = server.receive(body, at_most(MESSAGE_BYTES as u64)).await?;
        Ok(next.run(Request::from_parts(parts, body.into())).await)
    };
    server
        .mcp
        .clone()
        .http_service(server.shutdown.clone())
        .layer(from_fn_with_state(server.clone(), receive))
}

async fn guard(State((server, needs)): State<(Shared, Needs)>, mut request: Request, next: Next) -> Response {
    let (started, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let mut response = match admit(&server, needs, &mut request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    headers.reserve(SAFE_HEADERS.len());
    for (name, value) in SAFE_HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    monitoring::record(route, response.status(), started.elapsed());
    response
}

fn admit(server: &HttpServer, needs: Needs, request: &mut Request) -> Answer<()> {
    if needs >= Needs::KnownHost {
        server.hosts.check(request)?;
    }
    if needs >= Needs::AnyAccess {
        let access = server.auth.access(request)?;
        if needs == Needs::AccessForMethod && access == Access::Read && !request.method().is_safe() {
            return Err(Failure::new(StatusCode::FORBIDDEN, "this token can only read"));
        }
        request.extensions_mut().insert(access);
    }
    Ok(())
}
