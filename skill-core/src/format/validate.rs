//! Checks a skill against the Agent Skills specification.

use std::{collections::HashSet, fmt};

use serde::Serialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::{
    ContextMode, FrontMatter, excerpt,
    fence::{self, Header},
    is_control,
    keys::{Known, is_spelling_of},
    reader,
    strict::Strict,
    trim,
};
use crate::{Error, Limit, Limits, Package, SKILL_MD, path::collisions};

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
const LONGEST_COMPATIBILITY: usize = 500;
const ADVISED_LINES: usize = 500;

/// How much a [`Finding`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The skill breaks the specification, or cannot be stored everywhere.
    Error,
    /// The skill may work less well in other programs.
    Warning,
}

/// One thing that [`validate`] found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The file, within the skill.
    pub path: String,
    /// The line of that file, counted from 1. `None` if it concerns the file as a whole.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub message: String,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}: {}", self.path.replace(is_control, "\u{fffd}"), self.severity, self.message)
    }
}

/// Checks a skill against the [Agent Skills specification](https://agentskills.io/specification), which
/// is stricter than loading. Gives every finding: those in SKILL.md by line, then those about files.
///
/// ```
/// use skillstack_core::{Package, validate};
///
/// let skill = Package::new("kiln-log", "---\nname: Kiln Log\ndescription: Covers: cones.\n---\nLog it.\n");
/// assert!(skill.document().is_ok());
/// let lines: Vec<_> = validate(&skill).iter().filter_map(|finding| finding.line).collect();
/// assert_eq!(lines, [2, 2, 2, 3]);
/// ```
pub fn validate(package: &Package) -> Vec<Finding> {
    let limits = Limits::default();
    let mut findings = Findings::default();
    match fence::find_header(package.skill_md(), &limits) {
        Ok(header) => findings.check_skill_md(package, &header, &limits),
        Err(unloadable) => findings.add(Severity::Error, &unloadable.error),
    }
    findings.0.sort_by_key(|finding| (finding.line, finding.severity));
    findings.check_files(package, &limits);
    findings.0
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, severity: Severity, error: &Error) {
        let path = error.path().unwrap_or(SKILL_MD).to_owned();
        self.0.push(Finding { severity, path, line: error.line(), message: error.message().to_owned() });
    }

    fn error(&mut self, line: usize, message: impl Into<String>) {
        self.add(Severity::Error, &super::invalid(line, message));
    }

    fn warn(&mut self, line: usize, message: impl Into<String>) {
        self.add(Severity::Warning, &super::invalid(line, message));
    }

    fn check_skill_md(&mut self, package: &Package, header: &Header<'_>, limits: &Limits) {
        let reading = reader::read(header, Some(package.folder_name()), limits);
        let strict = Strict::read(package.skill_md(), header, &reading, limits);
        // A line that the reader could not take is seldom YAML either, and once is enough to say so.
        let mut reported = HashSet::new();
        for (severity, errors) in [
            (Severity::Error, &reading.problems),
            (Severity::Error, &strict.departures),
            (Severity::Warning, &reading.warnings),
        ] {
            errors.iter().filter(|it| !reported.contains(&it.line())).for_each(|it| self.add(severity, it));
            reported.extend(errors.iter().map(Error::line));
        }
        self.check_name(&reading.front_matter, package.folder_name(), strict.line(Known::Name.as_str()));
        self.check_keys(&reading.front_matter, &strict);
        self.check_body(header);
    }

    fn check_name(&mut self, front_matter: &FrontMatter, folder_name: &str, line: usize) {
        if front_matter.is_named_by_folder() {
            return self.error(line, "the specification requires a name; give one with `name:`");
        }
        // The reference validator compares in this form too.
        let name: String = front_matter.name().nfkc().collect();
        if name.is_empty() {
            return;
        }
        self.check_length(Known::Name, &name, LONGEST_NAME, line);
        if name != name.to_lowercase() {
            self.error(line, "the name has capital letters; write it in lower case");
        }
        if name.starts_with('-') || name.ends_with('-') {
            self.error(line, "the name starts or ends with a hyphen; remove it");
        }
        if name.contains("--") {
            self.error(line, "the name has two hyphens in a row; remove one");
        }
        if let Some(other) = name.chars().find(|&it| !it.is_alphanumeric() && it != '-') {
            self.error(line, format!("the name holds {other:?}; use only letters, digits and hyphens"));
        } else if !name.is_ascii() {
            self.warn(line, "some programs accept only a-z, 0-9 and hyphens in a name");
        }
        if !folder_name.nfkc().eq(name.chars()) {
            let (name, folder) = (excerpt(&name), excerpt(folder_name));
            self.error(
                line,
                format!("the name `{name}` differs from the folder's, `{folder}`; rename one of them"),
            );
        }
    }

    fn check_length(&mut self, known: Known, text: &str, most: usize, line: usize) {
        let (key, length) = (known.as_str(), text.chars().count());
        if length > most {
            self.error(line, format!("`{key}` has {length} characters; shorten it to {most}"));
        }
    }

    fn check_keys(&mut self, front_matter: &FrontMatter, strict: &Strict) {
        let keys = front_matter.to_map();
        for (key, value) in &keys {
            let line = strict.line(key);
            let unspecified = format!("`{}` is not in the specification", excerpt(key));
            // Other readers keep the line break that ends a block scalar, and count it.
            let written = strict.keys.get(key).unwrap_or(value);
            let text = written.as_str().or(value.as_str()).unwrap_or_default();
            match Known::of(key) {
                Some(Known::Name | Known::License) => {}
                Some(known @ Known::Description) => self.check_length(known, text, LONGEST_DESCRIPTION, line),
                Some(known @ Known::Compatibility) => {
                    self.check_length(known, text, LONGEST_COMPATIBILITY, line)
                }
                Some(Known::Metadata) => self.check_metadata(value, line),
                Some(Known::AllowedTools) => self.check_tools(front_matter, written, line),
                Some(Known::Context)
                    if front_matter.context() == ContextMode::Inline && !is_spelling_of(text, "inline") =>
                {
                    let remedy = "write `fork` or `fork_with_context`, or remove it";
                    self.warn(line, format!("the context `{}` reads as `inline`; {remedy}", excerpt(text)));
                }
                Some(_) => self.warn(line, format!("{unspecified}, so other programs may refuse it")),
                None => self.error(line, format!("{unspecified}; move it under `metadata`")),
            }
        }
        let compatibility = Known::Compatibility.as_str();
        if strict.keys.contains_key(compatibility) && !keys.contains_key(compatibility) {
            self.error(strict.line(compatibility), "`compatibility` is empty; fill it in, or remove it");
        }
    }

    fn check_tools(&mut self, front_matter: &FrontMatter, written: &Value, line: usize) {
        let tools = front_matter.allowed_tools().unwrap_or_default();
        let words = tools.iter().flat_map(|tool| tool.split_whitespace());
        if !tools.is_empty() && !written.as_str().is_some_and(|text| text.split_whitespace().eq(words)) {
            self.warn(line, "the specification has `allowed-tools` as one string, with spaces between tools");
        }
    }

    fn check_metadata(&mut self, metadata: &Value, line: usize) {
        for (key, _) in metadata.as_object().into_iter().flatten().filter(|(_, value)| !value.is_string()) {
            self.warn(
                line,
                format!(
                    "`{}` in `metadata` is not text, as the specification wants; put it in quotes",
                    excerpt(key)
                ),
            );
        }
    }

    fn check_body(&mut self, header: &Header<'_>) {
        let (body, _) = header.body();
        let lines = header.closing_line() - 1 + body.lines().count();
        if trim(&body).is_empty() {
            self.warn(header.closing_line(), "there are no instructions; write them below the front matter");
        } else if lines > ADVISED_LINES {
            let message = format!(
                "the file has {lines} lines, over the advised {ADVISED_LINES}; move details to other files"
            );
            self.warn(ADVISED_LINES + 1, message);
        }
    }

    fn check_files(&mut self, package: &Package, limits: &Limits) {
        let sizes = package.files().iter().map(|file| (&file.path, file.bytes.len() as u64));
        if let Err(error) = limits.check_skill(package.skill_md().len() as u64, sizes.clone()) {
            self.add(Severity::Error, &error);
        }
        for (path, size) in sizes {
            if let Err(error) = limits.check(Limit::FileBytes, size) {
                self.add(Severity::Error, &error.at_path(path.as_str()));
            }
            if !path.fits_windows() {
                let message = "Windows cannot hold this name; rename the file".to_owned();
                self.0.push(Finding {
                    severity: Severity::Error,
                    path: path.to_string(),
                    line: None,
                    message,
                });
            }
        }
        for error in collisions(package.files().iter().map(|file| &file.path)) {
            self.add(Severity::Error, &error);
        }
    }
}
