//! The state behind a stack: refreshing its layers, and publishing what they hold as snapshots.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, OnceLock, PoisonError, atomic::Ordering},
    time::{Duration, SystemTime},
};

use arc_swap::ArcSwap;
use tokio::sync::broadcast;
use tracing::Instrument;

use super::{
    Event,
    builder::Environment,
    events,
    live::{Held, LiveLayer},
};
use crate::{
    Result, Snapshot,
    snapshot::{Attachments, Contents},
};

/// How long a change that a listing caught half done is given to finish.
const SETTLING_TIME: Duration = Duration::from_millis(250);
/// How many listings in a row may disagree before a refresh gives way and starts over.
const MOST_LISTINGS: usize = 5;

/// When a refresh believes that a skill is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Drops {
    AtOnce,
    /// A skill that is only being replaced must not uncover the one that it hides.
    WhenConfirmed,
}

pub(super) struct Shared {
    pub(super) layers: Vec<LiveLayer>,
    pub(super) environment: Arc<Environment>,
    pub(super) current: ArcSwap<Contents>,
    /// Each message holds the events of one refresh.
    pub(super) events: OnceLock<broadcast::Sender<Arc<[Event]>>>,
    attachments: Arc<Attachments>,
    publishing: Mutex<()>,
}

impl Shared {
    pub(super) fn new(layers: Vec<LiveLayer>, environment: Arc<Environment>) -> Self {
        let attachments = Arc::default();
        let current = ArcSwap::new(snapshot_of(&layers, &attachments).0);
        Self {
            layers,
            environment,
            current,
            events: OnceLock::new(),
            attachments,
            publishing: Mutex::new(()),
        }
    }

    /// Lists a layer, and publishes the outcome. Callers that come together share one listing, which
    /// starts after all of them have asked.
    pub(super) async fn refresh(&self, layer: &LiveLayer, drops: Drops) -> Result<()> {
        let started_before = layer.refreshes_started.load(Ordering::SeqCst);
        let mut completed = layer.refreshing.lock().await;
        if *completed > started_before {
            return layer.status().error.clone().map_or(Ok(()), Err);
        }
        let number = layer.refreshes_started.fetch_add(1, Ordering::SeqCst) + 1;

        let last = layer.held();
        let span = tracing::debug_span!("refresh", layer = layer.declared.name);
        let Some(outcome) = list_settled(layer, last.as_ref(), drops).instrument(span).await.transpose()
        else {
            layer.source.wake.notify_one();
            return Ok(());
        };
        self.publish(layer, &outcome);
        *completed = number;

        layer.update_copy(&outcome?).await;
        Ok(())
    }

    fn publish(&self, layer: &LiveLayer, outcome: &Result<Arc<Held>>) {
        let _in_order = self.publishing.lock().unwrap_or_else(PoisonError::into_inner);
        let name = &layer.declared.name;
        let before = layer.status().clone();
        let mut events = Vec::new();
        let changed = match outcome {
            Ok(held) => {
                if before.error.is_some() {
                    tracing::info!(target: "skillstack::health", layer = name, "the layer has recovered");
                    events.push(Event::LayerRecovered { layer: name.clone() });
                }
                layer.status().held = Some(held.clone());
                before
                    .held
                    .as_ref()
                    .is_none_or(|last| !Arc::ptr_eq(last, held) && !last.has_same_skills(held))
            }
            Err(error) => {
                if before.error.is_none() {
                    tracing::warn!(target: "skillstack::health", %error, "the layer is stale, and keeps its last listing");
                    events.push(Event::LayerStale { layer: name.clone(), error: error.clone() });
                }
                false
            }
        };
        let listeners = self.events.get().filter(|events| events.receiver_count() > 0);
        if changed {
            let new = snapshot_of(&self.layers, &self.attachments);
            let old = Snapshot(self.current.swap(new.0.clone()));
            if listeners.is_some() {
                events.extend(events::between(&old, &new));
            }
        }
        // Only now, so that a layer that reports itself fresh has its skills in the snapshot.
        let mut status = layer.status();
        status.error = outcome.as_ref().err().cloned();
        status.confirmed_at = outcome.is_ok().then(SystemTime::now).or(status.confirmed_at);
        drop(status);
        if outcome.is_err() && before.error.is_none() {
            // Retries start now, even if the failure came from an explicit refresh or a write.
            layer.source.wake.notify_one();
        }

        let result = if outcome.is_err() {
            "failed"
        } else if changed {
            "changed"
        } else {
            "unchanged"
        };
        metrics::counter!("skillstack_refreshes_total", "layer" => name.clone(), "result" => result)
            .increment(1);
        if let Some(listeners) = listeners.filter(|_| !events.is_empty()) {
            let _ = listeners.send(events.into());
        }
    }
}

fn snapshot_of(layers: &[LiveLayer], attachments: &Arc<Attachments>) -> Snapshot {
    let held: Vec<Option<Arc<Held>>> = layers.iter().map(LiveLayer::held).collect();
    let admitted = layers.iter().zip(&held).map(|(layer, held)| layer.admitted(held.as_deref()));
    Snapshot::of_layers(admitted, attachments.clone())
}

/// A listing in which each skill that is gone was also gone in the one before, if `drops` asks for
/// that. `None` if the source does not hold still for long enough.
async fn list_settled(
    layer: &LiveLayer,
    last: Option<&Arc<Held>>,
    drops: Drops,
) -> Result<Option<Arc<Held>>> {
    let mut held = layer.list(last).await?;
    let Some(last) = last.filter(|last| drops == Drops::WhenConfirmed && !Arc::ptr_eq(last, &held)) else {
        return Ok(Some(held));
    };
    let mut gone_before = HashSet::new();
    for _ in 0..MOST_LISTINGS {
        let gone = last.gone_in(&held);
        if gone.is_subset(&gone_before) {
            return Ok(Some(held));
        }
        gone_before = gone;
        tokio::time::sleep(SETTLING_TIME).await;
        // From `last` again, so that a skill that comes back broken still claims the id that it had.
        held = layer.list(Some(last)).await?;
    }
    Ok(None)
}
