//! Skills in [Nacos](https://nacos.io).
//!
//! - [`NacosRepository`] reads and writes a group of the config center, on Nacos 1.x to 3.x and
//!   r-nacos. A SKILL.md pasted into the console under a data id that ends in `.md` is a skill.
//! - [`NacosRegistry`] reads the skill registry of Nacos 3.2 and later.
//!
//! Making either does no I/O. Layers made from clones of one [`NacosClient`] share its connections
//! and its login.
//!
//! ```
//! use skillstack_nacos::{NacosClient, NacosRegistry, NacosRepository, Release};
//!
//! let client = NacosClient::new("http://nacos.internal:8848/nacos")?
//!     .with_login("agent", "secret")
//!     .with_namespace("prod")?;
//! let team = NacosRepository::new(client.clone(), "skills")?;
//! let published = NacosRegistry::new(client).with_release(Release::Label("stable".into()));
//!
//! let same_team = NacosRepository::from_url("nacos://agent:secret@nacos.internal/skills#namespace=prod")?;
//! # Ok::<(), skillstack_core::Error>(())
//! ```

#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

mod client;
mod config;
mod paging;
mod registry;
mod source;

use std::{collections::BTreeSet, time::Duration};

pub use client::{Dialect, NacosClient};
pub use config::NacosRepository;
#[cfg(fuzzing)]
pub use config::promises::check_promises;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use registry::{NacosRegistry, Release};
use skillstack_core::Result;

/// How many requests one step keeps in flight.
const CONCURRENT_REQUESTS: usize = 8;
/// As often as Nacos's own client polls. An unchanged refresh fetches no content.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Runs calls side by side, and gives their results in order or the first error.
async fn side_by_side<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(CONCURRENT_REQUESTS).try_collect().await
}

/// Runs calls side by side, each to its end whatever becomes of the others. The results are in no order.
async fn to_their_ends<T>(calls: Vec<impl Future<Output = T>>) -> Vec<T> {
    stream::iter(calls).buffer_unordered(CONCURRENT_REQUESTS).collect().await
}

fn sorted_names(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect::<BTreeSet<_>>().into_iter().collect()
}
