//! Embeddings from OpenAI's API, or from a server that is compatible with it.

use std::{fmt, time::Duration};

use async_trait::async_trait;
use reqwest::{Client, Response, StatusCode, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use skillstack_core::{Error, ErrorKind, Result, backend::retry};
use tokio::sync::OnceCell;
use url::Url;

use super::{Embedder, http};
use crate::catalog::shorten;

const LONGEST_REQUEST: Duration = Duration::from_secs(120);

/// An [`Embedder`] that posts to `/embeddings`, as OpenAI, Ollama and vLLM serve it.
///
/// The server is sent each skill's name and description, and each query.
#[must_use]
pub struct OpenAiEmbedder {
    url: Url,
    model_name: String,
    identity: String,
    api_key: Option<SecretString>,
    batch_size: usize,
    client: OnceCell<Client>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl OpenAiEmbedder {
    /// Takes the API's base address, such as `https://api.openai.com/v1`, and a model's name.
    pub fn new(base_url: &str, model: impl Into<String>) -> Result<Self> {
        let base = http::parse_address(base_url, "the embedding server's address")?;
        let url = if base.path().ends_with("/embeddings") { base } else { http::join(&base, ["embeddings"]) };
        let model_name = model.into();
        let identity = format!("{model_name} at {}", http::shown(&url));
        Ok(Self { url, model_name, identity, api_key: None, batch_size: 32, client: OnceCell::new() })
    }

    /// Sets the bearer token.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        let api_key = Some(key.as_ref().trim()).filter(|key| !key.is_empty()).map(SecretString::from);
        Self { api_key, ..self }
    }

    /// Sets the most texts in one request: 32. Some servers take fewer.
    pub fn batch_size(self, texts: usize) -> Self {
        Self { batch_size: texts.max(1), ..self }
    }

    async fn post(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let client = self.client.get_or_try_init(|| http::client(&self.url, Policy::none())).await?;
        let body = json!({ "model": self.model_name, "input": texts, "encoding_format": "float" });
        let mut request = client.post(self.url.clone()).timeout(LONGEST_REQUEST).json(&body);
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key.expose_secret());
        }
        let response = request.send().await.map_err(|cause| http::unreachable(&self.url, cause))?;
        let status = response.status();
        if !status.is_success() {
            let body = self.receive(response, 1).await.unwrap_or_default();
            return Err(http::refused(&self.url, status, &self.detail(status, &body)));
        }
        // A mebibyte holds a vector of over 30,000 numbers.
        let body = self.receive(response, texts.len() as u64).await?;

        let answer = blocking::unblock(move || serde_json::from_slice::<Answer>(&body)).await;
        let mut items = answer.map_err(|_| self.malformed("something other than a list of embeddings"))?.data;
        items.sort_by_key(|item| item.index);
        if items.len() != texts.len() {
            return Err(self.malformed(&format!("{} vectors for {} texts", items.len(), texts.len())));
        }
        Ok(items.into_iter().map(|item| item.embedding).collect())
    }

    async fn receive(&self, response: Response, most_mib: u64) -> Result<Vec<u8>> {
        let (mut body, mut bytes) = (http::Bounded::new(&self.url, response, most_mib), Vec::new());
        while let Some(chunk) = body.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// The server's own explanation. Servers quote the credentials that they refuse.
    fn detail(&self, status: StatusCode, body: &[u8]) -> String {
        if matches!(status.as_u16(), 401 | 403) {
            return "check the API key".to_owned();
        }
        // A login can be quoted in too many forms to find.
        if !self.url.username().is_empty() || self.url.password().is_some() {
            return String::new();
        }
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let message =
            [&body["error"]["message"], &body["error"], &body["message"]].into_iter().find_map(Value::as_str);
        let mut message = message.unwrap_or_default().replace(char::is_control, " ");
        let in_query: Vec<_> = self.url.query_pairs().map(|(_, value)| value).collect();
        let given = [self.api_key.as_ref().map(ExposeSecret::expose_secret), self.url.query()];
        for secret in
            given.into_iter().flatten().chain(in_query.iter().map(AsRef::as_ref)).filter(|it| !it.is_empty())
        {
            message = message.replace(secret, "***");
        }
        let (message, mark) = shorten(&message, 300);
        [message, mark].concat()
    }

    fn malformed(&self, what: &str) -> Error {
        Error::new(ErrorKind::Damaged, format!("{} answered with {what}", http::shown(&self.url)))
    }
}

#[async_trait]
impl Embedder for OpenAiEmbedder {
    fn model(&self) -> &str {
        &self.identity
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(self.batch_size) {
            vectors.extend(retry(|| self.post(batch), |error| error.kind() == ErrorKind::Unavailable).await?);
        }
        Ok(vectors)
    }
}

impl fmt::Debug for OpenAiEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiEmbedder").field("model", &self.identity).finish_non_exhaustive()
    }
}
