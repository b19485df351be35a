//! Reading a whole group: by pages, or by the export of v3.

use std::{collections::BTreeMap, sync::atomic::Ordering};

use bytes::Bytes;
use serde::Deserialize;
use skillstack_core::{Error, ErrorKind, Limits, Result, zip::Zip};

use super::group::{Config, Group, Keep, V1_CONFIGS, text_of};
use crate::{
    Dialect,
    client::{LARGEST_CONFIG, Page, Request},
    paging::{Chunk, check_length, read_pages},
};

pub(super) const PAGE_SIZE: usize = 500;
/// Keeps the address of an export within the 8 KiB that Tomcat takes.
pub(super) const NUMBERS_PER_EXPORT: usize = 200;
const PAGE_BYTES: u64 = 64 << 20;
const EXPORT_BYTES: u64 = 128 << 20;
const INFLATED_EXPORT_BYTES: u64 = 512 << 20;

/// A config in a list. v1 gives its content, and v3 its MD5.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Item {
    pub(super) data_id: String,
    pub(super) content: Option<String>,
    pub(super) md5: Option<String>,
    /// The server's own number for it, as a number or as text.
    id: Option<serde_json::Value>,
}

impl Item {
    pub(super) fn number(&self) -> Option<u64> {
        self.id.as_ref().and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()))
    }

    /// Every version of the Java server numbers its configs, and 1.x and 2.x list no MD5.
    fn is_from_r_nacos(&self) -> bool {
        self.id.is_none() && self.md5.is_some() && self.content.is_some()
    }
}

impl Group {
    /// A page of the configs with this data id, or of all if it is empty.
    pub(super) async fn page(&self, id: &str, number: usize, size: usize) -> Result<Chunk<Item>> {
        let dialect = self.dialect().await?;
        let (number, size) = (number.to_string(), size.to_string());
        let paging = [("search", "accurate"), ("pageNo", &number), ("pageSize", &size)];
        let query = [self.query(dialect, id), paging].concat();
        let send =
            async |route| self.client.send(&Request::get(route, &query).with_most_bytes(PAGE_BYTES)).await;
        let page: Page<Item> = match dialect {
            Dialect::V1 => send(V1_CONFIGS).await?.json().await?,
            Dialect::V3 => send("/v3/admin/cs/config/list").await?.data().await?,
        };
        let chunk = Chunk::from(page);
        if let Some(item) = chunk.items.first() {
            self.client.is_r_nacos.store(item.is_from_r_nacos(), Ordering::Relaxed);
        }
        Ok(chunk)
    }

    pub(super) async fn count(&self) -> Result<usize> {
        Ok(self.page("", 1, 1).await?.total)
    }

    /// What `keep` takes from each item of the group's list, by data id. `limits` are given if the
    /// configs are to be a layer's skills.
    pub(super) async fn scan<T: Send + 'static>(
        &self,
        page_size: usize,
        limits: Option<&Limits>,
        keep: impl Fn(Item) -> T + Clone + Send + Sync + 'static,
    ) -> Result<BTreeMap<String, T>> {
        let keep = &keep;
        read_pages(&self.client, page_size, limits, |number, size| async move {
            let (chunk, keep) = (self.page("", number, size).await?, keep.clone());
            Ok(blocking::unblock(move || chunk.map(|item| (item.data_id.clone(), keep(item)))).await)
        })
        .await
    }

    /// Every config of the group, as the database has it.
    pub(super) async fn all<T: Send + 'static>(
        &self,
        limits: Option<&Limits>,
        keep: impl Keep<T>,
    ) -> Result<BTreeMap<String, T>> {
        let exported = self.export(&[], limits, keep.clone()).await?;
        // Only the list is trusted to say that a group is empty.
        if !exported.is_empty() {
            return Ok(exported);
        }
        let keep_config = keep.clone();
        let with_content =
            move |item: Item| item.content.map(|content| keep_config(&item.data_id, Config::from(content)));
        let listed = self.scan(PAGE_SIZE, limits, with_content).await?;
        let bare: Vec<_> = listed.iter().filter(|(_, kept)| kept.is_none()).map(|(id, _)| &**id).collect();
        let mut all = self.stored_each(&bare, keep).await?;
        all.extend(listed.into_iter().filter_map(|(id, kept)| Some((id, kept?))));
        Ok(all)
    }

    /// The configs with these [numbers](Item::number), or all if there are none. Gives none if the
    /// server has no export or that fails, so the caller must fetch what is missing.
    pub(super) async fn export<T: Send + 'static>(
        &self,
        numbers: &[u64],
        limits: Option<&Limits>,
        keep: impl Keep<T>,
    ) -> Result<BTreeMap<String, T>> {
        if self.dialect().await? != Dialect::V3 {
            return Ok(BTreeMap::new());
        }
        // The server fails unless `ids` is there, even if it is empty.
        let ids = numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        let query = [("namespaceId", self.client.namespace()), ("groupName", &self.name), ("ids", &ids)];
        let request = Request::get("/v3/admin/cs/config/export", &query).with_most_bytes(EXPORT_BYTES);
        let (folder, limits) = (format!("{}/", self.name), limits.copied());
        let exported = match self.client.send(&request).await.and_then(|reply| reply.successful()) {
            Ok(reply) => blocking::unblock(move || unpack(reply.body, &folder, limits.as_ref(), keep)).await,
            Err(error) => Err(error),
        };
        Ok(exported.unwrap_or_else(|error| {
            tracing::debug!(%error, "the export failed, so each config is fetched");
            BTreeMap::new()
        }))
    }
}

fn unpack<T>(
    archive: Bytes,
    folder: &str,
    limits: Option<&Limits>,
    keep: impl Keep<T>,
) -> Result<BTreeMap<String, T>> {
    let zip = Zip::new(archive)?;
    check_length(zip.files().count(), limits)?;
    let mut room = INFLATED_EXPORT_BYTES;
    let mut kept = BTreeMap::new();
    for path in zip.files() {
        let Some(id) = path.strip_prefix(folder) else { continue };
        if id.contains('/') {
            return Err(Error::new(ErrorKind::Damaged, "the export has folders within the group"));
        }
        let bytes = zip.read(path, room.min(LARGEST_CONFIG))?;
        room -= bytes.len() as u64;
        kept.insert(id.to_owned(), keep(id, text_of(&bytes).into()));
    }
    Ok(kept)
}
