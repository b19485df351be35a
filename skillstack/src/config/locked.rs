//! Holding a configuration to a lock.

use std::{path::PathBuf, sync::Arc};

use super::{Config, LayerConfig};
use crate::{Error, ErrorKind, Layer, Lock, Result, source::Host};

/// A lock, and those of its layers that the configuration lacked when it was held to it.
pub(super) struct Held {
    lock: Lock,
    dropped: Vec<String>,
}

impl Config {
    /// Where the lock belongs: beside the file that was [loaded](Self::load), else in the current folder.
    pub fn lock_file(&self) -> PathBuf {
        self.file().map_or(Lock::FILE_NAME.into(), |(file, _)| file.with_file_name(Lock::FILE_NAME))
    }

    /// Holds the remote layers to `lock`. Git is read at the pinned commit, and a pinned layer is neither
    /// optional nor writable.
    ///
    /// [`builder`](Self::builder) then refuses a remote layer that is not in the lock, a layer whose source
    /// has changed, and a lock that pins a layer which is not declared. To open only some layers, remove
    /// the others after this call. A skill that differs, is missing or is not in the lock is a problem of
    /// the kind `NotPinned`: see [`Snapshot::check_pinned`](crate::Snapshot::check_pinned).
    #[must_use]
    pub fn locked(mut self, lock: Lock) -> Self {
        self.name_layers();
        for layer in &mut self.layers {
            layer.optional &= !layer.name.as_deref().is_some_and(|name| lock.has_layer(name));
        }
        let dropped = lock.layers().filter(|name| !self.declares(name)).map(str::to_owned).collect();
        Self { held: Some(Arc::new(Held { lock, dropped })), ..self }
    }

    /// The lock that it is [held to](Self::locked).
    pub fn lock(&self) -> Option<&Lock> {
        self.held.as_ref().map(|held| &held.lock)
    }

    /// Without a pinned layer, its skills would be gone, and those that it hid would win.
    pub(super) fn check_none_dropped(&self) -> Result<()> {
        match self.held.iter().flat_map(|held| &held.dropped).find(|name| !self.declares(name)) {
            Some(name) => Err(refusal(name, "the layer is in the lock, but no longer declared")),
            None => Ok(()),
        }
    }

    fn declares(&self, name: &str) -> bool {
        self.layers.iter().any(|layer| layer.name.as_deref() == Some(name))
    }

    /// Each layer's name, and its source as a lock records it.
    pub(crate) fn identities(&self) -> Vec<(String, String)> {
        let mut named = self.clone();
        named.name_layers();
        named
            .layers
            .into_iter()
            .map(|layer| (layer.name.unwrap_or_default(), layer.source.identity()))
            .collect()
    }
}

impl LayerConfig {
    pub(super) fn build_locked(&self, host: &Host, lock: &Lock) -> Result<Layer> {
        let unpinned = self.build(host)?;
        let refuse = |why: &str| Err(refusal(unpinned.name(), why));
        let Some(pins) = lock.pins(unpinned.name()) else {
            // A layer whose variable is not set serves nothing, whatever it would be.
            let is_inert = self.source.check_resolves(&*host.variables).is_err();
            let is_free = is_inert || !unpinned.repository().origin().is_remote();
            return if is_free { Ok(unpinned) } else { refuse("the layer is not in the lock") };
        };
        // A variable that names a folder now is no less of a change.
        if pins.source != self.source.identity() || !unpinned.repository().origin().is_remote() {
            return refuse(&format!("its source has changed since the lock recorded {}", pins.source));
        }
        let mut pinned = self.clone();
        pinned.source.git.commit = pins.commit.as_ref().map(|commit| commit.0.clone());
        let digests = pins.skills.iter().map(|(id, pin)| (id.clone(), pin.0)).collect();
        Ok(pinned.build(host)?.writable(false).pinned(digests))
    }
}

fn refusal(layer: &str, why: &str) -> Error {
    let message = format!("{why}; review the change, then run `lock` to accept it");
    Error::new(ErrorKind::NotPinned, message).in_layer(layer)
}
