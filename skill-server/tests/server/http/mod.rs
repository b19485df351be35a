//! The HTTP API, over real sockets.

mod access;
mod connections;
mod description;
mod limits;
mod reading;
mod round_trips;
mod writing;

use std::{fs, net::SocketAddr, path::PathBuf};

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use skillstack_core::{Layer, SkillStack};
use skillstack_fs::FsRepository;
use skillstack_server::http::{Auth, CancellationToken, HttpServer, Token};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};

const WRITE_TOKEN: &str = "for-writers";
const READ_TOKEN: &str = "for-readers";
const MCP_TYPES: &str = "application/json, text/event-stream";

fn skill_md(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: All about {name}.\n---\n{body}\n")
}

/// The writable folder `mine` over the read-only folder `vendor`.
struct Folders {
    root: TempDir,
    stack: SkillStack,
}

impl Folders {
    async fn new(files: &[(&str, &str)]) -> Self {
        let root = TempDir::new().unwrap();
        let layer = |name| Layer::new(name, FsRepository::new(root.path().join(name))).allow_missing(true);
        let stack = SkillStack::builder().add_layer(layer("mine")).add_layer(layer("vendor").writable(false));
        let folders = Self { stack: stack.open_once().await.unwrap(), root };
        files.iter().for_each(|(path, text)| folders.write(path, text));
        folders.stack.refresh().await.unwrap();
        folders
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }
}

struct Site {
    folders: Folders,
    address: SocketAddr,
    client: Client,
    stop: CancellationToken,
    serving: JoinHandle<()>,
}

impl Site {
    async fn new(files: &[(&str, &str)]) -> Self {
        Self::with(files, |server| server).await
    }

    async fn with(files: &[(&str, &str)], configure: impl FnOnce(HttpServer) -> HttpServer) -> Self {
        let folders = Folders::new(files).await;
        let auth = Auth::Tokens { write: Token::new(WRITE_TOKEN).ok(), read: Token::new(READ_TOKEN).ok() };
        let server = configure(HttpServer::new(folders.stack.clone(), auth));
        let (listener, stop) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let address = listener.local_addr().unwrap();
        let serving = tokio::spawn(server.serve(listener, stop.clone().cancelled_owned()));
        Self { folders, address, client: client(), stop, serving }
    }

    /// A request with no token, from a line such as `GET /api/skills`.
    fn anonymous(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(method.parse::<Method>().unwrap(), format!("http://{}{path}", self.address))
    }

    fn request(&self, line: &str) -> RequestBuilder {
        self.anonymous(line).bearer_auth(WRITE_TOKEN)
    }

    async fn json(&self, path: &str) -> Value {
        self.request(&format!("GET {path}")).gives(200).await.json().await.unwrap()
    }

    async fn tag(&self, path: &str) -> String {
        header(&self.request(&format!("GET {path}")).gives(200).await, "etag")
    }
}

fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

/// The response to one MCP request, as a client of the `initialize` handshake makes it.
async fn mcp(client: &Client, address: SocketAddr, method: &str, params: Value) -> Value {
    let message = serde_json::json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let request =
        client.post(format!("http://{address}/mcp")).bearer_auth(WRITE_TOKEN).header("accept", MCP_TYPES);
    request.json(&message).gives(200).await.json().await.unwrap()
}

fn header(response: &Response, name: &str) -> String {
    response.headers()[name].to_str().unwrap().to_owned()
}

trait Expecting: Sized {
    async fn gives(self, status: u16) -> Response;

    /// Gives the error's fields.
    async fn fails(self, status: u16) -> Value {
        let error = self.gives(status).await.json::<Value>().await.unwrap()["error"].take();
        assert!(error["message"].is_string(), "{error}");
        error
    }
}

impl Expecting for RequestBuilder {
    async fn gives(self, status: u16) -> Response {
        let response = self.send().await.unwrap();
        let (got, url) = (response.status(), response.url().clone());
        assert!(got == status, "{url} gave {got}, not {status}: {}", response.text().await.unwrap());
        response
    }
}
