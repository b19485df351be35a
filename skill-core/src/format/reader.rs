//! Turns the fields of a header into a [`FrontMatter`], and decides what a fault costs.

use serde_json::{Map, Value};

use super::{
    FrontMatter, Unloadable, entries, excerpt,
    fence::Header,
    front_matter::{Json, Optional},
    invalid, is_control,
    keys::Known,
    lines, pasted,
    prose::{self, Comments},
    tools, trim,
    values::{self, Fault, Field},
};
use crate::{Error, Limits};

/// Far past the specification's 64, yet short enough for any list, prompt or URL.
const LONGEST_NAME: usize = 1024;

/// All that could be read from a header, and all that is wrong with it.
pub(super) struct Reading {
    /// Incomplete if there are problems.
    pub(super) front_matter: FrontMatter,
    /// Each of these costs the skill.
    pub(super) problems: Vec<Error>,
    pub(super) warnings: Vec<Error>,
}

impl Reading {
    /// Fails on the first problem.
    pub(super) fn loaded(self) -> Result<Self, Unloadable> {
        let Some(error) = self.problems.first().cloned() else { return Ok(self) };
        let name = self.front_matter.name();
        let is_claimed = !self.front_matter.is_named_by_folder() && !name.is_empty();
        Err(Unloadable { error, name: is_claimed.then(|| name.to_owned()) })
    }
}

pub(super) fn read(header: &Header<'_>, folder_name: Option<&str>, limits: &Limits) -> Reading {
    let text = entries::dedent(&header.text);
    let is_intact =
        (header.first_line..).zip(lines(&text)).try_for_each(|(line, text)| entries::check_line(line, text));
    match is_intact.and_then(|()| values::read(&text, header.first_line, limits)) {
        Ok(fields) => {
            let mut reader = Reader::default();
            fields.into_iter().for_each(|field| reader.add(field));
            reader.finish(&text, folder_name, header.first_line - 1)
        }
        Err(error) => {
            let name = claimed_name(&text).unwrap_or_default();
            let front_matter = FrontMatter::new(name, false, String::new(), Optional::default());
            Reading { front_matter, problems: vec![error], warnings: Vec::new() }
        }
    }
}

/// The name in a header that cannot be read as a whole, if it gives just one.
pub(super) fn claimed_name(header: &str) -> Option<String> {
    let header = entries::dedent(header);
    let entries = entries::split(&header, 1);
    let named = entries.iter().filter(|entry| entry.known == Some(Known::Name));
    let mut names =
        named.map(|entry| prose::read(entry.value.lines().next().unwrap_or(""), Comments::Spaced));
    let name = names.next()?;
    let is_readable = !name.is_empty()
        && !name.contains(char::REPLACEMENT_CHARACTER)
        && prose::block_scalar_lines(&name).is_none()
        && name_fault(&name).is_none();
    (is_readable && names.all(|other| other == name)).then_some(name)
}

fn name_fault(name: &str) -> Option<String> {
    if name.contains(is_control) {
        Some(format!("the name `{}` holds a line break or control character; remove it", excerpt(name)))
    } else if name.len() > LONGEST_NAME && name.chars().count() > LONGEST_NAME {
        Some(format!("the name is longer than {LONGEST_NAME} characters; shorten it"))
    } else {
        None
    }
}

#[derive(Default)]
struct Reader {
    /// For each known key that was met, its line and its value in one form: null if it has none.
    known: [Option<(usize, Value)>; Known::ALL.len()],
    others: Map<String, Value>,
    /// Whether a required key that seems to be missing may only be unreadable.
    hides_keys: bool,
    problems: Vec<Error>,
    warnings: Vec<Error>,
}

impl Reader {
    fn add(&mut self, Field { key, known, line, value, warning, .. }: Field<'_>) {
        self.warnings.extend(warning);
        if known.is_none()
            && let Some(meant) = entries::restriction_in(&key)
        {
            return self.problems.push(entries::misplaced(line, meant));
        }
        match (value, known) {
            (Ok(value), Some(known)) => match self.settle(known, line, value) {
                Ok(value) => self.set(known, line, value),
                Err(cause) => self.reject(&key, Some(known), line, &cause),
            },
            (Ok(value), None) => self.keep(&key, line, value),
            (Err(Fault::Syntax(cause)), _) => {
                let line = cause.line().unwrap_or(line);
                self.reject(&key, known, line, &format!("it is not valid YAML ({})", cause.message()));
            }
            (Err(Fault::Header(error)), _) => {
                self.hides_keys = true;
                self.problems.push(error);
            }
        }
    }

    /// Brings a value into the one form that its key has, or says why it has none.
    fn settle(&mut self, known: Known, line: usize, value: Value) -> Result<Value, String> {
        match (known, value) {
            (_, Value::Null) => Ok(Value::Null),
            (Known::AllowedTools, value) => {
                if value == "" {
                    let message = "`allowed-tools` is empty, so it allows no tool; write `[]` if that is \
                                   meant, or remove the key";
                    self.warnings.push(invalid(line, message));
                }
                tools::from_value(&value).map(Value::from)
            }
            (Known::Metadata, value @ Value::Object(_)) => Ok(value),
            (Known::Metadata, _) => Err("it is not a mapping".to_owned()),
            (_, Value::Array(_) | Value::Object(_)) => Err("it is a list or a mapping".to_owned()),
            (Known::DisableModelInvocation, value) => match text_of(value).to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "off" | "0" => Ok(false.into()),
                "" => Err("it is empty".to_owned()),
                other => Err(format!("`{}` is neither true nor false", excerpt(other))),
            },
            (_, value) => Ok(Some(text_of(value)).filter(|text| !text.is_empty()).into()),
        }
    }

    fn set(&mut self, known: Known, line: usize, value: Value) {
        match &mut self.known[known as usize] {
            Some((first, earlier)) if *earlier != value => {
                let message =
                    format!("`{}` has another value on line {first}; keep one of them", known.as_str());
                self.problems.push(invalid(line, message));
                if known == Known::Name {
                    *earlier = Value::Null;
                }
            }
            Some(_) => {}
            unset => *unset = Some((line, value)),
        }
    }

    fn keep(&mut self, key: &str, line: usize, value: Value) {
        let is_near = |known: &Known| {
            key.len().abs_diff(known.as_str().len()) <= 1
                && strsim::osa_distance(&key.to_ascii_lowercase().replace('_', "-"), known.as_str()) <= 1
        };
        if let Some(meant) = pasted::disguised(key) {
            let message =
                format!("`{}` has full-width or invisible characters; type it again", meant.as_str());
            self.hides_keys = true;
            self.problems.push(invalid(line, message));
        } else if let Some(meant) = Known::RESTRICTING.into_iter().find(is_near) {
            let message = format!("`{}` looks like `{}` misspelt; correct it", excerpt(key), meant.as_str());
            self.problems.push(invalid(line, message));
        }
        if self.others.insert(key.to_owned(), value).is_some() {
            let message =
                format!("`{}` is repeated, and its last value counts; keep one of them", excerpt(key));
            self.warnings.push(invalid(line, message));
        }
    }

    fn reject(&mut self, key: &str, known: Option<Known>, line: usize, cause: &str) {
        let key = excerpt(key);
        let remedy = match known {
            Some(Known::AllowedTools) => "write the tools as in `Read Bash(git:*)`, or as a list",
            Some(Known::DisableModelInvocation) => "write `true` or `false`",
            Some(Known::Metadata) => "write indented `key: \"value\"` lines below it",
            _ => "write it as text in quotes",
        };
        if known.is_some_and(|known| known.restricts() || known.is_required()) {
            self.hides_keys |= known.is_some_and(Known::is_required);
            self.problems.push(invalid(line, format!("`{key}` cannot be read: {cause}; {remedy}")));
        } else {
            self.warnings.push(invalid(line, format!("`{key}` is left out: {cause}; {remedy}")));
        }
    }

    fn take(&mut self, known: Known) -> Value {
        self.known[known as usize].as_mut().map(|(_, value)| value.take()).unwrap_or_default()
    }

    fn take_text(&mut self, known: Known) -> Option<String> {
        match self.take(known) {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    fn finish(mut self, text: &str, folder_name: Option<&str>, fence_line: usize) -> Reading {
        let [name_line, description_line] = [Known::Name, Known::Description]
            .map(|known| self.known[known as usize].as_ref().map_or(fence_line, |(line, _)| *line));

        let description = self.take_text(Known::Description).unwrap_or_default();
        if description.is_empty() && !self.hides_keys {
            let message =
                "there is no description; add `description:` with what the skill does and when to use it";
            self.problems.push(invalid(description_line, message));
        }
        let written = self.take_text(Known::Name).or_else(|| self.hides_keys.then(|| claimed_name(text))?);
        let is_named_by_folder = written.is_none();
        let mut name = written.unwrap_or_else(|| trim(folder_name.unwrap_or_default()).to_owned());
        if let Some(fault) = name_fault(&name) {
            self.problems.push(invalid(name_line, fault));
            name.clear();
        } else if name.is_empty() && self.problems.is_empty() {
            self.problems
                .push(invalid(name_line, "there is no name, and no folder to take one from; add `name:`"));
        }

        let optional = Optional {
            license: self.take_text(Known::License).map(Into::into),
            compatibility: self.take_text(Known::Compatibility).map(Into::into),
            context: self.take_text(Known::Context).map(Into::into),
            agent: self.take_text(Known::Agent).map(Into::into),
            model: self.take_text(Known::Model).map(Into::into),
            allowed_tools: serde_json::from_value(self.take(Known::AllowedTools)).unwrap_or_default(),
            disable_model_invocation: self.take(Known::DisableModelInvocation).as_bool(),
            metadata: self.take(Known::Metadata).as_object().map(Json::new),
            others: (!self.others.is_empty()).then(|| Json::new(&self.others)),
        };
        let front_matter = FrontMatter::new(name, is_named_by_folder, description, optional);
        Reading { front_matter, problems: self.problems, warnings: self.warnings }
    }
}

/// A scalar as trimmed text.
fn text_of(scalar: Value) -> String {
    match scalar {
        Value::String(text) if trim(&text).len() == text.len() => text,
        Value::String(text) => trim(&text).to_owned(),
        other => other.to_string(),
    }
}
