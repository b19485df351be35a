//! The configs of one group, in either dialect.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, atomic::Ordering},
};

use bytes::Bytes;
use md5::{Digest as _, Md5};
use serde::Deserialize;
use skillstack_core::{Error, ErrorKind, Result};

use crate::{
    Dialect, NacosClient,
    client::{Reply, Request},
    side_by_side,
};

pub(super) const V1_CONFIGS: &str = "/v1/cs/configs";
const V3_ADMIN_CONFIG: &str = "/v3/admin/cs/config";
const V3_CLIENT_CONFIG: &str = "/v3/client/cs/config";
/// An MD5 that no content has.
pub(super) const NO_MD5: &str = "00000000000000000000000000000000";
/// Up to this many configs are always fetched one by one.
const FEW: usize = 16;
/// A request costs about as much as this many configs in a list.
const CONFIGS_PER_REQUEST: usize = 10;

/// A config's text and the MD5 of that text.
#[derive(Debug, Clone)]
pub(super) struct Config {
    pub(super) content: String,
    pub(super) md5: String,
}

impl From<String> for Config {
    fn from(content: String) -> Self {
        Self { md5: hex::encode(Md5::digest(&content)), content }
    }
}

/// Takes what is needed from a config, given with its data id, as soon as that arrives. So a group
/// is never held whole, whatever others have put into it.
pub(super) trait Keep<T>: Fn(&str, Config) -> T + Clone + Send + Sync + 'static {}

impl<T, F: Fn(&str, Config) -> T + Clone + Send + Sync + 'static> Keep<T> for F {}

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub(super) client: NacosClient,
    pub(super) name: String,
}

impl Group {
    pub(super) async fn dialect(&self) -> Result<Dialect> {
        self.client.dialect(&self.name).await
    }

    pub(super) fn query<'a>(&'a self, dialect: Dialect, id: &'a str) -> [(&'a str, &'a str); 3] {
        match dialect {
            Dialect::V1 => [("tenant", self.client.tenant()), ("group", &self.name), ("dataId", id)],
            Dialect::V3 => {
                [("namespaceId", self.client.namespace()), ("groupName", &self.name), ("dataId", id)]
            }
        }
    }

    /// A config as the node's cache has it, which may lag behind the database.
    pub(super) async fn cached(&self, id: &str) -> Result<Option<String>> {
        match self.dialect().await? {
            Dialect::V1 => {
                let reply = self.client.send(&Request::get(V1_CONFIGS, &self.query(Dialect::V1, id))).await?;
                if reply.lacks_item() { Ok(None) } else { Ok(Some(text_of(&reply.successful()?.body))) }
            }
            Dialect::V3 => self.get_v3(V3_CLIENT_CONFIG, id).await,
        }
    }

    /// A config as the database has it.
    pub(super) async fn stored(&self, id: &str) -> Result<Option<Config>> {
        let content = match self.dialect().await? {
            // r-nacos has no cache that could lag, and walks the whole group for any list.
            Dialect::V1 if self.client.is_r_nacos.load(Ordering::Relaxed) => self.cached(id).await?,
            // Of Java's v1 routes, only the list reads the database.
            Dialect::V1 => (self.page(id, 1, FEW).await?.items.into_iter())
                .find(|item| item.data_id == id)
                .and_then(|item| item.content),
            Dialect::V3 => self.get_v3(V3_ADMIN_CONFIG, id).await?,
        };
        Ok(content.map(Config::from))
    }

    /// Those of these configs that exist, as the database has them, in as few requests as make sense.
    pub(super) async fn stored_many<T: Send + 'static>(
        &self,
        ids: &[&str],
        keep: impl Keep<T>,
    ) -> Result<BTreeMap<String, T>> {
        if ids.len() <= FEW || ids.len() * CONFIGS_PER_REQUEST < self.count().await? {
            return self.stored_each(ids, keep).await;
        }
        let wanted: Arc<HashSet<String>> = Arc::new(ids.iter().map(|id| (*id).to_owned()).collect());
        let all =
            self.all(None, move |id: &str, config| wanted.contains(id).then(|| keep(id, config))).await?;
        Ok(all.into_iter().filter_map(|(id, kept)| Some((id, kept?))).collect())
    }

    pub(super) async fn stored_each<T>(
        &self,
        ids: &[&str],
        keep: impl Keep<T>,
    ) -> Result<BTreeMap<String, T>> {
        let keep = &keep;
        let calls = ids.iter().map(|&id| async move {
            Ok(self.stored(id).await?.map(|config| (id.to_owned(), keep(id, config))))
        });
        Ok(side_by_side(calls.collect()).await?.into_iter().flatten().collect())
    }

    async fn get_v3(&self, route: &'static str, id: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Found {
            content: Option<String>,
        }
        let reply = self.client.send(&Request::get(route, &self.query(Dialect::V3, id))).await?;
        if reply.lacks_item() { Ok(None) } else { Ok(reply.data::<Found>().await?.content) }
    }

    /// Creates or replaces a config.
    pub(super) async fn put(&self, id: &str, content: &str) -> Result<()> {
        let dialect = self.dialect().await?;
        let query = self.query(dialect, id);
        accepted(&self.client.send(&publish(dialect, &query, content)).await?, dialect).await
    }

    /// Publishes without trying again. With `replacing`, a server that has compare-and-set answers
    /// `Conflict` if the config exists with another MD5.
    pub(super) async fn put_once(&self, id: &str, content: &str, replacing: Option<&str>) -> Result<()> {
        let dialect = self.dialect().await?;
        let query = self.query(dialect, id);
        let request = publish(dialect, &query, content).with_header("casMd5", replacing);
        let reply = self.client.send_once(&request).await?;
        if reply.says("cas publish fail") || (dialect == Dialect::V1 && reply.body == "false") {
            return Err(Error::new(ErrorKind::Conflict, "another writer came first"));
        }
        accepted(&reply, dialect).await
    }

    /// Deletes a config, present or not. It is not tried again, as another may have taken its place.
    pub(super) async fn delete(&self, id: &str) -> Result<()> {
        let dialect = self.dialect().await?;
        let query = self.query(dialect, id);
        accepted(&self.client.send_once(&Request::delete(write_route(dialect), &query)).await?, dialect).await
    }
}

fn write_route(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::V1 => V1_CONFIGS,
        Dialect::V3 => V3_ADMIN_CONFIG,
    }
}

fn publish<'a>(dialect: Dialect, query: &'a [(&str, &str)], content: &str) -> Request<'a> {
    Request::post(write_route(dialect), query, &[("type", "text"), ("content", content)])
}

async fn accepted(reply: &Reply, dialect: Dialect) -> Result<()> {
    let is_accepted: bool = match dialect {
        Dialect::V1 => reply.json().await?,
        Dialect::V3 => reply.data().await?,
    };
    if is_accepted { Ok(()) } else { Err(reply.error()) }
}

pub(super) fn text_of(bytes: &Bytes) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
