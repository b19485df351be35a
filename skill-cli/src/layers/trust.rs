//! Consent to a config file that may be a stranger's.
//!
//! Each trusted file has one record, named by the SHA-256 of its path and holding that of its content.

use std::{
    fs,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use etcetera::{BaseStrategy, choose_base_strategy};
use skillstack::{Config, Digest, Error, LayerConfig};
use skillstack_core::folder::create_private_folder;

use crate::{Failure, Outcome, output};

pub fn is_needed(config: &Config) -> bool {
    !config.layers.iter().all(LayerConfig::is_contained)
}

/// Passes if the file needs no trust or has it. Otherwise asks on a terminal, and fails anywhere else.
pub fn require(config: &Config) -> Outcome {
    let Some((file, content)) = config.file().filter(|_| is_needed(config)) else { return Ok(()) };
    let trusted = record_of(file).ok().and_then(|record| fs::read_to_string(record).ok());
    let state = match trusted {
        Some(trusted) if trusted.trim() == content.to_string() => return Ok(()),
        Some(_) => "has changed since you trusted it",
        None => "is not trusted yet",
    };
    let why = format!(
        "{} {state}, and names a variable, a remote source or a folder outside its own",
        file.display()
    );
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Err(Failure::new(format_args!("{why}; read it, then run `skillstack trust`")));
    }
    output::note(format_args!("{why}:"));
    describe(config).for_each(output::note);
    if !confirm("Trust it? [y/N] ") {
        return Err(Failure::new(
            "the file is not trusted, so nothing was done; `skillstack trust` trusts it",
        ));
    }
    grant(config)
}

/// One line for each layer: where it leads, and which variables go there.
pub fn describe(config: &Config) -> impl Iterator<Item = String> {
    config.layers.iter().map(|layer| {
        let mut line =
            format!("  {}: {}", layer.name.as_deref().unwrap_or("(unnamed)"), layer.shown_source());
        if let Some(real) = layer.folder().filter(|it| it.is_symlink()).and_then(|it| it.read_link().ok()) {
            line += &format!(", a link to {}", real.display());
        }
        let variables: Vec<&str> = layer.variables().collect();
        if !variables.is_empty() {
            line += &format!(", which is given {}", variables.join(" and "));
        }
        line
    })
}

/// Remembers the content that `config` was read from.
pub fn grant(config: &Config) -> Outcome {
    let Some((file, content)) = config.file() else { return Ok(()) };
    let record = record_of(file)?;
    Ok(create_private_folder(record.parent().unwrap_or(&record))
        .and_then(|()| fs::write(&record, format!("{content}\n")))
        .map_err(|cause| Error::io(&record, &cause))?)
}

pub fn revoke(file: &Path) -> Outcome {
    let record = record_of(file)?;
    match fs::remove_file(&record) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(&record, &cause).into()),
        _ => Ok(()),
    }
}

/// The folder counts as well as the content, because the file's paths start there.
fn record_of(file: &Path) -> Outcome<PathBuf> {
    let failed = |cause| Error::io(file, &cause);
    let absolute = std::path::absolute(file).map_err(failed)?;
    let folder = absolute.parent().unwrap_or(&absolute).canonicalize().map_err(failed)?;
    let name = Digest::of(folder.join(file.file_name().unwrap_or_default()).as_os_str().as_encoded_bytes());
    let data = choose_base_strategy().map_err(Failure::new)?.data_dir();
    Ok(data.join("skillstack").join("trusted").join(name.to_string()))
}

fn confirm(question: &str) -> bool {
    let mut answer = String::new();
    let asked = io::stderr().write_all(question.as_bytes()).and_then(|()| io::stdin().read_line(&mut answer));
    asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
