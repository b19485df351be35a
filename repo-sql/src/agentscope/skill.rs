//! Makes a skill of AgentScope's rows.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use skillstack_core::{
    Bytes, Digest, Document, Error, ErrorKind, FilePath, Limits, Result, SKILL_MD,
    backend::{Entry, FileInfo, Handle, Key, Limit, Manifest, Place, Revision, Stamp, is_junk},
};

/// Marks a file that is not UTF-8.
pub(super) const BASE64: &str = "base64:";
/// The depth at which `serde_json` gives up.
const JSON_DEPTH: u64 = 128;

/// A row of the table of skills. A text is `None` if it was not asked for, or is past the limit.
#[derive(Default)]
pub(super) struct Columns {
    /// Covers the three texts.
    pub(super) hash: String,
    pub(super) body_size: u64,
    pub(super) description: Option<String>,
    pub(super) metadata: Option<String>,
    pub(super) body: Option<String>,
    pub(super) resource_count: u64,
}

/// A row of the table of resources.
#[derive(Clone)]
pub(super) struct Resource {
    pub(super) path: String,
    /// Of the text as it is stored, which may be Base64.
    pub(super) sha256: Digest,
    pub(super) size: u64,
}

/// The row behind each of a skill's files.
pub(super) type Resources = HashMap<FilePath, Resource>;

#[derive(Default)]
pub(super) struct Skill {
    pub(super) columns: Columns,
    pub(super) resources: BTreeMap<String, Resource>,
}

impl Skill {
    pub(super) fn stamp(&self) -> String {
        let mut all = self.columns.hash.as_bytes().to_vec();
        all.extend(self.columns.resource_count.to_be_bytes());
        for resource in self.resources.values() {
            all.extend(Digest::of(resource.path.as_bytes()).as_bytes());
            all.extend(resource.sha256.as_bytes());
        }
        format!("{:.32}", Digest::of(&all))
    }

    pub(super) fn entry(&self, name: &str, limits: &Limits) -> Entry {
        let (path, stamp) = (format!("{name}/{SKILL_MD}"), Stamp::Whole(self.stamp()));
        let place = Place { key: Key::new(name), path, folder_name: name.to_owned(), stamp };
        let skill_md = match self.skill_md(name, limits) {
            Ok(skill_md) => skill_md,
            Err(error) => return Entry::unreadable(place, error),
        };
        let is_body_read = self.columns.body.as_ref().is_some_and(|body| !body.is_empty());
        let size = skill_md.len() as u64 + if is_body_read { 0 } else { self.columns.body_size };
        let entry = Entry::parse(place, skill_md.as_bytes(), size, limits);
        match self.files(limits) {
            Ok(_) => entry,
            Err(error) => entry.refused(error),
        }
    }

    pub(super) fn manifest(&self, key: &Key, limits: &Limits) -> Result<Manifest> {
        let (skill_md, resources) = (self.skill_md(key.as_str(), limits)?, self.files(limits)?);
        limits.check_skill(skill_md.len() as u64, resources.iter().map(|(path, it)| (path, it.size)))?;
        let files = resources
            .iter()
            .map(|(path, it)| FileInfo { path: path.clone(), size: it.size, executable: false, sha256: None })
            .collect();
        let manifest = Manifest::new(key.clone(), Revision::new(self.stamp()), skill_md, files);
        Ok(manifest.with_handle(Handle::new(resources)))
    }

    /// The columns `name` and `description` come first, then `metadata_json`, then any front matter
    /// that someone stored with the body.
    fn skill_md(&self, name: &str, limits: &Limits) -> Result<String> {
        let Columns { description: Some(description), metadata: Some(metadata), body: Some(body), .. } =
            &self.columns
        else {
            return limits.check(Limit::SkillMdBytes, u64::MAX).map(|()| String::new());
        };
        // Front matter that is past a limit may restrict the skill, so it does not pass for text.
        let stored_whole = match Document::from_bytes(body.as_bytes(), Some(name), limits) {
            Err(error) if error.kind() == ErrorKind::TooLarge => return Err(error),
            document => document.ok(),
        };
        let mut front_matter = Map::new();
        front_matter.insert("name".to_owned(), name.into());
        front_matter.insert("description".to_owned(), description.as_str().into());
        let metadata = parse_metadata(metadata, limits)?;
        let own = stored_whole.iter().flat_map(|document| document.front_matter().to_map());
        for (key, value) in metadata.into_iter().chain(own) {
            if !["name", "description"].iter().any(|column| key.eq_ignore_ascii_case(column)) {
                front_matter.entry(key).or_insert(value);
            }
        }
        let instructions = stored_whole.as_ref().map_or(body.as_str(), Document::instructions);
        Ok(Document::from_map(front_matter, instructions)?.to_markdown())
    }

    fn files(&self, limits: &Limits) -> Result<Resources> {
        limits.check(Limit::SkillFiles, self.columns.resource_count)?;
        let mut files = Resources::new();
        for resource in self.resources.values() {
            let stored = &resource.path;
            let path = stored.strip_prefix("./").unwrap_or(stored);
            if path.split('/').any(is_junk) || path.eq_ignore_ascii_case(SKILL_MD) {
                continue;
            }
            let bad = |why: &str| Error::new(ErrorKind::Invalid, format!("resource_path {stored:?}: {why}"));
            let path = FilePath::new(path).map_err(|error| bad(error.message()))?;
            if files.insert(path, resource.clone()).is_some() {
                return Err(bad("another row names the same file; delete one of them"));
            }
        }
        Ok(files)
    }
}

/// As in AgentScope, what is not a JSON object is ignored. An object that cannot be read is not,
/// since it may restrict the skill.
fn parse_metadata(json: &str, limits: &Limits) -> Result<Map<String, Value>> {
    let cause = match serde_json::from_str(json) {
        Ok(metadata) => return Ok(metadata),
        Err(cause) => cause.to_string(),
    };
    // This checks the syntax alone, to any depth.
    if !json.trim_start().starts_with('{') || serde_json::from_str::<IgnoredAny>(json).is_err() {
        return Ok(Map::new());
    }
    if cause.starts_with("recursion limit") {
        limits.check(Limit::FrontMatterDepth, JSON_DEPTH)?;
    }
    Err(Error::new(ErrorKind::Invalid, format!("metadata_json cannot be read: {cause}")))
}

/// A file's bytes, from the text that is stored for it.
pub(super) fn decode(stored: &Bytes) -> Result<Bytes> {
    let Some(encoded) = stored.strip_prefix(BASE64.as_bytes()) else { return Ok(stored.clone()) };
    // The servers' own Base64 functions break it into lines.
    let digits: Vec<u8> = encoded.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r')).collect();
    STANDARD.decode(digits).map(Bytes::from).map_err(|error| {
        Error::new(
            ErrorKind::Damaged,
            format!("the content begins with `{BASE64}` but is not Base64: {error}"),
        )
    })
}
