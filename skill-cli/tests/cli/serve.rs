//! `serve`, as real processes.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::user::{Running, User};

pub struct Server {
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has signals to send it"))]
    process: Running,
    /// What it printed.
    link: String,
    token: String,
}

impl Server {
    fn start(user: &User, flags: &str) -> Self {
        Self::of(user.command(&format!("{flags} serve --listen 0")))
    }

    pub fn of(mut command: Command) -> Self {
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let link = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let token = link.split_once("#token=").map_or("shared", |(_, token)| token).to_owned();
        Self { process, link, token }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.link.split('#').next().unwrap());
        Client::builder().no_proxy().build().unwrap().request(method, url).bearer_auth(&self.token)
    }

    pub async fn text(&self, path: &str) -> String {
        self.request(Method::GET, path).send().await.unwrap().text().await.unwrap()
    }
}

#[tokio::test]
async fn it_serves_what_the_commands_print_under_a_random_token() {
    let user = User::new();
    user.skill("skills/pdf", "Fills forms.");
    user.write("skills/pdf/a.md", "A");
    user.write("skills/broken/SKILL.md", "---\nname: broken\n---\n");
    let server = Server::start(&user, "");
    assert!(server.link.starts_with("http://127.0.0.1:") && server.token.len() == 48, "{}", server.link);
    assert_ne!(Server::start(&user, "").token, server.token);

    let pairs =
        [("api/skills", "list"), ("api/skills/pdf", "show pdf"), ("api/skills/pdf/which", "which pdf")];
    for (path, line) in pairs {
        assert_eq!(serde_json::from_str::<Value>(&server.text(path).await).unwrap(), user.json(line));
    }
    assert_eq!(server.text("api/skills/pdf/files/a.md").await, user.run("cat pdf a.md").stdout);
    let metrics = server.text("metrics").await;
    let request_count = r#"skillstack_http_request_seconds_count{route="/api/skills/{name}",status="200"} 1"#;
    for line in ["skillstack_problems 1", r#"skillstack_layer_fresh{layer="skills"} 1"#, request_count] {
        assert!(metrics.contains(line), "{line} is not in\n{metrics}");
    }
}

#[test]
fn wrong_settings_are_refused_by_name() {
    let mut user = User::new();
    user.fails("serve --listen nowhere", "cannot listen on nowhere");
    assert!(user.exits(2, "serve --allow-host https://a.example").stderr.contains("NAME:PORT"));
    user.variables = vec![("SKILLSTACK_TOKEN", String::new())];
    user.fails("serve", "SKILLSTACK_TOKEN: a token must");
    user.variables = vec![("SKILLSTACK_TOKEN", "same".into()), ("SKILLSTACK_READ_TOKEN", "same".into())];
    user.fails("serve", "must differ");
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_ends_event_streams_and_exits_cleanly() {
    let user = User::new();
    let mut server = Server::start(&user, "");
    let events = server.request(Method::GET, "api/events").send().await.unwrap();
    assert!(
        user.program("sh")
            .arg("-c")
            .arg(format!("kill {}", server.process.0.id()))
            .status()
            .unwrap()
            .success()
    );
    assert!(events.text().await.unwrap().contains("listening"));
    assert!(server.process.0.wait().unwrap().success());
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs Postgres; run scripts/test"]
async fn replicas_on_postgres_see_each_other_and_outlive_each_other() {
    use skillstack_test_support::{Server::Postgres, unique_name};

    let mut user = User::new();
    let source = format!("{}#prefix={}_", Postgres.url(), unique_name("serve"));
    user.write("db.toml", format!("[[layer]]\nname = 'db'\nsource = '{source}'\nwritable = true\n"));
    user.variables.push(("SKILLSTACK_TOKEN", "shared".into()));
    user.run("--config db.toml migrate db");
    let [a, b] = [(); 2].map(|()| Server::start(&user, "--config db.toml"));
    assert!(!a.link.contains("shared"));

    let file = "api/layers/db/skills/pdf/files/SKILL.md";
    let skill_md = |body: &str| format!("---\ndescription: Fills forms.\n---\n{body}");
    let put = async |server: &Server, condition: (&str, &str), body: &str| {
        let request = server.request(Method::PUT, file).header(condition.0, condition.1);
        request.body(skill_md(body)).send().await.unwrap()
    };
    let tag = |response: reqwest::Response| response.headers()["etag"].to_str().unwrap().to_owned();

    let mut events = b.request(Method::GET, "api/events").send().await.unwrap();
    assert_eq!(put(&a, ("if-none-match", "*"), "One.").await.status(), 201);
    let added = async {
        while !String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap()).contains("added") {}
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), added).await.unwrap();
    assert_eq!(b.text("api/skills").await, a.text("api/skills").await);

    // A tag from one replica is good on the other at once, and only once.
    let mut last = tag(a.request(Method::GET, file).send().await.unwrap());
    for (writer, other) in [(&b, &a), (&a, &b), (&b, &a), (&a, &b)] {
        let written = put(writer, ("if-match", &last), &last).await;
        assert_eq!(written.status(), 204);
        assert_eq!(put(other, ("if-match", &last), "Lost.").await.status(), 412);
        assert_eq!(other.text(file).await, skill_md(&last));
        last = tag(written);
    }

    drop(a);
    assert_eq!(put(&b, ("if-match", &last), "Alone.").await.status(), 204);
    assert_eq!(b.text("api/skills/pdf/files/SKILL.md").await, skill_md("Alone."));
    assert_eq!(b.text("readyz").await, "ok\n");
}

#[tokio::test]
async fn a_trial_gives_the_catalog_that_the_command_prints() {
    let user = User::new();
    for number in 0..300 {
        let topic = if number % 6 == 0 { "Glazes pots." } else { "Sorts mail." };
        user.skill(&format!("skills/s{number}"), &format!("{topic}{}", " And more.".repeat(60)));
    }
    let server = Server::start(&user, "");
    let trial = server.request(Method::POST, "api/try").json(&serde_json::json!({ "request": "glazes" }));
    let outcome: Value = trial.send().await.unwrap().json().await.unwrap();
    assert_eq!(outcome["results"].as_array().unwrap().len(), 10);
    assert_eq!(outcome["catalog"], user.json("catalog --query glazes")["catalog"]);
}

#[test]
fn a_layer_that_turns_stale_is_reported() {
    let user = User::new();
    user.skill("a/pdf", "A skill.");
    let mut command = user.command("-s a serve --listen 0");
    let mut server = Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().starts_with("serving"));
    std::fs::rename(user.folder.join("a"), user.folder.join("away")).unwrap();
    assert!(lines.next().unwrap().starts_with("warning: layer a is stale"));
}
