//! Git sources.

use std::{path::Path, time::Duration};

use skillstack_core::settings::{Options, decode};

use super::{GitSettings, Template, Variables, path};
use crate::{GitRepository, Result, wrong};

pub(super) fn repository(
    source: &str,
    base: &Path,
    settings: &GitSettings,
    timeout: Option<Duration>,
    variables: &Variables,
) -> Result<GitRepository> {
    let (address, options) = Options::split(source, &["ref", "path"])?;
    let mut git = GitRepository::new(locate(address, base)?)
        .reference(settings.commit.as_deref().or(options.get("ref")).unwrap_or_default())
        .subfolder(options.get("path").unwrap_or_default());

    let value = |setting: &Option<Template>| setting.as_ref().map(|it| it.expand(variables));
    if let Some(token) = value(&settings.token) {
        git = git.token(token);
    }
    if let Some(key) = value(&settings.ssh_key) {
        git = git.ssh_key(path::resolve(&key, base)?, value(&settings.ssh_passphrase).as_deref());
    }
    if let Some(proxy) = &settings.proxy {
        git = git.proxy(proxy.expand_url(variables));
    }
    if let Some(branch) = value(&settings.push_branch) {
        git = git.push_branch(branch);
    }
    if let Some(author) = value(&settings.author) {
        let parts = author.strip_suffix('>').and_then(|it| it.split_once('<'));
        let (name, email) = parts.ok_or_else(|| wrong("write `author` as \"Name <email>\""))?;
        git = git.author(name.trim(), email.trim());
    }
    if let Some(timeout) = timeout {
        git = git.timeout(timeout);
    }
    Ok(settings.ssh_host_keys.iter().fold(git, GitRepository::ssh_host_key))
}

/// The address for git, in which a local path no longer depends on the current folder.
fn locate(address: &str, base: &Path) -> Result<String> {
    let address = match address.split_at_checked(4) {
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case("git+") => rest,
        _ => address,
    };
    if address.is_empty() || address.contains("://") {
        return Ok(address.to_owned());
    }
    let address = decode(address)?;
    // One letter before the colon is a drive.
    let has_host =
        address.split_once(':').is_some_and(|(host, _)| host.len() > 1 && !host.contains(['/', '\\']));
    Ok(if has_host {
        address
    } else {
        path::resolve(&address, &Path::new(".").join(base))?.display().to_string()
    })
}
