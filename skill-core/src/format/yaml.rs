//! The YAML library, held to our limits and giving JSON values.

use std::{cell::Cell, collections::HashSet, fmt};

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::{excerpt, invalid, is_control};
use crate::{Error, ErrorKind, Limit, Limits, Result};

/// The library scans a whole text before it yields a value, in time that grows with the square of
/// the nesting. So a text that may leave more brackets open than this is tried in growing parts.
const BRACKETS_AT_ONCE: usize = 1024;

pub(super) const MERGE_KEY: &str = "<<";

/// Parses the parts of one header, which share its limit.
pub(super) struct Yaml<'a> {
    limits: &'a Limits,
    /// What aliases have added in earlier parts, and the size of the current part so far.
    size: Cell<u64>,
    refusal: Cell<Option<Error>>,
}

impl<'a> Yaml<'a> {
    pub(super) fn new(limits: &'a Limits) -> Self {
        Self { limits, size: Cell::new(0), refusal: Cell::new(None) }
    }

    /// Parses a text that starts on this line of the file. A limit fails as `TooLarge`.
    pub(super) fn parse(&self, text: &str, first_line: usize) -> Result<Value> {
        let size = self.size.get();
        let mut last_error = None;
        for at in cuts(text) {
            let error = self.parse_once(&text[..=at], first_line).err();
            self.size.set(size);
            match error {
                Some(error) if error.0.kind() == ErrorKind::TooLarge => return Err(error.0),
                // An error that the cut caused moves along with the cut.
                Some(error) if last_error.as_ref() == Some(&error) => return Err(error.0),
                _ => last_error = error,
            }
        }
        let value = self.parse_once(text, first_line);
        self.size.set(size.max(self.size.get().saturating_sub(text.len() as u64)));
        value.map_err(|(error, _)| error)
    }

    /// An error comes with its offset in the text.
    fn parse_once(&self, text: &str, first_line: usize) -> Result<Value, (Error, Option<usize>)> {
        Node { yaml: self, depth: 0 }.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
            let (message, offset) = (error.to_string(), error.location().map(|place| place.index()));
            let line = error.location().map_or(1, |place| place.line()).min(text.lines().count().max(1));
            let line = first_line + line - 1;
            let refusal = self.refusal.take().or_else(|| {
                let repeats_too_often = message.starts_with("repetition limit exceeded");
                self.limits.check(Limit::FrontMatterBytes, u64::MAX).err().filter(|_| repeats_too_often)
            });
            // The library counts lines from the start of the text, not of the file.
            let cause = message.split(" at line ").next().and_then(|it| it.split(" at position ").next());
            let cause = || cause.unwrap_or_default().replace(is_control, " ");
            (refusal.map_or_else(|| invalid(line, cause()), |refusal| refusal.at_line(line)), offset)
        })
    }

    fn check<E: de::Error>(&self, limit: Limit, amount: u64) -> Result<(), E> {
        self.limits.check(limit, amount).map_err(|refusal| {
            self.refusal.set(Some(refusal));
            E::custom("over a limit")
        })
    }

    /// Counts no more than a value takes to write, so that only aliases can pass the limit here.
    fn count<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get().saturating_add(bytes as u64));
        self.check(Limit::FrontMatterBytes, self.size.get())
    }
}

/// The brackets at which the nesting may have grown by another [`BRACKETS_AT_ONCE`].
fn cuts(text: &str) -> impl Iterator<Item = usize> {
    // A closing bracket is sure to close one if no quote, comment or tag has begun since that opened.
    let (mut open, mut closable, mut next_cut) = (0, 0, BRACKETS_AT_ONCE);
    let scanned = if text.len() > BRACKETS_AT_ONCE { text } else { "" };
    scanned.bytes().enumerate().filter_map(move |(at, byte)| {
        match byte {
            b'[' | b'{' => (open, closable) = (open + 1, closable + 1),
            b']' | b'}' if closable > 0 => (open, closable) = (open - 1, closable - 1),
            b'"' | b'\'' | b'#' | b'!' | b'%' => closable = 0,
            _ => {}
        }
        let is_cut = open > next_cut;
        next_cut += if is_cut { BRACKETS_AT_ONCE } else { 0 };
        is_cut.then_some(at)
    })
}

/// What may be the names of anchors, after `&`, or of aliases, after `*`.
pub(super) fn names_after(mark: char, text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |it: char| !it.is_ascii_alphanumeric() && !matches!(it, '_' | '-');
    let names = text.split(mark).skip(1).filter_map(move |rest| rest.split(ends_name).next());
    names.filter(|name| !name.is_empty())
}

/// The anchors that some alias may refer to.
pub(super) fn anchors_in_use(text: &str) -> HashSet<&str> {
    let anchors: HashSet<&str> = names_after('&', text).collect();
    names_after('*', text).filter(|name| anchors.contains(name)).collect()
}

/// An upper bound on the size of some YAML with its aliases expanded: each one at most doubles it.
#[cfg(feature = "zip")]
pub(crate) fn most_expanded_size(yaml: &[u8]) -> u64 {
    let text = encoding_rs::UTF_8.decode(yaml).0;
    let anchors = anchors_in_use(&text);
    let aliases = names_after('*', &text).filter(|name| anchors.contains(name));
    aliases.fold(yaml.len() as u64, |size, _| size.saturating_mul(2))
}

/// The value of a one-line scalar that leaves no doubt, without the cost of the library.
pub(super) fn simple_scalar(text: &str) -> Option<Value> {
    if let Some(text) = simple_quoted(text) {
        return Some(text.into());
    }
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        _ if is_plain_text(text) => Some(text.into()),
        _ if is_digits(text) && !text.starts_with('0') => text.parse::<u64>().ok().map(Value::from),
        _ if text.split('.').all(is_digits) && text.matches('.').count() > 1 => Some(text.into()),
        _ => None,
    }
}

/// The content of a quoted string that has no line break and no backslash escape.
pub(super) fn simple_quoted(text: &str) -> Option<String> {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(inner) = within('"') {
        return memchr::memchr3(b'"', b'\\', b'\n', inner.as_bytes()).is_none().then(|| inner.to_owned());
    }
    let inner = within('\'')?;
    if memchr::memchr2(b'\'', b'\n', inner.as_bytes()).is_none() {
        return Some(inner.to_owned());
    }
    inner.split("''").all(|part| !part.contains(['\'', '\n'])).then(|| inner.replace("''", "'"))
}

/// Whether YAML reads this as it stands, unless it is one of the words for a boolean or null.
pub(super) fn is_plain_text(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && !text.ends_with([':', ' '])
        && !text.contains(needs_escape)
        && !text.contains(": ")
        && !text.contains(" #")
}

pub(super) fn needs_escape(character: char) -> bool {
    is_control(character) || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[derive(Clone, Copy)]
struct Node<'a> {
    yaml: &'a Yaml<'a>,
    depth: u64,
}

impl Node<'_> {
    fn enter<E: de::Error>(self) -> Result<Self, E> {
        self.yaml.check(Limit::FrontMatterDepth, self.depth)?;
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Numbers that JSON cannot hold become text, and tags are dropped.
impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        let as_text = || serde_yaml::Number::from(value).to_string().into();
        Ok(Number::from_f64(value).map_or_else(as_text, Value::Number))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.yaml.count(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.enter()?;
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(inner)? {
            self.yaml.count(1)?;
            list.push(item);
        }
        Ok(Value::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let inner = self.enter()?;
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.yaml.count(key.len() + 1)?;
            if map.contains_key(&key) {
                return Err(de::Error::custom(format_args!("the key `{}` is repeated", excerpt(&key))));
            }
            map.insert(key, entries.next_value_seed(inner)?);
        }
        let merged = match map.shift_remove(MERGE_KEY) {
            Some(Value::Array(sources)) => sources,
            source => Vec::from_iter(source),
        };
        for source in merged {
            let Value::Object(source) = source else {
                return Err(de::Error::custom("`<<` must be given mappings to merge"));
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant_seed(self)
    }
}

#[test]
fn only_brackets_that_may_be_open_cost_a_further_parse() {
    let cuts = |unit: &str| cuts(&unit.repeat(3000)).count();
    assert_eq!(["[],", "{a: [b]},", "]]]["].map(cuts), [0, 0, 0]);
    assert_eq!(["[", "[']',", "[ #]\n", "[!<]> a,"].map(cuts), [2, 2, 2, 2]);
}
