//! What a backend lists: one entry for each SKILL.md.

use std::{any::Any, fmt, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, FrontMatter, Limit, Limits, Result, SkillId,
    disk_cache::{read_checked, write_checked},
    format::{Unloadable, read_front_matter},
};

/// A backend's own address for a skill: a folder's path, a row's key, a data id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(Box<str>);

impl Key {
    /// Wraps an address.
    pub fn new(key: impl Into<Box<str>>) -> Self {
        Self(key.into())
    }

    /// The address as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A value that changes whenever what it covers does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stamp {
    /// Covers every file of the skill, as a row's revision or a git tree id does. The stack caches
    /// content under it, so `load` must give the skill as it was at this stamp, or fail as `Changed`.
    Whole(String),
    /// Covers SKILL.md alone, as a `stat` does. Nothing is cached, and `load` gives the current skill.
    SkillMd(String),
}

impl Stamp {
    /// The value, whatever it covers.
    pub fn as_str(&self) -> &str {
        let (Self::Whole(value) | Self::SkillMd(value)) = self;
        value
    }
}

/// Whatever a backend wants to carry from one call to the next. Offline copies do not keep it, so an
/// entry or a listing may come back without it.
#[derive(Clone, Default)]
pub struct Handle(Option<Arc<dyn Any + Send + Sync>>);

impl Handle {
    /// Wraps a value. Clones share it.
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(value)))
    }

    /// The value, if there is one of this type.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_ref()?.downcast_ref()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handle")
    }
}

/// Where a SKILL.md lies, and in what state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The backend's address for the skill.
    pub key: Key,
    /// Where people find SKILL.md within the layer, such as `tools/pdf/SKILL.md`.
    pub path: String,
    /// The skill's name if its front matter gives none.
    pub folder_name: String,
    /// The state that was listed.
    pub stamp: Stamp,
}

/// One SKILL.md of a listing, loadable or not.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    place: Place,
    /// The id of its name, if that was readable.
    id: Option<SkillId>,
    front_matter: Result<FrontMatter, Error>,
    #[serde(skip)]
    handle: Handle,
}

impl Entry {
    /// Parses a SKILL.md of `size` bytes, given all of it or its [`listing_prefix`](super::listing_prefix).
    pub fn parse(place: Place, start: &[u8], size: u64, limits: &Limits) -> Self {
        let (id, front_matter) = match read_front_matter(start, Some(&place.folder_name), limits) {
            Ok(front_matter) => (Some(SkillId::new(front_matter.name())), Ok(front_matter)),
            Err(Unloadable { error, name }) => (name.as_deref().map(SkillId::new), Err(error)),
        };
        let front_matter = limits.check(Limit::SkillMdBytes, size).and(front_matter);
        Self { place, id, front_matter, handle: Handle::default() }
    }

    /// An entry for a SKILL.md that could not be read at all.
    pub fn unreadable(place: Place, error: Error) -> Self {
        Self { place, id: None, front_matter: Err(error), handle: Handle::default() }
    }

    /// Marks a parsed entry as one that will not load. It keeps the name that it claims.
    #[must_use]
    pub fn refused(self, error: Error) -> Self {
        Self { front_matter: Err(error), ..self }
    }

    /// Attaches what `load` will need.
    #[must_use]
    pub fn with_handle(self, handle: Handle) -> Self {
        Self { handle, ..self }
    }

    /// Where the SKILL.md lies.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The backend's address for the skill.
    pub fn key(&self) -> &Key {
        &self.place.key
    }

    /// The state that was listed.
    pub fn stamp(&self) -> &Stamp {
        &self.place.stamp
    }

    /// The front matter, or why the skill does not load.
    pub fn front_matter(&self) -> Result<&FrontMatter, &Error> {
        self.front_matter.as_ref()
    }

    /// The id of the skill's name, if that was readable.
    pub fn id(&self) -> Option<&SkillId> {
        self.id.as_ref()
    }

    /// The id of the skill's name if that was readable, and else that of its folder's.
    pub fn claimed_id(&self) -> SkillId {
        self.id.clone().unwrap_or_else(|| SkillId::new(&self.place.folder_name))
    }

    /// What the backend attached.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl SkillId {
    /// The id that a SKILL.md claims, whether or not it loads: [`Entry::claimed_id`] without an entry.
    pub fn claimed_by(skill_md: &[u8], folder_name: &str, limits: &Limits) -> Self {
        match read_front_matter(skill_md, Some(folder_name), limits) {
            Ok(front_matter) => Self::new(front_matter.name()),
            Err(Unloadable { name, .. }) => Self::new(name.as_deref().unwrap_or(folder_name)),
        }
    }
}

/// Equal entries describe the same state of the same skill, whatever their handles.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place && self.front_matter == other.front_matter
    }
}

/// Everything that a source holds at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    entries: Vec<Arc<Entry>>,
    /// The source's own version, such as a commit id, for people and for the next `list`.
    pub version: Option<String>,
    /// What a person should know but costs no skill, such as a submodule that was not entered.
    pub warnings: Vec<Error>,
    /// What the next `list` will need.
    #[serde(skip)]
    pub handle: Handle,
}

impl Listing {
    /// Makes a listing. Take unchanged entries over from the last one, to save parsing them again.
    pub fn new(entries: impl IntoIterator<Item = impl Into<Arc<Entry>>>) -> Self {
        let mut entries: Vec<Arc<Entry>> = entries.into_iter().map(Into::into).collect();
        entries.sort_by(|a, b| a.key().cmp(b.key()));
        entries.dedup_by(|a, b| a.key() == b.key());
        Self { entries, ..Self::default() }
    }

    /// Sets [`Listing::version`].
    #[must_use]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Keeps the listing in a file of a [mirror](super::Context::cache_folder), so that a later process
    /// need not parse anything. This call blocks.
    pub fn write_cached(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))?;
        write_checked(path, &json)
    }

    /// Reads such a file, unless it is missing or damaged. `handle` gives the one for all entries, or
    /// refuses the listing. This call blocks.
    pub fn read_cached(path: &Path, handle: impl FnOnce(&Self) -> Option<Handle>) -> Option<Self> {
        let mut listing: Self = serde_json::from_str(str::from_utf8(&read_checked(path)?).ok()?).ok()?;
        let handle = handle(&listing)?;
        listing.entries.iter_mut().filter_map(Arc::get_mut).for_each(|entry| entry.handle = handle.clone());
        Some(listing)
    }

    /// The entries, sorted by key.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The entry with this key.
    pub fn get(&self, key: &str) -> Option<&Arc<Entry>> {
        let at = self.entries.binary_search_by(|entry| entry.key().as_str().cmp(key)).ok()?;
        self.entries.get(at)
    }
}
