//! The HTTP API beside a bare axum route with the same bytes. The servers share one thread, and the
//! clients another.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use axum::{Router, body::Bytes, http::Uri, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use skillstack_core::{MemoryRepository, SkillStack, backend::SkillRepository};
use skillstack_fs::FsRepository;
use tokio::{net::TcpListener, runtime, task::JoinSet};

use crate::{
    Bench, Result,
    http_site::{Client, Site, request},
    measure::Race,
    report::Goal,
};

const CONNECTIONS: usize = 16;
/// On each connection, in a round.
const REQUESTS: usize = if cfg!(debug_assertions) { 5 } else { 250 };

pub fn run(bench: &Bench) -> Result {
    // As in `serve`, each request is counted. For any input but the first, the recorder is there already.
    let _ = PrometheusBuilder::new().set_buckets(&[0.01, 1.0])?.install_recorder();
    let servers = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let clients = runtime::Builder::new_current_thread().enable_all().build()?;

    let folder = servers.block_on(open(FsRepository::new(bench.input.path())))?;
    // The stack caches these as it does those of git, SQL and Nacos.
    let memory = MemoryRepository::from_iter(bench.runtime.block_on(bench.input.packages())?);
    let cached = servers.block_on(open(memory))?;
    let skills = folder.snapshot();
    let sample = skills.iter().step_by((skills.len() / CONNECTIONS).max(1)).take(CONNECTIONS);
    let paths: Vec<String> = sample.map(|skill| format!("/api/skills/{}", skill.name())).collect();

    for (layer, stack) in [("a cached layer", cached), ("a folder", folder)] {
        let site = servers.block_on(Site::serve(stack))?;
        let bare = servers.block_on(serve_bare(site.address, &paths))?;
        // Each skill takes its turn in both, so the two differ only in whether requests can share a load.
        for (which, stagger) in [("one skill at a time", 0), ("different skills", 1)] {
            let load = |address| {
                let connections =
                    (0..CONNECTIONS).map(|at| ask_in_turn(address, paths.clone(), at * stagger));
                let all = clients.block_on(async { connections.collect::<JoinSet<_>>().join_all().await });
                all.into_iter().collect::<Result>()
            };
            Race::new(format!("`GET /api/skills/{{name}}` from {layer}, {which}"), || load(site.address))
                .beside("a bare axum route", Goal::Within(2.0), || load(bare))
                .repeats(CONNECTIONS * REQUESTS)
                .run(bench)?;
        }
    }
    Ok(())
}

async fn open(repository: impl SkillRepository) -> Result<SkillStack> {
    Ok(SkillStack::builder().layer("all", repository).open_once().await?)
}

/// Answers these paths with what the server at `like` gives for them.
async fn serve_bare(like: SocketAddr, paths: &[String]) -> Result<SocketAddr> {
    let (mut client, mut answers) = (Client::connect(like).await?, HashMap::new());
    for path in paths {
        let answer = client.ask(&request(&format!("GET {path}"), "", b"")).await?;
        answers.insert(path.clone(), Bytes::copy_from_slice(answer));
    }
    let answers = Arc::new(answers);
    let router =
        Router::new().route("/api/skills/{name}", get(async move |uri: Uri| answers[uri.path()].clone()));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, router.with_state(())).into_future());
    Ok(address)
}

/// Asks for each path many times before the next, starting with the one at `first`.
async fn ask_in_turn(address: SocketAddr, paths: Vec<String>, first: usize) -> Result {
    let requests: Vec<_> = paths.iter().map(|path| request(&format!("GET {path}"), "", b"")).collect();
    let mut client = Client::connect(address).await?;
    for sent in 0..REQUESTS {
        client.ask(&requests[(first + sent * requests.len() / REQUESTS) % requests.len()]).await?;
    }
    Ok(())
}
