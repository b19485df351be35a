//! Text with `${VARIABLE}` in it.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Result, wrong};

/// Gives a variable's value.
pub(crate) type Variables = dyn Fn(&str) -> Option<String> + Send + Sync;

/// For a value that starts an address, and so brings its own syntax.
const IN_START: &AsciiSet = &CONTROLS.add(b'#');
/// For a value in a host or a path, which may hold a port or several folders.
const IN_PATH: &AsciiSet = &IN_START.add(b'?').add(b'@').add(b'%');

/// Text that may name variables, and may be a secret.
#[derive(Clone)]
pub(crate) struct Template {
    start: String,
    /// Each variable, and the text that follows it.
    rest: Vec<(String, String)>,
}

impl Template {
    pub(crate) fn literal(text: &str) -> Self {
        Self { start: text.to_owned(), rest: Vec::new() }
    }

    /// `$${` stands for `${`, and any other `$` for itself.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let first = text.split(['/', '\\']).next().unwrap_or_default();
        let name = first.strip_prefix('$').or_else(|| first.strip_prefix('%')?.strip_suffix('%'));
        if name.is_some_and(|name| is_variable_name(name) && name == name.to_uppercase()) {
            return Err(wrong("write a variable with braces, as ${NAME}"));
        }
        let mut pieces = text.split("${");
        let mut template = Self::literal(pieces.next().unwrap_or_default());
        let mut is_escaped = template.start.ends_with('$');
        for piece in pieces {
            if is_escaped {
                let last = template.rest.last_mut().map_or(&mut template.start, |(_, text)| text);
                last.extend(["{", piece]);
            } else {
                let variable = piece.split_once('}').filter(|(name, _)| is_variable_name(name));
                let (name, text) = variable.ok_or_else(|| {
                    wrong("write a variable as ${NAME}, with no default value, and a plain `${` as `$${`")
                })?;
                template.rest.push((name.to_owned(), text.to_owned()));
            }
            is_escaped = piece.ends_with('$');
        }
        Ok(template)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        self.rest.iter().map(|(name, _)| name.as_str())
    }

    /// The variable that the text starts with.
    pub(crate) fn leading_variable(&self) -> Option<&str> {
        self.variables().next().filter(|_| self.start.is_empty())
    }

    /// The variables that stand for a whole folder's name, host, database or group.
    pub(crate) fn whole_segments(&self) -> impl Iterator<Item = &str> {
        let before = [&self.start].into_iter().chain(self.rest.iter().map(|(_, text)| text));
        self.rest.iter().zip(before).enumerate().filter_map(|(at, ((name, after), before))| {
            let ends =
                after.starts_with(['/', '\\', '?', '#']) || (after.is_empty() && at + 1 == self.rest.len());
            (before.ends_with(['/', '\\']) && ends).then_some(name.as_str())
        })
    }

    /// Whether the text is one variable and nothing else.
    pub(crate) fn is_one_variable(&self) -> bool {
        self.start.is_empty() && matches!(&self.rest[..], [(_, text)] if text.is_empty())
    }

    /// The text with `${NAME}` for each variable.
    pub(crate) fn unexpanded(&self) -> String {
        self.expand(&|name| Some(format!("${{{name}}}")))
    }

    /// The text with each variable's value as it is. The caller has checked that all are set.
    pub(crate) fn expand(&self, variables: &Variables) -> String {
        let values = self.rest.iter().map(|(name, text)| variables(name).unwrap_or_default() + text);
        [self.start.clone()].into_iter().chain(values).collect()
    }

    /// The same for a URL: each value is escaped for its place, so that it cannot leave it.
    pub(crate) fn expand_url(&self, variables: &Variables) -> String {
        let mut url = self.start.clone();
        for (at, (name, text)) in self.rest.iter().enumerate() {
            let mut later = self.rest[at..].iter().flat_map(|(_, text)| text.chars());
            let is_login = url.split_once("://").is_some_and(|(_, authority)| !authority.contains('/'))
                && later.find(|it| matches!(it, '@' | '/' | '#')) == Some('@');
            let value = variables(name).unwrap_or_default();
            url.extend(match url.as_str() {
                "" | "git+" => utf8_percent_encode(super::trim(&value), IN_START),
                _ if is_login || url.contains(['?', '#']) => utf8_percent_encode(&value, NON_ALPHANUMERIC),
                _ => utf8_percent_encode(&value, IN_PATH),
            });
            url.push_str(text);
        }
        url
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(template: &str, value: &'static str) -> String {
        Template::parse(template).unwrap().expand_url(&move |_| Some(value.to_owned()))
    }

    #[test]
    fn a_value_is_escaped_for_its_place() {
        assert_eq!(url("mysql://app:${A}@db/app", "p@s/#%:"), "mysql://app:p%40s%2F%23%25%3A@db/app");
        assert_eq!(url("mysql://${A}:${A}@db/app", "a:b"), "mysql://a%3Ab:a%3Ab@db/app");
        assert_eq!(url("mysql://${A}/app#scope=a@b", "db:3306"), "mysql://db:3306/app#scope=a@b");
        assert_eq!(url("https://host/${A}.git", "team/a#ref=b"), "https://host/team/a%23ref=b.git");
        assert_eq!(url("mysql://db/app#scope=${A}", "a&prefix=b"), "mysql://db/app#scope=a%26prefix%3Db");
        assert_eq!(url("${A}#scope=a", "mysql://a:b%40@db/c?d=e\n"), "mysql://a:b%40@db/c?d=e#scope=a");
    }

    #[test]
    fn dollars_that_name_no_variable_stay() {
        let template = Template::parse("a$b$${C}${D}$${E}$").unwrap();
        assert_eq!(template.expand(&|_| Some("${D}".to_owned())), "a$b${C}${D}${E}$");
        for malformed in ["${A", "${}", "${A:-b}", "${1}", "$TOKEN", "$HOME/skills", r"%APPDATA%\skills"] {
            assert!(Template::parse(malformed).is_err(), "{malformed}");
        }
    }
}
