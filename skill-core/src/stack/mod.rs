//! The stack: layers in order, kept current, and read through snapshots.

mod background;
mod builder;
mod by_key;
mod events;
mod handle;
mod health;
mod history;
mod layer;
mod live;
mod pins;
mod save;
mod shared;
mod tenants;

use std::{fmt, sync::Arc, time::Duration};

pub use builder::StackBuilder;
pub use events::{Event, Events};
use futures_util::future::join_all;
pub use handle::{LayerHandle, Preloaded};
pub use health::{LayerHealth, LayerState};
pub use layer::Layer;
pub use save::{SaveOptions, SaveOutcome, Saved};
use shared::Shared;
pub use tenants::{TenantKey, Tenants, TenantsBuilder};
use tokio::{sync::broadcast, task::JoinSet};

use crate::{Error, ErrorKind, Result, Snapshot, backend::Freed};

/// How many refreshes a listener may fall behind before it misses events.
const EVENT_BACKLOG: usize = 256;

/// Layers of skills in which the first skill with an id wins. Cheap to clone.
///
/// A layer that stops answering keeps its last good listing, so a fault never changes the winner.
#[derive(Clone)]
pub struct SkillStack {
    shared: Arc<Shared>,
    /// Held for its drop, which ends the background work.
    tasks: Option<Arc<JoinSet<()>>>,
}

impl SkillStack {
    /// Starts to declare a stack.
    pub fn builder() -> StackBuilder {
        StackBuilder::default()
    }

    /// The skills as they are now. This does no I/O, takes no lock and allocates nothing.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.shared.current.load_full())
    }

    /// The layer with this name, to refresh it, look at it alone, or write to it.
    pub fn layer(&self, name: &str) -> Result<LayerHandle> {
        self.layers().find(|layer| layer.name() == name).ok_or_else(|| {
            let names: Vec<&str> = self.shared.layers.iter().map(|layer| layer.declared.name()).collect();
            let message = format!("there is no layer named `{name}`; the layers are: {}", names.join(", "));
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// All layers, highest first.
    pub fn layers(&self) -> impl Iterator<Item = LayerHandle> {
        (0..self.shared.layers.len()).map(|index| LayerHandle { stack: self.clone(), index })
    }

    /// Lists all layers now, side by side. Each one that answers is in the next snapshot, even if
    /// the call fails, which it does with the error of the highest required layer that did not.
    pub async fn refresh(&self) -> Result<()> {
        let layers: Vec<LayerHandle> = self.layers().collect();
        let outcomes = join_all(layers.iter().map(LayerHandle::refresh)).await;
        self.shared
            .layers
            .iter()
            .zip(outcomes)
            .filter(|(layer, _)| !layer.declared.optional)
            .try_for_each(|(_, it)| it)
    }

    /// The changes from now on.
    pub fn events(&self) -> Events {
        Events::new(self.shared.events.get_or_init(|| broadcast::Sender::new(EVENT_BACKLOG)).subscribe())
    }

    /// How each layer is doing, highest first.
    pub fn health(&self) -> Vec<LayerHealth> {
        self.shared.layers.iter().map(|layer| layer.health()).collect()
    }

    /// For work that acts on the whole stack: fails unless each layer is fresh, or the stack was
    /// opened [offline](StackBuilder::offline).
    pub fn check_fresh(&self) -> Result<()> {
        let is_offline = self.shared.environment.cx.offline;
        match self.health().into_iter().find(|layer| layer.state != LayerState::Fresh && !is_offline) {
            Some(LayerHealth { name, state, .. }) => {
                let message = format!("layer {name} is {state}, so skills may be old or missing");
                Err(Error::new(ErrorKind::Unavailable, message))
            }
            None => Ok(()),
        }
    }

    /// Whether a service should take requests with this stack.
    ///
    /// A stale layer still serves, and an outage hits all replicas at once, so an open stack is ready
    /// unless a required layer is stale and older than [`StackBuilder::max_staleness`], or of unknown age.
    pub fn is_ready(&self) -> bool {
        let Some(most) = self.shared.environment.max_staleness else { return true };
        self.shared.layers.iter().filter(|layer| !layer.declared.optional).all(|layer| {
            let status = layer.status();
            status.error.is_none()
                || status.confirmed_at.is_some_and(|time| time.elapsed().unwrap_or_default() <= most)
        })
    }

    /// [Preloads](LayerHandle::preload) every remote layer, side by side. An optional layer that
    /// fails is among the failures; a required one fails the call.
    pub async fn preload(&self) -> Result<Preloaded> {
        let layers: Vec<LayerHandle> = self.layers().filter(|layer| layer.origin().is_remote()).collect();
        let mut total = Preloaded::default();
        for (layer, outcome) in layers.iter().zip(join_all(layers.iter().map(LayerHandle::preload)).await) {
            match outcome {
                Ok(preloaded) => {
                    total.skills += preloaded.skills;
                    total.failures.extend(preloaded.failures);
                }
                Err(error) if layer.live().declared.optional => total.failures.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok(total)
    }

    /// Frees everything in the cache folder that no running stack uses, this one included, and what
    /// nothing refers to in each writable layer that is fresh. With `older_than`, those layers also
    /// lose their history and trash from longer ago than that.
    pub async fn collect_garbage(&self, older_than: Option<Duration>) -> Result<Freed> {
        let copies: Vec<_> = self.layers().filter_map(|layer| layer.source().copy.clone()).collect();
        let sweep = self.shared.environment.cx.blocking(move |cx| {
            // A layer whose login was refused has not looked at its copy, and so holds no lease on it.
            copies.iter().for_each(|copy| drop(copy.listing_folder()));
            cx.disk.sweep(0)
        });
        let mut freed = sweep.await?;
        freed += self.collect_garbage_in_layers(older_than).await?;
        Ok(freed)
    }

    /// [`collect_garbage`](Self::collect_garbage) without its sweep of the cache folder.
    pub async fn collect_garbage_in_layers(&self, older_than: Option<Duration>) -> Result<Freed> {
        let mut freed = Freed::default();
        let layers: Vec<LayerHandle> = self.layers().collect();
        for layer in layers {
            if layer.live().declared.is_writable() && layer.live().status().state() == LayerState::Fresh {
                freed += layer.collect_garbage(older_than).await?;
            }
        }
        Ok(freed)
    }
}

impl fmt::Debug for SkillStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SkillStack")
            .field("layers", &self.layers().collect::<Vec<_>>())
            .field("live", &self.tasks.is_some())
            .finish()
    }
}
