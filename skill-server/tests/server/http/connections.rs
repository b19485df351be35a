use std::time::Duration;

use futures_util::{FutureExt, future::select_all};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use super::*;

const PATIENCE: Duration = Duration::from_secs(15);
const PUT: &str = "PUT /api/layers/mine/skills/pdf/files/a.md";

async fn impatient_site() -> Site {
    let pdf = skill_md("pdf", "Fill.");
    Site::with(&[("mine/pdf/SKILL.md", &pdf)], |server| server.client_timeout(Duration::from_millis(500)))
        .await
}

async fn send(site: &Site, line: &str, rest: &str) -> TcpStream {
    let mut stream = TcpStream::connect(site.address).await.unwrap();
    let head = format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {WRITE_TOKEN}\r\nIf-Match: *\r\n"
    );
    stream.write_all((head + rest).as_bytes()).await.unwrap();
    stream
}

/// All that the server says before it closes the connection.
async fn heard(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.expect("the connection stayed open");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[tokio::test]
async fn a_client_that_stalls_or_trickles_is_dropped() {
    let site = impatient_site().await;
    assert_eq!(heard(TcpStream::connect(site.address).await.unwrap()).await, "");
    assert!(!heard(send(&site, "GET /api/skills", "X-Unfinished: ").await).await.contains("200"));
    for line in [PUT, "POST /mcp"] {
        let (answer, mut body) = send(&site, line, "Content-Length: 5000\r\n\r\n").await.into_split();
        tokio::spawn(async move {
            while body.write_all(b"a").await.is_ok() {
                sleep(Duration::from_millis(100)).await;
            }
        });
        assert!(heard(answer).await.starts_with("HTTP/1.1 408"));
    }
    assert!(!site.folders.path("mine/pdf/a.md").exists());
}

#[tokio::test]
async fn a_client_that_does_not_read_is_dropped() {
    let site = impatient_site().await;
    let mut stream = TcpStream::connect(site.address).await.unwrap();
    let requests = "GET /console.js HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(200);
    stream.write_all(requests.as_bytes()).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    assert!(heard(stream).await.matches("HTTP/1.1 200").count() < 200);
}

#[tokio::test]
async fn a_body_over_its_limit_is_refused_before_it_arrives() {
    let site = impatient_site().await;
    let limits = [
        (PUT, "10 MiB"),
        (&PUT.replace("a.md", "SKILL.md"), "1 MiB"),
        ("POST /mcp", "256 KiB"),
        ("POST /api/layers/mine/import", "128 MiB"),
    ];
    for (line, limit) in limits {
        let answer = heard(send(&site, line, "Content-Length: 200000000\r\n\r\n").await).await;
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(limit), "{answer}");
    }
    let unannounced = format!("Transfer-Encoding: chunked\r\n\r\n100001\r\n{}", "a".repeat(0x100001));
    assert!(heard(send(&site, limits[1].0, &unannounced).await).await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_body_or_a_header_without_end_is_cut_off() {
    let site = Site::new(&[]).await;
    let chunked = "Transfer-Encoding: chunked\r\n\r\nffffffffff\r\n";
    for (line, start, status, limit) in [
        (PUT, chunked, 413, "file_bytes"),
        ("POST /mcp", chunked, 413, "256 KiB"),
        ("POST /api/try", chunked, 413, "4 MiB"),
        ("POST /api/layers/mine/import", chunked, 413, "128 MiB"),
        ("GET /api/skills", "X-Endless: ", 431, ""),
    ] {
        let (answer, mut body) = send(&site, line, start).await.into_split();
        tokio::spawn(async move { while body.write_all(&vec![b'a'; 1 << 16]).await.is_ok() {} });
        let answer = heard(answer).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(limit), "{answer}");
    }
}

#[tokio::test]
async fn uploads_share_one_bound_and_small_requests_pass_them() {
    let (site, mebibyte) = (Site::new(&[]).await, vec![0; 1 << 20]);
    let mut uploads = Vec::new();
    for _ in 0..2 {
        let mut upload =
            send(&site, "POST /api/layers/mine/import", "Content-Length: 134217728\r\n\r\n").await;
        for _ in 0..127 {
            upload.write_all(&mebibyte).await.unwrap();
        }
        uploads.push(upload);
    }
    // The last bytes of the two may still be on their way, and then one of them is the one to be refused.
    let (answer, mut body) = send(&site, PUT, "Content-Length: 10000000\r\n\r\n").await.into_split();
    tokio::spawn(async move { (body.write_all(&vec![0; 9_999_999]).await, sleep(PATIENCE).await) });
    let answers = uploads.iter_mut().map(|it| heard(it).boxed()).chain([heard(answer).boxed()]);
    let answer = select_all(answers).await.0;
    assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("256 MiB"), "{answer}");
    site.request("POST /api/try").body(r#"{"request":"pdf"}"#).gives(200).await;
}

#[tokio::test]
async fn a_connection_over_the_limit_is_told_so_until_a_place_is_free() {
    let site = Site::with(&[], |server| server.max_connections(2)).await;
    let events = site.request("GET /api/events").gives(200).await;
    let _other = site.request("GET /api/events").gives(200).await;
    let refusal = site.request("GET /api/skills").fails(503).await;
    assert!(refusal["message"].as_str().unwrap().contains("limit of 2 connections"));
    site.anonymous("GET /healthz").gives(200).await;

    drop(events);
    let served = async { while site.request("GET /api/skills").send().await.unwrap().status() != 200 {} };
    timeout(PATIENCE, served).await.unwrap();
}

#[tokio::test]
async fn the_stream_of_notifications_is_for_the_revisions_that_have_one() {
    let site = Site::new(&[]).await;
    let listen = |version| site.request("GET /mcp").header("mcp-protocol-version", version);
    assert_eq!(header(&listen("2025-11-25").gives(200).await, "x-accel-buffering"), "no");
    listen("2026-07-28").gives(405).await;
    listen("1999-01-01").gives(400).await;
}

#[tokio::test]
async fn events_outlast_the_timeout_and_a_shutdown_ends_them_but_not_a_write() {
    let site = impatient_site().await;
    let mut events = site.request("GET /api/events").gives(200).await;
    sleep(Duration::from_secs(1)).await;
    site.request("DELETE /api/layers/mine/skills/pdf").header("if-match", "*").gives(204).await;
    let mut text = String::new();
    while !text.contains(r#"data: {"event":"removed","name":"pdf","layer":"mine"}"#) {
        text += str::from_utf8(&timeout(PATIENCE, events.chunk()).await.unwrap().unwrap().unwrap()).unwrap();
    }
    site.stop.cancel();
    timeout(PATIENCE, events.bytes()).await.unwrap().unwrap();
    timeout(PATIENCE, site.serving).await.unwrap().unwrap();

    let site = Site::new(&[("mine/pdf/SKILL.md", &skill_md("pdf", ""))]).await;
    let mut write = send(&site, PUT, "Expect: 100-continue\r\nContent-Length: 4\r\n\r\n").await;
    write.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();
    site.stop.cancel();
    while TcpStream::connect(site.address).await.is_ok() {
        sleep(Duration::from_millis(10)).await;
    }
    write.write_all(b"late").await.unwrap();
    assert!(heard(write).await.starts_with("HTTP/1.1 204"));
    assert_eq!(site.folders.read("mine/pdf/a.md"), "late");
}
