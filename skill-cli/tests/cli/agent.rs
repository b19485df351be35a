//! `catalog`, `search` and `prompt`.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::json;

use crate::user::{Running, User, column};

fn user() -> User {
    let user = User::new();
    user.skill("a/billing", &"Writes invoices & reminders. ".repeat(8));
    user.skill("a/会议纪要", "把会议录音整理成纪要。");
    user.write(
        "a/pdf/SKILL.md",
        "---\ndescription: Fills forms.\nallowed-tools: Bash(python:*)\ncontext: fork\n---\nUse OCR on scanned invoices.\n",
    );
    user.write("a/pdf/fields.md", "name, date\n");
    user.write(
        "a/deploy/SKILL.md",
        "---\ndescription: Ships forms.\ndisable-model-invocation: true\n---\nShip it.\n",
    );
    user
}

#[test]
fn catalog_keeps_its_budget_and_names_what_it_left_out() {
    let user = user();
    let whole = user.run("-s a catalog");
    assert!(whole.stdout.contains("invoices &amp; reminders") && !whole.stdout.contains("deploy"));
    assert_eq!(
        (whole.stdout, whole.stderr),
        (user.run("-s a catalog --budget none --query ocr").stdout, String::new())
    );

    let short = user.run("-s a catalog --budget 330");
    assert!(short.stdout.chars().count() <= 330 && short.stdout.contains("search_skills"));
    assert!(short.stderr.contains("left out 2 skills and shortened 1 description"), "{}", short.stderr);
    assert_eq!(user.json("-s a catalog --budget 330 --query 会议")["left_out"], json!(["billing"]));
    let best = user.run("-s a catalog --query ocr -k 2").stdout;
    assert!(best.contains("<name>pdf</name>") && best.matches("<skill>").count() == 1);
    user.exits(2, "-s a catalog --budget 10k");
    user.exits(2, "-s a catalog -k 2");
}

#[test]
fn search_waits_for_instructions_and_filters() {
    let user = user();
    for (arguments, expected) in [
        ("an invoice", &["billing", "pdf"][..]),
        ("invoice -k 1", &["billing"]),
        ("invoice --tools Read,Grep", &["billing"]),
        ("invoice --min-score 1", &[]),
        ("forms", &["pdf"]),
    ] {
        assert_eq!(
            column(&user.json(&format!("-s a search {arguments}"))["results"], "name"),
            expected,
            "{arguments}"
        );
    }
    assert!(user.run("-s a search 整理会议").stdout.starts_with("会议纪要\t0."));
    for wrong in ["", "x --min-score 2", "x --embedder locale", "x --embedder http://127.0.0.1/v1"] {
        user.exits(2, &format!("-s a search {wrong}"));
    }
}

#[test]
fn search_answers_each_line_before_it_reads_the_next() {
    let user = user();
    let mut search =
        Running(user.command("-s a search -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let (mut queries, mut answers) =
        (search.0.stdin.take().unwrap(), BufReader::new(search.0.stdout.take().unwrap()).lines());
    for (query, expected) in [(&b"invoice\r\n"[..], "billing\tpdf"), (b"\n", ""), (b"\xff ocr\n", "pdf")] {
        queries.write_all(query).unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), expected);
    }
    drop(queries);
    assert!(answers.next().is_none() && search.0.wait().unwrap().success());
}

#[test]
fn prompt_composes_skills() {
    let user = user();
    let text = user.run("-s a prompt pdf deploy PDF").stdout;
    assert_eq!(text.matches("<skill_content ").count(), 2);
    assert!(text.contains("Ship it.") && text.contains("fields.md") && !text.contains("name, date"));

    let json = user.json("-s a prompt billing pdf --inline 100 --folder");
    assert!(
        ["name, date", "pdf</skill_folder>"]
            .iter()
            .all(|part| json["prompt"].as_str().unwrap().contains(part))
    );
    assert_eq!((&json["context"], &json["allowed_tools"]), (&json!("fork"), &json!(["Bash(python:*)"])));
    user.fails("-s a prompt pdf biling", "did you mean `billing`");
}

/// The server is scripted: it knows one topic, and one key.
#[test]
#[cfg(feature = "openai")]
fn an_embedder_is_asked_once_for_each_skill_and_may_fail() {
    use std::sync::{Arc, Mutex};

    use axum::{Json, Router, http::HeaderMap, routing::post};
    use serde_json::Value;

    let texts = Arc::new(Mutex::new(0));
    let seen = texts.clone();
    let embed = async move |headers: HeaderMap, Json(body): Json<Value>| {
        if headers.get("authorization").is_none_or(|key| key != "Bearer right") {
            return Err(axum::http::StatusCode::UNAUTHORIZED);
        }
        let input = body["input"].as_array().unwrap();
        *seen.lock().unwrap() += input.len();
        let is_near =
            |text: &Value| ["meeting", "会议"].iter().any(|word| text.as_str().unwrap().contains(word));
        Ok(Json(
            json!({ "data": Value::from_iter(input.iter().map(|it| json!({ "embedding": [1, u8::from(is_near(it))] }))) }),
        ))
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let flags = format!("--embedder http://{}/v1 --embedding-model small", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, Router::new().route("/v1/embeddings", post(embed))).into_future());

    let mut user = user();
    let refused = user.run(&format!("-s a search ocr {flags}"));
    assert!(
        refused.stdout.starts_with("pdf\t") && refused.stderr.contains("by words alone"),
        "{}",
        refused.stderr
    );

    user.variables.push(("SKILLSTACK_EMBEDDING_KEY", "right".to_owned()));
    assert_eq!(
        column(&user.json(&format!("-s a search meeting -k 1 {flags}"))["results"], "name"),
        ["会议纪要"]
    );
    assert_eq!(*texts.lock().unwrap(), 3 + 1);
    assert!(user.run(&format!("-s a catalog -q meeting -k 1 {flags}")).stdout.contains("会议纪要"));
    assert!(user.run(&format!("-s a search ocr --offline {flags}")).stderr.contains("by words alone"));
    assert_eq!(*texts.lock().unwrap(), 3 + 2);
}
