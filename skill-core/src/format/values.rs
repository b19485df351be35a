//! Gives each key of a header its value: entry by entry, or as one document where that takes more.

use std::{borrow::Cow, cell::LazyCell};

use serde_json::{Map, Value};

use super::{
    entries::{self, Entry},
    invalid, is_blank,
    keys::Known,
    lines,
    pasted::{self, Colons},
    prose::{self, Comments},
    tools, trim,
    yaml::{self, Yaml},
};
use crate::{Error, ErrorKind, Limits, Result};

/// A top-level key and its value.
pub(super) struct Field<'a> {
    pub(super) key: Cow<'a, str>,
    pub(super) known: Option<Known>,
    pub(super) line: usize,
    pub(super) value: Result<Value, Fault>,
    pub(super) warning: Option<Error>,
    /// Whether the entry means the same whatever the rest of the header holds.
    stands_alone: bool,
}

pub(super) enum Fault {
    /// The value is not YAML. The error holds the cause alone.
    Syntax(Error),
    /// The entry casts doubt on the whole header.
    Header(Error),
}

/// Fails only on a limit.
pub(super) fn read<'a>(header: &'a str, first_line: usize, limits: &Limits) -> Result<Vec<Field<'a>>> {
    let entries = entries::split(header, first_line);
    let yaml = Yaml::new(limits);
    let anchors = LazyCell::new(|| yaml::anchors_in_use(header));
    let mut fields = Vec::with_capacity(entries.len());
    for entry in &entries {
        fields.push(read_entry(entry, &yaml, |anchor| anchors.contains(anchor))?);
    }
    if fields.iter().all(|field| field.stands_alone) {
        return Ok(fields);
    }
    // Aliases, a header in braces, and quotes or brackets that span unindented lines.
    match parse_map(header, first_line, limits)? {
        Some(whole) => Ok(from_whole(whole, fields, first_line)),
        None => resolve_aliases(&entries, &mut fields, limits).map(|()| fields),
    }
}

fn read_entry<'a>(entry: &Entry<'a>, yaml: &Yaml<'_>, is_in_use: impl Fn(&str) -> bool) -> Result<Field<'a>> {
    // YAML may see a key where `entries::split` saw none, as in `? key`.
    let is_unindented =
        |line: &str| line.starts_with(|it| !is_blank(it) && it != '#') && !line.starts_with("- ");
    let mut stands_alone = !lines(entry.value).skip(1).any(is_unindented);
    let mut warning = None;
    let value = match (entry.key, entry.known) {
        (None | Some(yaml::MERGE_KEY), _) => {
            stands_alone = false;
            let first_line = entry.text.lines().next().unwrap_or_default();
            Err(Fault::Header(entries::stray(entry.line, first_line)))
        }
        (_, Some(known)) if known.takes_text() => match read_yaml_text(entry, yaml)? {
            Some(text) => Ok(text),
            None => {
                stands_alone &= !may_refer_elsewhere(prose::start(entry.value), is_in_use);
                entry.check_later_lines().map(|()| read_prose(entry.value, known)).map_err(Fault::Header)
            }
        },
        _ => match within_limits(read_data(entry, yaml))? {
            Ok(value) => {
                warning = pasted::curled_syntax(entry);
                Ok(value)
            }
            Err(cause) => {
                stands_alone = false;
                Err(entry.check_later_lines().map_or_else(Fault::Header, |()| Fault::Syntax(cause)))
            }
        },
    };
    Ok(Field {
        key: entry.key.unwrap_or_default().into(),
        known: entry.known,
        line: entry.line,
        value,
        warning,
        stands_alone,
    })
}

/// Sets a refusal by a limit apart from other errors.
fn within_limits<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::TooLarge => Err(error),
        other => Ok(other),
    }
}

/// The value, if it is a valid quoted string or block scalar.
fn read_yaml_text(entry: &Entry<'_>, yaml: &Yaml<'_>) -> Result<Option<Value>> {
    let start = prose::start(entry.value);
    if !start.starts_with(['"', '\'']) && prose::block_scalar_lines(start).is_none() {
        return Ok(None);
    }
    if let Some(text) = yaml::simple_quoted(trim(start)) {
        return Ok(Some(text.into()));
    }
    Ok(within_limits(parse_value(entry, yaml))?.ok().filter(Value::is_string))
}

fn read_prose(value: &str, known: Known) -> Value {
    let text = match prose::block_scalar_lines(prose::start(value)) {
        Some(lines) => prose::fold(lines, Comments::None),
        None if known == Known::Context => prose::read(value, Comments::Yaml),
        None => prose::read(value, Comments::Spaced),
    };
    if tools::is_null(&text) && !known.is_required() { Value::Null } else { text.into() }
}

/// Whether text opens a quote that may close in a later entry, is an alias, or has an anchor in use.
fn may_refer_elsewhere(start: &str, is_in_use: impl Fn(&str) -> bool) -> bool {
    start.starts_with(['"', '\'', '*'])
        || (start.starts_with('&') && yaml::names_after('&', start).next().is_some_and(is_in_use))
}

/// The value of a key that does not take text.
fn read_data(entry: &Entry<'_>, yaml: &Yaml<'_>) -> Result<Value> {
    let plain = match entry.known {
        Some(Known::AllowedTools) if entry.check_later_lines().is_ok() => tools::read_plain(entry.value),
        Some(Known::DisableModelInvocation) => Some(prose::read(entry.value, Comments::Yaml))
            .filter(|text| !text.starts_with(['&', '*', '!', '|', '>']) && !tools::is_null(text))
            .map(Value::from),
        Some(Known::Metadata) => return read_nested(entry, yaml),
        None if entry.value.contains('\n') => return read_nested(entry, yaml),
        _ if entry.value.contains('\n') => None,
        _ => yaml::simple_scalar(trim(entry.value)),
    };
    let value = within_limits(plain.map_or_else(|| parse_value(entry, yaml), Ok))?;
    // As in `"Read", "Write"`.
    let may_be_quoted_tools = entry.known == Some(Known::AllowedTools)
        && entry.value.contains(',')
        && entry.check_later_lines().is_ok();
    match value {
        Err(_) if may_be_quoted_tools && trim(entry.value).starts_with(['"', '\'']) => {
            Ok(prose::read(entry.value, Comments::Yaml).into())
        }
        value => value,
    }
}

/// Inner keys may be typed as loosely as those at the top, where YAML would misread them.
fn read_nested(entry: &Entry<'_>, yaml: &Yaml<'_>) -> Result<Value> {
    let as_written = within_limits(parse_value(entry, yaml))?;
    let is_metadata = entry.known == Some(Known::Metadata);
    let has_odd_blanks = |value| !entry.value.is_ascii() && pasted::has_odd_blanks(value);
    let colons = match &as_written {
        Ok(Value::String(_)) | Err(_) if is_metadata => Colons::All,
        Ok(value) if has_odd_blanks(value) && !pasted::has_blocks(entry) => Colons::BesideOddBlanks,
        _ => return as_written,
    };
    let repaired = Entry { value: &pasted::with_plain_keys(entry.value, colons), ..*entry };
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    within_limits(parse_value(&repaired, yaml))?.ok().filter(is_nested).map_or(as_written, Ok)
}

/// Parses the value as written, or else with spaces for whatever blanks indent it.
fn parse_value(entry: &Entry<'_>, yaml: &Yaml<'_>) -> Result<Value> {
    let parse = |value: &str| {
        let value = value.trim_start_matches(|it| it != '\n' && is_blank(it));
        // The real key may be spelled in a way that YAML refuses.
        match yaml.parse(&format!("value: {value}\n"), entry.line) {
            Ok(Value::Object(map)) if map.len() == 1 => Ok(map.into_values().next().unwrap_or_default()),
            Ok(_) => Err(invalid(entry.line, "a line of the value is not indented")),
            Err(error) => Err(error),
        }
    };
    let first = within_limits(parse(entry.value))?;
    first.or_else(|error| match pasted::indent_with_spaces(entry.value) {
        repaired if repaired == entry.value => Err(error),
        repaired => parse(&repaired),
    })
}

fn parse_map(text: &str, first_line: usize, limits: &Limits) -> Result<Option<Map<String, Value>>> {
    match within_limits(Yaml::new(limits).parse(text, first_line))? {
        Ok(Value::Object(map)) => Ok(Some(map)),
        _ => Ok(None),
    }
}

/// The fields of a header that is valid YAML. Known keys keep what they read as alone, for the prose rule.
fn from_whole<'a>(whole: Map<String, Value>, mut alone: Vec<Field<'a>>, first_line: usize) -> Vec<Field<'a>> {
    alone.sort_by(|a, b| a.key.cmp(&b.key));
    let fields = whole.into_iter().map(|(key, value)| {
        let namesakes =
            alone.partition_point(|it| *it.key < *key)..alone.partition_point(|it| *it.key <= *key);
        let (line, value) = match &mut alone[namesakes] {
            [field] if field.known.is_some() && field.stands_alone => {
                (field.line, std::mem::replace(&mut field.value, Ok(Value::Null)))
            }
            [field, ..] => (field.line, Ok(value)),
            [] => (first_line, Ok(value)),
        };
        Field { known: Known::of(&key), key: key.into(), line, value, warning: None, stands_alone: true }
    });
    fields.collect()
}

/// In a header that is not valid as a whole, reads the entries with anchors and aliases together.
fn resolve_aliases(entries: &[Entry<'_>], fields: &mut [Field<'_>], limits: &Limits) -> Result<()> {
    let takes_part = |entry: &Entry<'_>, field: &Field<'_>| match &field.value {
        Err(Fault::Syntax(cause)) => cause.message().starts_with("unknown anchor"),
        Err(Fault::Header(_)) => false,
        Ok(_) if field.known.is_some_and(Known::takes_text) => {
            let start = prose::start(entry.value);
            let is_alias = |name: &str| name.starts_with(char::is_alphanumeric) && !name.contains([' ', '*']);
            !field.stands_alone && (start.starts_with('&') || start.strip_prefix('*').is_some_and(is_alias))
        }
        Ok(_) => entry.value.contains('&'),
    };
    // Each entry keeps its line, and is known by its index.
    let mut text = String::new();
    for (index, (entry, field)) in entries.iter().zip(&*fields).enumerate() {
        if takes_part(entry, field) {
            text += &format!("{index}: {}\n", entry.value);
        } else {
            text += &"\n".repeat(entry.text.split('\n').count());
        }
    }
    let first_line = entries.first().map_or(1, |entry| entry.line);
    for (index, value) in parse_map(&text, first_line, limits)?.unwrap_or_default() {
        if let Some(field) = index.parse().ok().and_then(|index: usize| fields.get_mut(index))
            && !field.stands_alone
        {
            field.value = Ok(value);
        }
    }
    Ok(())
}
