//! The Streamable HTTP transport, with no state, so that any replica answers any request.
//!
//! The library's sessions would send every result as a server-sent event, and the Python SDK refuses
//! one over 1 MiB. So results are JSON, and the stream of notifications is served here.

use std::sync::Arc;

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header::ALLOW},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
    routing::{self, MethodRouter},
};
use futures_util::{StreamExt, stream};
use rmcp::{
    model::{ProtocolVersion, ServerJsonRpcMessage},
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use tokio_util::sync::CancellationToken;

use super::{MESSAGE_BYTES, McpServer, changes::Changes, connection::Connection};

impl McpServer {
    /// The Streamable HTTP transport, as a tower service. Its streams end once `shutdown` is cancelled.
    ///
    /// It checks no token, `Host` or `Origin`: the router puts it behind those checks.
    pub(crate) fn http_service<S: Clone + Send + Sync + 'static>(
        self,
        shutdown: CancellationToken,
    ) -> MethodRouter<S> {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_max_request_body_bytes(MESSAGE_BYTES)
            .with_json_response(true);
        let (server, closed) = (self.clone(), shutdown.clone());
        let connect = move || Ok(Connection::new(server.clone(), closed.clone()));
        let service = StreamableHttpService::new(connect, Arc::new(NeverSessionManager::default()), config);

        let answer = move |request: Request| async move {
            // Only revision 2026-07-28 has the second header.
            let is_initialize =
                ["mcp-session-id", "mcp-method"].iter().all(|it| !request.headers().contains_key(*it));
            let mut response = service.handle(request).await;
            if is_initialize {
                // Some clients open the stream of notifications only if they are given a session.
                response.headers_mut().insert("mcp-session-id", HeaderValue::from_static("stateless"));
            }
            response
        };
        let notify = move |request: HeaderMap| async move {
            if let Some(refusal) = refuse_stream(&request) {
                return refusal;
            }
            let batches = stream::unfold(Changes::new(&self), |mut changes| async move {
                Some((stream::iter(changes.next().await?), changes))
            });
            let events = batches
                .flatten()
                .map(|it| Event::default().json_data(ServerJsonRpcMessage::notification(it)));
            let events = Sse::new(events.take_until(shutdown.cancelled_owned()));
            ([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::default())).into_response()
        };
        routing::post(answer).get(notify)
    }
}

/// Only the revisions before 2026-07-28 have the stream at GET, and the oldest send no version.
fn refuse_stream(request: &HeaderMap) -> Option<Response> {
    let given = request.get("mcp-protocol-version")?;
    match ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str).find(|known| given == known) {
        None => Some((StatusCode::BAD_REQUEST, "this MCP-Protocol-Version is not supported").into_response()),
        Some(version) if version < ProtocolVersion::V_2026_07_28.as_str() => None,
        Some(_) => {
            let advice = "in this revision, post subscriptions/listen";
            Some((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], advice).into_response())
        }
    }
}
