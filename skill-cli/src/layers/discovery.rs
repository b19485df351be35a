//! Finding the config file.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use etcetera::{BaseStrategy, choose_base_strategy};
use skillstack::Config;

use super::trust;
use crate::{Failure, Outcome, args::Options};

pub struct ConfigFile {
    pub path: PathBuf,
    /// Whether it was found in a folder upward, and so may be a stranger's.
    is_found: bool,
}

/// The file that `--config` or `SKILLSTACK_CONFIG` names.
pub fn named(options: &Options) -> Option<PathBuf> {
    options
        .config
        .clone()
        .or_else(|| env::var_os("SKILLSTACK_CONFIG").filter(|it| !it.is_empty()).map(Into::into))
}

/// The named file or else, unless `-s` is given, the nearest one upward or the user's own.
pub fn find(options: &Options) -> Outcome<Option<ConfigFile>> {
    if let Some(path) = named(options) {
        return Ok(Some(ConfigFile { path, is_found: false }));
    }
    if !options.sources().is_empty() {
        return Ok(None);
    }
    let users = choose_base_strategy().ok().map(|it| it.config_dir().join("skillstack"));
    let here = env::current_dir().ok();
    for folder in here.iter().flat_map(|here| here.ancestors()).chain(users.as_deref()) {
        if let Some(path) = in_folder(folder)? {
            return Ok(Some(ConfigFile { path, is_found: Some(folder) != users.as_deref() }));
        }
    }
    Ok(None)
}

/// A folder's file, in any letter case, as on macOS and Windows.
pub fn in_folder(folder: &Path) -> Outcome<Option<PathBuf>> {
    let exact = folder.join(Config::FILE_NAME);
    if exact.symlink_metadata().is_ok() {
        return Ok(Some(exact));
    }
    let near: Vec<(PathBuf, bool)> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter_map(|entry| {
            let name = entry.file_name().to_str()?.to_ascii_lowercase();
            let ending = name.trim().strip_prefix(Config::FILE_NAME)?;
            matches!(ending, "" | ".txt" | ".toml").then(|| (entry.path(), ending.is_empty()))
        })
        .collect();
    match &near[..] {
        [] => Ok(None),
        [(path, true)] => Ok(Some(path.clone())),
        [(path, _), ..] => Err(Failure::new(format_args!(
            "{} is not read under that name; rename it to {}, or remove it",
            path.display(),
            Config::FILE_NAME
        ))),
    }
}

impl ConfigFile {
    pub fn load_trusted(&self) -> Outcome<Config> {
        let config = Config::load(&self.path)?;
        if self.is_found {
            trust::require(&config)?;
        }
        Ok(config)
    }
}
