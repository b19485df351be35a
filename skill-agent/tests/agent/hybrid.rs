//! The hybrid selector, on a scripted embedder. `local` runs the real model.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use skillstack_agent::{Bm25, Embedder, Hybrid, Query, Selector};
use skillstack_core::{Error, ErrorKind, MemoryRepository, Package, Result, backend::async_trait};

use crate::support::{HIDDEN, found, open, scores, skill, skill_with, snapshot};

#[derive(Debug, Clone, Copy, Default)]
enum Mood {
    #[default]
    Well,
    Down,
    Slow,
    SlowWithSkills,
    NotANumber,
    OneShort,
    Quoting(ErrorKind),
}

/// Has one dimension for each of three topics.
#[derive(Debug, Clone, Default)]
struct Scripted {
    texts: Arc<Mutex<Vec<String>>>,
    mood: Arc<Mutex<Mood>>,
}

impl Scripted {
    fn take_texts(&self) -> Vec<String> {
        std::mem::take(&mut self.texts.lock().unwrap())
    }
}

#[async_trait]
impl Embedder for Scripted {
    fn model(&self) -> &str {
        "scripted"
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.texts.lock().unwrap().extend_from_slice(texts);
        let mood = *self.mood.lock().unwrap();
        match mood {
            Mood::Down => return Err(Error::new(ErrorKind::Unavailable, "it is down")),
            Mood::NotANumber => return Ok(vec![vec![f32::NAN]; texts.len()]),
            Mood::OneShort => return Ok(vec![vec![1.0]; texts.len() - 1]),
            Mood::SlowWithSkills if texts.len() == 1 => {}
            Mood::Slow | Mood::SlowWithSkills => tokio::time::sleep(Duration::from_secs(3600)).await,
            Mood::Quoting(kind) => return Err(Error::new(kind, format!("cannot embed {texts:?}"))),
            Mood::Well => {}
        }
        let topics = [["meeting", "会议"], ["invoice", "发票"], ["photo", "照片"]];
        let near =
            |text: &str, words: [&str; 2]| if words.iter().any(|it| text.contains(it)) { 5.0 } else { 1.0 };
        Ok(texts.iter().map(|text| topics.map(|words| near(text, words)).to_vec()).collect())
    }
}

fn samples() -> [Package; 4] {
    [
        skill("minutes", "Sums up a meeting."),
        skill("billing", "Writes an invoice."),
        skill_with("retouch", "Mends a photo.", "", "Use GIMP."),
        skill_with("payroll", "Pays for each meeting.", HIDDEN, ""),
    ]
}

#[tokio::test]
async fn meaning_and_words_both_count() {
    let (skills, embedder) = (snapshot(samples()).await, Scripted::default());
    let hybrid = Hybrid::new(embedder.clone());
    assert_eq!(found(&hybrid, &skills, Query::new("开发票").top_k(1)).await, ["billing"]);
    assert_eq!(found(&hybrid, &skills, Query::new("gimp").top_k(1)).await, ["retouch"]);
    assert!(found(&hybrid, &skills, Query::new(" ")).await.is_empty());
    assert!(embedder.take_texts().iter().all(|text| !text.contains("payroll") && !text.trim().is_empty()));

    let view = scores(&hybrid, &skills.except(["billing"]), "会议 photo").await;
    let alone = snapshot([samples()[0].clone(), samples()[2].clone()]).await;
    assert_eq!(view, scores(&hybrid, &alone, "会议 photo").await);
    assert!(view.iter().all(|(_, score)| (0.0..1.0).contains(score)));
}

#[tokio::test]
async fn only_new_text_is_embedded() {
    let (repository, embedder) = (MemoryRepository::from_iter(samples()), Scripted::default());
    let (stack, hybrid) = (open(repository.clone()).await, Hybrid::new(embedder.clone()));
    hybrid.prepare(&stack.snapshot()).await;
    assert_eq!(embedder.take_texts().len(), 3);

    repository.insert(skill_with("minutes", "Sums up a meeting.", "", "New instructions."));
    repository.insert(skill("billing", "Sends an invoice."));
    stack.refresh().await.unwrap();
    hybrid.prepare(&stack.snapshot()).await;
    assert_eq!(embedder.take_texts(), ["billing: Sends an invoice."]);
}

#[tokio::test]
async fn the_disk_cache_outlives_the_selector_and_survives_damage() {
    fn damage(folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { damage(&path) } else { fs::write(path, [7; 44]).unwrap() }
        }
    }
    let (cache, embedder) = (tempfile::tempdir().unwrap(), Scripted::default());
    let run = async || {
        let hybrid = Hybrid::new(embedder.clone()).disk_cache(Some(cache.path().to_owned()));
        (scores(&hybrid, &snapshot(samples()).await, "照片").await, embedder.take_texts().len())
    };
    let (first, texts) = run().await;
    assert_eq!(texts, 4);
    assert_eq!(run().await, (first.clone(), 1));
    damage(cache.path());
    assert_eq!(run().await, (first, 4));
}

#[tokio::test]
async fn a_failing_embedder_leaves_bm25_and_a_warning_until_it_recovers() {
    for mood in [Mood::Down, Mood::Slow, Mood::NotANumber, Mood::OneShort] {
        let (skills, embedder) = (snapshot(samples()).await, Scripted::default());
        let hybrid = Hybrid::new(embedder.clone())
            .timeout(Duration::from_millis(if matches!(mood, Mood::Slow) { 50 } else { 60_000 }));
        hybrid.prepare(&skills).await;
        *embedder.mood.lock().unwrap() = mood;
        for _ in 0..3 {
            let selection = hybrid.select(&skills, &Query::new("invoice")).await.unwrap();
            assert_eq!(selection.matches[0].score(), scores(&Bm25, &skills, "invoice").await[0].1);
            assert!(selection.warnings[0].message().contains("by words alone"), "{mood:?}");
        }
        assert!(embedder.take_texts().len() <= 3 + 1, "an outage is not probed on every turn");

        *embedder.mood.lock().unwrap() = Mood::Well;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(31)).await;
        tokio::time::resume();
        let selection = hybrid.timeout(Duration::MAX).select(&skills, &Query::new("发票")).await.unwrap();
        assert!(selection.warnings.is_empty() && selection.matches[0].name() == "billing");
    }
}

#[tokio::test]
async fn one_tenants_failure_tells_another_nothing_and_only_an_outage_costs_it() {
    for (kind, warnings) in [(ErrorKind::Config, 0), (ErrorKind::Unavailable, 1)] {
        let (ours, theirs) = (snapshot(samples()).await, snapshot(samples()).await);
        let embedder = Scripted::default();
        let hybrid = Hybrid::new(embedder.clone()).timeout(Duration::from_secs(60));
        hybrid.prepare(&theirs).await;
        *embedder.mood.lock().unwrap() = Mood::Quoting(kind);
        let failed = hybrid.select(&theirs, &Query::new("the merger")).await.unwrap();
        assert!(failed.warnings[0].message().contains("merger"));

        *embedder.mood.lock().unwrap() = Mood::Well;
        let selection = hybrid.select(&ours, &Query::new("invoice")).await.unwrap();
        assert_eq!(selection.warnings.len(), warnings, "{kind:?}");
        assert!(!format!("{:?}", selection.warnings).contains("merger"));
    }
}

#[tokio::test]
async fn a_tenant_whose_skills_take_long_costs_another_nothing() {
    let (ours, theirs, embedder) =
        (snapshot(samples()).await, snapshot(samples()).await, Scripted::default());
    let theirs = snapshot(["x", "y"].map(|name| skill(name, "New."))).await.over(&theirs);
    let hybrid = Hybrid::new(embedder.clone()).timeout(Duration::from_secs(60));
    hybrid.prepare(&ours).await;
    *embedder.mood.lock().unwrap() = Mood::SlowWithSkills;
    let (query, hasty) = (Query::new("invoice"), hybrid.clone().timeout(Duration::from_millis(200)));
    assert!(hasty.select(&theirs, &query).await.unwrap().warnings[0].message().contains("within 200ms"));

    assert_eq!(hybrid.select(&ours, &query).await.unwrap().warnings, []);
    let view = hybrid.select(&theirs.except(["x"]), &query).await.unwrap();
    assert!(view.warnings[0].message().contains("within 200ms"), "their views do not wait again");
}
