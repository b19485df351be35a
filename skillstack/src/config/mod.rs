//! A stack declared in text: `skillstack.toml`, or source strings.

mod file;
mod layer;
mod locked;
mod table;
mod unresolved;

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    path::{self, Path, PathBuf},
    sync::Arc,
};

pub use layer::LayerConfig;

use crate::{
    Digest, Error, Limits, Result, SkillStack, StackBuilder, backend::SkillRepository, source::Host,
    toml_file,
};

const LARGEST_FILE_MIB: u64 = 1;

/// The layers and limits of a stack, from a `skillstack.toml` or from source strings.
///
/// Reading one touches no source and no variable. The host program then gives it the variables and
/// its built-in skills, and gets a [`StackBuilder`] to which it can add layers of its own.
///
/// ```
/// use skillstack::{Config, MemoryRepository};
///
/// let text = r#"
///     [[layer]]
///     name = "db"
///     source = "${DATABASE_URL}"
///     optional = true
///
///     [[layer]]
///     source = "builtin:"
/// "#;
/// let builder = Config::parse(text, ".")?
///     .variables(|name| std::env::var(name).ok())
///     .builtin("", MemoryRepository::new())
///     .builder()?;
/// # Ok::<(), skillstack::Error>(())
/// ```
#[derive(Clone)]
pub struct Config {
    /// The layers, highest first.
    pub layers: Vec<LayerConfig>,
    /// The limits for all layers.
    pub limits: Limits,
    file: Option<(PathBuf, Digest)>,
    host: Host,
    held: Option<Arc<locked::Held>>,
}

impl Default for Config {
    fn default() -> Self {
        let host = Host { variables: Arc::new(|_| None), builtins: BTreeMap::new() };
        Self { layers: Vec::new(), limits: Limits::default(), file: None, host, held: None }
    }
}

impl Config {
    /// The usual name of the file.
    pub const FILE_NAME: &str = "skillstack.toml";

    /// The JSON Schema of the file, for editors.
    pub const SCHEMA: &str = include_str!("../../skillstack.schema.json");

    /// Reads a regular file of at most 1 MiB. Paths in it are relative to its folder. This call blocks.
    pub fn load(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        let bytes = toml_file::read(file, LARGEST_FILE_MIB)?;
        let absolute = path::absolute(file).map_err(|cause| Error::io(file, &cause))?;
        let parsed =
            Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, absolute.parent().unwrap_or(&absolute));
        let config = parsed.map_err(|error| error.at_path(file.display().to_string()))?;
        Ok(Self { file: Some((absolute, Digest::of(&bytes))), ..config })
    }

    /// Reads the text of a file. Paths in it are relative to `folder`.
    pub fn parse(text: &str, folder: impl AsRef<Path>) -> Result<Self> {
        let (layers, limits) = file::parse(text, folder.as_ref())?;
        Ok(Self { layers, limits, ..Self::default() })
    }

    /// One layer for each `[NAME=]SOURCE`, highest first: see [`LayerConfig::parse`].
    pub fn from_sources(sources: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let layers = sources.into_iter().map(|source| LayerConfig::parse(source.as_ref())).collect();
        Self { layers, ..Self::default() }
    }

    /// The absolute path of the file that was [loaded](Self::load), and the SHA-256 of what it held.
    pub fn file(&self) -> Option<(&Path, Digest)> {
        self.file.as_ref().map(|(path, digest)| (path.as_path(), *digest))
    }

    /// Gives each `${NAME}` its value. Without this, no variable is set.
    #[must_use]
    pub fn variables(mut self, value_of: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        self.host.variables = Arc::new(value_of);
        self
    }

    /// Registers the skills that `builtin:NAME` stands for. The empty name is that of `builtin:`.
    #[must_use]
    pub fn builtin(mut self, name: impl Into<String>, skills: impl SkillRepository) -> Self {
        self.host.builtins.insert(name.into(), Arc::new(skills));
        self
    }

    /// Names each unnamed layer after its folder or kind, with `-2`, `-3` and so on where that name is
    /// taken. [`builder`](Self::builder) does this itself; call it to find layers by name before that.
    pub fn name_layers(&mut self) {
        let mut taken: HashSet<String> = self.layers.iter().filter_map(|layer| layer.name.clone()).collect();
        for layer in self.layers.iter_mut().filter(|layer| layer.name.is_none()) {
            let name = layer.default_name(&*self.host.variables);
            let numbered = (2..).map(|number| format!("{name}-{number}"));
            layer.name = [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
        }
    }

    /// Declares the stack, and connects to nothing yet.
    ///
    /// Fails, naming the layer, if a source is malformed, needs a Cargo feature that is off, or names a
    /// variable that is not set. An optional layer whose variable is not set is unavailable instead.
    pub fn builder(mut self) -> Result<StackBuilder> {
        self.name_layers();
        self.check_none_dropped()?;
        let mut builder = SkillStack::builder().limits(self.limits);
        for layer in &self.layers {
            builder = builder.add_layer(match self.lock() {
                Some(lock) => layer.build_locked(&self.host, lock)?,
                None => layer.build(&self.host)?,
            });
        }
        Ok(builder)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("layers", &self.layers)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
