//! Loading skills: SKILL.md and the list of files.

use std::sync::{Arc, OnceLock};

use tracing::Instrument;

use super::{OfflineCopy, Source, copying::excuse, memory::Cached, missing};
use crate::{
    Candidate, Digest, Document, Error, ErrorKind, Result, SkillId,
    backend::{Entry, Handle, Manifest},
};

pub(crate) const SKILLS_PER_CALL: usize = 256;

/// A skill's SKILL.md, parsed, and its list of files.
#[derive(Debug)]
pub(crate) struct Loaded {
    pub(crate) manifest: Manifest,
    pub(crate) derived: Arc<Derived>,
    pub(crate) warnings: Vec<Error>,
    /// Set if the manifest came from the offline copy. The backend reads only by manifests of its
    /// own, so one is then put here when a file must be fetched.
    pub(super) reloaded: Option<OnceLock<Manifest>>,
}

/// What follows from a revision, and so holds for each load of it.
#[derive(Debug)]
pub(crate) struct Derived {
    pub(crate) document: Document,
    pub(crate) digest: OnceLock<Digest>,
}

impl Loaded {
    /// Roughly the bytes that it holds.
    pub(super) fn size(&self) -> usize {
        let files: usize =
            self.manifest.files.iter().map(|file| size_of_val(file) + file.path.as_str().len()).sum();
        let readable = self.reloaded.as_ref().and_then(OnceLock::get).unwrap_or(&self.manifest);
        2 * self.manifest.skill_md.len()
            + files
            + readable.handle_bytes
            + size_of::<Self>()
            + size_of::<Derived>()
    }
}

impl Source {
    pub(crate) async fn load(&self, skill: &Candidate) -> Result<Arc<Loaded>> {
        // The slow paths are boxed, so that the future of a cached load stays small.
        match self.remembered(skill).await {
            last if !skill.is_cacheable() => Box::pin(self.load_again(skill, last)).await,
            Some(loaded) => {
                self.memory_hits.increment(1);
                Ok(loaded)
            }
            None => Box::pin(self.load_once(skill)).await,
        }
    }

    async fn remembered(&self, skill: &Candidate) -> Option<Arc<Loaded>> {
        match self.memory.get((skill.0.serial, None)).await? {
            Cached::Skill(loaded) => Some(loaded),
            Cached::File(_) => None,
        }
    }

    /// Fetches a skill for all who ask at once, and keeps it.
    async fn load_once(&self, skill: &Candidate) -> Result<Arc<Loaded>> {
        let fetch = async { self.fetch_skills(&[skill]).await.swap_remove(0).map(Cached::Skill) };
        match self.memory.get_or((skill.0.serial, None), fetch).await? {
            Cached::Skill(loaded) => Ok(loaded),
            Cached::File(_) => unreachable!("a key without a file holds a skill"),
        }
    }

    /// Asks the source each time. If it gives the revision that it gave `last`, the skill is neither
    /// parsed nor hashed again.
    async fn load_again(&self, skill: &Candidate, last: Option<Arc<Loaded>>) -> Result<Arc<Loaded>> {
        let manifest = self.manifests(&[skill]).await.swap_remove(0).map_err(|error| skill.locate(error))?;
        let derived =
            last.filter(|last| is_same_state(&last.manifest, &manifest)).map(|it| it.derived.clone());
        let is_new = derived.is_none();
        let loaded =
            Arc::new(self.parse(skill, manifest, false, derived).map_err(|error| skill.locate(error))?);
        if is_new {
            // Nothing is read through it, and a handle may hold a whole archive.
            let (manifest, derived) =
                (loaded.manifest.clone().with_handle(Handle::default()), loaded.derived.clone());
            let kept = Loaded { manifest, derived, warnings: Vec::new(), reloaded: None };
            self.memory.insert((skill.0.serial, None), Cached::Skill(Arc::new(kept))).await;
        }
        Ok(loaded)
    }

    /// Loads up to [`SKILLS_PER_CALL`] skills with one call to the backend.
    pub(crate) async fn load_many(&self, skills: &[&Candidate]) -> Vec<Result<Arc<Loaded>>> {
        let mut results = Vec::with_capacity(skills.len());
        for skill in skills {
            results.push(match skill.problem() {
                Some(problem) => Some(Err(problem)),
                None if skill.is_cacheable() => self.remembered(skill).await.map(Ok),
                None => None,
            });
        }
        let missing = missing(&results);
        let fetched = self.fetch_skills(&missing.iter().map(|&at| skills[at]).collect::<Vec<_>>()).await;
        for (at, result) in missing.into_iter().zip(fetched) {
            if let (true, Ok(loaded)) = (skills[at].is_cacheable(), &result) {
                self.memory.insert((skills[at].0.serial, None), Cached::Skill(loaded.clone())).await;
            }
            results[at] = Some(result);
        }
        results.into_iter().flatten().collect()
    }

    async fn fetch_skills(&self, skills: &[&Candidate]) -> Vec<Result<Arc<Loaded>>> {
        let owned = skills.iter().map(|&skill| (skill.clone(), ())).collect();
        let copies = self.read_copy(owned, |copy, skill, ()| copy.manifest(skill)).await;
        let missing: Vec<&Candidate> = missing(&copies).into_iter().map(|at| skills[at]).collect();
        self.count_fetches("skill", "copy", skills.len() - missing.len());

        let fetched = self.manifests(&missing).await;
        if self.copy.is_some() {
            let new = missing
                .iter()
                .zip(&fetched)
                .filter_map(|(&skill, it)| Some((skill.clone(), it.clone().ok()?)));
            excuse(self.write_copy(new.collect(), OfflineCopy::store_manifest).await);
        }

        let mut fetched = fetched.into_iter();
        let results = skills.iter().zip(copies).filter_map(|(skill, copy)| {
            let from_copy = copy.is_some();
            let loaded = copy
                .map(Ok)
                .or_else(|| fetched.next())?
                .and_then(|it| self.parse(skill, it, from_copy, None));
            Some(loaded.map(Arc::new).map_err(|error| skill.locate(error)))
        });
        results.collect()
    }

    /// Asks the backend, whether or not the skills parse.
    pub(crate) async fn manifests(&self, skills: &[&Candidate]) -> Vec<Result<Manifest>> {
        if skills.is_empty() {
            return Vec::new();
        }
        self.count_fetches("skill", "source", skills.len());
        let entries: Vec<Arc<Entry>> = skills.iter().map(|skill| skill.latest_entry()).collect();
        let entries: Vec<&Entry> = entries.iter().map(Arc::as_ref).collect();
        let call = async {
            match entries[..] {
                [entry] => vec![self.repository.load(entry, &self.cx).await],
                _ => self.repository.load_many(&entries, &self.cx).await,
            }
        };
        let span = tracing::debug_span!("load", layer = self.name, skills = skills.len());
        self.call_many(skills.len(), call).instrument(span).await
    }

    fn parse(
        &self,
        skill: &Candidate,
        manifest: Manifest,
        from_copy: bool,
        derived: Option<Arc<Derived>>,
    ) -> Result<Loaded> {
        let derived = derived.map_or_else(|| self.derive(skill, &manifest).map(Arc::new), Ok)?;
        let warnings = derived.document.warnings().iter().chain(&manifest.warnings);
        let warnings = warnings.map(|warning| skill.locate(warning.clone())).collect();
        Ok(Loaded { manifest, derived, warnings, reloaded: from_copy.then(OnceLock::new) })
    }

    fn derive(&self, skill: &Candidate, manifest: &Manifest) -> Result<Derived> {
        let sizes = manifest.files.iter().map(|file| (&file.path, file.size));
        self.cx.limits.check_skill(manifest.skill_md.len() as u64, sizes)?;
        let folder_name = &skill.0.entry.place().folder_name;
        let document = Document::from_bytes(&manifest.skill_md, Some(folder_name), &self.cx.limits)?;
        if SkillId::new(document.front_matter().name()) != *skill.id() {
            self.wake.notify_one();
            return Err(Error::new(ErrorKind::Changed, "the skill was renamed after it was listed"));
        }
        Ok(Derived { document, digest: OnceLock::new() })
    }
}

fn is_same_state(a: &Manifest, b: &Manifest) -> bool {
    (&a.revision, &a.skill_md, &a.files) == (&b.revision, &b.skill_md, &b.files)
}
