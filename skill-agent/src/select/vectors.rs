//! Each skill's vector, embedded once for each content.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use blocking::unblock;
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use moka::{future::Cache, policy::EvictionPolicy};
use skillstack_core::{Digest, Error, ErrorKind, Result, SkillInfo, Snapshot, backend::Lease};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

use crate::{Embedder, catalog::visible, embed::cache_folder};

const TEXTS_PER_CALL: usize = 128;
const CALLS_AT_ONCE: usize = 4;
const LONGEST_TEXT: usize = 2000;
const MEMORY_BYTES: u64 = 256 << 20;

/// Of length 1, so that a dot product is a cosine.
type Vector = Arc<[f32]>;
type BySerial = Arc<HashMap<u64, Vector>>;

/// A value for each model that a snapshot has met.
#[derive(Default)]
pub(super) struct ByModel<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T: Default> ByModel<T> {
    pub(super) fn get(&self, model: &str) -> Arc<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(model.to_owned()).or_default().clone()
    }
}

/// Kept with one of a stack's own snapshots: its skills' vectors.
#[derive(Default)]
struct RootVectors(ByModel<OnceCell<BySerial>>);

/// Kept with a stack, so that a snapshot does not embed again what the one before it is embedding.
#[derive(Default)]
struct Embedding(tokio::sync::Mutex<()>);

#[derive(Clone)]
pub(super) struct Vectors {
    pub(super) embedder: Arc<dyn Embedder>,
    pub(super) disk: Option<Arc<Disk>>,
    memory: Cache<Digest, Vector>,
}

impl Vectors {
    pub(super) fn new(embedder: Arc<dyn Embedder>) -> Self {
        let memory = Cache::builder()
            .weigher(|_, vector: &Vector| u32::try_from(size_of_val(&**vector) + 128).unwrap_or(u32::MAX))
            .max_capacity(MEMORY_BYTES)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self { embedder, disk: None, memory }
    }

    pub(super) async fn of_query(&self, query: &str) -> Result<Vector> {
        Ok(self.embed(&[cut(query.trim())]).await?.swap_remove(0))
    }

    pub(super) async fn of_roots(&self, skills: &Snapshot) -> Result<Vec<BySerial>> {
        let mut all = Vec::new();
        for root in skills.roots() {
            let kept = root.attachment::<RootVectors>().0.get(self.embedder.model());
            all.push(kept.get_or_try_init(|| self.gather(root)).await?.clone());
        }
        Ok(all)
    }

    async fn gather(&self, root: &Snapshot) -> Result<BySerial> {
        let _embedding = root.stack_attachment::<Embedding>().0.lock().await;
        let skills = root.clone();
        let describe = |skill: SkillInfo| {
            let text = cut(&format!("{}: {}", skill.name().replace(['-', '_'], " "), skill.description()));
            Text { serial: skill.candidate().serial(), digest: Digest::of(text.as_bytes()), text }
        };
        let texts: Vec<Text> = unblock(move || visible(&skills).map(describe).collect()).await;

        let (mut vectors, mut missing) = (HashMap::default(), Vec::new());
        for text in texts {
            match self.memory.get(&text.digest).await {
                Some(vector) => vectors.extend([(text.serial, vector)]),
                None => missing.push(text),
            }
        }
        let calls: Vec<_> = missing.chunks(TEXTS_PER_CALL).map(|texts| self.read_or_embed(texts)).collect();
        let found: Vec<Vec<Vector>> = stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await?;
        vectors.extend(missing.iter().map(|text| text.serial).zip(found.concat()));
        Ok(Arc::new(vectors))
    }

    async fn read_or_embed(&self, texts: &[Text]) -> Result<Vec<Vector>> {
        let (model, digests) =
            (self.embedder.model().to_owned(), Vec::from_iter(texts.iter().map(|it| it.digest)));
        let stored: Vec<Option<Vector>> = match (self.disk.clone(), model.clone()) {
            (Some(disk), model) => {
                unblock(move || digests.iter().map(|it| disk.read(&model, it)).collect()).await
            }
            (None, _) => vec![None; texts.len()],
        };
        let missing: Vec<&Text> =
            texts.iter().zip(&stored).filter(|(_, it)| it.is_none()).map(|(it, _)| it).collect();
        let embedded = self.embed(&Vec::from_iter(missing.iter().map(|it| it.text.clone()))).await?;
        if let Some(disk) = self.disk.clone() {
            let new: Vec<(Digest, Vector)> =
                missing.iter().map(|it| it.digest).zip(embedded.clone()).collect();
            let write =
                move || new.iter().try_for_each(|(digest, vector)| disk.write(&model, digest, vector));
            if let Err(error) = unblock(write).await {
                tracing::debug!(%error, "cannot cache vectors");
            }
        }

        let mut embedded = embedded.into_iter();
        let vectors: Vec<Vector> =
            stored.into_iter().filter_map(|it| it.or_else(|| embedded.next())).collect();
        for (text, vector) in texts.iter().zip(&vectors) {
            self.memory.insert(text.digest, vector.clone()).await;
        }
        Ok(vectors)
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let vectors = self.embedder.embed(texts).await?;
        let is_sound =
            |it: &Vec<f32>| !it.is_empty() && it.len() == vectors[0].len() && dot(it, it).is_finite();
        if vectors.len() != texts.len() || !vectors.iter().all(is_sound) {
            return Err(Error::new(
                ErrorKind::Damaged,
                "it did not give one finite vector of one length for each text",
            ));
        }
        let normalize = |vector: &Vec<f32>| {
            let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
            vector.iter().map(|it| it / length).collect()
        };
        Ok(vectors.iter().map(normalize).collect())
    }
}

/// The query's cosine with each skill that a model may know of, in the snapshot's order.
pub(super) async fn similarities(skills: &Snapshot, roots: Vec<BySerial>, query: Vector) -> Result<Vec<f32>> {
    let skills = skills.clone();
    let cosine = move |skill: SkillInfo| {
        let vector = roots.iter().find_map(|root| root.get(&skill.candidate().serial()));
        let vector = vector.filter(|vector| vector.len() == query.len()).ok_or_else(|| {
            let cause = "its vectors differ in length from those in the cache; give the new model a new name";
            Error::new(ErrorKind::Damaged, cause)
        })?;
        Ok(dot(vector, &query))
    };
    unblock(move || visible(&skills).map(cosine).collect()).await
}

/// What is embedded for a skill.
struct Text {
    serial: u64,
    digest: Digest,
    text: String,
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned()
}

/// Eight sums side by side, which the compiler can do at once.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums =
        a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// A folder for the model, with a file for each text: the SHA-256 of the rest, then little-endian floats.
pub(super) struct Disk {
    cache_dir: Option<PathBuf>,
    folder: OnceLock<Result<Lease>>,
}

impl Disk {
    pub(super) fn new(cache_dir: Option<PathBuf>) -> Self {
        Self { cache_dir, folder: OnceLock::new() }
    }

    fn folder(&self, model: &str) -> io::Result<&Lease> {
        let lease = || cache_folder(self.cache_dir.as_deref(), &format!("vectors {model}"));
        self.folder.get_or_init(lease).as_ref().map_err(|error| io::Error::other(error.clone()))
    }

    fn read(&self, model: &str, text: &Digest) -> Option<Vector> {
        let bytes = fs::read(self.folder(model).ok()?.path().join(text.to_string())).ok()?;
        let (sum, floats) = bytes.split_first_chunk()?;
        let vector = floats.as_chunks().0.iter().map(|float| f32::from_le_bytes(*float));
        (Digest::of(floats).as_bytes() == sum).then(|| vector.collect())
    }

    fn write(&self, model: &str, text: &Digest, vector: &[f32]) -> io::Result<()> {
        let folder = self.folder(model)?.path();
        let floats: Vec<u8> = vector.iter().flat_map(|float| float.to_le_bytes()).collect();
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&[&Digest::of(&floats).as_bytes()[..], &floats].concat())?;
        Ok(file.persist(folder.join(text.to_string())).map(drop)?)
    }
}
