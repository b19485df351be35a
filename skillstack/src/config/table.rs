//! Typed values from a TOML table.
//!
//! serde is not used for this because its errors quote values, and a value may be a secret.

use std::time::Duration;

use bytesize::ByteSize;
use skillstack_core::settings;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{
    Error, Result,
    source::{Template, trim},
    toml_file::{BACKSLASH, ENCODING, line_at},
    wrong,
};

const LONGEST_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A table that remembers which keys were asked for, and so knows the unknown ones.
pub(super) struct Table<'a> {
    file: &'a str,
    start: usize,
    entries: &'a DeTable<'a>,
    known: Vec<&'static str>,
}

impl<'a> Table<'a> {
    pub(super) fn new(file: &'a str, start: usize, entries: &'a DeTable<'a>) -> Self {
        Self { file, start, entries, known: Vec::new() }
    }

    pub(super) fn flag(&mut self, key: &'static str) -> Result<Option<bool>> {
        self.get(key, "true or false, without quotes", |value| value.get_ref().as_bool())
    }

    pub(super) fn text(&mut self, key: &'static str) -> Result<Option<&'a str>> {
        let text = self.get(key, "text in quotes", |value| value.get_ref().as_str())?;
        match text {
            Some(text) if text.contains(char::is_control) => Err(self.error(key, BACKSLASH)),
            Some(text) if text.contains('\u{fffd}') => Err(self.error(key, ENCODING)),
            _ => Ok(text.map(trim)),
        }
    }

    pub(super) fn template(&mut self, key: &'static str) -> Result<Option<Template>> {
        self.text(key)?.map(Template::parse).transpose().map_err(|error| self.error(key, error.message()))
    }

    pub(super) fn texts(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        let texts: Option<Vec<String>> = self.get(key, r#"a list such as ["one", "two"]"#, |value| {
            value
                .get_ref()
                .as_array()?
                .iter()
                .map(|item| Some(trim(item.get_ref().as_str()?).to_owned()))
                .collect()
        })?;
        if texts.iter().flatten().any(|text| text.contains('\u{fffd}')) {
            return Err(self.error(key, ENCODING));
        }
        Ok(texts)
    }

    /// A pattern or a list in one string would match no skill, and an `except` would then let all in.
    pub(super) fn names(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        let names = self.texts(key)?;
        if names.iter().flatten().any(|name| name.contains([',', '，', '*'])) {
            return Err(
                self.error(key, r#"write each name in full and in its own quotes, as in ["one", "two"]"#)
            );
        }
        Ok(names)
    }

    pub(super) fn duration(&mut self, key: &'static str) -> Result<Option<Duration>> {
        self.get(key, r#"a time above zero and within a year, such as "30s" or "5m""#, |value| {
            let duration = match value.get_ref().as_str() {
                Some(text) => humantime::parse_duration(&with_plain_blanks(text)).ok(),
                None => number(value).map(Duration::from_secs),
            };
            duration.filter(|it| !it.is_zero() && *it <= LONGEST_DURATION)
        })
    }

    pub(super) fn count(&mut self, key: &'static str) -> Result<Option<u64>> {
        self.get(key, "a whole number, without quotes", number)
    }

    pub(super) fn size(&mut self, key: &'static str) -> Result<Option<u64>> {
        self.get(key, r#"a size such as "20 MiB", or a number of bytes"#, |value| {
            match value.get_ref().as_str() {
                Some(text) => with_plain_blanks(text).parse().ok().map(|ByteSize(bytes)| bytes),
                None => number(value),
            }
        })
    }

    pub(super) fn table(&mut self, key: &'static str) -> Result<Option<Self>> {
        let file = self.file;
        self.get(key, &format!("written as [{key}]"), |value| Self::of(file, value))
    }

    pub(super) fn tables(&mut self, key: &'static str) -> Result<Vec<Self>> {
        let file = self.file;
        let tables = self.get(key, &format!("written as [[{key}]], with two brackets"), |value| {
            value.get_ref().as_array()?.iter().map(|item| Self::of(file, item)).collect()
        });
        Ok(tables?.unwrap_or_default())
    }

    /// Fails if the table has a key that nobody asked for.
    pub(super) fn refuse_unknown(&self) -> Result<()> {
        match self.entries.keys().find(|key| !self.known.contains(&key.get_ref().as_ref())) {
            Some(key) => {
                Err(self.error(key.get_ref(), &settings::unknown("key", key.get_ref(), &self.known)))
            }
            None => Ok(()),
        }
    }

    /// An error at the line of `key` or, if there is no such key, where the table starts.
    pub(super) fn error(&self, key: &str, message: &str) -> Error {
        let at = self.entries.get(key).map_or(self.start, |value| value.span().start);
        wrong(message).at_line(line_at(self.file, at))
    }

    fn of(file: &'a str, value: &'a Spanned<DeValue<'a>>) -> Option<Self> {
        Some(Self::new(file, value.span().start, value.get_ref().as_table()?))
    }

    fn get<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        read: impl FnOnce(&'a Spanned<DeValue<'a>>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let Some(value) = self.entries.get(key) else { return Ok(None) };
        read(value).map(Some).ok_or_else(|| self.error(key, &format!("`{key}` must be {expected}")))
    }
}

fn number(value: &Spanned<DeValue>) -> Option<u64> {
    let integer = value.get_ref().as_integer()?;
    u64::from_str_radix(integer.as_str(), integer.radix()).ok()
}

/// Word processors and web pages put a no-break space before a unit.
fn with_plain_blanks(text: &str) -> String {
    trim(text).replace(char::is_whitespace, " ")
}
