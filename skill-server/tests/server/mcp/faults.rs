//! Listings from sources that fail or hang, and what a listing asks of a source.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::json;
use skillstack_core::{
    Bytes, Error, ErrorKind, File, Layer, MemoryRepository, Package, Result, SkillStack,
    backend::{Context, Entry, FileInfo, Listing, Manifest, Origin, SkillRepository},
};

use super::client::{Client, each, holding, plain, stack_of};

/// Knows no file's digest, and counts its calls. Keys with `hangs` never load, nor files named `lost`.
#[derive(Debug)]
struct Flaky {
    skills: MemoryRepository,
    calls: Arc<Mutex<Vec<&'static str>>>,
}

impl Flaky {
    fn new(packages: impl IntoIterator<Item = Package>) -> Self {
        Self { skills: holding(packages), calls: Arc::default() }
    }
}

#[async_trait]
impl SkillRepository for Flaky {
    fn origin(&self) -> &Origin {
        self.skills.origin()
    }

    async fn list(&self, last: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        self.skills.list(last, cx).await
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.load_many(&[entry], cx).await.swap_remove(0)
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.read_many(&[(manifest, file)], cx).await.swap_remove(0)
    }

    async fn load_many(&self, entries: &[&Entry], cx: &Context) -> Vec<Result<Manifest>> {
        self.calls.lock().unwrap().push("load");
        if entries.iter().any(|entry| entry.key().as_str().contains("hangs")) {
            std::future::pending::<()>().await;
        }
        let mut manifests = self.skills.load_many(entries, cx).await;
        manifests.iter_mut().flatten().flat_map(|it| &mut it.files).for_each(|file| file.sha256 = None);
        manifests
    }

    async fn read_many(&self, files: &[(&Manifest, &FileInfo)], cx: &Context) -> Vec<Result<Bytes>> {
        self.calls.lock().unwrap().push("read");
        let lose = |(read, (_, file)): (_, &(_, &FileInfo))| match file.path.as_str() {
            "lost" => Err(Error::new(ErrorKind::Unavailable, "the connection broke")),
            _ => read,
        };
        self.skills.read_many(files, cx).await.into_iter().zip(files).map(lose).collect()
    }
}

fn with_file(name: &str, path: &str) -> Package {
    plain(name).with_files([File::new(path, name.to_owned()).unwrap()])
}

#[tokio::test]
async fn an_unreachable_skill_is_left_out_and_reported_once() {
    let stack = SkillStack::builder()
        .add_layer(Layer::new("hung", Flaky::new([plain("hangs")])).timeout(Duration::from_secs(2)))
        .layer("flaky", Flaky::new([with_file("a", "notes"), with_file("b", "lost"), plain("z")]));
    let mut client = Client::of(&stack.open_once().await.unwrap()).await;
    for _ in 0..2 {
        assert_eq!(each(&client.skills().await, "/frontmatter/name"), ["a", "z"]);
    }
    assert_eq!(client.error_code("skills/get", json!({ "uri": "skill://b/SKILL.md" })).await, -32603);

    let warnings = client.warnings.lock().unwrap();
    let [lost, hung] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(
        ["flaky", "b/lost", "left out", "the connection broke"].iter().all(|it| lost.contains(it)),
        "{lost}"
    );
    assert!(hung.contains("hung") && hung.contains("hangs"), "{hung}");
}

#[tokio::test]
async fn an_outage_is_never_an_empty_list() {
    let stack = SkillStack::builder().layer("flaky", Flaky::new([with_file("b", "lost")]));
    let mut client = Client::of(&stack.open_once().await.unwrap()).await;
    assert_eq!(client.error_code("skills/list", json!({})).await, -32603);
}

#[tokio::test]
async fn a_skill_past_the_extensions_limits_is_left_to_the_tools() {
    let files = |count: usize| (0..count).map(|at| File::new(&format!("{at}.md"), "").unwrap());
    let large = ["1", "2"].map(|path| File::new(path, vec![0; 8 << 20]).unwrap());
    let skills = [plain("fits").with_files(files(511)), plain("many").with_files(files(512))];
    let mut client =
        Client::of(&stack_of(skills.into_iter().chain([plain("large").with_files(large)])).await).await;

    assert_eq!(each(&client.skills().await, "/frontmatter/name"), ["fits"]);
    assert_eq!(client.warnings.lock().unwrap().len(), 2);
    assert_eq!(client.error_code("skills/get", json!({ "uri": "skill://many/SKILL.md" })).await, -32602);
    let read =
        client.ask("tools/call", json!({ "name": "read_skill", "arguments": { "name": "many" } })).await;
    assert_eq!(read["isError"], false);
}

#[tokio::test]
async fn a_listing_reads_in_bulk_and_only_once() {
    let repository = Flaky::new((0..200).map(|at| with_file(&format!("s{at}"), "notes")));
    let calls = repository.calls.clone();
    let stack = SkillStack::builder().layer("counted", repository).open_once().await.unwrap();
    let mut client = Client::of(&stack).await;
    for method in ["tools/list", "prompts/list", "resources/list"] {
        client.ask(method, json!({})).await;
    }
    assert!(calls.lock().unwrap().is_empty());

    let first = client.skills().await;
    assert_eq!((each(&first, "/uri").len(), &first), (200, &client.skills().await));
    assert_eq!(*calls.lock().unwrap(), ["load", "read"]);
}

#[tokio::test]
async fn only_the_first_search_waits_for_a_source_that_hangs() {
    let repository = Flaky::new([plain("hangs")]);
    let calls = repository.calls.clone();
    let layer = Layer::new("hung", repository).timeout(Duration::from_secs(2));
    let mut client = Client::of(&SkillStack::builder().add_layer(layer).open_once().await.unwrap()).await;
    for _ in 0..3 {
        let search = json!({ "name": "search_skills", "arguments": { "query": "hangs" } });
        let result = client.ask("tools/call", search).await;
        assert!(each(&result["content"], "/text")[0].contains("<name>hangs</name>"));
    }
    assert_eq!(*calls.lock().unwrap(), ["load"]);
}

#[tokio::test]
async fn an_oversized_message_is_refused_and_a_long_name_is_not_sent_back() {
    let mut client = Client::of(&stack_of([plain("kiln")]).await).await;
    let uri = |bytes| json!({ "uri": "x".repeat(bytes) });
    assert_eq!(client.error_code("resources/read", uri(256 << 10)).await, -32600);
    for (method, params) in
        [("resources/read", uri(100_000)), ("prompts/get", json!({ "name": "x".repeat(100_000) }))]
    {
        let response = client.request(method, params).await;
        assert!(response["error"]["code"] == -32602 && response.to_string().len() < 4000, "{method}");
    }
    assert_eq!(each(&client.skills().await, "/frontmatter/name"), ["kiln"]);
}
