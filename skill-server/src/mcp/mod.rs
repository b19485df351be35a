//! Serves a stack to MCP clients: as three tools, as prompts, and through the Skills extension.
//!
//! ```no_run
//! # async fn run(stack: skillstack_core::SkillStack) -> std::io::Result<()> {
//! skillstack_server::mcp::McpServer::new(stack).serve_stdio().await
//! # }
//! ```

mod changes;
mod conform;
mod connection;
mod entries;
#[cfg(feature = "http")]
mod http;
mod names;
mod pages;
mod prompts;
mod resources;
mod tools;

use std::{fmt, io, sync::Arc};

use connection::Connection;
use rmcp::{ErrorData, ServiceExt, service::ServerInitializeError, transport::async_rw::AsyncRwTransport};
use skillstack_agent::{ActivationOptions, Catalog, Tools};
use skillstack_core::{Error, ErrorKind, SkillStack};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::{io::InspectReader, sync::CancellationToken};

/// No request here needs more, and the library can take 350 times a message's size to parse it.
pub(crate) const MESSAGE_BYTES: usize = 256 << 10;
const LONGEST_REFUSAL: usize = 2000;

/// An MCP server for the `initialize` handshake and for `server/discover`. Cheap to clone.
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    stack: SkillStack,
    catalog: Catalog,
    tools: Tools,
    activation: ActivationOptions,
    on_warning: Arc<dyn Fn(&Error) + Send + Sync>,
    entries: Arc<entries::Entries>,
}

impl McpServer {
    /// A server of this stack's skills, which tells its clients when they change.
    pub fn new(stack: SkillStack) -> Self {
        Self {
            stack,
            catalog: Catalog::new(),
            tools: Tools::new(),
            activation: ActivationOptions::new(),
            on_warning: Arc::new(|warning| tracing::warn!("{warning}")),
            entries: Arc::default(),
        }
    }

    /// Sets the catalog in the description of `read_skill`.
    pub fn catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// Sets what answers the three tools.
    pub fn tools(self, tools: Tools) -> Self {
        Self { tools, ..self }
    }

    /// Sets what a prompt adds to a skill's instructions. For `read_skill`, see [`Tools::activation`].
    pub fn activation(self, activation: ActivationOptions) -> Self {
        Self { activation, ..self }
    }

    /// Sets who hears of what no client is told, such as why a skill is left out of `skills/list`.
    /// The default is `tracing`.
    pub fn on_warning(self, on_warning: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self { on_warning: Arc::new(on_warning), ..self }
    }

    /// Serves the client on stdin and stdout until stdin closes. Nothing else may write to stdout.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        self.serve(input, output).await
    }

    /// Serves one client, with one message on each line, until `input` ends.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        // The requests in flight are answered before the end, so a subscription must end by itself.
        let closed = CancellationToken::new();
        let connection = Connection::new(self, closed.clone());
        let input = InspectReader::new(input, move |bytes| {
            if bytes.is_empty() {
                closed.cancel();
            }
        });
        let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MESSAGE_BYTES);
        match connection.serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    fn warn(&self, warnings: &[Error]) {
        warnings.iter().for_each(&*self.on_warning);
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("stack", &self.stack).finish_non_exhaustive()
    }
}

/// A result, or a JSON-RPC error.
type Reply<T> = Result<T, ErrorData>;

/// The message may quote a name or a URI of any length.
fn refuse(message: impl AsRef<str>) -> ErrorData {
    ErrorData::invalid_params(conform::shorten(message.as_ref(), LONGEST_REFUSAL), None)
}

fn fail(error: Error) -> ErrorData {
    match error.kind() {
        ErrorKind::NotFound => refuse(error.to_string()),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}
