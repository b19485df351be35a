//! Ranks by meaning as well as by words.

use std::{collections::HashMap, fmt, path::PathBuf, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{join, try_join},
};
use skillstack_core::{Candidate, Error, ErrorKind, Result, Snapshot};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

use super::{
    Bm25, Query, Selection, Selector,
    vectors::{self, ByModel, Disk, Vectors},
};
use crate::{Embedder, catalog::visible};

/// One rare word that matches in full counts for as much as this many standard deviations of similarity.
const DEVIATIONS_PER_WORD: f32 = 3.0;
/// So that an outage does not cost every turn a timeout.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// A selector that adds to [`Bm25`] how near each skill's name and description are to the query in
/// meaning. With a multilingual model it also matches across languages. Cheap to clone.
///
/// Skills are embedded in the background on first use, and again only if their text changes. If the
/// embedder fails or is late, the answer is that of [`Bm25`], with a [warning](Selection::warnings).
#[derive(Clone)]
#[must_use]
pub struct Hybrid {
    vectors: Vectors,
    timeout: Duration,
    outage: Arc<LastFailure>,
}

#[derive(Default)]
struct LastFailure(ArcSwapOption<(Instant, Error)>);

impl LastFailure {
    fn recent(&self) -> Option<Error> {
        self.0.load().as_deref().filter(|(at, _)| at.elapsed() < RETRY_AFTER).map(|(_, error)| error.clone())
    }

    fn set(&self, error: Option<Error>) {
        self.0.store(error.map(|error| Arc::new((Instant::now(), error))));
    }
}

/// Kept with a snapshot: how each model last failed for it.
#[derive(Default)]
struct Failures(ByModel<LastFailure>);

/// Kept with a stack's own snapshot, for its views too: when each model was last late with its skills.
#[derive(Default)]
struct Delays(ByModel<LastFailure>);

impl Hybrid {
    /// A selector that caches vectors in memory only.
    pub fn new(embedder: impl Embedder) -> Self {
        let vectors = Vectors::new(Arc::new(embedder));
        Self { vectors, timeout: Duration::from_secs(5), outage: Arc::default() }
    }

    /// Also caches skills' vectors on disk: in this folder for caches, or else in
    /// `SKILLSTACK_CACHE_DIR` or the platform's. Queries are never stored.
    pub fn disk_cache(mut self, cache_dir: Option<PathBuf>) -> Self {
        self.vectors.disk = Some(Arc::new(Disk::new(cache_dir)));
        self
    }

    /// Sets how long a selection waits for the embedder: 5 seconds. The embedding goes on after that.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn similarities_in_time(&self, skills: &Snapshot, query: &str) -> Result<Vec<f32>> {
        let [own, delay, outage] = self.failures(skills);
        if let Some(error) = [own, delay.clone(), outage].iter().find_map(|failure| failure.recent()) {
            return Err(error);
        }
        let (this, owned, query) = (self.clone(), skills.clone(), query.to_owned());
        let (answered, mut has_answered) = oneshot::channel();
        let work = tokio::spawn(async move {
            let query = this.vectors.of_query(&query).inspect(|_| _ = answered.send(()));
            let similarities = match try_join(this.vectors.of_roots(&owned), query).await {
                Ok((roots, query)) => vectors::similarities(&owned, roots, query).await,
                Err(error) => Err(error),
            };
            this.note(&owned, similarities)
        });
        let late =
            || Error::new(ErrorKind::Unavailable, format!("it did not finish within {:?}", self.timeout));
        match timeout(self.timeout, work).await {
            Ok(Ok(similarities)) => similarities,
            Ok(Err(ended)) => self.note(skills, Err(Error::new(ErrorKind::Io, ended.to_string()))),
            // The embedder is up, and busy with these skills. That is no other tenant's concern.
            Err(_) if has_answered.try_recv().is_ok() => {
                delay.set(Some(late()));
                Err(late())
            }
            Err(_) => self.note(skills, Err(late())),
        }
    }

    /// What holds for this snapshot, for all that are made from its top stack, and for all.
    fn failures(&self, skills: &Snapshot) -> [Arc<LastFailure>; 3] {
        let (model, top) = (self.vectors.embedder.model(), skills.roots().first().unwrap_or(skills));
        [
            skills.attachment::<Failures>().0.get(model),
            top.attachment::<Delays>().0.get(model),
            self.outage.clone(),
        ]
    }

    fn note<T>(&self, skills: &Snapshot, result: Result<T>) -> Result<T> {
        let ([own, delay, outage], error) = (self.failures(skills), result.as_ref().err());
        own.set(error.cloned());
        delay.set(None);
        // The error may quote this tenant's text, so others are told only of an outage.
        let down = error.filter(|error| error.kind() == ErrorKind::Unavailable);
        outage.set(down.map(|error| Error::new(error.kind(), "it was unavailable a moment ago")));
        result
    }
}

#[async_trait]
impl Selector for Hybrid {
    async fn select(&self, skills: &Snapshot, query: &Query<'_>) -> Result<Selection> {
        if query.text().trim().is_empty() || visible(skills).next().is_none() {
            return Ok(Selection::default());
        }
        let all = Query::new(query.text()).top_k(usize::MAX);
        let (by_words, similarities) =
            join(Bm25.select(skills, &all), self.similarities_in_time(skills, query.text())).await;
        let mut by_words = by_words?;
        let scores = by_words.matches.iter().map(|it| (it.candidate(), it.score()));
        let ranked = match similarities {
            Ok(similarities) => Selection::rank(query, fuse(skills, scores, similarities)),
            Err(error) => {
                let model = self.vectors.embedder.model();
                let message =
                    format!("skills were ranked by words alone, as the embedder {model} failed: {error}");
                by_words.warnings.push(Error::new(error.kind(), message));
                Selection::rank(query, scores)
            }
        };
        Ok(Selection { matches: ranked.matches, ..by_words })
    }

    async fn prepare(&self, skills: &Snapshot) {
        let (_, embedded) = join(Bm25.prepare(skills), self.vectors.of_roots(skills)).await;
        let _ = self.note(skills, embedded);
    }
}

/// Similarities count by their z-scores, as each model has its own scale. Words count as they are,
/// so that a weak match stays weak even if it is the only one.
fn fuse<'a, 'b>(
    skills: &'a Snapshot,
    by_words: impl Iterator<Item = (&'b Candidate, f32)>,
    similarities: Vec<f32>,
) -> impl Iterator<Item = (&'a Candidate, f32)> {
    let words: HashMap<u64, f32> =
        by_words.map(|(skill, score)| (skill.serial(), score / (1.0 - score))).collect();
    let count = similarities.len() as f32;
    let mean = similarities.iter().sum::<f32>() / count;
    let deviation = (similarities.iter().map(|it| (it - mean).powi(2)).sum::<f32>() / count).sqrt().max(1e-3);
    visible(skills).zip(similarities).map(move |(skill, similarity)| {
        let words = words.get(&skill.candidate().serial()).copied().unwrap_or(0.0);
        let sum = (similarity - mean) / deviation + DEVIATIONS_PER_WORD * words;
        // Softplus keeps the order and makes the sum positive. The rest is as for `Bm25`.
        let positive = sum.max(0.0) + (-sum.abs()).exp().ln_1p();
        (skill.candidate(), positive / (positive + DEVIATIONS_PER_WORD))
    })
}

impl fmt::Debug for Hybrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hybrid").field("embedder", &self.vectors.embedder).finish_non_exhaustive()
    }
}
