//! `serve`.

use std::{
    env::{self, VarError},
    net::{Ipv4Addr, SocketAddr},
    num::NonZero,
    time::Duration,
};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde_json::json;
use skillstack_server::{
    http::{Auth, HttpServer, Token},
    mcp::McpServer,
};
use tokio::net::TcpListener;

use crate::{
    Failure, Outcome,
    args::Options,
    layers,
    output::{self, text::count},
};

const LATENCY_BUCKETS: [f64; 9] = [0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 120.0];

#[derive(clap::Args)]
#[command(
    after_help = "Requests need a bearer token: SKILLSTACK_TOKEN, or the read-only SKILLSTACK_READ_TOKEN. \
With neither, a random one is made and shown once."
)]
pub struct Serve {
    /// HOST:PORT, or a port on loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070")]
    listen: String,
    /// Also answer to this name, besides localhost and IP addresses; repeat it for more
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// How many connections to hold at once [default: 800]; raise the limit of open files with it
    #[arg(long, value_name = "COUNT")]
    max_connections: Option<NonZero<usize>>,
}

impl Serve {
    pub async fn run(self, options: &Options) -> Outcome {
        let (mut write, read) = (token_in("SKILLSTACK_TOKEN")?, token_in("SKILLSTACK_READ_TOKEN")?);
        if write.is_some() && write == read {
            return Err(Failure::new("SKILLSTACK_TOKEN and SKILLSTACK_READ_TOKEN must differ"));
        }
        let mut fragment = String::new();
        if write.is_none() && read.is_none() {
            let random = Token::random_text()?;
            (write, fragment) = (Some(Token::new(&random)?), format!("#token={random}"));
        }

        // Before the stack opens, because that registers counters.
        let metrics = record_metrics()?;
        let stack = layers::open_for_serving(options).await?;
        let skills = count(stack.snapshot().len(), "skill");
        let mcp = McpServer::new(stack.clone()).on_warning(|warning| output::warn(warning));
        let mut server =
            HttpServer::new(stack, Auth::Tokens { write, read }).mcp(mcp).metrics(move || metrics.render());
        if let Some(most) = self.max_connections {
            server = server.max_connections(most.get());
        }
        for host in &self.allow_host {
            server = server
                .allow_host(host)
                .map_err(|error| Failure::usage(format_args!("--allow-host: {error}")))?;
        }

        let (listener, address) = self.bind().await?;
        let stop = stop_signal().map_err(Failure::new)?;
        let link = format!("http://{}/{fragment}", reachable(address));
        output::note(format_args!("serving {skills} on {address}; Ctrl-C stops"));
        if !address.ip().is_loopback() {
            output::warn("this is plain HTTP, so put a proxy with TLS before it");
        }
        if options.json {
            output::json(&json!({ "address": address, "url": link }))?;
        } else {
            output::lines([link])?;
        }
        server.serve(listener, stop).await;
        Ok(())
    }

    async fn bind(&self) -> Outcome<(TcpListener, SocketAddr)> {
        let bound = match self.listen.parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
            Err(_) => TcpListener::bind(&self.listen).await,
        };
        bound.and_then(|listener| listener.local_addr().map(|address| (listener, address))).map_err(|error| {
            Failure::new(format_args!("cannot listen on {}: {error}; --listen takes HOST:PORT", self.listen))
        })
    }
}

/// An empty variable is an error: it is most often a secret that failed to arrive.
fn token_in(variable: &str) -> Outcome<Option<Token>> {
    match env::var(variable) {
        Err(VarError::NotPresent) => Ok(None),
        text => Token::new(&text.unwrap_or_default())
            .map(Some)
            .map_err(|error| Failure::new(format_args!("{variable}: {error}"))),
    }
}

fn record_metrics() -> Outcome<PrometheusHandle> {
    let recorder = PrometheusBuilder::new().set_buckets(&LATENCY_BUCKETS);
    let metrics = recorder.and_then(PrometheusBuilder::install_recorder).map_err(Failure::new)?;
    // Samples pile up until they are counted, and there may be no scraper to cause that.
    let samples = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            samples.run_upkeep();
        }
    });
    Ok(metrics)
}

/// Browsers refuse `0.0.0.0`.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() }
}

/// Listens from now on, so that a signal that follows the first output is not fatal.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
