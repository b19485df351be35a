//! The three tools through which a model reaches skills, and their dispatcher.

mod definitions;
mod pages;

use std::sync::Arc;

pub(crate) use definitions::NAMES;
pub use definitions::ToolDefinition;
use definitions::{DEFINITIONS, MOST_RESULTS, READ_SKILL, READ_SKILL_FILE, SEARCH_SKILLS};
use serde_json::Value;
use skillstack_core::{Error, ErrorKind, Skill, SkillInfo, Snapshot};

use crate::{
    Activation, ActivationOptions, Bm25, Query, Selector,
    activation::push_file,
    catalog::{self, LONGEST_DESCRIPTION, shorten},
    markup::{as_text, attribute, push_verbatim, unescape},
};

/// Answers a model's calls of `read_skill`, `read_skill_file` and `search_skills`. Cheap to clone.
///
/// They reach only the skills of the snapshot that a call is given, and to them a skill with
/// `disable-model-invocation` does not exist.
#[derive(Debug, Clone)]
#[must_use]
pub struct Tools {
    selector: Arc<dyn Selector>,
    activation: ActivationOptions,
    page_size: usize,
    available_tools: Option<Arc<[String]>>,
}

/// The answer to a tool call.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The text for the model.
    pub text: String,
    /// Whether the call failed. The text then says how to correct it.
    pub is_error: bool,
    /// The skill that `read_skill` started. Honour its `context`, `agent`, `model` and permissions.
    pub activation: Option<Activation>,
    /// What the host should log. It can name layers, paths and servers, so the model is not shown it.
    pub warnings: Vec<Error>,
}

/// A failed call is an output too.
type Answer<T = ToolOutput> = Result<T, Box<ToolOutput>>;

impl Default for Tools {
    fn default() -> Self {
        Self::new()
    }
}

impl Tools {
    /// Tools that search with [`Bm25`] and answer in pages of 60,000 bytes.
    pub fn new() -> Self {
        Self {
            selector: Arc::new(Bm25),
            activation: ActivationOptions::new(),
            page_size: 60_000,
            available_tools: None,
        }
    }

    /// Sets what `search_skills` ranks with.
    pub fn selector(self, selector: Arc<dyn Selector>) -> Self {
        Self { selector, ..self }
    }

    /// Sets what `read_skill` adds to a skill's instructions.
    pub fn activation(self, activation: ActivationOptions) -> Self {
        Self { activation, ..self }
    }

    /// Sets the bytes of text in one page, which are at least 1,000.
    pub fn page_size(self, bytes: usize) -> Self {
        Self { page_size: bytes.max(1000), ..self }
    }

    /// Has `search_skills` find only the skills that [these tools suffice for](crate::has_tools_for).
    pub fn available_tools(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { available_tools: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// The three definitions. They do not depend on the skills, so prompt caches keep hitting.
    pub fn definitions() -> &'static [ToolDefinition] {
        &*DEFINITIONS
    }

    /// Whether `tool` is one of the three.
    pub fn handles(tool: &str) -> bool {
        NAMES.contains(&tool)
    }

    /// Waits until the selector is [prepared](Selector::prepare) for these skills.
    pub async fn prepare(&self, skills: &Snapshot) {
        self.selector.prepare(skills).await;
    }

    /// Answers one call. `arguments` is a JSON object, or a string that holds one, as OpenAI sends it.
    pub async fn call(&self, skills: &Snapshot, tool: &str, arguments: &Value) -> ToolOutput {
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        let answer = match tool {
            _ if !Self::handles(tool) => Err(refuse(format!(
                "There is no tool {}. The skill tools are {}.",
                quote(tool),
                NAMES.join(", ")
            ))),
            _ if !arguments.is_object() => Err(refuse("The arguments must be one valid JSON object.")),
            READ_SKILL => self.read_skill(skills, arguments).await,
            READ_SKILL_FILE => self.read_skill_file(skills, arguments).await,
            _ => self.search_skills(skills, arguments).await,
        };
        answer.unwrap_or_else(|refusal| *refusal)
    }

    async fn read_skill(&self, skills: &Snapshot, arguments: &Value) -> Answer {
        let (name, page) = (text_argument(arguments, "name")?, count_argument(arguments, "page")?);
        let activation =
            Activation::of(vec![load(skills, name).await?], self.activation).await.map_err(fail)?;
        let (text, note) = pages::page(activation.prompt(), self.page_size, page).map_err(refuse)?;
        let (text, warnings) = ([text, &note].concat(), activation.warnings().to_vec());
        Ok(ToolOutput { text, is_error: false, activation: Some(activation), warnings })
    }

    async fn read_skill_file(&self, skills: &Snapshot, arguments: &Value) -> Answer {
        let (name, path) = (text_argument(arguments, "name")?, text_argument(arguments, "path")?);
        let page = count_argument(arguments, "page")?;
        let skill = load(skills, name).await?;
        let decoded = unescape(path);
        let is_listed = |path: &str| skill.files().iter().any(|file| file.path.as_str() == path);
        let path = if is_listed(path) { path } else { decoded.trim() };
        let bytes = match skill.read(path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return self.list_folder(&skill, path, page),
            read => read.map_err(fail)?,
        };
        let (size, page_size, path) = (bytes.len(), self.page_size, path.to_owned());
        // A file can be 10 MiB.
        let cut_page = move || {
            let Some(text) = as_text(&bytes) else {
                let cause = "is binary, or is text in another encoding than UTF-8";
                return Err(refuse(format!(
                    "{} ({size} bytes) {cause}, so it cannot be shown.",
                    quote(&path)
                )));
            };
            let mut escaped = String::with_capacity(text.len() + 1);
            push_verbatim(&mut escaped, &text);
            let (text, note) = pages::page(&escaped, page_size, page).map_err(refuse)?;
            let mut out = format!("<skill_file path=\"{}\" bytes=\"{size}\">\n", attribute(&path));
            // Once more, as the cut can leave one of our tags of a longer word.
            push_verbatim(&mut out, text);
            Ok(answer(out + "</skill_file>\n" + &note))
        };
        blocking::unblock(cut_page).await
    }

    fn list_folder(&self, skill: &Skill, path: &str, page: Option<usize>) -> Answer {
        let folder = format!("{}/", path.trim_end_matches('/'));
        let folder = folder.strip_prefix("./").unwrap_or(&folder);
        let mut list = String::new();
        for file in skill.files().iter().filter(|file| file.path.as_str().starts_with(folder)) {
            push_file(&mut list, file, None);
        }
        if list.is_empty() {
            return Err(no_such_file(skill, path));
        }
        let (list, note) = pages::page(&list, self.page_size, page).map_err(refuse)?;
        Ok(answer(format!("<skill_files>\n{list}</skill_files>\n{note}")))
    }

    async fn search_skills(&self, skills: &Snapshot, arguments: &Value) -> Answer {
        let limit = count_argument(arguments, "limit")?.unwrap_or(Query::DEFAULT_TOP_K).min(MOST_RESULTS);
        let mut query = Query::new(text_argument(arguments, "query")?).top_k(limit);
        if let Some(tools) = &self.available_tools {
            query = query.available_tools(tools.iter());
        }
        let selection = self.selector.select(skills, &query).await.map_err(fail)?;
        // The selector may be the host's own, so what it found is looked up again.
        let found = selection.names().filter_map(|name| skills.get(name));
        let found: Vec<SkillInfo> =
            found.filter(|skill| query.admits(skill.front_matter())).take(limit).collect();
        let text = match found[..] {
            [] => {
                "No skill matches. Try other words or another language, or go on without a skill.".to_owned()
            }
            _ => catalog::write(&found, LONGEST_DESCRIPTION, ""),
        };
        Ok(ToolOutput { warnings: selection.warnings, ..answer(text) })
    }
}

async fn load(skills: &Snapshot, name: &str) -> Answer<Skill> {
    let visible =
        |name: &str| skills.get(name).filter(|skill| !skill.front_matter().disable_model_invocation());
    if let Some(listed) = visible(name).or_else(|| visible(&unescape(name))) {
        let skill = listed.load().await.map_err(fail)?;
        // A folder may have been edited since the snapshot.
        if !skill.front_matter().disable_model_invocation() {
            return Ok(skill);
        }
    }
    let hidden = skills.iter().filter(|skill| skill.front_matter().disable_model_invocation());
    let visible = skills.except(hidden.map(SkillInfo::name).collect::<Vec<_>>());
    let near: Vec<_> = visible.similar(name).into_iter().map(SkillInfo::candidate).collect();
    let near = Skill::load_many(near).await.into_iter().flatten();
    let near = near.filter(|skill| !skill.front_matter().disable_model_invocation());
    let near: Vec<String> = near.map(|skill| quote(skill.name())).collect();
    let hint = match near[..] {
        [] => format!("Call {SEARCH_SKILLS} to find one."),
        _ => format!("Did you mean {}?", near.join(" or ")),
    };
    Err(refuse(format!("There is no skill named {}. {hint}", quote(name))))
}

fn no_such_file(skill: &Skill, path: &str) -> Box<ToolOutput> {
    let file_name =
        |path: &str| shorten(path.rsplit(['/', '\\']).next().unwrap_or(path), 128).0.to_lowercase();
    let wanted = file_name(path);
    let paths = skill.files().iter().map(|file| file.path.as_str());
    let mut near: Vec<_> =
        paths.map(|path| (strsim::jaro_winkler(&wanted, &file_name(path)), path)).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near: Vec<String> = near.iter().take(5).map(|(_, path)| quote(path)).collect();
    let hint = match near[..] {
        [] => "It has no files but SKILL.md.".to_owned(),
        _ => format!("Paths are relative to the skill, and the nearest are {}.", near.join(", ")),
    };
    refuse(format!("The skill {} has no file {}. {hint}", quote(skill.name()), quote(path)))
}

fn text_argument<'a>(arguments: &'a Value, key: &str) -> Answer<&'a str> {
    let text = arguments[key].as_str().filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| {
        refuse(format!("The argument \"{key}\" is required, and must be a string that is not empty."))
    })
}

/// Models also send numbers as strings or as `2.0`, and null for an argument that they leave out.
fn count_argument(arguments: &Value, key: &str) -> Answer<Option<usize>> {
    let value = &arguments[key];
    match value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()) {
        Some(count) if count >= 1.0 && count.fract() == 0.0 => Ok(Some(count as usize)),
        _ if value.is_null() => Ok(None),
        _ => Err(refuse(format!("The argument \"{key}\" must be a whole number, from 1."))),
    }
}

fn quote(text: &str) -> String {
    let (text, mark) = shorten(text, 200);
    format!("\"{}{mark}\"", attribute(text))
}

fn answer(text: String) -> ToolOutput {
    ToolOutput { text, ..ToolOutput::default() }
}

fn refuse(text: impl Into<String>) -> Box<ToolOutput> {
    Box::new(ToolOutput { is_error: true, ..answer(text.into()) })
}

fn fail(error: Error) -> Box<ToolOutput> {
    let text = match error.kind() {
        ErrorKind::Changed | ErrorKind::NotFound => {
            "The skill has just been changed or removed. Try once more."
        }
        ErrorKind::TooLarge => "That is too large to be read.",
        ErrorKind::Invalid | ErrorKind::Damaged => {
            "The skill is damaged and cannot be read. Go on without it."
        }
        _ => "The skills' source is not available now. Try again later, or go on without it.",
    };
    Box::new(ToolOutput { warnings: vec![error], ..*refuse(text) })
}
