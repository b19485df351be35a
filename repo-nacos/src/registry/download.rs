//! Downloading a skill's zip, and finding the skill in it.

use bytes::Bytes;
use reqwest::StatusCode;
use skillstack_core::{
    Error, ErrorKind, Result,
    backend::{Context, FileInfo, Limit, Manifest, Stamp},
    tree::{self, ROOT_KEY},
    zip::Zip,
};

use super::{NacosRegistry, Release};
use crate::client::Request;

/// Room for a zip's own records, beyond the limit on a skill's bytes.
const ZIP_OVERHEAD: u64 = 8 << 20;

/// What a stamp says. The server's MD5 and version are empty where it gave none.
#[derive(Debug, Default)]
pub(super) struct Edition {
    /// Covers every file's path, size and checksum. The zip's own bytes differ with each download.
    pub(super) content: String,
    pub(super) md5: String,
    pub(super) version: String,
}

impl From<&Edition> for Stamp {
    fn from(Edition { content, md5, version }: &Edition) -> Self {
        Self::Whole(format!("{content} {md5} {version}"))
    }
}

impl From<&Stamp> for Edition {
    fn from(stamp: &Stamp) -> Self {
        let mut fields = stamp.as_str().splitn(3, ' ');
        let [content, md5, version] = std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned());
        Self { content, md5, version }
    }
}

pub(super) enum Download {
    Skill(Box<Archive>),
    /// The MD5 that was sent still holds.
    Unchanged,
    /// There is no such skill or release, or the account may not see it.
    Missing,
    /// What came is not a skill that can be loaded.
    Unusable(Error),
    /// The server failed or refused, perhaps for this skill alone.
    Failed(Error),
}

pub(super) struct Archive {
    zip: Zip,
    pub(super) manifest: Manifest,
    pub(super) edition: Edition,
}

impl Archive {
    fn open(bytes: Bytes, name: &str, edition: Edition, cx: &Context) -> Result<Self> {
        let (size, zip) = (bytes.len(), Zip::new(bytes)?);
        let listing = zip.list(name, &cx.clone().with_recursive(false))?;
        let entry = listing.get(ROOT_KEY).or(listing.get(name)).or(listing.entries().first());
        let manifest = entry.map(|entry| zip.manifest(entry.key(), name, cx)).transpose()?.flatten();
        let mut manifest =
            manifest.ok_or_else(|| Error::new(ErrorKind::Damaged, "the skill's zip has no SKILL.md"))?;
        manifest.handle_bytes = size;
        Ok(Self { zip, edition: Edition { content: manifest.revision.to_string(), ..edition }, manifest })
    }

    /// This call blocks.
    pub(super) fn read(&self, file: &FileInfo) -> Result<Bytes> {
        tree::read(&self.zip, &self.manifest, file)
    }
}

impl NacosRegistry {
    /// `md5` is that of an earlier download, or empty. An error concerns the whole registry.
    pub(super) async fn download(
        &self,
        name: &str,
        release: &Release,
        md5: &str,
        cx: &Context,
    ) -> Result<Download> {
        let client = &self.settings.client;
        let mut query =
            vec![("namespaceId", client.namespace()), ("name", name), (release.parameter(), release.text())];
        query.extend(Some(("md5", md5)).filter(|_| !md5.is_empty()));
        let most_bytes = cx.limits().skill_bytes.saturating_add(ZIP_OVERHEAD);
        let reply = match client
            .send(&Request::get("/v3/client/ai/skills", &query).with_most_bytes(most_bytes))
            .await
        {
            Err(error) if error.kind() == ErrorKind::TooLarge => {
                return Ok(Download::Unusable(
                    cx.limits().check(Limit::SkillBytes, most_bytes).err().unwrap_or(error),
                ));
            }
            // A permission can name single skills.
            Err(error) if error.kind() == ErrorKind::Denied => return Ok(Download::Failed(error)),
            reply => self.with_registry(reply?)?,
        };
        if reply.status == StatusCode::NOT_MODIFIED && !md5.is_empty() {
            return Ok(Download::Unchanged);
        }
        if reply.lacks_item() {
            return Ok(Download::Missing);
        }
        if reply.status != StatusCode::OK || !reply.body.starts_with(b"PK") {
            return Ok(Download::Failed(reply.error()));
        }
        let version = match release {
            Release::Version(version) => Some(version.as_str()),
            Release::Label(_) => reply.header("X-Nacos-Skill-Resolved-Version"),
        };
        let md5 = reply.header("X-Nacos-Skill-Md5").filter(|md5| !md5.contains(' '));
        let [version, md5] = [version, md5].map(|value| value.unwrap_or_default().to_owned());
        let (edition, name) = (Edition { version, md5, ..Edition::default() }, name.to_owned());
        let opened = cx.blocking(move |cx| Archive::open(reply.body, &name, edition, cx)).await;
        Ok(opened.map_or_else(Download::Unusable, |archive| Download::Skill(Box::new(archive))))
    }
}
