//! `mcp` and `/mcp`, by themselves and with real clients: the MCP Inspector and the official Python SDK.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use skillstack::Digest;
use skillstack_test_support::{cases, corpus};

use crate::user::{Running, User, column};

const BINARY: &str = env!("CARGO_BIN_EXE_skillstack");
const TOKEN: &str = "only-reads";
const SDK_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/sdk.py");

/// Valid and lenient front matter on which YAML libraries and clients are known to differ.
const AWKWARD: [&str; 12] = [
    "x: &it [1]\ny: *it",
    "x: !!str 1",
    "x: [007, 0o17, -0x1F, 0b11, 1_000, +1, 1e3]",
    "x: [.inf, .nan, 1e999, 123456789012345678901234567890]",
    "x: [yes, off, 2026-01-01, 12:30, ~, 1.10]",
    "x: \"a\u{2028}b\u{85}c\"",
    "x: |+\n  kept\n",
    "x: >\n  folded\n  text",
    "x: {1.10: a, true: b, ~: c}",
    "x:\n  <<: {a: 1}\n  b: 2",
    "allowed-tools:\n  - Bash(git log:*)\n  - Read\nmetadata:\n  version: 1.5",
    "argument-hint: [a] [b]\nlicense:\ndisable-model-invocation: yes",
];

/// A user whose `skills` have Chinese names, binary files and awkward front matter.
fn user() -> User {
    let user = User::new();
    user.skill("skills/会议纪要", "整理会议记录: 决议和待办");
    user.write("skills/会议纪要/参考/模板 (1) 100%.md", "\u{feff}参会人\r\n");
    user.write("skills/会议纪要/logo.png", Vec::from_iter((0..=u8::MAX).cycle().take(1 << 20)));
    user.write("skills/会议纪要/empty.txt", "");
    for (at, keys) in AWKWARD.iter().enumerate() {
        user.skill(&format!("skills/awkward-{at}"), &format!("Odd.\n{keys}"));
    }
    user
}

/// The flags for a stack of the user's skills over these folders.
fn sources<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
    let folders = [Path::new("skills")].into_iter().chain(folders).enumerate();
    folders.map(|(at, folder)| format!("--source=layer-{at}={}", folder.display())).collect()
}

/// The names that `list` gives.
fn listed(user: &User, sources: &[String]) -> Vec<String> {
    let list: Value = serde_json::from_str(&run(user.command("list --json").args(sources))).unwrap();
    column(&list["skills"], "name").into_iter().map(Into::into).collect()
}

pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let faults: Vec<_> = stdout.lines().filter(|line| !line.contains(r#""ok":true"#)).collect();
    assert!(
        output.status.success(),
        "{}\n{faults:#?}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

pub fn client(user: &User, program: &str) -> Command {
    let prefix = env::var_os("SKILLSTACK_TEST_CLIENTS")
        .expect("this test needs MCP clients; run scripts/test, or first: eval \"$(scripts/clients)\"");
    let bin = PathBuf::from(prefix).join("bin");
    let mut command = user.program(bin.join(program).to_str().unwrap());
    command.env("PATH", bin).env("MCP_INSPECTOR_SECRET_STORE", "memory");
    command
}

/// Asserts that the Inspector verifies this many skills on both handshakes.
fn inspect(user: &User, target: &[String], flags: &[&str], skills: usize) {
    for era in ["legacy", "modern"] {
        let mut command = client(user, "mcp-inspector");
        command.arg("--cli").args(target).args(["--", "--method", "skills/list", "--protocol-era", era]);
        command.args(["--verify", "--require-digests", "--skill-catalog-max-skills", "10000"]);
        assert_eq!(run(command.args(flags)).lines().count(), skills, "{era}");
    }
}

/// Asserts that the SDK reads every skill on both handshakes, and hears of a new one.
fn read_with_sdk(user: &User, target: &[String], sources: &[String]) {
    for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let (expected, new) = (listed(user, sources), format!("0-arrival-{mode}"));
        let mut command = client(user, "python");
        command.args([SDK_CLIENT, mode, &format!("skills/{new}/SKILL.md")]).args(target);
        let report: Value = serde_json::from_str(&run(&mut command)).unwrap();

        assert_eq!(report["version"], version);
        assert!(report["skills"].as_object().unwrap().keys().eq(&expected), "{}", report["skills"]);
        for path in ["logo.png", "empty.txt", "参考/模板 (1) 100%.md"] {
            let bytes = fs::read(user.folder.join("skills/会议纪要").join(path)).unwrap();
            assert_eq!(report["skills"]["会议纪要"][path], Digest::of(&bytes).to_string());
        }
        assert_eq!(report["tools"], json!(["read_skill", "read_skill_file", "search_skills"]));
        assert!(report["file"].as_str().unwrap().contains("参会人"));
        assert!(report["found"].as_str().unwrap().contains(&new));
    }
}

/// Runs both clients on every case and every collection.
fn check_with_clients(over_http: bool) {
    let (user, cases, corpus) = (user(), cases(), corpus());
    let sources = sources(cases.iter().map(|it| &*it.source).chain(corpus.iter().map(|it| &*it.path)));
    let skills = listed(&user, &sources).len();
    if !over_http {
        let command = [&[BINARY.to_owned(), "mcp".to_owned()], &sources[..]].concat();
        inspect(&user, &command, &[], skills);
        return read_with_sdk(&user, &command, &sources);
    }
    let mut serve = user.command("serve --listen 0");
    serve.args(&sources).env("SKILLSTACK_READ_TOKEN", TOKEN).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running(serve.spawn().unwrap());
    let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap() + "mcp";
    let target = [url, TOKEN.to_owned()];
    inspect(&user, &target[..1], &["--header", &format!("Authorization: Bearer {TOKEN}")], skills);
    read_with_sdk(&user, &target, &sources);
}

#[test]
#[ignore = "needs the MCP Inspector and Python SDK; run scripts/test"]
fn real_clients_verify_every_skill_on_stdio() {
    check_with_clients(false);
}

#[test]
#[ignore = "needs the MCP Inspector and Python SDK; run scripts/test"]
fn real_clients_verify_every_skill_over_http() {
    check_with_clients(true);
}

#[test]
fn stdout_holds_only_answers_and_the_process_ends_with_stdin() {
    let user = User::new();
    user.skill("skills/good", "Works.");
    user.write("skills/broken/SKILL.md", "No front matter.");
    assert_eq!(user.run("mcp").stdout, "");

    let mut command = user.command("-s skills mcp --folder");
    let mut server =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let info = json!({ "name": "test", "version": "1" });
    let requests = [
        ("initialize", json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": info })),
        ("tools/call", json!({ "name": "read_skill", "arguments": { "name": "good" } })),
    ];
    for (id, (method, params)) in requests.into_iter().enumerate() {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
    let output = server.wait_with_output().unwrap();

    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("broken/SKILL.md"));
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let [greeting, skill] = &answers.map(Result::unwrap).collect::<Vec<_>>()[..] else {
        panic!("{output:?}")
    };
    assert_eq!(greeting["result"]["protocolVersion"], "2024-11-05");
    assert!(skill["result"]["content"][0]["text"].as_str().unwrap().contains("<skill_folder>"));
}
