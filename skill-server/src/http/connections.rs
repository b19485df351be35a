//! Accepting connections. `axum::serve` would take any number, and wait for ever on a client that stalls.

use std::{pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

use super::{HttpServer, routes};

/// Under the 30 s after which Kubernetes kills a process.
const GRACE: Duration = Duration::from_secs(20);
/// Bounds a request's line and headers, and what is read ahead of a body.
const BUFFER_BYTES: usize = 64 << 10;
/// So many connections over the limit are told so at once. Further ones wait in the listener's queue.
const MOST_REFUSALS: usize = 32;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn serve(server: HttpServer, mut listener: TcpListener, shutdown: impl Future<Output = ()>) {
    let (stopping, timeout, most) = (server.shutdown.clone(), server.client_timeout, server.max_connections);
    let serving = Terms { router: server.router(), timeout, keep_alive: true };
    let refusing = Terms { router: routes::when_full(most), timeout: REFUSAL_TIMEOUT, keep_alive: false };
    let (mut shutdown, mut served, mut refused) = (pin!(shutdown), JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            // A connection that has ended gives up its place before the next is judged.
            biased;
            () = &mut shutdown => break,
            () = stopping.cancelled() => break,
            Some(_) = served.join_next() => {}
            Some(_) = refused.join_next() => {}
            // This waits out errors such as too many open files.
            (stream, _) = Listener::accept(&mut listener), if served.len() < most || refused.len() < MOST_REFUSALS => {
                let (tasks, terms) =
                    if served.len() < most { (&mut served, &serving) } else { (&mut refused, &refusing) };
                tasks.spawn(converse(stream, terms.clone(), stopping.child_token()));
            }
        }
    }
    drop(listener);
    stopping.cancel();
    let _ = tokio::time::timeout(GRACE, async { while served.join_next().await.is_some() {} }).await;
}

/// How a connection is treated.
#[derive(Clone)]
struct Terms {
    router: Router,
    timeout: Duration,
    keep_alive: bool,
}

async fn converse(stream: TcpStream, terms: Terms, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(terms.timeout));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(terms.timeout)
            .keep_alive(terms.keep_alive)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(terms.router))
    );
    // A failed connection is the client's affair.
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
