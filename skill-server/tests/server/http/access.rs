use axum::{Extension, Router};
use serde_json::json;
use skillstack_server::http::Access;

use super::*;

#[tokio::test]
async fn only_probes_and_the_console_need_no_token() {
    let site = Site::new(&[]).await;
    for path in ["/healthz", "/readyz", "/", "/console.js", "/console.css", "/LICENSES.txt"] {
        site.anonymous(&format!("GET {path}")).gives(200).await;
    }
    for line in
        ["GET /api/skills", "GET /api/other", "GET /metrics", "GET /openapi.json", "POST /mcp", "GET /mcp"]
    {
        assert_eq!(header(&site.anonymous(line).gives(401).await, "www-authenticate"), "Bearer");
    }
    for wrong in ["Bearer", "Bearer for-writer", "Bearer for-writers2", "Basic for-writers", "for-writers"] {
        site.anonymous("GET /api/skills").header("authorization", wrong).fails(401).await;
    }
    site.anonymous("GET /api/skills?token=for-writers").fails(401).await;
    site.anonymous("GET /api/skills").header("authorization", "bearer  for-readers").gives(200).await;
}

#[test]
fn a_token_is_never_empty_and_never_shown() {
    assert!(["", " \n", "two words", "密码"].iter().all(|text| Token::new(text).is_err()));
    assert_eq!(Token::new("secret\n").unwrap(), Token::new("secret").unwrap());
    assert_eq!(format!("{:?}", Token::new("secret").unwrap()), "Token(..)");
}

#[tokio::test]
async fn other_sites_are_refused_even_with_a_token() {
    let site = Site::with(&[], |server| {
        server.allow_host("Skills.example").unwrap().allow_host("b.example:8443").unwrap()
    })
    .await;
    let initialize = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } } });
    let cases = [
        ("localhost:7070", None, 200),
        ("[::1]:7070", Some("http://[::1]:7070"), 200),
        ("10.1.2.3", None, 200),
        ("skills.example", Some("https://skills.example"), 200),
        ("127.0.0.1:7070", Some("https://b.example:8443"), 200),
        ("b.example:9", None, 403),
        ("other.example", None, 403),
        ("other.example", Some("http://other.example"), 403),
        ("localhost.other.example", None, 403),
        ("localhost:7070", Some("http://localhost:3000"), 403),
        ("localhost:7070", Some("https://skills.example.other.example"), 403),
        ("localhost:7070", Some("null"), 403),
    ];
    for (host, origin, status) in cases {
        let mcp = site
            .request("POST /mcp")
            .header("accept", "application/json, text/event-stream")
            .json(&initialize);
        for request in [site.request("GET /api/skills"), site.request("GET /"), mcp] {
            origin
                .iter()
                .fold(request.header("host", host), |it, origin| it.header("origin", *origin))
                .gives(status)
                .await;
        }
    }
    site.anonymous("GET /readyz").header("host", "balancer.example").gives(200).await;
    for host in ["https://a.example", "*.example", "", "a.example/path"] {
        assert!(HttpServer::new(site.folders.stack.clone(), Auth::Host).allow_host(host).is_err(), "{host}");
    }
}

#[tokio::test]
async fn a_host_mounts_the_router_behind_its_own_authentication() {
    let folders = Folders::new(&[("mine/pdf/SKILL.md", &skill_md("pdf", "Fill."))]).await;
    let router = || HttpServer::new(folders.stack.clone(), Auth::Host).router();
    let app = Router::new()
        .nest("/teams/{team}/skills", router().layer(Extension(Access::Write)))
        .nest("/public", router().layer(Extension(Access::Read)))
        .nest("/forgotten", router())
        .fallback(async || "the host's own");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    let (client, url) = (client(), |path: &str| format!("http://{address}{path}"));

    let page = client.get(url("/teams/a/skills")).gives(200).await;
    let (base, page) = (page.url().clone(), page.text().await.unwrap());
    let script = page.split("src=\"").nth(1).unwrap().split('"').next().unwrap();
    assert_eq!(base.join(script).unwrap().path(), "/teams/a/skills/console.js");
    assert!(
        header(&client.get(base.join(script).unwrap()).gives(200).await, "content-type")
            .contains("javascript")
    );

    client.get(url("/forgotten/api/skills")).fails(401).await;
    client.get(url("/public/api/skills/pdf/files/SKILL.md")).gives(200).await;
    client.delete(url("/public/api/layers/mine/skills/pdf")).header("if-match", "*").fails(403).await;
    client.delete(url("/teams/a/skills/api/layers/mine/skills/pdf")).header("if-match", "*").gives(204).await;
    assert_eq!(client.get(url("/other")).gives(200).await.text().await.unwrap(), "the host's own");
}
