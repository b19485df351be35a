//! From flags and files to an open stack.

pub mod defaults;
pub mod discovery;
pub mod lock;
pub mod trust;

use std::env;

use skillstack::{
    Config, Event, Events, LayerConfig, LayerHandle, Lock, SkillStack, Snapshot, StackBuilder,
    backend::SkillRepository,
};

use crate::{
    Failure, Outcome,
    args::Options,
    builtin,
    output::{self, progress},
};

/// The declared layers, for a command to narrow and open. Each has a name.
pub struct Layers {
    pub config: Config,
    /// Whether nobody declared them.
    pub is_default: bool,
    offline: bool,
    has_target: bool,
}

impl Layers {
    /// Takes the layers from `-s`, else from the config file once it is trusted, else the default ones.
    ///
    /// `named` are those that the command names. Each must be declared, and is no longer optional.
    pub fn find(options: &Options, named: &[&str]) -> Outcome<Self> {
        let layers = Self::declared(options, named)?;
        if options.locked { layers.locked() } else { Ok(layers) }
    }

    /// The same, whatever `--locked` says.
    pub fn declared(options: &Options, named: &[&str]) -> Outcome<Self> {
        let file = discovery::find(options)?.map(|file| file.load_trusted()).transpose()?;
        let is_default = file.is_none() && options.sources().is_empty();
        let mut config =
            file.unwrap_or_default().variables(|name| env::var(name).ok()).builtin("", builtin::skills());
        if !options.sources().is_empty() {
            config.layers = options.sources().iter().map(|source| LayerConfig::parse(source)).collect();
        } else if is_default {
            config.layers = defaults::layers(named);
        }
        if let Some((file, _)) = config.file().filter(|_| config.layers.is_empty()) {
            return Err(Failure::new(format_args!("{} declares no layer; add a [[layer]]", file.display())));
        }
        config.name_layers();
        for layer in &mut config.layers {
            layer.offline_copy.get_or_insert(true);
        }
        let mut layers = Self { config, is_default, offline: options.offline, has_target: false };
        for name in named {
            layers.get(name)?.optional = false;
        }
        Ok(layers)
    }

    /// Holds the layers to their lock file, which must exist.
    pub fn locked(self) -> Outcome<Self> {
        let lock = Lock::read(self.config.lock_file())?;
        Ok(Self { config: self.config.locked(lock), ..self })
    }

    /// Lets the command write to this layer, and create it.
    pub fn target(mut self, name: &str) -> Outcome<Self> {
        if self.config.lock().is_some_and(|lock| lock.has_layer(name)) {
            return Err(Failure::new(format_args!(
                "layer {name}: it is pinned; write to it without --locked"
            )));
        }
        self.has_target = true;
        let layer = self.get(name)?;
        if layer.writable == Some(false) {
            return Err(Failure::new(format_args!(
                "layer {name}: it is read-only, as it says `writable = false`"
            )));
        }
        if layer.has_push_branch() {
            output::note(format_args!(
                "layer {name} has a `push_branch`, so a write shows once it is merged"
            ));
        }
        (layer.writable, layer.allow_missing, layer.optional) = (Some(true), true, false);
        Ok(self)
    }

    /// Drops all other layers, so that they are not opened.
    pub fn only(mut self, names: &[&str]) -> Self {
        self.config.layers.retain(|layer| names.contains(&name_of(layer)));
        self
    }

    /// Lets the stack open whichever layers are down.
    pub fn all_optional(mut self) -> Self {
        self.config.layers.iter_mut().for_each(|layer| layer.optional = true);
        self
    }

    /// The names of the layers whose source is of some kind. Connects to nothing.
    pub fn names_where(&self, is_wanted: impl Fn(&dyn SkillRepository) -> bool) -> Outcome<Vec<String>> {
        let mut builder = self.config.clone().builder()?;
        let wanted = builder.layers_mut().iter().filter(|layer| is_wanted(layer.repository()));
        Ok(wanted.map(|layer| layer.name().to_owned()).collect())
    }

    pub fn builder(self) -> Outcome<StackBuilder> {
        Ok(self.config.builder()?.offline(self.offline).on_progress(progress::report))
    }

    /// Lists each layer once, and warns of those that are not fresh.
    pub async fn open(self) -> Outcome<SkillStack> {
        let has_target = self.has_target;
        let stack = open_with(self.builder()?.open_once()).await?;
        // A command that only reads prints what it has before it fails.
        if has_target { lock::check().map(|()| stack) } else { Ok(stack) }
    }

    /// The same, but keeps the stack current for as long as it lives.
    pub async fn open_live(self) -> Outcome<SkillStack> {
        let stack = open_with(self.builder()?.open()).await?;
        lock::check().map(|()| stack)
    }

    /// Opens one layer alone.
    pub async fn open_one(self, name: &str) -> Outcome<LayerHandle> {
        Ok(self.only(&[name]).open().await?.layer(name)?)
    }

    fn get(&mut self, name: &str) -> Outcome<&mut LayerConfig> {
        let names: Vec<&str> = self.config.layers.iter().map(name_of).collect();
        let Some(at) = names.iter().position(|declared| *declared == name) else {
            let known = format!("the layers are: {}", names.join(", "));
            return Err(Failure::new(if name.contains([':', '/', '=']) {
                format!("a layer is given by its name, and declared with -s NAME=SOURCE; {known}")
            } else {
                format!("there is no layer named `{name}`; {known}")
            }));
        };
        Ok(&mut self.config.layers[at])
    }
}

pub fn name_of(layer: &LayerConfig) -> &str {
    layer.name.as_deref().unwrap_or_default()
}

/// Opens the whole stack, or the one layer of `--from`.
pub async fn open(options: &Options, from: Option<&str>) -> Outcome<SkillStack> {
    let layers = Layers::find(options, from.as_slice())?;
    if from.is_some() { layers.only(from.as_slice()).open().await } else { layers.open().await }
}

/// Awaits a stack with progress shown, and warns of its layers that are not fresh.
pub async fn open_with(opening: impl Future<Output = skillstack::Result<SkillStack>>) -> Outcome<SkillStack> {
    let stack = progress::during("Opening the layers", opening).await?;
    for layer in stack.health() {
        if let Some(error) = &layer.last_error {
            let path = error.path().map(|path| format!("{path}: ")).unwrap_or_default();
            output::warn(format_args!("layer {} is {}: {path}{}", layer.name, layer.state, error.message()));
        }
        layer.warnings.iter().for_each(output::warn);
    }
    lock::note_refusals(&stack);
    Ok(stack)
}

/// Reports each SKILL.md that did not load.
pub fn report_problems(skills: &Snapshot) {
    skills.problems().for_each(|problem| output::note(format_args!("problem: {problem}")));
}

/// Opens a live stack, and reports its problems and outages for as long as it runs.
pub async fn open_for_serving(options: &Options) -> Outcome<SkillStack> {
    let stack = Layers::find(options, &[])?.open_live().await?;
    tokio::spawn(report_faults(stack.events()));
    report_problems(&stack.snapshot());
    Ok(stack)
}

async fn report_faults(mut events: Events) {
    while let Some(event) = events.recv().await {
        match event {
            Event::Problem(problem) => output::note(format_args!("problem: {problem}")),
            Event::LayerStale { layer, error } => {
                output::warn(format_args!("layer {layer} is stale: {}", error.message()));
            }
            Event::LayerRecovered { layer } => output::note(format_args!("layer {layer} answers again")),
            _ => {}
        }
    }
}

/// For a command that acts on a whole stack: fails unless each layer is fresh, or `--offline` is given.
pub fn require_fresh(stack: &SkillStack) -> Outcome {
    stack
        .check_fresh()
        .map_err(|error| Failure::new(format_args!("{error}; --offline uses them as they are")))
}
