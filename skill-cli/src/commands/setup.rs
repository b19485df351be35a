//! `init` and `trust`.

use std::path::Path;

use serde_json::json;
use skillstack::{Config, Error};
use skillstack_core::folder::replace_file;

use crate::{
    Failure, Outcome,
    args::Options,
    layers::{defaults, discovery, trust},
    output,
};

const STARTER: &str = include_str!("starter.toml");
/// Where the starter takes the layers of the project's other agents.
const MORE_LAYERS: &str = "# Your own skills";

#[derive(clap::Args)]
pub struct Init {}

#[derive(clap::Args)]
pub struct Trust {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Init {
    pub fn run(self, options: &Options) -> Outcome {
        if !options.sources().is_empty() {
            return Err(Failure::usage("`init` takes no -s; add layers to the file that it writes"));
        }
        let path = options.config.as_deref().unwrap_or(Path::new(Config::FILE_NAME));
        let taken = match options.config {
            Some(_) => path.symlink_metadata().ok().map(|_| path.to_owned()),
            None => discovery::in_folder(Path::new("."))?,
        };
        if let Some(taken) = taken {
            return Err(Failure::new(format_args!("{} exists already", taken.display())));
        }
        let existing = defaults::IN_PROJECT.iter().filter(|(_, folder)| path.with_file_name(folder).is_dir());
        let layers: String = existing
            .map(|(name, folder)| {
                format!("[[layer]]\nname = \"{name}\"\nsource = \"{folder}\"\nallow_missing = true\n\n")
            })
            .collect();
        let text = STARTER.replacen(MORE_LAYERS, &(layers + MORE_LAYERS), 1);
        replace_file(path, text.as_bytes()).map_err(|cause| Error::io(path, &cause))?;

        // One of its folders can be a link that leads outside.
        let config = Config::load(path)?;
        if trust::is_needed(&config) {
            trust::grant(&config)?;
        }
        report(options, "created", path, [])
    }
}

impl Trust {
    pub fn run(self, options: &Options) -> Outcome {
        if !options.sources().is_empty() {
            return Err(Failure::usage("`trust` is for a file, and layers given with -s need none"));
        }
        let file = discovery::find(options)?
            .ok_or_else(|| Failure::new("there is no skillstack.toml in this folder or above it"))?;
        if self.revoke {
            trust::revoke(&file.path)?;
            return report(options, "revoked", &file.path, []);
        }
        let config = Config::load(&file.path)?;
        trust::grant(&config)?;
        report(options, "trusted", &file.path, trust::describe(&config))
    }
}

fn report(
    options: &Options,
    outcome: &str,
    path: &Path,
    details: impl IntoIterator<Item = String>,
) -> Outcome {
    if options.json {
        return output::json(&json!({ "path": path.to_string_lossy(), "outcome": outcome }));
    }
    output::lines([format!("{outcome} {}", path.display())].into_iter().chain(details))
}
