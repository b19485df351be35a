//! Skills in the config center. `docs/nacos.md` describes the layout.

mod clean_up;
mod group;
mod head;
mod history;
mod listing;
mod locks;
mod parts;
mod plan;
#[cfg(any(test, fuzzing))]
pub(crate) mod promises;
mod read;
mod scan;
mod watch;
mod write;

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use group::Group;
use parts::PART_BYTES;
use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{
        Changes, Context, Entry, FileInfo, Key, Listing, Locality, Manifest, Origin, SkillRepository,
        SkillWriter, async_trait,
    },
};

use crate::{NacosClient, POLL_INTERVAL, sorted_names, source::wrong};

const KIND: &str = "nacos";
const HEAD_SUFFIX: &str = ".md";
const PARTS_SUFFIX: &str = ".parts";
const LONGEST_GROUP: usize = 128 - PARTS_SUFFIX.len();
const DEFAULT_PART_BYTES: usize = 512 << 10;

/// The skills in one group of the Nacos config center.
///
/// Each config whose data id ends in `.md` is a skill's SKILL.md. Other files and earlier revisions
/// are kept in the group `GROUP.parts`.
pub struct NacosRepository {
    origin: Origin,
    heads: Group,
    parts: Group,
    names: Option<Vec<String>>,
    part_bytes: usize,
    /// What the latest listing saw, for the long poll.
    known: tokio::sync::watch::Sender<Arc<listing::Known>>,
    recent_writes: Mutex<watch::RecentWrites>,
}

impl NacosRepository {
    /// The skills in `group`, in the client's namespace.
    pub fn new(client: NacosClient, group: &str) -> Result<Self> {
        if !group.is_ascii() || !is_data_id(group) || group.len() > LONGEST_GROUP {
            return Err(wrong(format!(
                "a Nacos group is 1 to {LONGEST_GROUP} letters, digits and any of _ - . :"
            )));
        }
        let location = format!("{} group={group} namespace={}", client.address(), client.namespace());
        Ok(Self {
            origin: Origin::new(KIND, location, Locality::Remote),
            heads: Group { client: client.clone(), name: group.to_owned() },
            parts: Group { client, name: format!("{group}{PARTS_SUFFIX}") },
            names: None,
            part_bytes: DEFAULT_PART_BYTES,
            known: tokio::sync::watch::Sender::default(),
            recent_writes: Mutex::default(),
        })
    }

    /// Reads just the skills with these names, and never lists the group. By default Nacos 3 wants
    /// a login for a list, but not for a read.
    #[must_use]
    pub fn with_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = sorted_names(names);
        let location = format!("{} names={names:?}", self.origin.location());
        Self { origin: Origin::new(KIND, location, Locality::Remote), names: Some(names), ..self }
    }

    /// Sets how many bytes of a skill's files go into one config: 512 KiB, and from 1 KiB to 1 MiB.
    /// 72 KiB passes Nacos's capacity check. Readers need not have the same setting.
    pub fn with_part_bytes(self, part_bytes: usize) -> Result<Self> {
        if !PART_BYTES.contains(&part_bytes) {
            return Err(wrong(format!(
                "`part_bytes` must be from {} to {}",
                PART_BYTES.start(),
                PART_BYTES.end()
            )));
        }
        Ok(Self { part_bytes, ..self })
    }
}

impl fmt::Debug for NacosRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NacosRepository").field(&self.origin.location()).finish()
    }
}

#[async_trait]
impl SkillRepository for NacosRepository {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.list_group(last, cx).await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_entry(entry, cx).await
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_files(&[(manifest, file)], cx).await.remove(0)
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        self.read_files(files, cx).await
    }

    async fn changes(&self, _cx: &Context) -> Result<Option<Changes>> {
        self.watch().await
    }

    fn poll_interval(&self) -> Option<Duration> {
        Some(POLL_INTERVAL)
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        Some(self)
    }
}

fn head_id(key: &Key) -> String {
    format!("{key}{HEAD_SUFFIX}")
}

/// Letters of any script pass, because older servers let people make such data ids in the console.
fn is_data_id(text: &str) -> bool {
    !text.is_empty()
        && text.chars().all(|character| character.is_alphanumeric() || "_-.:".contains(character))
}

fn damaged(what: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("{what}; publish the skill again, or restore an earlier revision"))
}
