use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use skillstack_core::{
    Bytes, Error, ErrorKind, File, MemoryRepository, Package, Result, SkillStack, Snapshot, StackBuilder,
    backend::{
        Changes, Context, Entry, FileInfo, Listing, Locality, Manifest, Origin, SkillRepository, SkillWriter,
        async_trait,
    },
};

pub fn skill(name: &str) -> Package {
    skill_in(name, name, "A skill.")
}

pub fn described(name: &str, description: &str) -> Package {
    skill_in(name, name, description)
}

pub fn skill_in(folder: &str, name: &str, description: &str) -> Package {
    Package::new(folder, format!("---\nname: {name}\ndescription: {description}\n---\nSteps.\n"))
}

pub fn with_notes(name: &str, notes: &str) -> Package {
    skill(name).with_files([File::new("notes.md", notes.to_owned()).unwrap()])
}

/// Does not load, and gives no name.
pub fn broken(folder: &str) -> Package {
    Package::new(folder, "no front matter")
}

/// Does not load, but gives its name.
pub fn broken_named(folder: &str, name: &str) -> Package {
    Package::new(folder, format!("---\nname: {name}\n---\n"))
}

pub fn memory<const N: usize>(packages: [Package; N]) -> MemoryRepository {
    packages.into_iter().collect()
}

pub fn stack_of<const N: usize>(layers: [(&str, &Flaky); N]) -> StackBuilder {
    layers
        .into_iter()
        .fold(SkillStack::builder(), |builder, (name, layer)| builder.layer(name, layer.clone()))
}

/// `name@layer` for each winner.
pub fn winners(snapshot: &Snapshot) -> Vec<String> {
    let winners: Vec<_> =
        snapshot.iter().map(|skill| format!("{}@{}", skill.name(), skill.layer())).collect();
    assert_eq!(winners.len(), snapshot.len());
    winners
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Fault {
    #[default]
    None,
    Fails(ErrorKind),
    Hangs,
    /// A listing reports progress each second for so many, and then hangs.
    StallsAfter(u64),
    /// A listing holds a thread until the fault ends, as on a hung disk.
    Blocks,
    /// Reads give other bytes than were listed.
    Garbles,
}

pub const DOWN: Fault = Fault::Fails(ErrorKind::Unavailable);

/// A repository in memory that counts calls and fails on request. Clones share everything.
#[derive(Debug, Clone)]
pub struct Flaky {
    pub content: MemoryRepository,
    origin: Origin,
    pub state: Arc<State>,
}

#[derive(Debug, Default)]
pub struct State {
    fault: Mutex<Fault>,
    /// What the next listings show in place of the content.
    pub glimpses: Mutex<VecDeque<MemoryRepository>>,
    pub blocked: AtomicUsize,
    pub lists: AtomicUsize,
    pub loads: AtomicUsize,
    pub reads: AtomicUsize,
}

impl Flaky {
    pub fn new<const N: usize>(packages: [Package; N]) -> Self {
        Self::at(Locality::Local, packages)
    }

    pub fn at<const N: usize>(locality: Locality, packages: [Package; N]) -> Self {
        let content = memory(packages);
        Self {
            origin: Origin::new("flaky", content.origin().location(), locality),
            content,
            state: Arc::default(),
        }
    }

    pub fn set(&self, fault: Fault) {
        *self.state.fault.lock().unwrap() = fault;
    }

    /// Lists, loads and reads.
    pub fn calls(&self) -> [usize; 3] {
        [&self.state.lists, &self.state.loads, &self.state.reads].map(|count| count.load(SeqCst))
    }

    async fn enter(&self, count: &AtomicUsize) -> Result<Fault> {
        count.fetch_add(1, SeqCst);
        tokio::task::yield_now().await;
        let fault = *self.state.fault.lock().unwrap();
        match fault {
            Fault::Fails(kind) => Err(Error::new(kind, "it failed on request")),
            Fault::Hangs => std::future::pending().await,
            Fault::None | Fault::StallsAfter(_) | Fault::Blocks | Fault::Garbles => Ok(fault),
        }
    }
}

#[async_trait]
impl SkillRepository for Flaky {
    fn origin(&self) -> &Origin {
        &self.origin
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let fault = self.enter(&self.state.lists).await?;
        if let Fault::StallsAfter(total) = fault {
            for done in 0..total {
                tokio::time::sleep(Duration::from_secs(1)).await;
                cx.report(skillstack_core::backend::Progress { unit: "seconds", done, total });
            }
            std::future::pending::<()>().await;
        }
        if let Fault::Blocks = fault {
            let state = self.state.clone();
            let wait = move |_: &Context| {
                state.blocked.fetch_add(1, SeqCst);
                while matches!(*state.fault.lock().unwrap(), Fault::Blocks) {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Ok(())
            };
            cx.blocking(wait).await?;
        }
        let glimpse = self.state.glimpses.lock().unwrap().pop_front();
        glimpse.as_ref().unwrap_or(&self.content).list(last, cx).await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.enter(&self.state.loads).await?;
        self.content.load(entry, cx).await
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        match self.enter(&self.state.reads).await? {
            Fault::Garbles => Ok(vec![b'?'; file.size as usize].into()),
            _ => self.content.read(manifest, file, cx).await,
        }
    }

    async fn changes(&self, cx: &Context) -> Result<Option<Changes>> {
        self.content.changes(cx).await
    }

    fn writer(&self) -> Option<&dyn SkillWriter> {
        self.content.writer()
    }
}
