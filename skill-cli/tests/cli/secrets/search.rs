//! Gathering all that a program prints, logs, answers and stores, and searching it for a secret.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Write},
    process::{Output, Stdio},
    sync::Mutex,
};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use reqwest::Client;
use serde_json::{Value, json};
use skillstack::Config;

use crate::user::User;

/// What any crate in this process has logged, at every level. With no subscriber, `tracing` goes to `log`.
struct Logs(Mutex<String>);

static LOGS: Logs = Logs(Mutex::new(String::new()));

impl log::Log for Logs {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let line = format!("{}: {}\n", record.target(), record.args());
        self.0.lock().unwrap().push_str(&line);
    }

    fn flush(&self) {}
}

/// A user, and all that has come out of what they ran.
pub struct Search {
    pub user: User,
    pub seen: String,
}

pub fn percent_encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

impl Search {
    pub fn new() -> Self {
        if log::set_logger(&LOGS).is_ok() {
            log::set_max_level(log::LevelFilter::Trace);
        }
        let user = User::new();
        user.skill("skills/pdf", "Fills in forms.");
        Self { user, seen: String::new() }
    }

    /// Gives whether the command succeeded.
    pub fn run(&mut self, line: &str) -> bool {
        let output = self.user.command(line).output().unwrap();
        self.keep(&output);
        output.status.success()
    }

    fn keep(&mut self, Output { stdout, stderr, .. }: &Output) {
        assert!(!stdout.is_empty() || !stderr.is_empty());
        self.seen.extend([stdout, stderr].map(|bytes| String::from_utf8_lossy(bytes)));
    }

    /// Takes the layers of the user's skillstack.toml through the library, the commands, HTTP and MCP.
    pub async fn through_every_interface(&mut self) {
        self.through_the_library().await;
        assert!(self.run("trust"));
        for line in ["status --json", "fetch", "lock", "list --offline"] {
            self.run(line);
        }
        self.through_http().await;
        self.through_mcp();
    }

    async fn through_the_library(&mut self) {
        let variables = self.user.variables.clone();
        let config = Config::load(self.user.folder.join(Config::FILE_NAME)).unwrap();
        let config = config.variables(move |name| Some(variables.iter().find(|it| it.0 == name)?.1.clone()));
        let builder = config.clone().builder().unwrap().cache_dir(self.user.home.join("library"));
        self.seen += &format!("{config:?}\n{builder:?}\n");
        let stack = builder.open_once().await.unwrap();
        self.seen += &format!("{stack:?}\n{:?}\n{:?}\n", stack.health(), stack.snapshot());
        assert!(LOGS.0.lock().unwrap().contains("skillstack_core::"));
    }

    async fn through_http(&mut self) {
        let token = format!("serve-{}", super::MARK);
        let mut command = self.user.command("serve --listen 0");
        command.env("SKILLSTACK_TOKEN", &token).env("SKILLSTACK_READ_TOKEN", format!("read-{token}"));
        let mut server =
            crate::user::Running(command.stdout(Stdio::piped()).stderr(self.log_file()).spawn().unwrap());
        let link = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        self.seen += &link;

        let client = Client::builder().no_proxy().build().unwrap();
        for given in [token.clone(), format!("read-{token}"), format!("wrong-{token}")] {
            let paths =
                ["", "api/skills", "api/layers", "api/skills/none", "readyz", "metrics", "openapi.json"];
            let reads = paths.map(|path| client.get(format!("{link}{path}?token={given}")));
            let calls = mcp_requests().map(|request| {
                client
                    .post(format!("{link}mcp"))
                    .header("accept", "application/json, text/event-stream")
                    .json(&request)
            });
            let write = client.put(format!("{link}api/layers/skills/skills/pdf/files/a"));
            for request in reads.into_iter().chain(calls).chain([write]) {
                let response = request.bearer_auth(&given).send().await.unwrap();
                self.seen += &format!("{:?}", response.headers());
                self.seen += &response.text().await.unwrap();
            }
        }
    }

    /// A file that is searched with all others.
    fn log_file(&self) -> fs::File {
        fs::File::create(self.user.home.join("serve.log")).unwrap()
    }

    fn through_mcp(&mut self) {
        let mut command = self.user.command("mcp");
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        for request in mcp_requests() {
            writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
        }
        let output = server.wait_with_output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("Fills in forms."));
        self.keep(&output);
    }

    /// Fails with each line that holds one of these: plain, percent-encoded, in base64 or as a list of bytes.
    #[track_caller]
    pub fn assert_lacks(&self, secrets: &[&str]) {
        let mut all = self.seen.clone() + &LOGS.0.lock().unwrap();
        let mut paths = vec![self.user.home.clone()];
        while let Some(path) = paths.pop() {
            paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            all += &format!("\n{}\n", path.display());
            if !path.ends_with(Config::FILE_NAME) {
                all += &String::from_utf8_lossy(&fs::read(&path).unwrap_or_default());
            }
        }
        let forms: Vec<String> =
            secrets.iter().flat_map(|it| forms(it)).map(|it| it.to_lowercase()).collect();
        let all = all.to_lowercase();
        let lines = all.split('\n').flat_map(|line| line.split("},"));
        let leaks: BTreeSet<&str> =
            lines.filter(|line| forms.iter().any(|form| line.contains(form))).collect();
        assert!(leaks.is_empty(), "{leaks:#?}");
    }
}

fn forms(secret: &str) -> Vec<String> {
    // In longer base64, the secret starts at any of three places in a group of bytes.
    let base64 = (0..3).map(|skip| {
        let bytes = &secret.as_bytes()[skip..];
        BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
    });
    let bytes = format!("{:?}", secret.as_bytes()).replace(['[', ']'], "");
    base64.chain([secret.to_owned(), percent_encoded(secret), bytes]).collect()
}

fn mcp_requests() -> impl Iterator<Item = Value> {
    let info = json!({ "name": "test", "version": "1" });
    let requests = [
        ("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info })),
        ("tools/list", json!({})),
        ("resources/list", json!({})),
        ("tools/call", json!({ "name": "read_skill", "arguments": { "name": "none" } })),
    ];
    (requests.into_iter().enumerate()).map(
        |(id, (method, params))| json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }),
    )
}
