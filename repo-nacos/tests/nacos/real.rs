//! Against r-nacos, with a login.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, body::to_bytes, extract::Request};
use skillstack_core::{
    ErrorKind, File, Layer, LayerState, MemoryRepository, SaveOptions, SkillStack,
    backend::{Change, Context, Revision, SkillWriter, Write},
};
use skillstack_nacos::{NacosRegistry, NacosRepository};
use skillstack_test_support::{
    PrivateServer, Server, SilentSocket, eventually, generate_skills, sample_skill, unique_name,
};
use tokio::net::TcpListener;
use url::Url;

use crate::support::*;

/// An empty group on the shared server.
pub fn new_source() -> String {
    format!("{}/{}#timeout=60", Server::Nacos.url(), unique_name("skills"))
}

fn open(source: &str) -> NacosRepository {
    NacosRepository::from_url(source).unwrap()
}

/// Logs in, and gives a way to publish any config: by what follows the group's name, data id and content.
pub async fn console(source: &str) -> impl AsyncFn(&str, &str, &str) + use<> {
    let (url, http) = (Url::parse(source).unwrap(), reqwest::Client::builder().no_proxy().build().unwrap());
    let api = format!("http://127.0.0.1:{}/nacos/v1", url.port().unwrap());
    let account = [("username", url.username()), ("password", url.password().unwrap())];
    let login = http.post(format!("{api}/auth/users/login")).form(&account);
    let granted: serde_json::Value = login.send().await.unwrap().json().await.unwrap();
    async move |suffix: &str, id: &str, content: &str| {
        let group = format!("{}{suffix}", &url.path()[1..]);
        let request =
            http.post(format!("{api}/cs/configs")).bearer_auth(granted["accessToken"].as_str().unwrap());
        let request = request.form(&[("group", &*group), ("dataId", id), ("content", content)]);
        request.send().await.unwrap().error_for_status().unwrap();
    }
}

fn description(stack: &SkillStack, name: &str) -> Option<String> {
    stack.snapshot().get(name).map(|skill| skill.description().to_owned())
}

/// The same source by way of a proxy, and a way to take the addresses that have passed through that.
async fn counted(source: &str) -> (String, impl Fn() -> Vec<String> + use<>) {
    let mut url = Url::parse(source).unwrap();
    let (port, count) = (url.port().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (counter, client) = (count.clone(), reqwest::Client::builder().no_proxy().build().unwrap());
    let forward = move |request: Request| async move {
        counter.lock().unwrap().push(request.uri().to_string());
        let (head, body) = request.into_parts();
        let request =
            client.request(head.method, format!("http://127.0.0.1:{port}{}", head.uri)).headers(head.headers);
        let response = request.body(to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
        (response.status(), response.bytes().await.unwrap())
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async { axum::serve(listener, Router::new().fallback(forward)).await });
    (url.into(), move || std::mem::take(&mut *count.lock().unwrap()))
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn a_thousand_skills_are_listed_in_two_requests_and_refreshed_in_three() {
    let source = new_source();
    create_all(&open(&source), generate_skills(1000)).await;
    let (source, take_calls) = counted(&source).await;
    let repository = open(&source);
    assert_eq!(history(&repository, "settles-login-and-dialect").await, []);
    take_calls();
    let listing = list(&repository).await.unwrap();
    assert_eq!((listing.entries().len(), take_calls().len()), (1000, 2));
    assert!(relist(&repository, &listing).await.is_none());
    assert_eq!(take_calls().len(), 3);
}

/// r-nacos walks the whole group for each list, even for that of one data id.
#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn publishing_does_not_have_the_group_walked_for_each_skill() {
    let (source, take_calls) = counted(&new_source()).await;
    for version in ["1", "2"] {
        let layer = Layer::new("team", open(&source)).writable(true).offline_copy(false);
        let stack = SkillStack::builder().add_layer(layer).open_once().await.unwrap();
        let skills = (0..60).map(|number| skill(&format!("s{number}"), version)).collect();
        stack.layer("team").unwrap().save(skills, &SaveOptions::default().force(true)).await.unwrap();
        let lists = take_calls().iter().filter(|call| call.contains("search=")).count();
        assert!(lists <= 20, "{lists}");
    }
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn every_kind_of_file_comes_back_from_its_own_namespace() {
    let source = new_source();
    let repository = open(&format!("{source}&namespace={}", unique_name("space")));
    put(&repository, &sample_skill()).await;
    assert_eq!(package(&repository, "sample").await.unwrap().digest(), sample_skill().digest());
    let elsewhere = list(&open(&source)).await.unwrap();
    assert!(elsewhere.entries().is_empty() && elsewhere.warnings[0].message().contains("by its id"));
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn wrong_settings_are_named() {
    let source = new_source();
    let mut url = Url::parse(&source).unwrap();
    url.set_password(Some("hunter2")).unwrap();
    assert_fails(list(&open(url.as_str())).await, ErrorKind::Denied, "the password");
    url.set_password(None).and(url.set_username("")).unwrap();
    assert_fails(list(&open(url.as_str())).await, ErrorKind::Denied, "needs a login");
    assert_fails(
        list(&open(&format!("{source}&context_path=wrong"))).await,
        ErrorKind::Config,
        "context path",
    );
    assert_fails(
        list(&open(&source.replacen("nacos", "nacos+https", 1))).await,
        ErrorKind::Config,
        "not speak TLS",
    );
    let registry = NacosRegistry::from_url(&Server::Nacos.url().replacen("nacos", "nacos-registry", 1));
    assert_fails(list(&registry.unwrap()).await, ErrorKind::Config, "no skill registry");
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn changes_reach_a_stack_that_never_polls() {
    for source in [new_source(), new_source() + "&namespace=listening"] {
        let layer =
            Layer::new("team", open(&source)).offline_copy(false).refresh_every(Duration::from_secs(36000));
        let stack = SkillStack::builder().add_layer(layer).open().await.unwrap();
        let writer = open(&source);
        for version in ["1", "2", "3"] {
            put(&writer, &skill("pdf", version)).await;
            eventually("the write arrives", async || description(&stack, "pdf").as_deref() == Some(version))
                .await;
        }
        change(&writer, "pdf", Change::Remove).await.unwrap();
        eventually("the removal arrives", async || stack.snapshot().is_empty()).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs r-nacos; run scripts/test"]
async fn a_layer_recovers_by_itself_from_each_outage() {
    let server = PrivateServer::start(Server::Nacos);
    let source = format!("{}/skills", server.url());
    put(&open(&source), &skill("pdf", "first")).await;
    let layer = Layer::new("team", open(&format!("{source}#timeout=3")));
    let stack = SkillStack::builder()
        .add_layer(layer.offline_copy(false).refresh_every(Duration::from_millis(500)))
        .layer("below", MemoryRepository::from_iter([skill("pdf", "hidden")]));
    let stack = stack.open().await.unwrap();
    let is_stale_with = |phrase: &str| {
        assert_ne!(description(&stack, "pdf").unwrap(), "hidden");
        let health = stack.health().remove(0);
        health.state == LayerState::Stale && health.last_error.unwrap().message().contains(phrase)
    };
    let recovers = async |version| {
        put(&open(&source), &skill("pdf", version)).await;
        let is_fresh = || stack.health()[0].state == LayerState::Fresh;
        eventually("the layer recovers", async || {
            is_fresh() && description(&stack, "pdf").unwrap() == version
        })
        .await;
    };

    server.kill();
    eventually("the server is missed", async || is_stale_with("cannot be reached")).await;
    let socket = SilentSocket::on(server.port());
    eventually("the silence is noticed", async || is_stale_with("did not answer")).await;
    drop(socket);
    server.restart();
    recovers("restarted").await;

    server.change_password();
    eventually("the password is refused", async || is_stale_with("password")).await;
    server.restore_password();
    recovers("readmitted").await;
}

#[tokio::test]
#[ignore = "needs r-nacos; run scripts/test"]
async fn a_pasted_skill_md_is_a_skill_that_can_be_edited() {
    let source = new_source();
    let paste = console(&source).await;
    let repository = open(&source);
    let mut listing = list(&repository).await.unwrap();
    for (content, expected) in [
        ("\u{feff}---\r\ndescription: 先浇水 🎏\r\n---\r\n", "浇花=先浇水 🎏"),
        ("---\ndescription: Edited.\n---\n", "浇花=Edited."),
    ] {
        paste("", "浇花.md", content).await;
        listing = relist(&repository, &listing).await.unwrap();
        assert_eq!(summary(&listing), [expected]);
        assert_eq!(package_in(&repository, &listing, "浇花").await.unwrap().skill_md(), content);
    }
    let (entry, file) = (&listing.entries()[0], File::new("notes.md", "Added.").unwrap());
    let expect = Some(Revision::new(entry.stamp().as_str())).into();
    let write = Write::new(entry.key().clone(), expect, Change::PutFile(file.clone()));
    repository.write(vec![write], &Context::default()).await.unwrap();
    assert_eq!(package(&repository, "浇花").await.unwrap().files(), [file]);
}
