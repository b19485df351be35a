//! `mcp`.

use std::io::{self, IsTerminal};

use skillstack::agent::{ActivationOptions, Catalog, Tools};
use skillstack_server::mcp::McpServer;

use crate::{Failure, Outcome, args::Options, layers, output};

#[derive(clap::Args)]
pub struct Mcp {
    /// The most characters of the catalog in the description of read_skill [default: 32000]
    #[arg(long, value_name = "CHARS|none", value_parser = super::catalog::parse_budget)]
    budget: Option<Catalog>,
    /// Name each skill's folder to the model, so that it can run the skill's scripts
    #[arg(long)]
    folder: bool,
}

impl Mcp {
    pub async fn run(self, options: &Options) -> Outcome {
        let stack = layers::open_for_serving(options).await?;
        if io::stdin().is_terminal() {
            output::note("this command is for an MCP client to start, and speaks JSON-RPC; Ctrl-C stops");
        }
        let activation = ActivationOptions::new().folder(self.folder);
        let server = McpServer::new(stack)
            .catalog(self.budget.unwrap_or_default())
            .tools(Tools::new().activation(activation))
            .activation(activation)
            .on_warning(|warning| output::warn(warning));
        server.serve_stdio().await.map_err(Failure::new)
    }
}
