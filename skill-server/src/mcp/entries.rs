//! `skills/list` and `skills/get`: each skill's front matter, and a digest of each of its files.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures_util::future::join_all;
use rmcp::model::{ListSkillsResult, Skill as Entry, SkillResource, SkillResources};
use skillstack_core::{
    Candidate, Digest, Error, ErrorKind, Result, SKILL_MD, Skill, SkillId, SkillInfo, Snapshot,
    backend::Revision,
};

use super::{Reply, conform, fail, names, pages::Page, refuse};

/// The most that the extension has every client accept of one skill.
const MOST_FILES: usize = 512;
const MOST_BYTES: u64 = 16 << 20;
/// Keeps a page to a few megabytes, as clients limit the size of a message.
const FILES_PER_PAGE: usize = 20_000;

/// Makes entries, and remembers them so that a file is hashed once for each revision of its skill.
#[derive(Default)]
pub(super) struct Entries(Mutex<HashMap<SkillId, Memo>>);

#[derive(Default)]
struct Memo {
    /// With the serial and the revision that it is of. Only the revision covers a folder's other files.
    entry: Option<(u64, Revision, Entry)>,
    /// Why the skill was left out of the last listing.
    reported: Option<Error>,
}

impl Entries {
    /// The page, and why skills are missing from it, unless an earlier listing has said so. Fails if an
    /// outage leaves it empty, as a client would take that for a server without skills.
    pub(super) async fn list(&self, mut page: Page<'_>) -> Reply<(ListSkillsResult, Vec<Error>)> {
        let mut loaded = load(page.snapshot, &page.skills).await;
        let mut files = 0;
        let has_room = |skill: &&Result<Skill>| {
            files += skill.as_ref().map_or(0, |skill| skill.files().len());
            files <= FILES_PER_PAGE
        };
        loaded.truncate(loaded.iter().take_while(has_room).count());
        page.truncate(loaded.len());
        let entries = self.describe(page.snapshot, loaded).await;
        let mut errors = entries.iter().filter_map(|entry| entry.as_ref().err());
        if let Some(outage) = errors.find(|error| !is_own_fault(error) && error.kind() != ErrorKind::Damaged)
            && entries.iter().all(Result::is_err)
        {
            return Err(fail(outage.clone()));
        }

        let (mut result, mut warnings) = (ListSkillsResult::default(), Vec::new());
        let mut memos = self.lock();
        for (skill, entry) in page.skills.iter().zip(entries) {
            let reported = &mut memos.entry(skill.id().clone()).or_default().reported;
            match &entry {
                Err(error) if reported.as_ref() != Some(error) => {
                    warnings.push(left_out(skill.candidate(), error));
                }
                _ => {}
            }
            *reported = entry.map(|entry| result.skills.push(entry)).err();
        }
        result.next_cursor = page.next_cursor();
        Ok((result, warnings))
    }

    pub(super) async fn get(&self, skills: &Snapshot, uri: &str) -> Reply<Entry> {
        let (skill, _) = names::resolve(skills, uri)?;
        let own = names::uri(&names::served(skill.id()), SKILL_MD);
        if uri != own {
            return Err(refuse(format!("there is no skill at {uri}; did you mean {own}?")));
        }
        let entry = self.describe(skills, load(skills, &[skill]).await).await.swap_remove(0);
        entry.map_err(|error| {
            if is_own_fault(&error) {
                refuse(left_out(skill.candidate(), &error).to_string())
            } else {
                fail(error)
            }
        })
    }

    /// One result for each skill, in order.
    async fn describe(&self, skills: &Snapshot, loaded: Vec<Result<Skill>>) -> Vec<Result<Entry>> {
        let known: Vec<Option<Entry>> = {
            let memos = self.lock();
            loaded.iter().map(|skill| recall(&memos, skill.as_ref().ok()?)).collect()
        };
        let unknown = loaded.iter().zip(&known).filter(|(_, entry)| entry.is_none());
        let unknown: Vec<Skill> = unknown.filter_map(|(skill, _)| skill.clone().ok()).collect();
        let digests = Skill::file_digests(&unknown).await;
        let make = move || {
            let make =
                |(skill, digests): (Skill, Result<_>)| (digests.and_then(|it| entry(&skill, it)), skill);
            unknown.into_iter().zip(digests).map(make).collect::<Vec<_>>()
        };
        let mut made = blocking::unblock(make).await.into_iter();

        let mut memos = self.lock();
        // Those of skills that are gone are dropped once they have piled up.
        if memos.len() > 2 * skills.len() {
            memos.retain(|id, _| skills.get(id.as_str()).is_some());
        }
        let mut remember = |(entry, skill): (Result<Entry>, Skill)| {
            let (serial, revision) = (skill.candidate().serial(), skill.revision().clone());
            memos.entry(skill.id().clone()).or_default().entry =
                entry.as_ref().ok().map(|entry| (serial, revision, entry.clone()));
            entry
        };
        let results = loaded.into_iter().zip(known).filter_map(|pair| match pair {
            (Err(error), _) => Some(Err(error)),
            (_, Some(entry)) => Some(Ok(entry)),
            (_, None) => made.next().map(&mut remember),
        });
        results.collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SkillId, Memo>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the skill is at fault, and not its source.
fn is_own_fault(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Invalid | ErrorKind::TooLarge)
}

fn recall(memos: &HashMap<SkillId, Memo>, skill: &Skill) -> Option<Entry> {
    let (serial, revision, entry) = memos.get(skill.id())?.entry.as_ref()?;
    (*serial == skill.candidate().serial() && revision == skill.revision()).then(|| entry.clone())
}

/// Loads the skills that can be served, with the layers side by side so that their timeouts do not add up.
async fn load(snapshot: &Snapshot, skills: &[SkillInfo<'_>]) -> Vec<Result<Skill>> {
    let mut layers: HashMap<&str, Vec<&Candidate>> = HashMap::new();
    for skill in skills {
        layers.entry(skill.layer()).or_default().push(skill.candidate());
    }
    let (layers, candidates): (Vec<_>, Vec<_>) = layers.into_iter().unzip();
    let loaded = join_all(candidates.into_iter().map(Skill::load_many).collect::<Vec<_>>()).await;
    let mut loaded: HashMap<_, _> = layers.into_iter().zip(loaded.into_iter().map(Vec::into_iter)).collect();
    let next = |&listed: &SkillInfo| {
        Some(loaded.get_mut(listed.layer())?.next()?.and_then(|skill| admit(snapshot, listed, skill)))
    };
    skills.iter().filter_map(next).collect()
}

fn admit(snapshot: &Snapshot, listed: SkillInfo, skill: Skill) -> Result<Skill> {
    if names::unique(snapshot, listed).is_none() {
        let name = names::served(skill.id());
        let message = format!("it would be served as `{name}`, and so is another skill; rename one of them");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let files = skill.files().len() + 1;
    let bytes =
        skill.files().iter().fold(skill.skill_md().len() as u64, |sum, it| sum.saturating_add(it.size));
    if files > MOST_FILES || bytes > MOST_BYTES {
        let limit = format!("clients need only take {MOST_FILES} files and {} MiB", MOST_BYTES >> 20);
        let message = format!("it has {files} files and {bytes} bytes, and {limit}; split it");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(skill)
}

fn entry(skill: &Skill, digests: Vec<Digest>) -> Result<Entry> {
    let invalid = |cause: &dyn ToString| Error::new(ErrorKind::Invalid, cause.to_string());
    let (name, skill_md) = (names::served(skill.id()), conform::skill_md(skill)?);
    let files =
        skill.files().iter().zip(digests).map(|(file, digest)| (file.path.as_str(), digest, file.size));
    let resources = [(SKILL_MD, Digest::of(&skill_md.bytes), skill_md.bytes.len() as u64)]
        .into_iter()
        .chain(files)
        .map(|(path, digest, size)| {
            SkillResource::new(names::uri(&name, path), format!("sha256:{digest}"), size)
        });
    let resources = SkillResources::Files(resources.collect());
    let front_matter = serde_json::from_value(skill_md.front_matter.into()).map_err(|it| invalid(&it))?;
    let entry = Entry::new(names::uri(&name, SKILL_MD), front_matter, resources);
    // The library makes the same check of a page, and there one bad entry fails them all.
    entry.validate().map_err(|it| invalid(&it))?;
    Ok(entry)
}

fn left_out(skill: &Candidate, cause: &Error) -> Error {
    let message = format!("left out of MCP's skills/list: {}", cause.message());
    Error::new(cause.kind(), message).in_layer(skill.layer()).at_path(cause.path().unwrap_or(skill.path()))
}
