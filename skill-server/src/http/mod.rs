//! The HTTP API, MCP over HTTP and the web console, as a server or as a router for a host to mount.
//!
//! ```no_run
//! use skillstack_server::http::{Auth, HttpServer, Token};
//!
//! # async fn run(stack: skillstack_core::SkillStack) -> Result<(), Box<dyn std::error::Error>> {
//! let auth = Auth::Tokens { write: Some(Token::new(&std::env::var("TOKEN")?)?), read: None };
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:7070").await?;
//! HttpServer::new(stack, auth).serve(listener, std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod api;
mod auth;
mod body;
mod conditions;
mod connections;
mod console;
mod failure;
mod hosts;
mod monitoring;
mod openapi;
mod outgoing;
mod routes;

use std::{fmt, sync::Arc, time::Duration};

pub use auth::{Access, Auth, Token};
use axum::Router;
use skillstack_core::SkillStack;
use tokio::{net::TcpListener, sync::Mutex};
pub use tokio_util::sync::CancellationToken;

use crate::mcp::McpServer;

/// Serves a stack. It keeps no state of its own, so any number can serve one source.
#[must_use]
pub struct HttpServer {
    stack: SkillStack,
    auth: Auth,
    mcp: McpServer,
    hosts: hosts::Hosts,
    client_timeout: Duration,
    max_connections: usize,
    metrics: Option<Box<dyn Fn() -> String + Send + Sync>>,
    shutdown: CancellationToken,
    details: api::Details,
    body_room: body::Room,
    answer_room: outgoing::Room,
    importing: Arc<Mutex<()>>,
}

/// What the handlers share.
type Shared = Arc<HttpServer>;

impl HttpServer {
    /// A server that answers to `localhost` and to IP addresses.
    pub fn new(stack: SkillStack, auth: Auth) -> Self {
        Self {
            mcp: McpServer::new(stack.clone()),
            stack,
            auth,
            hosts: hosts::Hosts::default(),
            client_timeout: Duration::from_secs(30),
            max_connections: 800,
            metrics: None,
            shutdown: CancellationToken::new(),
            details: api::Details::default(),
            body_room: body::Room::default(),
            answer_room: outgoing::Room::default(),
            importing: Arc::default(),
        }
    }

    /// Also answers to this name, and takes requests from pages under it. Fails unless it is `NAME`
    /// or `NAME:PORT`.
    pub fn allow_host(mut self, host: &str) -> skillstack_core::Result<Self> {
        self.hosts.allow(host)?;
        Ok(self)
    }

    /// How long a client may take over its headers, or stall while it sends or receives: 30 s.
    pub fn client_timeout(self, client_timeout: Duration) -> Self {
        Self { client_timeout, ..self }
    }

    /// How many connections [`serve`](Self::serve) holds at once: 800, which leaves the sources some of
    /// the usual 1,024 open files. A further one is answered with 503.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// Serves `/metrics` with this function, which renders the process's `metrics` recorder for Prometheus.
    pub fn metrics(self, render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { metrics: Some(Box::new(render)), ..self }
    }

    /// Serves `/mcp` with this in place of a server with the default settings.
    pub fn mcp(self, mcp: McpServer) -> Self {
        Self { mcp, ..self }
    }

    /// Ends event streams once this is cancelled, so that they do not hold up a host's graceful shutdown.
    pub fn shutdown_token(self, shutdown: CancellationToken) -> Self {
        Self { shutdown, ..self }
    }

    /// All routes, to nest under any prefix.
    pub fn router(self) -> Router {
        routes::router(Arc::new(self))
    }

    /// Serves until `shutdown` completes, and then gives requests in flight 20 s to finish.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        connections::serve(self, listener, shutdown).await;
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpServer")
            .field("stack", &self.stack)
            .field("auth", &self.auth)
            .finish_non_exhaustive()
    }
}
