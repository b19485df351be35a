//! The HTTP API beside a bare axum route with the same bytes. The servers share one thread, and the
//! clients another.

use std::{future::pending, net::SocketAddr};

use axum::{Router, body::Bytes, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use skillstack_core::{MemoryRepository, SkillStack, backend::SkillRepository};
use skillstack_fs::FsRepository;
use skillstack_server::http::{Auth, HttpServer, Token};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    runtime,
    task::JoinSet,
};

use crate::{Bench, Result, measure::Race, report::Goal};

const CONNECTIONS: usize = 16;
const REQUESTS: usize = 250;

pub fn run(bench: &Bench) -> Result {
    let input = bench.input;
    // As in `serve`, each request is counted.
    let _ = PrometheusBuilder::new().set_buckets(&[0.01, 1.0])?.install_recorder();
    let servers = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let clients = runtime::Builder::new_current_thread().enable_all().build()?;

    let (stack, folder) = servers.block_on(serve(FsRepository::new(input.path())))?;
    let packages = servers.block_on(input.packages())?;
    // The stack caches its skills as it does those of git, SQL and Nacos.
    let (_, cached) = servers.block_on(serve(MemoryRepository::from_iter(packages)))?;
    let skills = stack.snapshot();
    let name = skills.iter().nth(skills.len() / 2).ok_or("there are no skills")?.name();
    let path = format!("/api/skills/{name}");
    let once = |address, path: &str| clients.block_on(ask(address, path.to_owned(), 1));
    let bytes = Bytes::from(once(cached, &path)?);
    let bare = servers.block_on(serve_bare(bytes))?;

    let load = |address| {
        clients.block_on(async {
            let all: JoinSet<_> = (0..CONNECTIONS).map(|_| ask(address, path.clone(), REQUESTS)).collect();
            all.join_all().await.into_iter().collect::<Result<Vec<_>>>()
        })
    };
    for (work, address) in [("GET a skill of a cached layer", cached), ("GET a skill of a folder", folder)] {
        Race::new(work, || load(address))
            .beside("a bare axum route", Goal::Within(2.0), || load(bare))
            .repeats(CONNECTIONS * REQUESTS)
            .run(bench)?;
    }
    Ok(())
}

async fn serve(repository: impl SkillRepository + 'static) -> Result<(SkillStack, SocketAddr)> {
    let stack = SkillStack::builder().layer("all", repository).open_once().await?;
    let server =
        HttpServer::new(stack.clone(), Auth::Tokens { write: None, read: Some(Token::new("bench")?) });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(server.serve(listener, pending()));
    Ok((stack, address))
}

async fn serve_bare(bytes: Bytes) -> Result<SocketAddr> {
    let router = Router::new().route("/api/skills/{name}", get(async move || bytes)).with_state(());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}

/// Asks over one connection, and gives the last body. A full client would cost more than the servers do.
async fn ask(address: SocketAddr, path: String, times: usize) -> Result<Vec<u8>> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer bench\r\n\r\n");
    let mut stream = BufReader::with_capacity(64 << 10, TcpStream::connect(address).await?);
    let (mut line, mut body) = (String::new(), Vec::new());
    for _ in 0..times {
        stream.write_all(request.as_bytes()).await?;
        line.clear();
        while stream.read_line(&mut line).await? > "\r\n".len() {}
        let length = line.split_once("content-length: ").filter(|_| line.starts_with("HTTP/1.1 200"));
        let length = length.and_then(|(_, rest)| rest.lines().next()).ok_or_else(|| line.clone())?;
        body.resize(length.parse()?, 0);
        stream.read_exact(&mut body).await?;
    }
    Ok(body)
}
