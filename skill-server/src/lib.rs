//! Serves a skill stack over MCP and HTTP, with a web console.

#[cfg(feature = "http")]
pub mod http;
pub mod json;
#[cfg(feature = "mcp")]
pub mod mcp;

#[cfg(any(feature = "http", feature = "mcp"))]
mod indexing;
