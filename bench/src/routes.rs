//! Every route of the HTTP API and every MCP method, on all of the input and on a tenth of it.

use serde_json::{Value, json};
use skillstack_core::{Document, Package, SkillStack, zip};
use skillstack_fs::FsRepository;
use skillstack_test_support::sample_skill;

use crate::{
    Bench, Result,
    http_site::{Client, Site, request},
    input::Input,
    measure::Race,
    report::{Figure, MEMORY_GROWTH, Row, TENTH, TIME_GROWTH},
};

const MOST_ROUNDS: usize = 5;

const NAME: &str = "bench-skill";

const READS: [&str; 19] = [
    "/api/skills",
    "/api/skills?limit=100",
    // Unlike the whole list, this is serialized each time.
    "/api/skills?limit=1000000",
    "/api/skills/{name}/files/SKILL.md",
    "/api/skills/{name}/which",
    "/api/skills/{name}/diff",
    "/api/skills/{name}/prompt",
    "/api/skills/{name}/export",
    "/api/layers",
    "/api/layers/all",
    "/api/layers/all/skills",
    "/api/layers/base/skills/{name}",
    "/api/layers/base/skills/{name}/manifest",
    "/api/layers/base/skills/{name}/files/SKILL.md",
    "/api/layers/base/skills/{name}/export",
    "/api/layers/top/skills/{name}/history",
    "/api/events",
    "/readyz",
    "/openapi.json",
];

enum Job {
    /// Requests that leave the stack as they found it.
    Http(Vec<Vec<u8>>),
    /// A method and its parameters. Every page is asked for.
    Mcp(&'static str, Value),
    /// The same, of a new server, which has kept nothing.
    FirstMcp(&'static str, Value),
}

pub fn run(bench: &Bench) -> Result {
    if bench.alone.is_some() {
        let served = bench.runtime.block_on(Served::open(bench.input))?;
        return reads().iter().try_for_each(|(_, job)| bench.runtime.block_on(served.run(job)));
    }
    // Skills are written, so both are copies.
    let all = Input::of(&bench.runtime.block_on(bench.input.packages())?)?;
    let tenth = bench.runtime.block_on(bench.input.tenth())?;
    let large = bench.runtime.block_on(Served::open(&all))?;
    let small = bench.runtime.block_on(Served::open(&tenth))?;
    for (work, job) in reads().into_iter().chain(writes()?) {
        Race::new(&work, || bench.runtime.block_on(large.run(&job)))
            .beside(TENTH, TIME_GROWTH, || bench.runtime.block_on(small.run(&job)))
            .run_rounds(bench, bench.rounds.min(MOST_ROUNDS))
            .map_err(|error| format!("{work}: {error}"))?;
    }

    let peak = |input| -> Result<_> { Ok(bench.on(input).peak_memory_of("reads")?.map(Figure::Memory)) };
    if let Some((ours, theirs)) = peak(&all)?.zip(peak(&tenth)?) {
        let (work, skills) = ("Peak memory of every reading route and method".to_owned(), all.skills());
        bench.report.add(Row { work, skills, ours, beside: TENTH.to_owned(), theirs, goal: MEMORY_GROWTH });
    }
    Ok(())
}

fn reads() -> Vec<(String, Job)> {
    let get = |path: &str| {
        let request = request(&format!("GET {}", path.replace("{name}", NAME)), "", b"");
        (format!("`GET {path}`"), Job::Http(vec![request]))
    };
    let mut jobs = Vec::from(READS.map(get));
    let trial = request("POST /api/try", "", br#"{"request":"review the code and write tests"}"#);
    jobs.push(("`POST /api/try`".to_owned(), Job::Http(vec![trial])));

    let (uri, client) = (format!("skill://{NAME}/SKILL.md"), json!({ "name": "bench", "version": "1" }));
    let methods = [
        ("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client })),
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("prompts/get", json!({ "name": NAME })),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("resources/read", json!({ "uri": uri })),
        ("resources/directory/read", json!({ "uri": format!("skill://{NAME}") })),
        ("skills/get", json!({ "uri": uri })),
        ("skills/list", json!({})),
    ];
    jobs.extend(methods.map(|(method, params)| (format!("MCP `{method}`"), Job::Mcp(method, params))));
    jobs.push(("MCP `skills/list`, the first".to_owned(), Job::FirstMcp("skills/list", json!({}))));
    let calls = [
        ("read_skill", "", json!({ "name": NAME })),
        ("read_skill", " of an unknown name", json!({ "name": format!("{NAME}x") })),
        ("read_skill_file", "", json!({ "name": NAME, "path": "SKILL.md" })),
        ("search_skills", "", json!({ "query": "review the code and write tests" })),
    ];
    jobs.extend(calls.map(|(tool, case, arguments)| {
        (
            format!("MCP `{tool}`{case}"),
            Job::Mcp("tools/call", json!({ "name": tool, "arguments": arguments })),
        )
    }));
    jobs
}

fn writes() -> Result<Vec<(String, Job)>> {
    let send = |method: &str, path: &str, condition: &str, body: &[u8]| {
        request(&format!("{method} /api/layers/{path}"), &format!("{condition}: *\r\n"), body)
    };
    let create = |method, path: &str, body: &[u8]| send(method, path, "If-None-Match", body);
    let remove = |path: &str| send("DELETE", path, "If-Match", b"");
    let (skill, file) = (format!("all/skills/{NAME}"), format!("all/skills/{NAME}/files/notes.md"));
    let (new, sample) = ("all/skills/bench-new", sample_skill());
    let restore = || create("POST", &format!("{skill}/restore"), b"{}");
    let imported = format!("all/skills/{}", sample.document()?.front_matter().name());
    let jobs = [
        ("`POST /api/refresh`", vec![request("POST /api/refresh", "", b"")]),
        ("`POST /api/layers/all/refresh`", vec![request("POST /api/layers/all/refresh", "", b"")]),
        (
            "API: create and remove a skill",
            vec![create("PUT", new, br#"{"description":"New."}"#), remove(new)],
        ),
        (
            "API: copy and remove a skill",
            vec![create("POST", &format!("{skill}/copy"), br#"{"from":"base"}"#), remove(&skill)],
        ),
        ("API: restore and remove a skill", vec![restore(), remove(&skill)]),
        (
            "API: restore, add and delete a file, remove",
            vec![restore(), create("PUT", &file, b"Notes."), remove(&file), remove(&skill)],
        ),
        (
            "API: import and remove a skill",
            vec![create("POST", "all/import", &zip::export(&sample)?), remove(&imported)],
        ),
    ];
    Ok(jobs.map(|(work, requests)| (work.to_owned(), Job::Http(requests))).into())
}

/// The input as the layer `all`. Above it, `top` and `base` both hold the skill [`NAME`].
struct Served {
    stack: SkillStack,
    site: Site,
    _scratch: [Input; 2],
}

impl Served {
    async fn open(input: &Input) -> Result<Self> {
        let holding = |text| Input::of(&[Package::from(&Document::new(NAME, "Measures.", text)?)]);
        let scratch = [holding("Anew.")?, holding("As before.")?];
        let layers = [("top", &scratch[0]), ("base", &scratch[1]), ("all", input)];
        let mut stack = SkillStack::builder();
        for (name, input) in layers {
            stack = stack.layer(name, FsRepository::new(input.path()));
        }
        let stack = stack.open_once().await?;
        Ok(Self { site: Site::serve(stack.clone()).await?, stack, _scratch: scratch })
    }

    async fn run(&self, job: &Job) -> Result {
        match job {
            Job::Http(requests) => {
                let mut client = Client::connect(self.site.address).await?;
                for request in requests {
                    client.ask(request).await?;
                }
                Ok(())
            }
            Job::Mcp(method, params) => call(&self.site, method, params.clone()).await,
            Job::FirstMcp(method, params) => {
                call(&Site::serve(self.stack.clone()).await?, method, params.clone()).await
            }
        }
    }
}

async fn call(site: &Site, method: &str, mut params: Value) -> Result {
    /// The rest is skipped, so that the client keeps next to nothing.
    #[derive(serde::Deserialize)]
    struct Response {
        result: Option<Page>,
    }
    #[derive(serde::Deserialize)]
    struct Page {
        #[serde(rename = "nextCursor")]
        next_cursor: Option<String>,
    }
    let headers = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n";
    let mut client = Client::connect(site.address).await?;
    loop {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let body = client.ask(&request("POST /mcp", headers, message.as_bytes())).await?;
        let page = serde_json::from_slice::<Response>(body)?.result;
        let Some(cursor) = page.ok_or_else(|| String::from_utf8_lossy(body).into_owned())?.next_cursor else {
            return Ok(());
        };
        params["cursor"] = cursor.into();
    }
}
