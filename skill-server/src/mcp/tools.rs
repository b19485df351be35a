//! The three tools, and the catalog for a client that knows nothing else of skills.

use std::time::Duration;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ListToolsResult, Tool, ToolAnnotations};
use serde_json::Value;
use skillstack_agent::{Catalog, Tools};
use skillstack_core::Snapshot;

use super::{McpServer, Reply, names, refuse};
use crate::indexing::wait_once;

/// With the text before it, this stays within the 2 KB at which some clients cut instructions off.
const BRIEF_CATALOG: Catalog = Catalog::with_budget(Some(1600));
/// After this long, a search makes do with the instructions that are indexed so far.
const WAIT_FOR_INDEX: Duration = Duration::from_secs(5);

/// Some clients show a model no tool until it searches for one, so these name the first skills too.
pub(super) fn instructions(skills: &Snapshot) -> String {
    format!(
        "This server holds skills: instructions and files for particular tasks. Before you start a task, see \
         whether one fits, and load it with read_skill. The description of read_skill has the current list, and \
         search_skills searches all of them.\n{}",
        BRIEF_CATALOG.render(skills)
    )
}

pub(super) fn list(server: &McpServer) -> ListToolsResult {
    let skills = server.stack.snapshot();
    let catalog = server.catalog.render(&skills);
    let tools = Tools::definitions().iter().map(|tool| {
        let description = match tool.name {
            // The advice comes first, because a client may cut the description short.
            "read_skill" if !catalog.is_empty() => {
                format!("{} If this list is cut off, call search_skills.\n{catalog}", tool.description)
            }
            _ => tool.description.to_owned(),
        };
        let schema = tool.parameters.as_object().cloned().unwrap_or_default();
        let hints =
            ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false);
        Tool::new(tool.name, description, schema).with_annotations(hints)
    });
    ListToolsResult::with_all_items(tools.collect())
}

pub(super) async fn call(server: &McpServer, tool: &str, mut arguments: JsonObject) -> Reply<CallToolResult> {
    let skills = server.stack.snapshot();
    if tool == "search_skills" {
        let (tools, owned) = (server.tools.clone(), skills.clone());
        wait_once(&skills, WAIT_FOR_INDEX, async move { tools.prepare(&owned).await }).await;
    }
    // A model may know a skill by the name that the extension gives it.
    if let Some(Value::String(name)) = arguments.get_mut("name")
        && let Some(skill) = names::find(&skills, name)
        && !skill.front_matter().disable_model_invocation()
    {
        *name = skill.name().to_owned();
    }
    let output = server.tools.call(&skills, tool, &arguments.into()).await;
    server.warn(&output.warnings);
    if !Tools::handles(tool) {
        return Err(refuse(output.text));
    }
    let content = vec![ContentBlock::text(output.text)];
    Ok(if output.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) })
}
