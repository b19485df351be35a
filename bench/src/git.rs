//! A git layer over HTTP on loopback, beside the `git` program and `agent-skills`.

use std::{ffi::OsStr, path::Path};

use skillstack_agent::Catalog;
use skillstack_core::{
    Package, SkillStack,
    backend::{Change, Context, Entry, Expect, Key, Listing, SkillRepository, SkillWriter, Write},
};
use skillstack_git::GitRepository;
use skillstack_test_support::{GitServer, git_command};
use tempfile::TempDir;

use crate::{
    Bench, Result,
    measure::Race,
    peers::{PEERS, SKILLS_IN_MEMORY},
    report::{Goal, TENTH, TIME_GROWTH},
};

/// For work that takes seconds on a large input.
const FEW_ROUNDS: usize = 5;

pub fn run(bench: &Bench) -> Result {
    let server = serve(bench.input.path());
    let url = server.url_with_password();
    let peer = PEERS.iter().find(|(name, _)| *name == SKILLS_IN_MEMORY).map(|(_, open)| open);
    let clone = || -> Result<TempDir> {
        let checkout = TempDir::new()?;
        git(&["clone".as_ref(), "--depth=1".as_ref(), url.as_ref(), checkout.path().as_ref()])?;
        Ok(checkout)
    };

    let race = Race::new("Git: first open", || open_afresh(bench, &url));
    let race = match peer {
        Some(peer) => {
            race.beside("`git clone --depth 1`, then `agent-skills`", Goal::Better(1.5), move || {
                let checkout = clone()?;
                // The peer would take it for a skill's folder. Moving it takes microseconds.
                let aside = TempDir::new()?;
                std::fs::rename(checkout.path().join(".git"), aside.path().join("git"))?;
                Ok((peer(&[checkout.path().to_owned()])?, checkout, aside))
            })
        }
        None => race.beside("`git clone --depth 1`", Goal::None, clone),
    };
    race.run_rounds(bench, bench.rounds.min(FEW_ROUNDS))?;

    let (stack, cache) = open_afresh(bench, &url)?;
    let ls_remote = || git(&["ls-remote".as_ref(), url.as_ref()]);
    let goal = Goal::Better(4.0);
    for (work, offline) in [("Git: open from the cache", false), ("Git: the same, offline", true)] {
        let race = Race::new(work, || open(bench, &url, cache.path(), offline));
        match peer {
            Some(peer) => race
                .beside("`agent-skills` on a checkout", goal, move || peer(&[bench.input.path().to_owned()])),
            None => race.beside("`git ls-remote`", Goal::None, ls_remote),
        }
        .run(bench)?;
    }

    Race::new("Git: unchanged refresh", || Ok(bench.runtime.block_on(stack.refresh())?))
        .beside("`git ls-remote`", Goal::Better(1.0), ls_remote)
        .run(bench)
}

/// Compares each job that goes through all skills with the same job on a tenth of them.
pub fn run_growth(bench: &Bench) -> Result {
    let tenth = bench.runtime.block_on(bench.input.tenth())?;
    let (all, few) = (Mirrored::of(bench)?, Mirrored::of(&bench.on(&tenth))?);
    let rounds = bench.rounds.min(FEW_ROUNDS);

    Race::new("Git: fetch and list", || open_afresh(bench, &all.server.url_with_password()))
        .beside(TENTH, TIME_GROWTH, || open_afresh(&bench.on(&tenth), &few.server.url_with_password()))
        .run_rounds(bench, rounds)?;

    Race::new("Git: load every skill and file", || bench.runtime.block_on(all.load()))
        .beside(TENTH, TIME_GROWTH, || bench.runtime.block_on(few.load()))
        .run_rounds(bench, rounds)?;

    let (all, few) =
        (bench.runtime.block_on(bench.input.packages())?, bench.runtime.block_on(tenth.packages())?);
    // Each side writes twice: once to warm up, and once on the clock.
    let mut empty = Vec::from_iter((0..4).map(|_| GitServer::start()));
    let mut others = empty.split_off(2);
    Race::new("Git: write every skill in one batch", || bench.runtime.block_on(write(empty.pop(), &all)))
        .beside(TENTH, TIME_GROWTH, || bench.runtime.block_on(write(others.pop(), &few)))
        .run_rounds(bench, 1)
}

/// A repository whose skills have been listed.
struct Mirrored {
    server: GitServer,
    repository: GitRepository,
    cx: Context,
    listing: Listing,
    _cache: TempDir,
}

impl Mirrored {
    fn of(bench: &Bench) -> Result<Self> {
        let (server, cache) = (serve(bench.input.path()), TempDir::new()?);
        let repository = GitRepository::new(server.url_with_password());
        let cx = Context::default().with_cache_dir(cache.path());
        let listing = bench.runtime.block_on(repository.list(None, &cx))?.ok_or("no listing")?;
        Ok(Self { server, repository, cx, listing, _cache: cache })
    }

    /// Goes past the stack, whose cache would answer every round but the first.
    async fn load(&self) -> Result<usize> {
        let entries: Vec<&Entry> = self.listing.entries().iter().map(|entry| &**entry).collect();
        let manifests = self.repository.load_many(&entries, &self.cx).await;
        let manifests = manifests.into_iter().collect::<skillstack_core::Result<Vec<_>>>()?;
        let files: Vec<_> =
            manifests.iter().flat_map(|it| it.files.iter().map(move |file| (it, file))).collect();
        let read = self.repository.read_many(&files, &self.cx).await;
        read.into_iter().map(|bytes| -> Result<usize> { Ok(bytes?.len()) }).sum()
    }
}

async fn write(server: Option<GitServer>, packages: &[Package]) -> Result<(GitServer, TempDir)> {
    let (server, cache) = (server.ok_or("no empty repository is left")?, TempDir::new()?);
    let add = |package: &Package| {
        Write::new(Key::new(package.folder_name()), Expect::Absent, Change::Replace(package.clone()))
    };
    let cx = Context::default().with_cache_dir(cache.path());
    GitRepository::new(server.url_with_password()).write(packages.iter().map(add).collect(), &cx).await?;
    Ok((server, cache))
}

fn serve(folder: &Path) -> GitServer {
    let server = GitServer::start();
    server.commit_folder(folder);
    // A real server keeps its objects packed.
    server.git(&["repack", "-adq"]);
    server
}

fn open_afresh(bench: &Bench, url: &str) -> Result<(SkillStack, TempDir)> {
    let cache = TempDir::new()?;
    Ok((open(bench, url, cache.path(), false)?, cache))
}

fn open(bench: &Bench, url: &str, cache: &Path, offline: bool) -> Result<SkillStack> {
    let builder = SkillStack::builder().cache_dir(cache).offline(offline);
    let stack = bench.runtime.block_on(builder.layer("git", GitRepository::new(url)).open_once())?;
    let skills = stack.snapshot();
    if skills.len() != bench.input.skills() || !Catalog::unlimited().render(&skills).is_complete() {
        return Err(format!("only {} skills loaded", skills.len()).into());
    }
    Ok(stack)
}

fn git(arguments: &[&OsStr]) -> Result {
    let output = git_command().args(arguments).output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}
