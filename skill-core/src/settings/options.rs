//! The options that follow `#` in a source string.

use percent_encoding::percent_decode_str;

use super::suggest;
use crate::{Error, ErrorKind, Result};

/// Options that are known, given once, and not empty.
#[derive(Debug)]
pub struct Options(Vec<(String, String)>);

impl Options {
    /// Splits a source into its address and its options. A `known` name that ends in `.NAME` stands for
    /// any such ending.
    pub fn split<'a>(source: &'a str, known: &[&str]) -> Result<(&'a str, Self)> {
        let (address, text) = source.split_once('#').unwrap_or((source, ""));
        // A driver would pass over it, and read other skills than were meant.
        let parameters =
            address.rsplit('@').next().and_then(|place| place.split_once('?')).unwrap_or_default().1;
        // Prisma puts this in each `DATABASE_URL`, and it names the usual schema.
        let parameters = || parameters.split('&').filter(|it| *it != "schema=public");
        if let Some(name) = known.iter().find(|name| parameters().any(|it| sets(it, name))) {
            return Err(wrong(format!("write the option `{name}` after `#`, not after `?`")));
        }
        if text.contains('@') && ends_in_login(address) {
            return Err(wrong("write `#` in a password as %23, and `@` in an option as %40"));
        }
        let options = Self::parse(text, known).map_err(|error| {
            if !text.contains('@') {
                return error;
            }
            // What looks like options may be the end of a password.
            let known = known.join(", ");
            wrong(format!("write `#` in a password as %23; after `#` come the options {known}"))
        })?;
        Ok((address.trim_end(), options))
    }

    fn parse(text: &str, known: &[&str]) -> Result<Self> {
        let mut options = Self(Vec::new());
        for pair in text.split('&').filter(|pair| !pair.trim().is_empty()) {
            let Some((name, value)) = pair.split_once('=') else {
                return Err(wrong(format!(
                    "write each option as NAME=VALUE; choose from {}",
                    known.join(", ")
                )));
            };
            let (name, value) = (name.trim(), value.trim());
            let family =
                name.split_once('.').filter(|(_, own)| !own.is_empty()).map(|it| format!("{}.NAME", it.0));
            if !known.contains(&family.as_deref().unwrap_or(name)) {
                return Err(wrong(suggest::unknown("option", name, known)));
            }
            if value.is_empty() || options.get(name).is_some() {
                return Err(wrong(format!(
                    "give the option `{}` once, and with a value",
                    family.as_deref().unwrap_or(name)
                )));
            }
            let mut later = value.split([',', ';', '?', ' ']).skip(1);
            if value.contains('#') || later.any(|it| known.iter().any(|name| sets(it, name))) {
                return Err(wrong("put `&` between options, and write `#` in a value as %23"));
            }
            options.0.push((decode(name)?, decode(value)?));
        }
        Ok(options)
    }

    /// Each name with its value, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The value of an option, if it was given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(given, _)| *given == name).map(|(_, value)| value)
    }
}

fn sets(pair: &str, name: &str) -> bool {
    pair.split_once('=').is_some_and(|(given, _)| given == name)
}

/// Whether what would be a URL's host and port may be a user and the start of a password.
fn ends_in_login(address: &str) -> bool {
    let (_, rest) = address.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_no_port = |(_, port): (&str, &str)| path.is_empty() || port.parse::<u16>().is_err();
    !host.contains('@') && !host.starts_with('[') && host.split_once(':').is_some_and(is_no_port)
}

fn wrong(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

/// A part of a source string without its `%` escapes.
pub fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| wrong("the source has a % escape that is not UTF-8; write `%` as %25"))?.into())
}
