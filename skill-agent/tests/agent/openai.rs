//! The OpenAI-compatible embedder, against a scripted server on loopback.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    routing::{MethodRouter, post},
};
use serde_json::{Value, json};
use skillstack_agent::{Embedder, OpenAiEmbedder};
use skillstack_core::ErrorKind;

/// Gives the base address. `answer` is told the request's number, from 0, and its body.
async fn serve(answer: fn(usize, &Value) -> (u16, Value)) -> (String, Arc<Mutex<Vec<(HeaderMap, Value)>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let handle = async move |headers: HeaderMap, Json(body): Json<Value>| {
        let mut seen = seen.lock().unwrap();
        let (status, answer) = answer(seen.len(), &body);
        seen.push((headers, body));
        (StatusCode::from_u16(status).unwrap(), Json(answer))
    };
    (listen(post(handle)).await, requests)
}

async fn listen(handler: MethodRouter) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/v1/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/embeddings", handler)).into_future());
    address
}

#[tokio::test]
async fn posts_batches_retries_and_orders_by_index() {
    let (address, requests) = serve(|number, body| {
        let texts = body["input"].as_array().unwrap().iter().enumerate().rev();
        let data: Vec<_> = texts
            .map(|(index, it)| json!({ "index": index, "embedding": [it.as_str().unwrap().len()] }))
            .collect();
        if number == 0 { (429, json!({})) } else { (200, json!({ "data": data })) }
    })
    .await;
    let embedder = OpenAiEmbedder::new(&address, "small").unwrap().api_key("sk-secret\n").batch_size(2);
    assert_eq!(embedder.embed(&["a", "bb", "ccc"].map(String::from)).await.unwrap(), [[1.0], [2.0], [3.0]]);
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 3);
    assert_eq!(requests[2].0["authorization"], "Bearer sk-secret");
    assert_eq!(requests[2].1, json!({ "model": "small", "input": ["ccc"], "encoding_format": "float" }));
}

#[tokio::test]
async fn errors_name_the_cause_and_no_secret() {
    let (address, _) = serve(|number, _| match number {
        0 => (401, json!({ "error": { "message": "Incorrect key: sk-sec***ret" } })),
        1 => (400, json!({ "error": { "message": "no such model for sk-secret or sk-query" } })),
        2 => (200, json!({ "data": [] })),
        3 => (200, json!("sk-secret")),
        _ => (400, json!({ "error": "no user sk-user with sk-pass@word" })),
    })
    .await;
    let address = address + "?key=sk-query";
    let embedder = OpenAiEmbedder::new(&address, "small").unwrap().api_key("sk-secret");
    for (kind, cause) in [
        (ErrorKind::Denied, "check the API key"),
        (ErrorKind::Config, "no such model"),
        (ErrorKind::Damaged, "0 vectors for 1 texts"),
        (ErrorKind::Damaged, "other than a list of embeddings"),
    ] {
        let error = embedder.embed(&["a".to_owned()]).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(cause), "{error}");
        assert!(!format!("{error:?} {embedder:?} {}", embedder.model()).contains("sk-"), "{error}");
    }
    let embedder = OpenAiEmbedder::new(&address.replace("//", "//sk-user:sk-pass%40word@"), "small").unwrap();
    let error = embedder.embed(&["a".to_owned()]).await.unwrap_err();
    assert!(error.message().contains("400 Bad Request"), "{error}");
    assert!(!format!("{error:?} {embedder:?} {}", embedder.model()).contains("sk-"), "{error}");
    assert!(!OpenAiEmbedder::new("me:sk-password@host", "small").unwrap_err().message().contains("sk-"));
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    for (status, cause) in [(StatusCode::OK, "limit of 2 MiB"), (StatusCode::BAD_REQUEST, "400 Bad Request")]
    {
        let zeros = || futures_util::stream::repeat_with(|| std::io::Result::Ok("0,".repeat(1 << 15)));
        let address = listen(post(async move || (status, Body::from_stream(zeros())))).await;
        let embedder = OpenAiEmbedder::new(&address, "small").unwrap();
        let error = embedder.embed(&["a", "b"].map(String::from)).await.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
