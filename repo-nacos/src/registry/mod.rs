//! Skills in the skill registry of Nacos 3.2 and later.

mod catalog;
mod download;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use catalog::Offer;
use download::{Archive, Download, Edition};
use skillstack_core::{
    Error, ErrorKind, Result, SKILL_MD,
    backend::{
        Context, Entry, FileInfo, Handle, Key, Limit, Listing, Locality, Manifest, Origin, Place,
        SkillRepository, async_trait,
    },
};

use crate::{NacosClient, POLL_INTERVAL, side_by_side, sorted_names};

/// Which of a skill's published versions to serve.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Release {
    /// Exactly this version, such as `1.2.0`.
    Version(String),
    /// The version that this label points at. The default is `latest`.
    Label(String),
}

impl Release {
    pub(crate) fn text(&self) -> &str {
        let (Self::Version(text) | Self::Label(text)) = self;
        text
    }

    fn parameter(&self) -> &'static str {
        match self {
            Self::Version(_) => "version",
            Self::Label(_) => "label",
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.parameter(), self.text())
    }
}

/// The online skills of one namespace of the Nacos skill registry. It is read-only.
pub struct NacosRegistry {
    origin: Origin,
    settings: Settings,
}

struct Settings {
    client: NacosClient,
    names: Option<Vec<String>>,
    release: Release,
    releases: BTreeMap<String, Release>,
}

impl Settings {
    fn release_of(&self, name: &str) -> &Release {
        self.releases.get(name).unwrap_or(&self.release)
    }

    fn finish(self) -> NacosRegistry {
        let Self { client, names, release, releases } = &self;
        let mut location = format!("{} namespace={} {release}", client.address(), client.namespace());
        // Each account sees its own private skills, so no two may share an offline copy.
        location.extend(client.user().map(|user| format!(" user={user:?}")));
        location.extend(releases.iter().map(|(name, release)| format!(" {name}:{release}")));
        location.extend(names.iter().map(|names| format!(" names={names:?}")));
        NacosRegistry { origin: Origin::new("nacos-registry", location, Locality::Remote), settings: self }
    }
}

/// What became of one skill that was on offer.
enum Outcome {
    Listed(Arc<Entry>),
    Absent,
    /// The server failed or refused to give this skill.
    Failed(Error),
}

impl NacosRegistry {
    /// The latest version of each skill in the client's namespace.
    pub fn new(client: NacosClient) -> Self {
        let release = Release::Label("latest".to_owned());
        Settings { client, names: None, release, releases: BTreeMap::new() }.finish()
    }

    /// Reads just the skills with these names, and never lists the registry.
    #[must_use]
    pub fn with_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Settings { names: Some(sorted_names(names)), ..self.settings }.finish()
    }

    /// Sets the version or label of every skill. Skills that lack it are left out.
    #[must_use]
    pub fn with_release(self, release: Release) -> Self {
        Settings { release, ..self.settings }.finish()
    }

    /// Sets the version or label of one skill, over that of the others.
    #[must_use]
    pub fn with_release_of(mut self, name: impl Into<String>, release: Release) -> Self {
        self.settings.releases.insert(name.into(), release);
        self.settings.finish()
    }

    /// The registry's list has a draft's description and no other front matter, so an entry is made
    /// from the skill itself.
    async fn examine(
        &self,
        name: &str,
        offer: &Offer,
        last: Option<&Arc<Entry>>,
        cx: &Context,
    ) -> Result<Outcome> {
        if let Some(last) = last.filter(|last| offer.is_same_as(last.handle().get())) {
            return Ok(Outcome::Listed(last.clone()));
        }
        // An entry can be kept only if it need not learn of a new offer.
        let keepable = last.filter(|_| !offer.is_dated());
        let md5 = keepable.map(|last| Edition::from(last.stamp()).md5).unwrap_or_default();
        let entry = match self.download(name, &offer.release, &md5, cx).await? {
            Download::Missing => return Ok(Outcome::Absent),
            Download::Failed(error) => return Ok(Outcome::Failed(error)),
            Download::Unchanged => return Ok(keepable.cloned().map_or(Outcome::Absent, Outcome::Listed)),
            Download::Unusable(error) => Entry::unreadable(place(name, &Edition::default()), error),
            Download::Skill(archive) => {
                let (place, skill_md) = (place(name, &archive.edition), &archive.manifest.skill_md);
                Entry::parse(place, skill_md, skill_md.len() as u64, cx.limits())
            }
        };
        Ok(Outcome::Listed(match last {
            Some(last) if !offer.is_dated() && **last == entry => last.clone(),
            _ => Arc::new(entry.with_handle(Handle::new(offer.clone()))),
        }))
    }

    fn absence(&self, what: &str) -> Error {
        let message = format!(
            "{what} in the namespace `{}`; a namespace is given by its id, not its name, and a new skill \
             is private to its owner until its scope is made PUBLIC",
            self.settings.client.namespace()
        );
        Error::new(ErrorKind::NotFound, message)
    }
}

fn place(name: &str, edition: &Edition) -> Place {
    let path = format!("{name}/{SKILL_MD}");
    Place { key: Key::new(name), path, folder_name: name.to_owned(), stamp: edition.into() }
}

impl fmt::Debug for NacosRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NacosRegistry").field(&self.origin.location()).finish()
    }
}

#[async_trait]
impl SkillRepository for NacosRegistry {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let offers = self.offers(cx.limits()).await?;
        cx.limits().check(Limit::LayerSkills, offers.len() as u64)?;
        let earlier = |name: &str| last.and_then(|last| last.get(name));
        let calls = offers.iter().map(|(name, offer)| self.examine(name, offer, earlier(name), cx));
        let outcomes = side_by_side(calls.collect()).await?;
        if let Some(Outcome::Failed(error)) = outcomes.first()
            && outcomes.iter().all(|outcome| matches!(outcome, Outcome::Failed(_)))
        {
            return Err(error.clone());
        }

        let (mut entries, mut warnings) = (Vec::new(), Vec::new());
        for (name, outcome) in offers.keys().zip(outcomes) {
            match (outcome, earlier(name)) {
                (Outcome::Listed(entry), _) => entries.push(entry),
                (Outcome::Failed(error), Some(entry)) => {
                    warnings.push(error.at_path(name));
                    entries.push(entry.clone());
                }
                (Outcome::Failed(error), None) => {
                    entries.push(Arc::new(Entry::unreadable(place(name, &Edition::default()), error)));
                }
                (Outcome::Absent, _)
                    if self.settings.names.is_some() || self.settings.releases.contains_key(name) =>
                {
                    let release = self.settings.release_of(name);
                    warnings
                        .push(self.absence(&format!("there is no such skill with {release}")).at_path(name));
                }
                (Outcome::Absent, _) => {}
            }
        }
        if entries.is_empty() && warnings.is_empty() {
            warnings.push(self.absence(&format!("no skill with {} is online", self.settings.release)));
        }
        let is_unchanged = last.is_some_and(|last| {
            last.warnings == warnings
                && last.entries().iter().map(Arc::as_ptr).eq(entries.iter().map(Arc::as_ptr))
        });
        let mut listing = Listing::new(entries);
        listing.warnings = warnings;
        Ok((!is_unchanged).then_some(listing))
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        let (name, edition) = (entry.key().as_str(), Edition::from(entry.stamp()));
        let release = match &*edition.version {
            "" => self.settings.release_of(name).clone(),
            version => Release::Version(version.to_owned()),
        };
        let error = match self.download(name, &release, "", cx).await? {
            Download::Skill(archive) if archive.edition.content == edition.content => {
                let mut manifest = archive.manifest.clone();
                manifest.key = entry.key().clone();
                return Ok(manifest.with_handle(Handle::new(*archive)));
            }
            Download::Failed(error) | Download::Unusable(error) => error,
            _ => Error::new(ErrorKind::Changed, "the skill has changed since it was listed"),
        };
        Err(error.at_path(&entry.place().path))
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        let (handle, file) = (manifest.handle.clone(), file.clone());
        cx.blocking(move |_| match handle.get::<Archive>() {
            Some(archive) => archive.read(&file),
            None => Err(Error::new(ErrorKind::Changed, "the skill must be loaded again")),
        })
        .await
    }

    fn poll_interval(&self) -> Option<Duration> {
        // Without the administrators' list, each poll costs a request for each skill.
        Some(POLL_INTERVAL * 3)
    }
}
