//! A stand-in for the Java server, written from its source and documentation. It has that server's
//! awkward habits: a cache that lags, a body limit, a database without emoji, and pages in no order.

mod config;
mod registry;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{Cursor, Write},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
pub use registry::Published;
use serde_json::{Value, json};
use skillstack_nacos::{NacosClient, NacosRepository};
use tokio::{net::TcpListener, task::JoinHandle};
use url::form_urlencoded;
use zip::{ZipWriter, write::SimpleFileOptions};

pub const GROUP: &str = "skills";
pub const PARTS: &str = "skills.parts";
pub const PASSWORD: &str = "p@ss w/ord#1";
const FORM_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Default)]
pub enum Version {
    /// Ignores compare-and-set.
    V2_2,
    /// Refuses every compare-and-set on an existing config.
    V2_3,
    #[default]
    V2_5,
    /// Has the v3 routes, and has the v1 list switched off.
    V3_1,
    /// Has the registry, without its MD5 headers and its search.
    V3_2,
    V3_3,
}

pub struct Call {
    pub method: String,
    pub route: String,
    parameters: HashMap<String, String>,
    headers: HeaderMap,
}

impl Call {
    pub fn get(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_publish_of(&self, id: &str) -> bool {
        self.method == "POST" && self.get("dataId") == id
    }
}

pub enum Fault {
    /// Answers this in place of doing the work.
    Answer(Response),
    /// Does the work, and then answers 504, as a proxy that lost patience does.
    LoseAnswer,
    /// Does nothing and never answers.
    Hang,
}

type Hook = Box<dyn FnMut(&Call, &mut State) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub version: Version,
    pub password: String,
    pub token_seconds: u64,
    pub tokens: HashSet<String>,
    /// The routes for clients need no token.
    pub is_open_to_clients: bool,
    /// The cache shows each write up to this much later.
    pub lag: Duration,
    /// Each page is cut from the list in another order.
    pub shuffles_pages: bool,
    pub skills: BTreeMap<String, Published>,
    configs: config::Store,
    calls: Vec<String>,
    hook: Option<Hook>,
}

pub struct Fake {
    pub port: u16,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Fake {
    pub async fn start(version: Version) -> Self {
        let state = State { version, password: PASSWORD.into(), token_seconds: 18000, ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, shared) = (listener.local_addr().unwrap().port(), state.clone());
        let router = Router::new().fallback(move |request| handle(shared.clone(), request));
        Self { port, state, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn anonymous(&self) -> NacosClient {
        NacosClient::new(&format!("http://127.0.0.1:{}/nacos", self.port)).unwrap()
    }

    pub fn client(&self) -> NacosClient {
        self.anonymous().with_login("tester", PASSWORD).with_timeout(Duration::from_secs(60))
    }

    pub fn repository(&self) -> NacosRepository {
        NacosRepository::new(self.client(), GROUP).unwrap()
    }

    /// A repository that shares no lock with the others, as in another process. The server takes
    /// each of these context paths for the same one.
    pub fn other_process(&self) -> NacosRepository {
        let client = NacosClient::new(&format!("http://127.0.0.1:{}/other/nacos", self.port)).unwrap();
        NacosRepository::new(client.with_login("tester", PASSWORD), GROUP).unwrap()
    }

    /// Lets `hook` see each call first, in place of any earlier hook.
    pub fn intercept(&self, hook: impl FnMut(&Call, &mut State) -> Option<Fault> + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// The calls since this was last asked, each as `METHOD ROUTE DATA_ID`.
    pub fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.state().calls)
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn handle(shared: Arc<Mutex<State>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return text(400, "cut off") };
    let Some(route) = head.uri.path().trim_start_matches("/other").strip_prefix("/nacos/") else {
        return text(404, "<html>Not Found</html>");
    };
    // Tomcat drops a form that is too large, and says nothing.
    let form = if body.len() <= FORM_BYTES { &*body } else { &[] };
    let pairs = [head.uri.query().unwrap_or("").as_bytes(), form].map(form_urlencoded::parse);
    let parameters = pairs.into_iter().flat_map(form_urlencoded::Parse::into_owned).collect();
    let call = Call {
        method: head.method.to_string(),
        route: format!("/{route}"),
        parameters,
        headers: head.headers,
    };
    let fault = {
        let mut state = shared.lock().unwrap();
        state.calls.push(format!("{} {} {}", call.method, call.route, call.get("dataId")));
        let mut hook = state.hook.take();
        let fault = hook.as_mut().and_then(|hook| hook(&call, &mut state));
        state.hook = hook;
        fault
    };
    match fault {
        Some(Fault::Answer(response)) => response,
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::LoseAnswer) => {
            serve(&shared, &call).await;
            text(504, "gateway timeout")
        }
        None => serve(&shared, &call).await,
    }
}

async fn serve(shared: &Mutex<State>, call: &Call) -> Response {
    {
        let state = &mut *shared.lock().unwrap();
        let has_route = match &call.route[..3] {
            _ if call.route.contains("/ai/") => state.version >= Version::V3_2,
            "/v3" => state.version >= Version::V3_1,
            _ => state.version < Version::V3_2,
        };
        if !has_route {
            return no_route();
        }
        if call.route.ends_with("/login") {
            return log_in(state, call);
        }
        let token = call.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let is_open = state.is_open_to_clients && call.route.starts_with("/v3/client/");
        if !is_open && !token.is_some_and(|token| state.tokens.contains(token)) {
            return text(403, r#"{"status":403,"error":"Forbidden","message":"token expired!"}"#);
        }
        if call.route.contains("/ai/") {
            return registry::serve(state, call);
        }
        if !call.route.ends_with("/listener") {
            return config::serve(state, call);
        }
    }
    config::listen(shared, call).await
}

fn log_in(state: &mut State, call: &Call) -> Response {
    if call.get("username") != "tester" {
        return text(500, &format!("caused: User {} not found;", call.get("username")));
    }
    if call.get("password") != state.password || call.header("authorization").is_some() {
        return text(403, "unknown user!");
    }
    let token = format!("token-{:016x}", fastrand::u64(..));
    state.tokens.insert(token.clone());
    Json(json!({"accessToken": token, "tokenTtl": state.token_seconds, "globalAdmin": false})).into_response()
}

pub fn text(status: u16, body: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), body.to_owned()).into_response()
}

pub fn answer(status: u16, body: &str) -> Option<Fault> {
    Some(Fault::Answer(text(status, body)))
}

fn no_route() -> Response {
    text(404, r#"{"status":404,"error":"Not Found","message":"No message available"}"#)
}

fn envelope(status: u16, code: u32, data: Value) -> Response {
    text(status, &json!({"code": code, "message": "message", "data": data}).to_string())
}

fn page(mut items: Vec<Value>, state: &State, call: &Call) -> Value {
    let [number, size]: [usize; 2] = ["pageNo", "pageSize"].map(|name| call.get(name).parse().unwrap());
    if state.shuffles_pages {
        fastrand::shuffle(&mut items);
    }
    let total = items.len();
    let items: Vec<_> = items.into_iter().skip((number - 1) * size).take(size).collect();
    json!({"totalCount": total, "pageNumber": number, "pagesAvailable": total.div_ceil(size), "pageItems": items})
}

/// A zip as Java streams it, with sizes after the data. No two are the same.
pub fn zip<'a>(files: impl IntoIterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = ZipWriter::new_stream(&mut bytes);
    let time =
        zip::DateTime::from_date_and_time(2026, 1, 1, fastrand::u8(..24), fastrand::u8(..60), 0).unwrap();
    for (name, content) in files {
        writer.start_file(name, SimpleFileOptions::default().last_modified_time(time)).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap();
    bytes.into_inner()
}

fn md5(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(<md5::Md5 as md5::Digest>::digest(bytes))
}
