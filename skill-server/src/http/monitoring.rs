//! Probes and metrics.

use std::time::Duration;

use axum::{
    extract::{MatchedPath, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use metrics::{gauge, histogram};
use skillstack_core::{LayerState, SkillStack};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Shared,
    failure::{Answer, Failure},
};

pub(super) fn probes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(readiness))
}

pub(super) fn metrics_route() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_metrics))
}

/// Says that the process runs
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It runs", body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Says whether to send requests here
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, description = "It is ready", body = String)))]
async fn readiness(State(server): State<Shared>) -> Answer<&'static str> {
    if server.stack.is_ready() && !server.shutdown.is_cancelled() {
        return Ok("ok\n");
    }
    Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "a layer is too stale, or the server is stopping"))
}

/// Gives figures for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The text format", body = String)))]
async fn get_metrics(State(server): State<Shared>) -> Answer {
    let absent = || Failure::new(StatusCode::NOT_FOUND, "this server does not export metrics");
    let render = server.metrics.as_ref().ok_or_else(absent)?;
    set_gauges(&server.stack);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render()).into_response())
}

fn set_gauges(stack: &SkillStack) {
    let skills = stack.snapshot();
    gauge!("skillstack_skills").set(skills.len() as f64);
    gauge!("skillstack_problems").set(skills.problems().count() as f64);
    for layer in stack.health() {
        let labels = [("layer", layer.name)];
        gauge!("skillstack_layer_fresh", &labels).set(u8::from(layer.state == LayerState::Fresh));
        gauge!("skillstack_layer_skills", &labels).set(layer.skills as f64);
        if let Some(age) = layer.age {
            gauge!("skillstack_layer_age_seconds", &labels).set(age);
        }
    }
}

/// Labels are route patterns, never what a client sent, so that their number is bounded.
pub(super) fn record(route: Option<MatchedPath>, status: StatusCode, took: Duration) {
    let route = route.map(|route| route.as_str().to_owned()).unwrap_or_default();
    histogram!("skillstack_http_request_seconds", "route" => route, "status" => status.as_str().to_owned())
        .record(took);
}
