//! Downloads a model's files from the Hugging Face hub into the cache.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use blocking::unblock;
use reqwest::{Client, redirect::Policy};
use skillstack_core::{Error, ErrorKind, Result, backend::Lease};
use tempfile::NamedTempFile;
use url::Url;

use super::{FILES, TOKENIZER, WEIGHTS};
use crate::embed::{cache_folder, http};

/// The folder that holds all of the model's files.
pub(super) async fn fetch(repository: &str, cache_dir: Option<PathBuf>, is_offline: bool) -> Result<Lease> {
    let identity = format!("model {repository}");
    let (lease, missing) = unblock(move || {
        let lease = cache_folder(cache_dir.as_deref(), &identity)?;
        let missing: Vec<&str> =
            FILES.into_iter().filter(|file| !lease.path().join(file).is_file()).collect();
        Ok::<_, Error>((lease, missing))
    })
    .await?;
    if missing.is_empty() {
        return Ok(lease);
    }
    if is_offline {
        return Err(Error::new(
            ErrorKind::NotFetched,
            "the model is not in the cache; use it once while online",
        ));
    }

    let endpoint = env::var("HF_ENDPOINT").ok().filter(|it| !it.is_empty());
    let hub = http::parse_address(endpoint.as_deref().unwrap_or("https://huggingface.co"), "HF_ENDPOINT")?;
    let client = http::client(&hub, Policy::default()).await?;
    for file in missing {
        let url = http::join(&hub, repository.split('/').chain(["resolve", "main"]).chain(file.split('/')));
        tracing::info!(repository, file, "downloading");
        let most_mib = match file {
            WEIGHTS => 4096,
            TOKENIZER => 64,
            _ => 1,
        };
        download(&client, &url, &lease.path().join(file), most_mib).await?;
    }
    Ok(lease)
}

/// Leaves the whole file, or nothing.
async fn download(client: &Client, url: &Url, target: &Path, most_mib: u64) -> Result<()> {
    // Enough for any real line, and an end to a trickle.
    let request = client.get(url.clone()).timeout(Duration::from_secs(120 + 10 * most_mib));
    let response = request.send().await.map_err(|cause| http::unreachable(url, cause))?;
    if !response.status().is_success() {
        return Err(http::refused(url, response.status(), "is it a public sentence-transformers model?"));
    }
    let failed = |cause: io::Error| Error::io(target, &cause);
    let (beside, place) = (target.to_owned(), target.to_owned());
    let mut partial = unblock(move || create_beside(&beside)).await.map_err(failed)?;
    let mut body = http::Bounded::new(url, response, most_mib);
    while let Some(chunk) = body.chunk().await? {
        partial = unblock(move || partial.write_all(&chunk).map(|()| partial)).await.map_err(failed)?;
    }
    unblock(move || partial.persist(place).map(drop).map_err(io::Error::from)).await.map_err(failed)
}

fn create_beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    NamedTempFile::new_in(folder)
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::Body, routing::get};
    use futures_util::stream;

    use super::*;

    #[tokio::test]
    async fn an_endless_or_oversized_file_is_refused_and_leaves_nothing() {
        let endless = || Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![0; 1 << 16])));
        let announced = || Body::from_stream(stream::pending::<io::Result<Vec<u8>>>());
        let hub = Router::new()
            .route("/endless", get(async move || endless()))
            .route("/announced", get(async move || ([("content-length", "2000000")], announced())));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(axum::serve(listener, hub).into_future());

        let (client, folder) =
            (http::client(&base, Policy::none()).await.unwrap(), tempfile::tempdir().unwrap());
        for file in ["endless", "announced"] {
            let error = download(&client, &http::join(&base, [file]), &folder.path().join(file), 1)
                .await
                .unwrap_err();
            assert!(error.message().contains("limit of 1 MiB"), "{error}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}
