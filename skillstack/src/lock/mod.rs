//! `skillstack.lock`: the commit of each git layer, and the digest of each remote skill.

mod changes;

use std::{collections::BTreeMap, path::Path, str::FromStr};

pub use changes::{LockChange, LockSubject};
use serde::{Deserialize, Serialize};

use crate::{
    Config, Digest, Error, ErrorKind, LayerHandle, LayerState, Result, SkillId, SkillStack, stored::Format,
};

const FORMAT: Format = Format {
    version: 1,
    heading: "Written by `skillstack lock`. Commit this file, and do not edit it.",
    remedy: "run `skillstack lock` to write the file anew",
};

/// What the remote layers of a [`Config`] held at one time. [`Config::locked`] holds a stack to it.
///
/// ```no_run
/// use skillstack::{Config, Lock};
///
/// # async fn example() -> skillstack::Result<()> {
/// let config = Config::load("skillstack.toml")?;
///
/// let mut lock = Lock::default();
/// lock.update(&config, &config.clone().builder()?.open_once().await?).await?;
/// lock.write(config.lock_file())?;
///
/// // Later, on any machine:
/// let lock = Lock::read(config.lock_file())?;
/// let stack = config.locked(lock).builder()?.open().await?;
/// stack.snapshot().check_pinned()?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock(Layers);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Layers {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    layers: BTreeMap<String, Pins>,
}

/// One layer of a lock.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pins {
    pub(crate) source: String,
    pub(crate) commit: Option<Commit>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) skills: BTreeMap<SkillId, Pin>,
}

/// A skill's digest, or `None` if it does not load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Pin(pub(crate) Option<Digest>);

const UNLOADABLE: &str = "unloadable";

impl TryFrom<String> for Pin {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        (text != UNLOADABLE).then(|| text.parse()).transpose().map(Self)
    }
}

impl From<Pin> for String {
    fn from(pin: Pin) -> Self {
        pin.0.map_or(UNLOADABLE.to_owned(), Self::from)
    }
}

/// A full id. Anything else in its place could name a branch, which moves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Commit(pub(crate) String);

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_full = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_full { Ok(Self(id)) } else { Err("a commit is 40 or 64 hex digits") }
    }
}

impl Lock {
    /// The name of the file.
    pub const FILE_NAME: &str = "skillstack.lock";

    /// Reads a lock file. Fails as `NotFound` if there is none, and as `Invalid` if it is malformed.
    /// This call blocks.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        FORMAT.read(file)?.map(Self).ok_or_else(|| {
            let message = "there is no lock file; run `skillstack lock` to write one";
            Error::new(ErrorKind::NotFound, message).at_path(file.display().to_string())
        })
    }

    /// Writes the file, whole or not at all. Equal locks give equal bytes. This call blocks.
    pub fn write(&self, file: impl AsRef<Path>) -> Result<()> {
        FORMAT.write(file.as_ref(), &self.0)
    }

    /// Whether it pins the layer with this name.
    pub fn has_layer(&self, name: &str) -> bool {
        self.0.layers.contains_key(name)
    }

    /// Pins what the remote layers of `stack`, which was opened from `config`, hold now, and gives what
    /// has changed. Layers that the host added itself are not pinned.
    ///
    /// Fails, and changes nothing, unless the stack [is fresh](SkillStack::check_fresh) and every remote
    /// skill that loads can be read whole. In an offline stack, an unavailable layer keeps its pins.
    pub async fn update(&mut self, config: &Config, stack: &SkillStack) -> Result<Vec<LockChange>> {
        stack.check_fresh()?;
        let mut new = Layers::default();
        for (name, source) in config.identities() {
            let Some(layer) = stack.layer(&name).ok().filter(|it| it.origin().is_remote()) else { continue };
            let pins = match layer.health().state {
                LayerState::Unavailable => self.pins(&name).cloned(),
                _ => Some(Pins::of(&layer, source).await?),
            };
            new.layers.extend(pins.map(|pins| (name, pins)));
        }
        let changes = changes::between(&self.0.layers, &new.layers);
        self.0 = new;
        Ok(changes)
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &str> {
        self.0.layers.keys().map(String::as_str)
    }

    pub(crate) fn pins(&self, layer: &str) -> Option<&Pins> {
        self.0.layers.get(layer)
    }
}

/// Reads the text of a lock file, such as one that is compiled into a program.
impl FromStr for Lock {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        FORMAT.parse(text).map(Self)
    }
}

impl Pins {
    async fn of(layer: &LayerHandle, source: String) -> Result<Self> {
        loop {
            let version = layer.health().version;
            let skills = layer.digests().await?.into_iter().map(|(id, digest)| (id, Pin(digest))).collect();
            // A stack that follows its sources may just have moved on.
            if layer.health().version == version {
                let commit = version.filter(|_| layer.origin().kind() == "git").map(Commit);
                return Ok(Self { source, commit, skills });
            }
        }
    }
}
