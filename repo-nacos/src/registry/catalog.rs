//! Which skills the registry offers.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use skillstack_core::{Error, ErrorKind, Limits, Result};

use super::{NacosRegistry, Release};
use crate::{
    client::{Page, Reply, Request},
    paging::{Chunk, read_pages},
};

const ADMIN_LIST: &str = "/v3/admin/ai/skills/list";
const CLIENT_SEARCH: &str = "/v3/client/ai/skills/search";
const PAGE_SIZE: usize = 100;

/// What to download of a skill.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Offer {
    pub(super) release: Release,
    /// When the skill last changed, if the list can be trusted for that.
    updated: Option<serde_json::Value>,
}

impl Offer {
    pub(super) fn is_dated(&self) -> bool {
        self.updated.is_some()
    }

    /// Whether this is sure to give what an earlier offer gave.
    pub(super) fn is_same_as(&self, earlier: Option<&Self>) -> bool {
        self.is_dated() && earlier == Some(self)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    name: String,
    enable: Option<bool>,
    online_cnt: Option<u64>,
    labels: Option<HashMap<String, Option<String>>>,
    update_time: Option<serde_json::Value>,
}

impl Item {
    /// The administrators' list also has drafts and disabled skills.
    fn offer(self, release: &Release) -> Option<Offer> {
        if self.enable == Some(false) || self.online_cnt == Some(0) {
            return None;
        }
        let version = match (release, self.labels) {
            (Release::Version(version), _) => version.clone(),
            (Release::Label(label), Some(mut labels)) => labels.remove(label)??,
            (Release::Label(_), None) => return Some(Offer { release: release.clone(), updated: None }),
        };
        Some(Offer { release: Release::Version(version), updated: self.update_time })
    }
}

impl NacosRegistry {
    /// By name. A skill on offer may still turn out not to exist.
    pub(super) async fn offers(&self, limits: &Limits) -> Result<BTreeMap<String, Offer>> {
        let settings = &self.settings;
        let undated = |name: &String| {
            (name.clone(), Offer { release: settings.release_of(name).clone(), updated: None })
        };
        if let Some(names) = &settings.names {
            return Ok(names.iter().map(undated).collect());
        }
        let is_closed = |error: &Error| matches!(error.kind(), ErrorKind::Denied | ErrorKind::Config);
        let mut offers: BTreeMap<_, _> = match self.items(ADMIN_LIST, limits).await {
            Ok(items) => (items.into_iter())
                .filter_map(|(name, item)| item.offer(settings.release_of(&name)).map(|offer| (name, offer)))
                .collect(),
            Err(refusal) if is_closed(&refusal) => match self.items(CLIENT_SEARCH, limits).await {
                // The search reads an index that is updated late, so its times prove nothing.
                Ok(items) => items.keys().map(undated).collect(),
                Err(error) if error.kind() == ErrorKind::Config => return Err(refusal),
                Err(error) => return Err(error),
            },
            Err(error) => return Err(error),
        };
        // A skill with a release of its own is asked for even so, which reports a mistyped one.
        for (name, offer) in settings.releases.keys().map(undated) {
            offers.entry(name).or_insert(offer);
        }
        Ok(offers)
    }

    async fn items(&self, route: &'static str, limits: &Limits) -> Result<BTreeMap<String, Item>> {
        let client = &self.settings.client;
        read_pages(client, PAGE_SIZE, Some(limits), |number, size| async move {
            let (number, size) = (number.to_string(), size.to_string());
            let query = [("namespaceId", client.namespace()), ("pageNo", &number), ("pageSize", &size)];
            let reply = self.with_registry(client.send(&Request::get(route, &query)).await?)?;
            let page: Page<Item> = reply.data().await?;
            Ok(Chunk::from(page).map(|item| (item.name.clone(), item)))
        })
        .await
    }

    /// Passes a reply on, unless it says that the server has no registry.
    pub(super) fn with_registry(&self, reply: Reply) -> Result<Reply> {
        if !reply.lacks_route() {
            return Ok(reply);
        }
        let message = format!(
            "Nacos at {} has no skill registry; that takes Nacos 3.2 or later and the right context path",
            self.settings.client.address()
        );
        Err(Error::new(ErrorKind::Config, message))
    }
}
