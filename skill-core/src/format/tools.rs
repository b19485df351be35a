//! Reads `allowed-tools`. It restricts a skill, so whatever is unclear is refused.

use serde_json::Value;

use super::{
    entries::has_content,
    excerpt, is_blank, is_control, is_dash, lines,
    prose::{self, Comments},
    trim, yaml,
};

/// Reads the forms that need no YAML library, and that it would often misread: `Bash(a, b)` in
/// brackets, `Bash(git commit: *)` after a dash, and list items that are indented unevenly.
pub(super) fn read_plain(value: &str) -> Option<Value> {
    let is_plain =
        |text: &str| text == "*" || !text.starts_with(['"', '\'', '[', '{', '|', '>', '&', '*', '!']);
    let lines = lines(value).filter(|line| has_content(line));
    let mut items = lines.map(|line| prose::without_comment(line, Comments::Yaml));
    if items.clone().next().is_some_and(|first| first.starts_with(is_bullet)) {
        return items
            .try_fold(Vec::new(), |mut list, item| {
                let item = trim(item.strip_prefix(is_bullet)?);
                list.push(if is_plain(item) { item.into() } else { yaml::simple_quoted(item)?.into() });
                Some(list)
            })
            .map(Value::Array);
    }
    let text = prose::fold(value, Comments::Yaml);
    match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        Some(list) if list.contains(['"', '\'', '&', '!']) || !list.split(',').map(trim).all(is_plain) => {
            None
        }
        Some(list) => Some(Value::from([list])),
        None if is_null(&text) => Some(Value::Null),
        None => is_plain(&text).then(|| text.into()),
    }
}

/// The dash of a list's item, or what an editor has made of it.
pub(super) fn is_bullet(character: char) -> bool {
    is_dash(character) || character == '•'
}

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "~" | "null" | "Null" | "NULL")
}

/// The tools that a string or a list names, or what is wrong with it.
pub(super) fn from_value(value: &Value) -> Result<Vec<String>, String> {
    let mut tools = Vec::new();
    match value {
        Value::String(text) => {
            let text = prose::unquote(text).filter(|_| !text.starts_with(['"', '\''])).unwrap_or(text);
            if !split(text, |it| is_comma(it) || is_blank(it), &mut tools) {
                return Err("a parenthesis is never closed".to_owned());
            }
        }
        Value::Array(items) => {
            for item in items {
                split(item.as_str().ok_or("an item of the list is not text")?, is_comma, &mut tools);
            }
        }
        _ => return Err("it is neither text nor a list".to_owned()),
    }
    match tools.iter().find(|tool| !is_tool(tool)) {
        Some(tool) => Err(format!("`{}` is not a tool", excerpt(tool))),
        None => Ok(tools),
    }
}

fn is_comma(character: char) -> bool {
    matches!(character, ',' | ';' | '，' | '、' | '；')
}

/// Splits outside parentheses, and tells whether all of them were closed.
fn split(text: &str, separates: impl Fn(char) -> bool, tools: &mut Vec<String>) -> bool {
    let mut depth = 0_usize;
    let pieces = text.split(|character| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && separates(character)
    });
    let pieces = pieces.map(trim).filter(|piece| !piece.is_empty());
    tools.extend(pieces.map(|piece| retyped(prose::unquote(piece).unwrap_or(piece))));
    depth == 0
}

/// Without the no-break spaces and the full-width colon that would keep a pattern from ever matching.
pub(super) fn retyped(tools: &str) -> String {
    tools.replace('\u{a0}', " ").replace("：*)", ":*)")
}

/// A name, with any pattern in parentheses right after it.
fn is_tool(tool: &str) -> bool {
    let name = match tool.split_once('(') {
        Some((name, pattern)) if pattern.ends_with(')') => name,
        Some(_) => return false,
        None => tool,
    };
    let is_syntax = |it| is_control(it) || ")[]{}（）【】\"'`“”‘’：".contains(it);
    name.contains(|it: char| it.is_alphabetic() || it == '*')
        && !name.contains(is_syntax)
        && !name.starts_with(is_bullet)
        && !name.ends_with([':', ' '])
        && !name.contains(": ")
        && !["true", "false"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// The specification's string where it splits into the same tools, else a list.
pub(super) fn to_value(tools: &[String]) -> Value {
    let joined = Value::from(tools.join(" "));
    if !tools.is_empty() && from_value(&joined).is_ok_and(|split| split == tools) {
        joined
    } else {
        tools.into()
    }
}
