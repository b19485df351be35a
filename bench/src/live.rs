//! A stack that runs for long: how soon a change arrives, what tenants cost, and whether anything leaks.
//!
//! The figures of the process are read from `/proc`, so this runs on Linux only.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use skillstack::{
    Config, Document, FsRepository, Package, SaveOptions, SkillStack, StackBuilder, Tenants, agent::Catalog,
};
use skillstack_test_support::{generate_skills, write_folders};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{Result, input::InputArgs};

const CHANGES: usize = 20;
const TENANTS: usize = 1000;
const SKILLS_OF_A_TENANT: usize = 5;
const REFRESHES: usize = 10_000;
const STACKS: usize = 1000;
/// Long enough for idle threads to end and for watchers to start or stop.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum Args {
    /// Time from the start of a write to its event in another stack
    Arrival {
        /// A source string for a layer to fill and write to [default: a temporary folder]
        source: Option<String>,
        /// How many skills the layer holds
        #[arg(long, default_value_t = 1000)]
        skills: usize,
    },
    /// Memory of a shared stack, alone and under 1,000 tenants of 5 skills
    Tenants(InputArgs),
    /// Memory, tasks, threads and open files over 10,000 refreshes and 1,000 stacks
    Leaks {
        /// A source string for a layer to fill and write to [default: a temporary folder]
        source: Option<String>,
    },
}

#[tokio::main]
pub async fn run(args: &Args) -> Result {
    let scratch = TempDir::new()?;
    let declare = |source: &Option<String>| {
        let source = source.clone().unwrap_or_else(|| scratch.path().join("skills").display().to_string());
        let mut config = Config::from_sources([format!("layer={source}")]);
        (config.layers[0].writable, config.layers[0].allow_missing) = (Some(true), true);
        config.builder().map(|builder| builder.cache_dir(scratch.path().join("cache")))
    };
    match args {
        Args::Arrival { source, skills } => arrival(declare(source)?, declare(source)?, *skills).await,
        Args::Tenants(input) => {
            tenants(input.prepare()?.last().ok_or("no input")?.path(), scratch.path()).await
        }
        Args::Leaks { source } => leaks(|| Ok(declare(source)?)).await,
    }
}

async fn save(stack: &SkillStack, skills: Vec<Package>) -> Result {
    stack.layer("layer")?.save(skills, &SaveOptions::default().force(true)).await?;
    Ok(())
}

fn changing_skill(version: usize) -> Result<Vec<Package>> {
    Ok(vec![Package::from(&Document::new("changing", &format!("Version {version}."), "Steps.")?)])
}

async fn arrival(writer: StackBuilder, reader: StackBuilder, skills: usize) -> Result {
    let writer = writer.open_once().await?;
    save(&writer, generate_skills(skills)).await?;
    let reader = reader.open().await?;
    sleep(SETTLING_TIME).await;

    let (mut events, mut times) = (reader.events(), Vec::new());
    for version in 0..CHANGES {
        let (started, description) = (Instant::now(), format!("Version {version}."));
        let arrives = async {
            while reader.snapshot().get("changing").is_none_or(|skill| skill.description() != description) {
                events.recv().await;
            }
            started.elapsed()
        };
        let (saved, time) =
            tokio::join!(save(&writer, changing_skill(version)?), timeout(Duration::from_secs(60), arrives));
        saved?;
        times.push(time?);
        sleep(Duration::from_millis(500)).await;
    }
    times.sort();
    let (kind, median, slowest) = (reader.health()[0].origin.kind(), times[CHANGES / 2], times[CHANGES - 1]);
    println!(
        "A change among {skills} skills arrives from {kind} in {median:.0?} (median), {slowest:.0?} (slowest)"
    );
    Ok(())
}

async fn tenants(shared: &Path, scratch: &Path) -> Result {
    let (root, own) = (scratch.join("tenants"), generate_skills(SKILLS_OF_A_TENANT));
    (0..TENANTS).try_for_each(|tenant| write_folders(&root.join(tenant.to_string()), &own))?;

    let stack = SkillStack::builder().layer("shared", FsRepository::new(shared)).open().await?;
    Catalog::new().render(&stack.snapshot());
    let alone = Usage::now().await?.mebibytes;
    println!("{:<52}{alone:>7.1} MiB", format!("{} shared skills alone", stack.snapshot().len()));

    let tenants = Tenants::builder(&stack, move |key| Ok(FsRepository::new(root.join(key)))).build();
    for (title, renders) in
        [("with 1,000 tenants of 5 skills", false), ("after each has had its catalog", true)]
    {
        for tenant in 0..TENANTS {
            let skills = tenants.snapshot(&tenant.to_string()).await?;
            renders.then(|| Catalog::new().render(&skills));
        }
        let together = Usage::now().await?.mebibytes;
        println!("{title:<52}{together:>7.1} MiB{:>7.2} times", together / alone);
    }
    Ok(())
}

async fn leaks(declare: impl Fn() -> Result<StackBuilder>) -> Result {
    // A small cache, so that it is full by the first line and a leak cannot pass for its filling up.
    let stack = declare()?.memory_cache_bytes(64 << 10).open().await?;
    save(&stack, generate_skills(20)).await?;
    println!("{:<32}{:>9}{:>7}{:>9}{:>7}", "After", "MiB", "tasks", "threads", "files");

    for refresh in 1..=REFRESHES {
        if refresh % 10 == 0 {
            save(&stack, changing_skill(refresh)?).await?;
            stack.snapshot().load("changing").await?;
        }
        stack.refresh().await?;
        if refresh % (REFRESHES / 4) == 0 {
            Usage::now().await?.print(&format!("{refresh} refreshes"));
        }
    }
    drop(stack);

    for opened in 1..=STACKS {
        declare()?.open().await?.snapshot().load("changing").await?;
        if opened % (STACKS / 4) == 0 {
            Usage::now().await?.print(&format!("{opened} stacks were dropped"));
        }
    }
    Ok(())
}

struct Usage {
    mebibytes: f64,
    tasks: usize,
    threads: usize,
    files: usize,
}

impl Usage {
    async fn now() -> Result<Self> {
        sleep(SETTLING_TIME).await;
        let status = fs::read_to_string("/proc/self/status")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        Ok(Self {
            mebibytes: resident.unwrap_or_default().parse::<f64>()? / 1024.0,
            tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            threads: fs::read_dir("/proc/self/task")?.count(),
            files: fs::read_dir("/proc/self/fd")?.count(),
        })
    }

    fn print(&self, title: &str) {
        let Self { mebibytes, tasks, threads, files } = self;
        println!("{title:<32}{mebibytes:>9.1}{tasks:>7}{threads:>9}{files:>7}");
    }
}
