//! What requests ask of a source.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::json;
use skillstack_core::{
    Bytes, File, Package, Result,
    backend::{Context, Entry, FileInfo, Listing, Manifest, Origin, SkillRepository},
};
use skillstack_test_support::write_folders;
use tokio::{sync::RwLock, task::yield_now};

use super::*;

#[derive(Debug, Default)]
struct Meter {
    calls: AtomicUsize,
    /// Holds up a load after it has read the folder.
    gate: RwLock<()>,
}

/// A folder, of which the stack caches nothing.
#[derive(Debug)]
struct Counted(FsRepository, Arc<Meter>);

impl Counted {
    async fn count<T>(&self, call: impl Future<Output = T>) -> T {
        let result = call.await;
        self.1.calls.fetch_add(1, SeqCst);
        drop(self.1.gate.read().await);
        result
    }
}

#[async_trait]
impl SkillRepository for Counted {
    fn origin(&self) -> &Origin {
        self.0.origin()
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.count(self.0.list(last, cx)).await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.count(self.0.load(entry, cx)).await
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.count(self.0.read(manifest, file, cx)).await
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        self.count(self.0.load_many(entries, cx)).await
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        self.count(self.0.read_many(files, cx)).await
    }
}

/// Serves the skills `s0` and on, each with five files. The counter says how many requests have arrived.
async fn serve(skills: usize) -> (TempDir, SocketAddr, Arc<Meter>, Arc<AtomicUsize>) {
    let (folder, meter, arrived) =
        (TempDir::new().unwrap(), Arc::<Meter>::default(), Arc::<AtomicUsize>::default());
    let skill = |name: String| {
        let files = (0..5).map(|at| File::new(&format!("{at}.md"), "Notes.").unwrap());
        Package::new(&name, skill_md(&name, "Old.")).with_files(files)
    };
    write_folders(folder.path(), &Vec::from_iter((0..skills).map(|at| skill(format!("s{at}"))))).unwrap();
    let stack = SkillStack::builder().layer("all", Counted(FsRepository::new(folder.path()), meter.clone()));
    let auth = Auth::Tokens { write: Token::new(WRITE_TOKEN).ok(), read: None };
    let counter = arrived.clone();
    let count = axum::middleware::map_request(move |request: axum::extract::Request| {
        counter.fetch_add(1, SeqCst);
        std::future::ready(request)
    });
    let router = HttpServer::new(stack.open_once().await.unwrap(), auth).router().layer(count);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    meter.calls.store(0, SeqCst);
    (folder, address, meter, arrived)
}

#[tokio::test]
async fn no_route_or_method_asks_once_for_each_skill_or_file() {
    let ((_folder, address, meter, _), client) = (serve(100).await, client());
    for (path, most) in [
        ("skills", 0),
        ("skills?limit=50", 0),
        ("layers", 0),
        ("layers/all/skills", 0),
        ("skills/s7/which", 0),
        ("skills/s7/diff", 0),
        ("skills/s7", 2),
        ("skills/s7", 1),
        ("skills/s7/prompt", 1),
        ("skills/s7/files/0.md", 2),
        ("skills/s7/export", 2),
        ("layers/all/skills/s7/manifest", 1),
    ] {
        client.get(format!("http://{address}/api/{path}")).bearer_auth(WRITE_TOKEN).gives(200).await;
        assert!(meter.calls.swap(0, SeqCst) <= most, "{path}");
    }
    let search = json!({ "name": "search_skills", "arguments": { "query": "old" } });
    for (method, params, most) in [
        ("skills/list", json!({}), 4),
        ("skills/list", json!({}), 1),
        ("skills/get", json!({ "uri": "skill://s7/SKILL.md" }), 1),
        ("tools/call", search.clone(), 1),
        ("tools/call", search, 0),
    ] {
        let response = mcp(&client, address, method, params).await;
        assert!(response["result"].is_object(), "{response}");
        assert!(meter.calls.swap(0, SeqCst) <= most, "{method}");
    }
}

#[tokio::test]
async fn requests_share_a_load_but_none_that_began_before_they_came() {
    let ((folder, address, meter, arrived), client) = (serve(1).await, client());
    let ask = || {
        let request = client.get(format!("http://{address}/api/skills/s0")).bearer_auth(WRITE_TOKEN);
        tokio::spawn(async { request.gives(200).await.json::<Value>().await.unwrap()["instructions"].take() })
    };
    assert_eq!(ask().await.unwrap(), "Old.");
    for text in ["Old.", "Edited."] {
        let closed = meter.gate.write().await;
        meter.calls.store(0, SeqCst);
        arrived.store(0, SeqCst);
        let first = ask();
        while meter.calls.load(SeqCst) == 0 {
            yield_now().await;
        }
        if text != "Old." {
            fs::write(folder.path().join("s0/SKILL.md"), skill_md("s0", text)).unwrap();
        }
        let later: Vec<_> = (0..10).map(|_| ask()).collect();
        while arrived.load(SeqCst) < 11 {
            yield_now().await;
        }
        drop(closed);
        assert_eq!(first.await.unwrap(), "Old.");
        assert!(join_all(later).await.into_iter().all(|answer| answer.unwrap() == text));
        assert!(text != "Old." || meter.calls.load(SeqCst) == 2);
    }
}
