//! Compares the lenient reading of a SKILL.md with what a plain YAML reader makes of it.

use std::collections::{HashMap, HashSet};

use encoding_rs::Encoding;
use serde_json::{Map, Value};

use super::{
    FrontMatter,
    entries::{self, Entry},
    excerpt,
    fence::{self, Header},
    invalid,
    keys::Known,
    pasted,
    reader::{self, Reading},
    tools, trim,
    yaml::Yaml,
};
use crate::{Error, ErrorKind, Limits, Result};

/// The front matter exactly as a YAML library reads it, if that means what it means to skillstack.
///
/// Fails for a SKILL.md that only loads leniently, or that leaves its name to its folder. Give other
/// programs [`Document::to_markdown`](super::Document::to_markdown) in place of such a file.
/// A skill in which [`validate`](super::validate) finds no error always passes.
pub fn strict_front_matter(skill_md: &[u8]) -> Result<Map<String, Value>> {
    let limits = Limits::default();
    let header = fence::find_header(skill_md, &limits).map_err(|it| it.error)?;
    let reading = reader::read(&header, None, &limits).loaded().map_err(|it| it.error)?;
    let Strict { keys, departures, .. } = Strict::read(skill_md, &header, &reading, &limits);
    departures.into_iter().next().map_or(Ok(keys), Err)
}

pub(super) struct Strict {
    /// The keys that YAML can read, as it reads them.
    pub(super) keys: Map<String, Value>,
    /// Each place where a strict reader fails or reads something else.
    pub(super) departures: Vec<Error>,
    /// The line of each key, by its usual spelling.
    lines: HashMap<String, usize>,
    fence_line: usize,
}

impl Strict {
    pub(super) fn read(file: &[u8], header: &Header<'_>, reading: &Reading, limits: &Limits) -> Self {
        let text = entries::dedent(&header.text);
        let entries = entries::split(&text, header.first_line);
        let lines =
            entries.iter().rev().filter_map(|entry| Some((usual_spelling(entry.key?).into(), entry.line)));
        let mut strict = Self {
            keys: Map::new(),
            departures: check_frame(file, header).into_iter().chain(header.body().1).collect(),
            lines: lines.collect(),
            fence_line: header.first_line - 1,
        };
        let cause = match Yaml::new(limits).parse(&header.text, header.first_line) {
            Ok(Value::Object(keys)) => {
                strict.keys = keys;
                None
            }
            Ok(Value::Null) => None,
            Ok(_) => Some(invalid(header.first_line, "it is not a mapping")),
            Err(cause) => Some(cause),
        };
        let mut faults = if cause.is_some() { strict.read_each(&entries, limits) } else { Vec::new() };
        if faults.is_empty() {
            faults.extend(cause.as_ref().map(not_yaml));
        }
        if reading.problems.is_empty() {
            faults.extend(strict.differences(&reading.front_matter, cause.is_none()));
        }
        strict.departures.extend(faults);
        strict
    }

    pub(super) fn line(&self, key: &str) -> usize {
        self.lines.get(usual_spelling(key)).copied().unwrap_or(self.fence_line)
    }

    /// The library stops at the first fault. Reading each entry alone finds the others.
    fn read_each(&mut self, entries: &[Entry<'_>], limits: &Limits) -> Vec<Error> {
        let yaml = Yaml::new(limits);
        let mut seen = HashSet::new();
        let mut faults = Vec::new();
        for entry in entries {
            if let Some(key) = entry.key.filter(|key| !seen.insert(*key)) {
                faults.push(invalid(entry.line, format!("`{}` is repeated; keep one of them", excerpt(key))));
            }
            match yaml.parse(&format!("{}\n", entry.text), entry.line) {
                Ok(Value::Object(keys)) => self.keys.extend(keys),
                Ok(_) => faults.push(invalid(
                    entry.line,
                    "this is not valid YAML; write `key: value`, with `:` and a space",
                )),
                Err(cause) if cause.kind() == ErrorKind::TooLarge => return vec![cause],
                // The anchor may be in another entry.
                Err(cause) if cause.message().starts_with("unknown anchor") && entry.known.is_none() => {}
                Err(cause) => faults.push(not_yaml(&cause)),
            }
        }
        faults
    }

    fn differences(&self, lenient: &FrontMatter, is_whole: bool) -> Vec<Error> {
        let ours = lenient.to_map();
        let mut found = Vec::new();
        for (key, theirs) in &self.keys {
            let (usual, shown) = (usual_spelling(key), excerpt(key));
            let our = ours.get(usual).unwrap_or(&Value::Null);
            let message = match Known::of(key) {
                Some(_) if key != usual => format!("other readers do not know `{shown}`; write `{usual}`"),
                Some(known) if agree(known, theirs, our, lenient) => continue,
                Some(Known::AllowedTools) if !theirs.to_string().is_ascii() => {
                    format!("`{shown}` holds blanks or punctuation that an editor changed; type it in ASCII")
                }
                Some(Known::DisableModelInvocation) => format!("write `{shown}` as `true` or `false`"),
                Some(Known::Metadata) | None if is_pasted(theirs, our) => {
                    format!("`{shown}` holds no-break or invisible blanks; put plain spaces in their place")
                }
                Some(Known::Metadata) => format!("write `{shown}` as a mapping, indented with spaces"),
                // Their values come from the library in either reading.
                None if ours.contains_key(key) || !is_whole => continue,
                None => format!("YAML reads `{shown}` as a key; indent with spaces, and end keys with `: `"),
                Some(_) => format!("YAML reads `{shown}` as {}; put the value in quotes", describe(theirs)),
            };
            found.push(invalid(self.line(key), message));
        }
        let theirs: HashSet<_> = self.keys.keys().map(|key| usual_spelling(key)).collect();
        let is_written = |key: &&String| !(*key == Known::Name.as_str() && lenient.is_named_by_folder());
        for key in ours.keys().filter(is_written).filter(|key| is_whole && !theirs.contains(key.as_str())) {
            let message =
                format!("YAML does not find `{}`; start a line with it, `:` and a space", excerpt(key));
            found.push(invalid(self.line(key), message));
        }
        found
    }
}

fn usual_spelling(key: &str) -> &str {
    Known::of(key).map_or(key, |known| known.as_str())
}

fn agree(known: Known, theirs: &Value, ours: &Value, lenient: &FrontMatter) -> bool {
    match (known, theirs) {
        (Known::Name, _) if lenient.is_named_by_folder() => true,
        (Known::AllowedTools, Value::String(_) | Value::Array(_)) => {
            let text = theirs.to_string();
            tools::from_value(theirs).ok().as_deref() == lenient.allowed_tools()
                && tools::retyped(&text) == text
        }
        (_, Value::String(text)) if known.takes_text() => trim(text) == ours.as_str().unwrap_or_default(),
        _ => theirs == ours,
    }
}

fn is_pasted(theirs: &Value, ours: &Value) -> bool {
    theirs != ours && pasted::has_odd_blanks(theirs)
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "having no value".to_owned(),
        Value::Bool(_) => "a boolean".to_owned(),
        Value::Number(_) => "a number".to_owned(),
        Value::String(text) => format!("the text `{}`", excerpt(text)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a mapping".to_owned(),
    }
}

fn not_yaml(cause: &Error) -> Error {
    let message =
        format!("this is not valid YAML ({}); put text in quotes, and indent with spaces", cause.message());
    invalid(cause.line().unwrap_or(1), message)
}

/// Other readers want UTF-8 that starts with the dashes, and fences that are plain lines.
fn check_frame(file: &[u8], header: &Header<'_>) -> Option<Error> {
    if Encoding::for_bom(file).is_some() {
        return Some(invalid(1, "the file starts with a byte order mark; save it as UTF-8 without one"));
    }
    if header.first_line > 2 {
        return Some(invalid(
            1,
            "the front matter does not start on the first line; remove what is above it",
        ));
    }
    let is_plain = |line: usize| {
        file.split(|&byte| byte == b'\n').nth(line - 1).is_some_and(|text| text.trim_ascii_end() == b"---")
    };
    let line = [1, header.closing_line()].into_iter().find(|&line| !is_plain(line))?;
    Some(invalid(line, "the fence must be `---` alone and unindented, on a line that ends in LF or CRLF"))
}
