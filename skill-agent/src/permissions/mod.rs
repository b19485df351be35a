//! Checks tool calls against `allowed-tools`. Whatever is unclear is refused.

mod command;
mod path;

use std::{collections::HashSet, path::PathBuf};

use glob::Pattern;
use serde_json::Value;
use skillstack_core::FrontMatter;
use url::Url;

use crate::{Tools, tools::NAMES};

/// Matching recurses once for each wildcard.
const LONGEST_PATTERN: usize = 1024;
const PATH_TOOLS: [&str; 8] = ["Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep", "LS"];
const PATH_ARGUMENTS: [&str; 4] = ["file_path", "notebook_path", "path", "file"];
const COMMAND_ARGUMENTS: [&str; 2] = ["command", "cmd"];
const NAME_ARGUMENTS: [&str; 3] = ["url", "subagent_type", "skill"];

/// The tool calls that some skills permit: the union of the `allowed-tools` that they set.
///
/// If none of them sets a list, every call is permitted. The three [`Tools`] always are.
///
/// | Rule | Permits |
/// |---|---|
/// | `Read`, `Bash(*)` | every call of that tool, in any letter case |
/// | `mcp__github`, `mcp__github__*` | every tool of that MCP server |
/// | `Bash(git status)` | that command alone |
/// | `Bash(git status:*)`, `Bash(git status *)` | that command with any arguments, and nothing chained onto it |
/// | `Edit(docs/**)`, `Read(~/notes)`, `Read(//etc/hosts)` | paths, as in `.gitignore`, but none with `..` |
/// | `WebFetch(domain:example.com)` | HTTP addresses on that host |
#[derive(Debug, Clone, Default)]
pub struct Permissions {
    rules: Option<Vec<String>>,
    working_folder: Option<PathBuf>,
}

impl Permissions {
    /// What these skills permit together.
    pub fn of<'a>(skills: impl IntoIterator<Item = &'a FrontMatter>) -> Self {
        let mut permissions = Self::default();
        permissions.extend(skills);
        permissions
    }

    /// Sets the folder that relative paths and patterns start from; a relative one starts from the
    /// current folder. Without it, a relative pattern matches relative paths only.
    #[must_use]
    pub fn working_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { working_folder: std::path::absolute(folder.into()).ok(), ..self }
    }

    /// The rules, or `None` if nothing is restricted.
    pub fn rules(&self) -> Option<&[String]> {
        self.rules.as_deref()
    }

    /// Whether some call of this tool may be permitted, so that it is worth offering to the model.
    pub fn offers(&self, tool: &str) -> bool {
        self.any_rule(tool, |_| true)
    }

    /// Whether this call is permitted.
    ///
    /// `arguments` is the call's JSON object, parsed or not. A pattern must match each of these that it
    /// has, and it must have one: `command`, `cmd`, `file_path`, `notebook_path`, `path`, `file`,
    /// `url`, `subagent_type`, `skill`. If your tool calls it something else, pass it under one of
    /// these names, as in `json!({ "command": script })`.
    ///
    /// No disk is read, so resolve symbolic links in a path first.
    pub fn permits(&self, tool: &str, arguments: &Value) -> bool {
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        self.any_rule(tool, |pattern| pattern.is_none_or(|pattern| self.matches(tool, pattern, arguments)))
    }

    fn any_rule(&self, tool: &str, accepts: impl Fn(Option<&str>) -> bool) -> bool {
        let permits = |(name, pattern)| names_tool(name, tool) && accepts(pattern);
        Tools::handles(tool)
            || self.rules().is_none_or(|rules| rules.iter().map(|rule| parse(rule)).any(permits))
    }

    fn matches(&self, tool: &str, pattern: &str, arguments: &Value) -> bool {
        let is_shell = tool.eq_ignore_ascii_case("Bash");
        let is_path_tool = PATH_TOOLS.iter().any(|name| name.eq_ignore_ascii_case(tool));
        let matches = |subject: &str, is_path: bool| match pattern.strip_prefix("domain:") {
            Some(domain) => is_on_domain(domain, subject),
            None if is_path_tool || (is_path && !is_shell) => {
                path::matches(pattern, subject, self.working_folder.as_deref())
            }
            None => command::matches(pattern, subject, is_shell),
        };
        // This tool's second argument is a path too, which starts where the first ends.
        if tool.eq_ignore_ascii_case("Glob")
            && arguments["pattern"].as_str().is_some_and(path::may_leave_folder)
        {
            return false;
        }
        let others = if is_shell || is_path_tool { &[][..] } else { &NAME_ARGUMENTS };
        let paths = if is_shell { &[][..] } else { &PATH_ARGUMENTS };
        let keys = COMMAND_ARGUMENTS.iter().chain(paths).chain(others);
        let mut given = keys.filter(|key| !arguments[key].is_null()).peekable();
        given.peek().is_some()
            && given.all(|key| {
                arguments[key].as_str().is_some_and(|it| matches(it, PATH_ARGUMENTS.contains(key)))
            })
    }
}

/// Adds skills that were started later.
impl<'a> Extend<&'a FrontMatter> for Permissions {
    fn extend<T: IntoIterator<Item = &'a FrontMatter>>(&mut self, skills: T) {
        let mut known: HashSet<String> = self.rules.iter().flatten().cloned().collect();
        for list in skills.into_iter().filter_map(FrontMatter::allowed_tools) {
            let new = list.iter().filter(|&rule| known.insert(rule.clone()));
            self.rules.get_or_insert_default().extend(new.cloned());
        }
    }
}

/// Whether every tool in the skill's `allowed-tools` is among `available`, or it sets none.
///
/// `Bash(git:*)` needs `Bash`, and `mcp__github__*` needs one tool that it matches. The three
/// [`Tools`] count as available.
pub fn has_tools_for(skill: &FrontMatter, available: &[impl AsRef<str>]) -> bool {
    skill.allowed_tools().unwrap_or_default().iter().all(|rule| {
        let mut tools = available.iter().map(AsRef::as_ref).chain(NAMES);
        tools.any(|tool| tool == rule || names_tool(parse(rule).0, tool))
    })
}

/// A rule's tool, and its pattern unless that matches everything.
fn parse(rule: &str) -> (&str, Option<&str>) {
    match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((name, pattern)) => (name, Some(pattern.trim()).filter(|pattern| *pattern != "*")),
        None => (rule, None),
    }
}

fn names_tool(name: &str, tool: &str) -> bool {
    if name.contains('*') {
        return matches_wildcards(&name.to_ascii_lowercase(), &tool.to_ascii_lowercase());
    }
    let is_server = name.strip_prefix("mcp__").is_some_and(|server| !server.contains("__"));
    name.eq_ignore_ascii_case(tool)
        || (is_server && tool.strip_prefix(name).is_some_and(|it| it.starts_with("__")))
}

/// Only `*` is special, and it matches any text.
fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let mut glob = Pattern::escape(pattern).replace("[*]", "*");
    while glob.contains("**") {
        glob = glob.replace("**", "*");
    }
    pattern.len() <= LONGEST_PATTERN && Pattern::new(&glob).is_ok_and(|glob| glob.matches(text))
}

fn is_on_domain(domain: &str, address: &str) -> bool {
    // HTTP clients disagree on which host an address with these characters, or with a user, names.
    let is_plain = !address.contains(|it: char| it == '\\' || it.is_whitespace() || it.is_control());
    Url::parse(address).is_ok_and(|url| {
        is_plain
            && matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.host_str().is_some_and(|host| matches_wildcards(&domain.trim().to_lowercase(), host))
    })
}
