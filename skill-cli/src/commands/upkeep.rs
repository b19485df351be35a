//! `migrate`, `fetch` and `gc`.

use std::{env, time::Duration};

use bytesize::ByteSize;
use futures_util::future::join_all;
use serde_json::{Value, json};
use skillstack::{Config, LayerHandle, LayerState, Lock, SkillStack, backend::Freed};
use skillstack_server::json::Problem;

use crate::{
    Failure, Outcome,
    args::Options,
    layers::{self, Layers},
    output::{self, progress, text::count},
};

#[derive(clap::Args)]
pub struct Migrate {
    /// The layer's name
    layer: String,
}

#[derive(clap::Args)]
pub struct Fetch {}

#[derive(clap::Args)]
pub struct Gc {
    /// Also clean these layers, which need not be declared writable
    #[arg(value_name = "LAYER")]
    layers: Vec<String>,
    /// Delete for good the history and trash from longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
}

impl Migrate {
    pub async fn run(self, options: &Options) -> Outcome {
        let name = &self.layer;
        let mut builder = Layers::find(options, &[name])?.target(name)?.only(&[name]).builder()?;
        // Tables that are too old to list must not keep the layer from opening.
        builder.layers_mut().iter_mut().for_each(|layer| *layer = layer.clone().optional(true));
        let stack = progress::during("Opening the layer", builder.open_once()).await?;
        progress::during("Migrating", stack.layer(name)?.migrate()).await?;
        if options.json {
            return output::json(&json!({ "layer": name, "outcome": "migrated" }));
        }
        output::lines([format!("layer {name} is up to date")])
    }
}

impl Fetch {
    pub async fn run(self, options: &Options) -> Outcome {
        if options.offline {
            return Err(Failure::usage("`fetch` needs the network; leave out --offline"));
        }
        let layers = Layers::find(options, &[])?;
        let declined = layers.config.layers.iter().filter(|layer| layer.offline_copy == Some(false));
        let declined: Vec<String> = declined.map(|layer| layers::name_of(layer).to_owned()).collect();
        let (config, mut builder) = (layers.config.clone(), layers.builder()?);
        builder.layers_mut().retain(|layer| {
            layer.repository().origin().is_remote() && !declined.iter().any(|name| name == layer.name())
        });
        declined.iter().for_each(|name| output::warn(format_args!("layer {name} keeps no offline copy")));
        let stack = layers::open_with(builder.open_once()).await?;

        let (fresh, down): (Vec<LayerHandle>, _) =
            stack.layers().partition(|it| it.health().state == LayerState::Fresh);
        let outcomes = progress::during("Fetching", join_all(fresh.iter().map(LayerHandle::preload))).await;
        let (mut fetched, mut failures) = (Vec::new(), Vec::new());
        for (layer, outcome) in fresh.iter().zip(outcomes) {
            match outcome {
                Ok(preloaded) => {
                    fetched.push((layer.name(), preloaded.skills));
                    failures.extend(preloaded.failures);
                }
                Err(error) => failures.push(error),
            }
        }
        if !options.locked
            && let Err(failure) = fetch_pinned(config, &fresh).await
        {
            output::warn(format_args!("the commits of the lock file were not fetched: {failure}"));
        }
        layers::report_problems(&stack.snapshot());
        failures.iter().for_each(|failure| output::note(format_args!("problem: {failure}")));
        if options.json {
            let layers: Vec<Value> =
                fetched.iter().map(|(name, skills)| json!({ "name": name, "skills": skills })).collect();
            let problems: Vec<Problem> = failures.iter().cloned().map(Problem::from).collect();
            output::json(&json!({ "layers": layers, "problems": problems }))?;
        } else if fresh.is_empty() && down.is_empty() {
            output::note("there is no remote layer to fetch");
        } else {
            output::lines(
                fetched
                    .iter()
                    .map(|(name, skills)| format!("fetched {} of layer {name}", count(*skills, "skill"))),
            )?;
        }
        if !failures.is_empty() || down.iter().any(|layer| !layer.health().optional) {
            return Err(Failure::new("not everything was fetched"));
        }
        Ok(())
    }
}

/// `sync` and `--locked` read the commits that the lock file names, which the branches may have left behind.
async fn fetch_pinned(config: Config, fetched: &[LayerHandle]) -> skillstack::Result<()> {
    let mut git: Vec<&LayerHandle> = fetched.iter().filter(|it| it.origin().kind() == "git").collect();
    if git.is_empty() || config.lock_file().symlink_metadata().is_err() {
        return Ok(());
    }
    let lock = Lock::read(config.lock_file())?;
    git.retain(|layer| lock.has_layer(layer.name()));
    let mut config = config.locked(lock);
    config.layers.retain(|layer| git.iter().any(|it| it.name() == layers::name_of(layer)));
    let builder = config.builder()?.on_progress(progress::report);
    progress::during("Fetching the pinned commits", builder.open_once()).await.map(drop)
}

impl Gc {
    pub async fn run(self, options: &Options) -> Outcome {
        let named: Vec<&str> = self.layers.iter().map(String::as_str).collect();
        // All layers are opened, so that their own copies in the cache are spared.
        let layers = Layers::find(options, &named)?.all_optional();
        let unset =
            layers.config.layers.iter().flat_map(|it| it.variables()).find(|it| env::var_os(it).is_none());
        let spares_cache = unset.is_some();
        if let Some(variable) = unset {
            output::warn(format_args!(
                "the cache is left as it is: without the variable {variable}, its layer's copy cannot be told from others"
            ));
        }
        // Git's history is never deleted.
        let mut kept = layers.names_where(|it| it.writer().is_some() && it.origin().kind() != "git")?;
        let stack = named.iter().try_fold(layers, |layers, name| layers.target(name))?.open().await?;
        for name in named {
            let layer = stack.layer(name)?.health();
            if !layer.writable || layer.state != LayerState::Fresh {
                return Err(Failure::new(format_args!(
                    "layer {name} cannot be cleaned: it is read-only or not fresh"
                )));
            }
        }
        let is_writable = |name: &str| stack.layer(name).is_ok_and(|layer| layer.health().writable);
        kept.retain(|name| self.older_than.is_some() && !is_writable(name));
        for name in &kept {
            output::warn(format_args!(
                "layer {name} keeps its history, as it is not writable; set `writable = true`, or name a layer that does not say: `gc {name} --older-than AGE`"
            ));
        }
        if !kept.is_empty() && !stack.layers().any(|layer| layer.health().writable) {
            return Err(Failure::new("--older-than has no layer to clean, so nothing was freed"));
        }
        let freed = progress::during("Cleaning", self.clean(&stack, spares_cache)).await?;
        if options.json {
            return output::json(&json!({ "items": freed.items, "bytes": freed.bytes, "kept": kept }));
        }
        output::lines([format!("freed {} in {}", ByteSize(freed.bytes), count(freed.items as usize, "item"))])
    }

    async fn clean(&self, stack: &SkillStack, spares_cache: bool) -> skillstack::Result<Freed> {
        if spares_cache {
            stack.collect_garbage_in_layers(self.older_than).await
        } else {
            stack.collect_garbage(self.older_than).await
        }
    }
}
