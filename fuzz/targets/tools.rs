//! A pattern of `allowed-tools` and, on a second line, a command, path or address. Nothing is run.

#![no_main]

use std::path::{Component, Path};

use serde_json::json;
use skillstack::{Document, agent::Permissions};
use url::Url;

const WORKING_FOLDER: &str = "/project";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (pattern, subject) = text.split_once('\n').unwrap_or((text, ""));
    if let Some(permissions) = permissions(pattern) {
        assert!(!permissions.permits(subject, &json!({})) || permissions.offers(subject));
    }
    let pattern = pattern.trim();
    let permits = |tool: &str, key: &str, subject: &str| {
        permissions(&format!("{tool}({pattern})")).is_some_and(|permissions| {
            assert!(permissions.offers(tool) && !permissions.offers("Other"));
            permissions.permits(tool, &json!({ key: subject }))
        })
    };
    if pattern == "*" {
        return;
    }
    if let Some(domain) = pattern.strip_prefix("domain:") {
        if permits("WebFetch", "url", subject) {
            check_address(domain, subject);
        }
        return;
    }
    if permits("Bash", "command", subject) {
        check_command(pattern, subject);
        for chained in ["; other", " && other", " | other", "\nother", " > file", " $(other)", " `other`"] {
            assert!(!permits("Bash", "command", &format!("{subject}{chained}")), "{chained}");
        }
    }
    if permits("Read", "file_path", subject) {
        check_path(pattern, subject);
    }
});

/// What a skill with this one rule permits. A rule that is taken must survive being written out.
fn permissions(rule: &str) -> Option<Permissions> {
    let skill = Document::new("kiln", "Log a firing.", "").unwrap().with_allowed_tools([rule]).ok()?;
    assert_eq!(Document::parse(&skill.to_markdown()).as_ref(), Ok(&skill));
    let permissions = Permissions::of([skill.front_matter()]).working_folder(WORKING_FOLDER);
    (permissions.rules()? == [rule]).then_some(permissions)
}

/// Another reader of shell syntax finds the pattern's words at the start of the command.
fn check_command(pattern: &str, command: &str) {
    let prefix = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
    let fixed = prefix.unwrap_or(pattern);
    if fixed.contains('*') || pattern == command.trim() {
        return;
    }
    let (wanted, given) = (shlex::split(fixed).unwrap(), shlex::split(command).unwrap());
    assert!(if prefix.is_some() { given.starts_with(&wanted) } else { given == wanted }, "{given:?}");
}

/// The path lies below the folders that the pattern names before its first wildcard.
fn check_path(pattern: &str, path: &str) {
    assert!(Path::new(path).components().all(|part| part != Component::ParentDir));
    let resolve = |path: &str| match path.strip_prefix('~') {
        Some(rest) => std::env::home_dir().unwrap().join(rest.trim_start_matches('/')),
        None => Path::new(WORKING_FOLDER).join(path),
    };
    let fixed = pattern.split(['*', '?', '[']).next().unwrap();
    let folders = fixed.trim_end_matches('/').rsplit_once('/').map_or("", |(folders, _)| folders);
    let root = match pattern {
        _ if pattern.starts_with("//") => Path::new("/").join(folders),
        _ if pattern.starts_with("~/") => resolve(if folders.is_empty() { "~" } else { folders }),
        _ => Path::new(WORKING_FOLDER).join(folders.trim_start_matches('/')),
    };
    assert!(resolve(path).starts_with(&root), "{root:?}");
}

/// The host starts and ends as the pattern does.
fn check_address(domain: &str, address: &str) {
    let (url, domain) = (Url::parse(address).unwrap(), domain.trim().to_lowercase());
    let host = url.host_str().unwrap();
    assert!(url.username().is_empty() && url.scheme().starts_with("http"));
    match (domain.split_once('*'), domain.rsplit_once('*')) {
        (Some((start, _)), Some((_, end))) => assert!(host.starts_with(start) && host.ends_with(end)),
        _ => assert_eq!(host, domain),
    }
}
