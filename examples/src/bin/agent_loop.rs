//! A complete agent loop for any OpenAI-compatible endpoint: catalog, `read_skill`, `read_skill_file`,
//! answer. It enforces `allowed-tools`, and honours `context`, `agent` and `model`.
//!
//! ```sh
//! export OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_MODEL=qwen3 # and OPENAI_API_KEY, if it needs one
//! cargo run -p skillstack-examples --features agent-loop --bin agent_loop -- "把 notes.txt 整理成会议纪要"
//! ```
//!
//! The model can read files below the current folder, and create new ones there. The tests run this
//! against a scripted endpoint, not a real model.

use std::{env, error::Error, path::Path, time::Duration};

use serde_json::{Value, json};
use skillstack::{
    ContextMode, FilePath, FsRepository, Skill, SkillStack, Snapshot,
    agent::{Activation, Catalog, Permissions, ToolDefinition, Tools},
};
use tokio::{fs, io::AsyncWriteExt};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SKILLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/agent-skills");
const MOST_TURNS: usize = 20;

#[tokio::main]
async fn main() -> Result<()> {
    let variable = |name| env::var(name).map_err(|_| format!("set the variable {name}"));
    let task = env::args().nth(1).ok_or("give the task as an argument")?;
    let stack = SkillStack::builder().layer("agent", FsRepository::new(SKILLS)).open().await?;
    let agent = Agent {
        http: reqwest::Client::builder().timeout(Duration::from_secs(600)).build()?,
        url: format!("{}/chat/completions", variable("OPENAI_BASE_URL")?.trim_end_matches('/')),
        skills: stack.snapshot(),
        task,
    };
    let system = format!("You are a helpful assistant.\n{}", Catalog::new().render(&agent.skills));
    let conversation = Conversation {
        model: variable("OPENAI_MODEL")?,
        messages: vec![message("system", &system), message("user", &agent.task)],
        permissions: Permissions::default(),
        is_subagent: false,
    };
    println!("{}", agent.run(conversation).await?);
    Ok(())
}

struct Agent {
    http: reqwest::Client,
    url: String,
    skills: Snapshot,
    task: String,
}

#[derive(Clone)]
struct Conversation {
    model: String,
    messages: Vec<Value>,
    permissions: Permissions,
    is_subagent: bool,
}

impl Conversation {
    /// From now on the skill's `allowed-tools` and `model` hold.
    fn adopt(&mut self, skill: &Activation) {
        self.permissions.extend(skill.skills().iter().map(Skill::front_matter));
        // What a skill calls a model is the host's to map.
        match skill.model() {
            None | Some("inherit") => {}
            Some("small") => self.model = env::var("OPENAI_SMALL_MODEL").unwrap_or(self.model.clone()),
            Some(model) => self.model = model.to_owned(),
        }
    }
}

impl Agent {
    /// Lets the model call tools until it answers.
    async fn run(&self, mut conversation: Conversation) -> Result<String> {
        for _ in 0..MOST_TURNS {
            let reply = self.ask(&conversation).await?;
            let Some(calls) = reply["tool_calls"].as_array().filter(|calls| !calls.is_empty()) else {
                return Ok(reply["content"].as_str().unwrap_or_default().to_owned());
            };
            let mut results = Vec::new();
            for call in calls {
                let content = self.call(&mut conversation, &call["function"]).await?;
                results.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": content }));
            }
            conversation.messages.push(reply);
            conversation.messages.extend(results);
        }
        Err(format!("the model has not answered in {MOST_TURNS} turns").into())
    }

    async fn ask(&self, Conversation { model, messages, permissions, .. }: &Conversation) -> Result<Value> {
        let mut tools: Vec<Value> = Tools::definitions().iter().map(ToolDefinition::to_openai).collect();
        tools.extend(file_tools().filter(|(name, _)| permissions.offers(name)).map(|(_, tool)| tool));
        let mut request =
            self.http.post(&self.url).json(&json!({ "model": model, "messages": messages, "tools": tools }));
        if let Ok(key) = env::var("OPENAI_API_KEY") {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.and_then(reqwest::Response::error_for_status);
        let body: Value = response.map_err(reqwest::Error::without_url)?.json().await?;
        Ok(body.pointer("/choices/0/message").ok_or("the endpoint's answer holds no message")?.clone())
    }

    /// Answers one tool call. A refusal is an answer too, so that the model can correct itself.
    async fn call(&self, conversation: &mut Conversation, function: &Value) -> Result<String> {
        let tool = function["name"].as_str().unwrap_or_default();
        let arguments = function["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments: Value = arguments.unwrap_or_default();
        eprintln!("{}: {} {arguments}", conversation.model, function["name"]);

        // A model can call a tool that it was not offered, and a pattern holds for some arguments only.
        if !conversation.permissions.permits(tool, &arguments) {
            let rules = conversation.permissions.rules().unwrap_or_default().join(", ");
            return Ok(format!("Refused: the active skills allow only: {rules}"));
        }
        if !Tools::handles(tool) {
            return Ok(use_file(tool, &arguments).await.unwrap_or_else(|error| format!("Failed: {error}")));
        }
        let output = Tools::new().call(&self.skills, tool, &arguments).await;
        output.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        match &output.activation {
            Some(skill) if skill.context() != ContextMode::Inline && !conversation.is_subagent => {
                return Box::pin(self.run(self.fork(conversation, skill))).await;
            }
            Some(skill) => conversation.adopt(skill),
            None => {}
        }
        Ok(output.text)
    }

    /// A subagent's conversation. Only its answer comes back, and its limits end with it.
    fn fork(&self, parent: &Conversation, skill: &Activation) -> Conversation {
        let role = match skill.agent() {
            Some("reviewer") => "You are a strict reviewer. Report what you find, and fix nothing.",
            _ => "You are a subagent. Do what the skill says, and report the result.",
        };
        let mut messages = vec![message("system", &format!("{role}\n{}", skill.prompt()))];
        match skill.context() {
            ContextMode::ForkWithContext => messages.extend_from_slice(&parent.messages[1..]),
            _ => messages.push(message("user", &self.task)),
        }
        let mut subagent = Conversation { messages, is_subagent: true, ..parent.clone() };
        subagent.adopt(skill);
        subagent
    }
}

fn message(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

/// The host's own tools, each with its name.
fn file_tools() -> impl Iterator<Item = (&'static str, Value)> {
    let tool = |name, description, keys: &[&str]| {
        let properties: Value = keys.iter().map(|key| (*key, json!({ "type": "string" }))).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": keys });
        let function = json!({ "name": name, "description": description, "parameters": parameters });
        (name, json!({ "type": "function", "function": function }))
    };
    let read = tool("Read", "Reads one of the user's text files, by its relative path.", &["file_path"]);
    [read, tool("Write", "Creates a new text file, at a relative path.", &["file_path", "content"])]
        .into_iter()
}

async fn use_file(tool: &str, arguments: &Value) -> Result<String> {
    let text = |key: &str| arguments[key].as_str().ok_or(format!("the argument `{key}` is missing"));
    // This refuses absolute paths, `..`, and files such as `.env`.
    let path = FilePath::new(text("file_path")?)?.under(Path::new("."))?;
    // A link could lead out of the folder, or out of what `allowed-tools` permits.
    for step in path.ancestors() {
        if fs::symlink_metadata(step).await.is_ok_and(|it| it.is_symlink()) {
            return Err(format!("{} is a link, and links are not followed", step.display()).into());
        }
    }
    match tool {
        "Read" => Ok(fs::read_to_string(path).await?),
        "Write" => {
            let content = text("content")?;
            fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
            let mut file = fs::File::create_new(path).await?;
            file.write_all(content.as_bytes()).await?;
            file.flush().await?;
            Ok("Written.".to_owned())
        }
        _ => Err(format!("there is no tool `{tool}`").into()),
    }
}
