//! Finding the config file.

use std::{env, path::PathBuf};

use etcetera::{BaseStrategy, choose_base_strategy};
use skillstack::Config;

use super::trust;
use crate::{Outcome, args::Options};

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
pub fn find(options: &Options) -> Option<ConfigFile> {
    if let Some(path) = named(options) {
        return Some(ConfigFile { path, is_found: false });
    }
    if !options.sources().is_empty() {
        return None;
    }
    let users =
        choose_base_strategy().ok().map(|it| it.config_dir().join("skillstack").join(Config::FILE_NAME));
    let here = env::current_dir().ok();
    let upward = here.iter().flat_map(|here| here.ancestors()).map(|folder| folder.join(Config::FILE_NAME));
    let path = upward.chain(users.clone()).find(|path| path.symlink_metadata().is_ok())?;
    Some(ConfigFile { is_found: Some(&path) != users.as_ref(), path })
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
