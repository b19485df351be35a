//! `validate`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillstack::{
    Error, ErrorKind, SKILL_MD, Severity,
    backend::{Context, Entry},
    tree::ROOT_KEY,
};
use skillstack_core::folder::Folder;

use crate::{
    Failure, Outcome,
    args::{self, Options},
    output::{self, text::count},
};

#[derive(clap::Args)]
pub struct Validate {
    /// A skill's folder, its SKILL.md, or a folder of skills
    #[arg(required = true, value_name = "PATH", value_parser = args::path())]
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

/// A finding whose path starts as the argument did, so that an editor can open it.
#[derive(Serialize)]
struct Finding {
    severity: Severity,
    path: String,
    line: Option<usize>,
    message: String,
}

impl Finding {
    fn new(severity: Severity, path: &Path, line: Option<usize>, message: &str) -> Self {
        Self {
            severity,
            path: output::hide_passwords(path.display().to_string()),
            line,
            message: message.to_owned(),
        }
    }

    fn of(severity: Severity, base: &Path, error: &Error) -> Self {
        let path = error.path().map_or(base.to_owned(), |path| base.join(path));
        Self::new(severity, &path, error.line(), error.message())
    }
}

impl Validate {
    pub fn run(self, options: &Options) -> Outcome {
        let (mut skills, mut findings) = (0, Vec::new());
        for path in &self.paths {
            match check_path(path, &mut findings) {
                Ok(checked) => skills += checked,
                Err(error) => {
                    findings.push(Finding::new(Severity::Error, path, error.line(), error.message()))
                }
            }
        }
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let warnings = findings.len() - errors;
        if options.json {
            output::json(
                &json!({ "skills": skills, "errors": errors, "warnings": warnings, "findings": findings }),
            )?;
        } else {
            output::lines(findings.iter().map(|Finding { severity, path, line, message }| {
                format!(
                    "{path}{}: {severity}: {message}",
                    line.map(|line| format!(":{line}")).unwrap_or_default()
                )
            }))?;
        }
        let summary = format!(
            "{} and {} in {}",
            count(errors, "error"),
            count(warnings, "warning"),
            count(skills, "skill")
        );
        if errors > 0 || (self.strict && warnings > 0) {
            return Err(Failure::new(summary));
        }
        output::note(summary);
        Ok(())
    }
}

/// Gives the number of skills that it checked.
fn check_path(path: &Path, findings: &mut Vec<Finding>) -> skillstack::Result<usize> {
    let is_skill_md =
        path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_MD)) && path.is_file();
    let base = if is_skill_md { path.parent().unwrap_or(path) } else { path };
    let folder =
        Folder::open(if base.as_os_str().is_empty() { Path::new(".") } else { base }, &Context::default())?;
    let listing = folder.list(None)?;
    findings.extend(listing.warnings.iter().map(|warning| Finding::of(Severity::Warning, base, warning)));
    let mut entries: Vec<&Entry> = listing.entries().iter().map(AsRef::as_ref).collect();
    entries.retain(|entry| !is_skill_md || entry.key().as_str() == ROOT_KEY);
    if entries.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "there is no SKILL.md in this folder or below it"));
    }
    findings.extend(folder.map(&entries, |entry| check_skill(&folder, entry, base)).into_iter().flatten());
    Ok(entries.len())
}

fn check_skill(folder: &Folder, entry: &Entry, base: &Path) -> Vec<Finding> {
    let found = folder.found(entry);
    let skill_md = base.join(&entry.place().path);
    let mut findings = match &found.package {
        Ok(package) => (skillstack::validate(package).iter())
            .map(|it| {
                let path =
                    if it.path == SKILL_MD { skill_md.clone() } else { skill_md.with_file_name(&it.path) };
                Finding::new(it.severity, &path, it.line, &it.message)
            })
            .collect(),
        Err(error) => vec![Finding::of(Severity::Error, base, error)],
    };
    findings.extend(found.warnings.iter().map(|warning| Finding::of(Severity::Warning, base, warning)));
    findings
}
