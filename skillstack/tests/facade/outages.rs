//! A running stack over a real server that is killed, falls silent, and refuses its password.

use std::{
    path::Path,
    sync::{
        Arc, Once,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use skillstack::{
    Config, ErrorKind, File, LayerState, MemoryRepository, Package, SaveOptions, SkillStack, StackBuilder,
    agent::Catalog,
};
use skillstack_test_support::{GitServer, PrivateServer, Server, SilentSocket, eventually};
use tokio::{task::JoinSet, time::sleep};

const READERS: usize = 32;

/// A stack of one writable layer named `team`, which a write may have to create.
pub fn team(source: &str, cache: &Path) -> StackBuilder {
    ignore_the_users_git_configuration();
    let mut config = Config::from_sources([format!("team={source}")]);
    (config.layers[0].writable, config.layers[0].allow_missing) = (Some(true), true);
    config.builder().unwrap().cache_dir(cache)
}

#[allow(unsafe_code)]
fn ignore_the_users_git_configuration() {
    use git2::ConfigLevel::{Global, System, XDG};

    static ONCE: Once = Once::new();
    // SAFETY: these tests reach libgit2 only through stacks that are opened after this block.
    ONCE.call_once(|| unsafe {
        for level in [System, XDG, Global] {
            git2::opts::set_search_path(level, "").unwrap();
        }
    });
}

fn skill(name: &str, notes: &'static str) -> Package {
    Package::new(name, "---\ndescription: A skill.\n---\n")
        .with_files([File::new("notes.md", notes).unwrap()])
}

enum Source {
    Git(GitServer),
    Other(PrivateServer, &'static str),
}

impl Source {
    fn address(&self) -> (String, u16) {
        match self {
            Self::Git(server) => (format!("git+{}", server.url_with_password()), server.port()),
            Self::Other(server, path) => (server.url() + path, server.port()),
        }
    }

    fn set_running(&self, running: bool) {
        match (self, running) {
            (Self::Git(server), true) => server.restart(),
            (Self::Git(server), false) => server.stop(),
            (Self::Other(server, _), true) => server.restart(),
            (Self::Other(server, _), false) => server.kill(),
        }
    }

    fn set_accepting(&self, accepting: bool) {
        match (self, accepting) {
            (Self::Git(server), true) => server.set_password(Some(GitServer::PASSWORD)),
            (Self::Git(server), false) => server.set_password(Some("another")),
            (Self::Other(server, _), true) => server.restore_password(),
            (Self::Other(server, _), false) => server.change_password(),
        }
    }
}

async fn take_turns(stack: SkillStack, turns: Arc<AtomicUsize>) {
    loop {
        let skills = stack.snapshot();
        assert!(Catalog::new().render(&skills).contains("pdf"));
        let pdf = skills.load("pdf").await.unwrap();
        assert_eq!((pdf.layer(), &pdf.read("notes.md").await.unwrap()[..]), ("team", &b"the team's"[..]));
        turns.fetch_add(1, Relaxed);
        sleep(Duration::from_millis(20)).await;
    }
}

async fn survives(source: Source) {
    let (cache, publishers_cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (address, port) = source.address();
    let publish = async |package| {
        let publisher = team(&address, publishers_cache.path()).open_once().await.unwrap();
        publisher.layer("team").unwrap().save(vec![package], &SaveOptions::default()).await.unwrap();
    };
    publish(skill("pdf", "the team's")).await;

    let mut builder =
        team(&address, cache.path()).layer("base", MemoryRepository::from_iter([skill("pdf", "hidden")]));
    let layer = builder.layers_mut().remove(0).offline_copy(true).timeout(Duration::from_secs(10));
    builder.layers_mut().insert(0, layer.refresh_every(Duration::from_millis(500)));
    let stack = builder.clone().open().await.unwrap();
    let error_kind = || stack.health()[0].last_error.as_ref().map(|error| error.kind());

    let turns: Vec<Arc<AtomicUsize>> = (0..READERS).map(|_| Arc::default()).collect();
    let mut readers: JoinSet<()> =
        turns.iter().map(|turns| take_turns(stack.clone(), turns.clone())).collect();
    let mut all_go_on = async || {
        let before: Vec<usize> = turns.iter().map(|turns| turns.load(Relaxed)).collect();
        eventually("every reader takes turns", async || {
            assert!(readers.try_join_next().is_none(), "a reader failed");
            turns.iter().zip(&before).all(|(turns, before)| turns.load(Relaxed) > before + 2)
        })
        .await;
    };
    all_go_on().await;

    source.set_running(false);
    eventually("stale after the kill", async || error_kind() == Some(ErrorKind::Unavailable)).await;
    all_go_on().await;
    let latecomer = builder.clone().open_once().await.unwrap();
    assert_eq!(latecomer.health()[0].state, LayerState::Stale);
    assert_eq!(latecomer.snapshot().load("pdf").await.unwrap().read("notes.md").await.unwrap(), "the team's");

    let silence = SilentSocket::on(port);
    let mut refresh = Box::pin(stack.refresh());
    tokio::select! {
        outcome = &mut refresh => panic!("readers should take turns while the refresh hangs: {outcome:?}"),
        () = all_go_on() => {}
    }
    assert_eq!(refresh.await.unwrap_err().kind(), ErrorKind::Unavailable);
    drop(silence);

    source.set_running(true);
    eventually("fresh after the restart", async || error_kind().is_none()).await;

    source.set_accepting(false);
    eventually("stale on the wrong password", async || error_kind() == Some(ErrorKind::Denied)).await;
    all_go_on().await;
    assert_eq!(builder.open_once().await.unwrap_err().kind(), ErrorKind::Denied, "no copy answers a refusal");

    source.set_accepting(true);
    publish(skill("later", "new")).await;
    eventually("the new skill arrives", async || stack.snapshot().get("later").is_some()).await;
    all_go_on().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn git() {
    survives(Source::Git(GitServer::start())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres; run scripts/test"]
async fn postgres() {
    survives(Source::Other(PrivateServer::start(Server::Postgres), "")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL; run scripts/test"]
async fn mysql() {
    survives(Source::Other(PrivateServer::start(Server::MySql), "")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Nacos; run scripts/test"]
async fn nacos() {
    survives(Source::Other(PrivateServer::start(Server::Nacos), "/skills")).await;
}
