//! Prints the warnings that the libraries can only log, as when tidying up after a write fails.

use std::fmt::{Debug, Write};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::{Context, Layer, SubscriberExt},
};

pub fn install() {
    // Each command has its own words for a stale layer.
    let wanted = Targets::new()
        .with_target("skillstack", Level::WARN)
        .with_target("skillstack::health", LevelFilter::OFF);
    let _ =
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Warnings).with(wanted));
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| {
            let separator = if line.is_empty() { "" } else { ": " };
            let _ = write!(line, "{separator}{value:?}");
        });
        super::warn(line);
    }
}
