//! Work on a whole remote layer is done in batches, never with a round trip for each skill.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use skillstack::{
    Bytes, Config, File, Lock, MemoryRepository, Package, Result, SaveOptions, Skill, SkillStack,
    backend::{
        Context, Entry, FileInfo, Key, Listing, Locality, Manifest, Origin, Revision, SkillRepository,
        SkillWriter, Version, Write, async_trait,
    },
    sync::{Options, Plan},
};
use tempfile::tempdir;

const SKILLS: usize = 300;
const MOST_CALLS: usize = 15;

/// Stands for a database, and counts each call as one round trip.
#[derive(Debug, Clone)]
struct Counted {
    skills: Arc<MemoryRepository>,
    origin: Origin,
    calls: Arc<AtomicUsize>,
}

impl Counted {
    fn call(&self) -> &MemoryRepository {
        self.calls.fetch_add(1, Ordering::Relaxed);
        &self.skills
    }

    #[track_caller]
    fn assert_few_calls(&self) {
        let calls = self.calls.swap(0, Ordering::Relaxed);
        assert!((1..=MOST_CALLS).contains(&calls), "{calls} calls for {SKILLS} skills");
    }
}

#[async_trait]
impl SkillRepository for Counted {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.call().list(last, cx).await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.call().load(entry, cx).await
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.call().read(manifest, file, cx).await
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        self.call().load_many(entries, cx).await
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        self.call().read_many(files, cx).await
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        Some(self)
    }
}

#[async_trait]
impl SkillWriter for Counted {
    fn key_for(&self, name: &str) -> Key {
        self.skills.key_for(name)
    }

    async fn revision(&self, key: &Key, cx: &Context) -> Result<Option<Revision>> {
        self.call().revision(key, cx).await
    }

    async fn write(&self, batch: Vec<Write>, cx: &Context) -> Result<Vec<Option<Revision>>> {
        self.call().write(batch, cx).await
    }

    async fn history(&self, key: &Key, cx: &Context) -> Result<Vec<Version>> {
        self.call().history(key, cx).await
    }
}

fn packages(notes: &'static str) -> Vec<Package> {
    let package = |number| {
        Package::new(format!("skill-{number}"), "---\ndescription: Counts.\n---\n")
            .with_files([File::new("notes", notes).unwrap()])
    };
    (0..SKILLS).map(package).collect()
}

async fn load_all(stack: &SkillStack) -> Vec<Skill> {
    let loaded = Skill::load_many(stack.snapshot().iter().map(|skill| skill.candidate())).await;
    loaded.into_iter().map(Result::unwrap).collect()
}

#[tokio::test]
async fn import_copy_lock_fetch_and_sync_call_the_backend_in_batches() {
    let origin = Origin::new("counted", "here", Locality::Database);
    let remote = Counted { skills: Arc::default(), origin, calls: Arc::default() };
    let text = "[[layer]]\nname = 'db'\nsource = 'builtin:'\nwritable = true\noffline_copy = true";
    let config = Config::parse(text, ".").unwrap().builtin("", remote.clone());
    let scratch = tempdir().unwrap();
    // Each step has an empty cache, so that the one before does not answer for the backend.
    let open = async |config: &Config, step: &str| {
        config.clone().builder().unwrap().cache_dir(scratch.path().join(step)).open_once().await.unwrap()
    };
    let force = SaveOptions::default().force(true);

    open(&config, "import").await.layer("db").unwrap().save(packages("one"), &force).await.unwrap();
    remote.assert_few_calls();

    let local = SkillStack::builder().layer("local", MemoryRepository::from_iter(packages("two")));
    let local = load_all(&local.open_once().await.unwrap()).await;
    open(&config, "copy").await.layer("db").unwrap().copy(&local, &force).await.unwrap();
    remote.assert_few_calls();

    assert_eq!(open(&config, "fetch").await.preload().await.unwrap().skills, SKILLS);
    remote.assert_few_calls();

    let mut lock = Lock::default();
    lock.update(&config, &open(&config, "lock").await).await.unwrap();
    remote.assert_few_calls();

    let locked = open(&config.clone().locked(lock), "sync").await;
    let plan = Plan::new(&locked, [scratch.path().join("out")], &Options::default()).await.unwrap();
    plan.apply().await.unwrap();
    assert_eq!(plan.steps().count(), SKILLS);
    remote.assert_few_calls();
}
