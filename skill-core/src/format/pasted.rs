//! What web pages and word processors do to YAML, often leaving it valid but with another meaning.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::{
    entries::{self, Entry},
    excerpt, invalid, is_blank,
    keys::Known,
    lines,
    prose::{self, Comments},
    tools, trim, trim_start,
};
use crate::Error;

fn is_odd_blank(character: char) -> bool {
    !character.is_ascii() && is_blank(character)
}

/// Whether a key or a text holds a blank that YAML does not take for one.
pub(super) fn has_odd_blanks(value: &Value) -> bool {
    let has_one = |text: &str| text.contains(is_odd_blank);
    match value {
        Value::String(text) => has_one(text),
        Value::Array(items) => items.iter().any(has_odd_blanks),
        Value::Object(map) => map.iter().any(|(key, value)| has_one(key) || has_odd_blanks(value)),
        _ => false,
    }
}

/// The known key that this one only looks like, for its full-width letters or invisible characters.
pub(super) fn disguised(key: &str) -> Option<Known> {
    let is_visible = |&it: &char| !is_blank(it) && !matches!(it, '\u{ad}' | '\u{200c}' | '\u{200d}');
    if key.is_ascii() { None } else { Known::of(&key.nfkc().filter(is_visible).collect::<String>()) }
}

/// Whether the entry holds a block scalar or a quote over several lines, which are text however they look.
pub(super) fn has_blocks(entry: &Entry<'_>) -> bool {
    let stays_open = |scalar: &str| {
        ['"', '\'']
            .into_iter()
            .any(|quote| scalar.strip_prefix(quote).is_some_and(|rest| !rest.contains(quote)))
    };
    lines(entry.value).map(scalar_of).any(|it| prose::block_scalar_lines(it).is_some() || stays_open(it))
}

/// Which colons are taken to end a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Colons {
    All,
    /// For a value that is valid YAML, in which other colons mean what YAML says.
    BesideOddBlanks,
}

/// The same lines with plain blanks around their keys, dashes and values, and plain colons.
pub(super) fn with_plain_keys(value: &str, colons: Colons) -> String {
    let lines = lines(value).map(|line| {
        let content = trim(line);
        let indent = spaces_for(line);
        let ends_key = |(_, value): &(&str, &str)| {
            let up_to_value = &content[..content.len() - trim_start(value).len()];
            colons == Colons::All || up_to_value.contains(is_odd_blank)
        };
        match (entries::split_key(content).filter(ends_key), content.strip_prefix('-')) {
            (Some((key, value)), _) => format!("{indent}{}: {}", Value::from(key), trim(value)),
            (_, Some(item)) if item.starts_with(is_blank) => format!("{indent}- {}", trim(item)),
            _ => indent + content,
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn indent_with_spaces(value: &str) -> String {
    lines(value).map(|line| spaces_for(line) + trim_start(line)).collect::<Vec<_>>().join("\n")
}

fn spaces_for(line: &str) -> String {
    let blanks = line[..line.len() - trim_start(line).len()].chars();
    " ".repeat(blanks.map(|blank| if blank == '\t' { 4 } else { 1 }).sum())
}

/// A warning for curly quotes around a value, or a long dash before an item. They may be meant as text.
pub(super) fn curled_syntax(entry: &Entry<'_>) -> Option<Error> {
    if entry.value.is_ascii() || entry.known.is_some_and(Known::restricts) || has_blocks(entry) {
        return None;
    }
    (entry.line..).zip(lines(entry.value)).find_map(|(line, text)| {
        let (text, scalar) = (trim(text), scalar_of(text));
        let after_bullet = text.strip_prefix(|it| it != '-' && tools::is_bullet(it));
        let cause = if line > entry.line && after_bullet.is_some_and(|it| it.starts_with(is_blank)) {
            "is text, not an item of a list; start it with a hyphen"
        } else if !scalar.starts_with(['"', '\'']) && prose::unquote(scalar).is_some() {
            "keeps its curly quotes; type straight ones"
        } else {
            return None;
        };
        Some(invalid(line, format!("`{}` {cause}", excerpt(text))))
    })
}

/// What a line holds after its dash and its key.
fn scalar_of(line: &str) -> &str {
    let line = prose::without_comment(line, Comments::Yaml);
    let line = line.strip_prefix("- ").map_or(line, trim_start);
    trim(entries::split_key(line).map_or(line, |(_, value)| value))
}
