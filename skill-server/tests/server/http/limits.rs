//! Skills past the limits, as they are sent and as they are found in a folder.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;

const SKILL: &str = "/api/layers/mine/skills/big";

/// Each SKILL.md with the limit that it breaks.
fn oversized() -> [(String, &'static str); 4] {
    let with = |keys: &str| format!("---\nname: big\ndescription: Big.\n{keys}\n---\n");
    let aliases =
        (1..12).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{}, ", level - 1).repeat(9)));
    [
        (with(&format!("k0: &k0 [x]\n{}", aliases.collect::<String>())), "front_matter_bytes"),
        (with(&format!("notes: {}", "x".repeat(65 << 10))), "front_matter_bytes"),
        (with(&format!("notes: {}{}", "[".repeat(5000), "]".repeat(5000))), "front_matter_depth"),
        (with("") + &"x".repeat(1 << 20), "skill_md_bytes"),
    ]
}

/// A zip of the skill `big`, with files of so many zeros.
fn zip_of(skill_md: &str, files: impl IntoIterator<Item = (String, usize)>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let files = files.into_iter().map(|(path, size)| (path, vec![0; size]));
    for (path, bytes) in [("SKILL.md".to_owned(), skill_md.into())].into_iter().chain(files) {
        zip.start_file(format!("big/{path}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

async fn is_refused(request: RequestBuilder, limit: &str) {
    let response = request.header("if-none-match", "*").send().await.unwrap();
    let (status, text) = (response.status(), response.text().await.unwrap());
    assert!(matches!(status.as_u16(), 413 | 422) && text.contains(limit), "{limit}: {status} {text}");
}

#[tokio::test]
async fn a_write_past_a_limit_is_refused_by_name_and_stores_nothing() {
    let (site, plain) = (Site::new(&[]).await, skill_md("big", ""));
    let import = |zip| site.request("POST /api/layers/mine/import").body(zip);
    for (text, limit) in oversized() {
        is_refused(import(zip_of(&text, [])), limit).await;
        if limit != "skill_md_bytes" {
            is_refused(site.request(&format!("PUT {SKILL}/files/SKILL.md")).body(text), limit).await;
        }
    }
    let files = |count, size| Vec::from_iter((0..count).map(|at: usize| (at.to_string(), size)));
    for (files, limit) in [
        (files(1, 11 << 20), "file_bytes"),
        (files(11, 10 << 20), "skill_bytes"),
        (files(10_001, 0), "skill_files"),
        (vec![("a/".repeat(17) + "a", 0)], "skill_depth"),
    ] {
        is_refused(import(zip_of(&plain, files)), limit).await;
    }
    for (description, instructions, limit) in
        [(65 << 10, 0, "front_matter_bytes"), (1, 1 << 20, "skill_md_bytes")]
    {
        let new = json!({ "description": "x".repeat(description), "instructions": "x".repeat(instructions) });
        is_refused(site.request(&format!("PUT {SKILL}")).json(&new), limit).await;
    }
    assert!(!site.folders.path("mine/big").exists());

    import(zip_of(&plain, [])).header("if-none-match", "*").gives(201).await;
    is_refused(site.request(&format!("PUT {SKILL}/files/{}a", "a/".repeat(17))), "skill_depth").await;
}

#[tokio::test]
async fn a_skill_past_a_limit_is_refused_by_name_over_the_api_and_mcp() {
    let large = "x".repeat(11 << 20);
    let site = Site::new(&[("mine/ok/SKILL.md", &skill_md("ok", "")), ("mine/ok/large", &large)]).await;
    is_refused(site.request("GET /api/skills/ok/files/large"), "file_bytes").await;
    is_refused(site.request("GET /api/skills/ok/export"), "file_bytes").await;
    let read = mcp(&site.client, site.address, "resources/read", json!({ "uri": "skill://ok/large" })).await;
    assert!(read["error"]["message"].as_str().unwrap().contains("file_bytes"), "{read}");

    for (text, limit) in oversized() {
        site.folders.write("mine/big/SKILL.md", text);
        site.folders.stack.refresh().await.unwrap();
        is_refused(site.request("GET /api/skills/big"), limit).await;
        let prompt = mcp(&site.client, site.address, "prompts/get", json!({ "name": "big" })).await;
        assert!(prompt["error"]["message"].as_str().unwrap().contains(limit), "{prompt}");
    }
}

#[tokio::test]
async fn json_nested_without_end_is_refused() {
    let site = Site::new(&[]).await;
    let nested = |start: &str| format!("{start}{}", "[".repeat(100_000));
    site.request("POST /api/try").body(nested(r#"{"request":"#)).fails(400).await;
    let call =
        site.request("POST /mcp").header("accept", MCP_TYPES).header("content-type", "application/json");
    let response = call.body(nested(r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":"#)).send().await;
    assert!(response.unwrap().status().is_client_error());
}
