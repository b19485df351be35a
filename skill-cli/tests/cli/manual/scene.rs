//! What a page speaks of: a project with skills, and local servers in place of its addresses.

use std::{env, fs, path::Path};

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use skillstack::{
    Package,
    sql::sqlx::{self, AssertSqlSafe, Connection, PgConnection},
};
use skillstack_test_support::{GitServer, Server, generate_skills, unique_name};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::user::User;

/// Where the manual's `skillstack serve` listens.
pub const SERVER: &str = "127.0.0.1:7070";

const AGENTSCOPE_TABLES: &str = "CREATE SCHEMA agentscope;
    CREATE TABLE agentscope.agentscope_skills (id BIGSERIAL, name TEXT, description TEXT, skill_content TEXT);
    CREATE TABLE agentscope.agentscope_skill_resources (id BIGINT, resource_path TEXT, resource_content TEXT);
    INSERT INTO agentscope.agentscope_skills VALUES (1, 'pdf', 'Fills forms.', 'Do it.')";

pub struct Scene {
    pub user: User,
    /// What the manual says, and what stands in for it.
    stand_ins: Vec<(&'static str, String)>,
    runtime: Runtime,
    database: Option<String>,
    team: GitServer,
}

impl Scene {
    pub fn for_page(page: &str) -> Self {
        let (user, runtime, team) = (User::new(), Runtime::new().unwrap(), GitServer::start());
        let mut scene = Self { user, stand_ins: Vec::new(), runtime, database: None, team };
        let binaries = Path::new(env!("CARGO_BIN_EXE_skillstack")).parent().unwrap();
        scene.user.variables.push(("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap())));
        scene.add_team();
        match page {
            "README.md" | "README.zh-CN.md" => {}
            "docs/agentscope.md" => scene.add_database(AGENTSCOPE_TABLES),
            "docs/cli.md" => {
                scene.add_project();
                fs::remove_dir_all(scene.user.folder.join("skills/pdf")).unwrap();
            }
            "docs/nacos.md" => {
                scene.add_project();
                let group = format!("{}/{}", Server::Nacos.url(), unique_name("manual"));
                scene.user.run(&format!("-s builtin: -s team={group} copy write-a-skill --to team"));
                scene.stand_ins.push(("nacos://agent:$PASSWORD@localhost:8848/skills", group));
            }
            "docs/packages.md" => {
                scene.user.skill("../Downloads/pdf", "Fills forms.");
                scene.user.run("-s ../Downloads export pdf -o ../Downloads/pdf.zip");
            }
            "docs/selection.md" => {
                scene.add_project();
                scene.add_embedder();
                scene.user.write("queries.txt", "merge two PDF files\n");
            }
            "docs/sql.md" => {
                scene.add_project();
                scene.add_database("");
            }
            _ => scene.add_project(),
        }
        scene
    }

    /// A git repository of nine skills, of which `pdf` has an earlier revision.
    fn add_team(&mut self) {
        for description in ["Fills forms.", "Fills and merges forms."] {
            let pdf = Package::new("pdf", format!("---\ndescription: {description}\n---\nDo it.\n"));
            self.team.commit_skills(&[generate_skills(8), vec![pdf]].concat());
        }
        self.stand_ins.push(("https://example.com/team/skills.git", self.team.url_with_password()));
    }

    /// A trusted `skillstack.toml`, and a workspace whose `pdf` was edited after a `sync`.
    fn add_project(&mut self) {
        let team = format!("git+{}", self.team.url_with_password());
        let layers = [("workspace", "skills"), ("team", &team), ("builtin", "builtin:")];
        let layers =
            layers.map(|(name, source)| format!("[[layer]]\nname = '{name}'\nsource = '{source}'\n"));
        self.user.write("skillstack.toml", layers.concat());
        self.user.skill("skills/meeting-minutes", "Turns a transcript into minutes.");
        self.user.skill("skills/pdf", "Fills our forms.");
        self.user.run("trust");
        self.user.run("sync .claude/skills");
        self.user.skill("skills/pdf", "Fills and merges our PDF files.");
        let file = self.user.folder.join("skillstack.toml");
        self.stand_ins.push(("/path/to/skillstack.toml", file.display().to_string()));
    }

    fn add_database(&mut self, tables: &str) {
        let (shared, name) = (Server::Postgres.url(), unique_name("manual"));
        let url = format!("{}/{name}", shared.rsplit_once('/').unwrap().0);
        self.execute(&shared, format!("CREATE DATABASE {name}")).unwrap();
        self.database = Some(name);
        self.execute(&url, tables.to_owned()).unwrap();
        self.user.variables.push(("DATABASE_URL", url.clone()));
        self.stand_ins.push(("postgres://app@localhost/app", url));
    }

    fn execute(&self, url: &str, statements: String) -> sqlx::Result<()> {
        self.runtime.block_on(async {
            let mut connection = PgConnection::connect(url).await?;
            sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await?;
            connection.close().await
        })
    }

    /// A fake of the OpenAI API.
    fn add_embedder(&mut self) {
        let embed = async |Json(body): Json<Value>| {
            let texts = body["input"].as_array().unwrap().iter();
            let vectors = texts.map(|text| json!({ "embedding": [1, text.to_string().len()] }));
            Json(json!({ "data": Value::from_iter(vectors) }))
        };
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        self.stand_ins.push(("http://localhost:11434", format!("http://{}", listener.local_addr().unwrap())));
        self.runtime
            .spawn(axum::serve(listener, Router::new().route("/v1/embeddings", post(embed))).into_future());
    }

    pub fn add_server(&mut self, address: &str, token: &str) {
        self.stand_ins.push(("http://127.0.0.1:7070", format!("http://{address}")));
        self.stand_ins.extend([(SERVER, address.to_owned()), ("4f1c…", token.to_owned())]);
        self.user.variables.push(("TOKEN", token.to_owned()));
    }

    pub fn replace(&self, text: &str) -> String {
        self.stand_ins.iter().fold(text.to_owned(), |text, (said, stand_in)| text.replace(said, stand_in))
    }

    /// The command with its stand-ins. One that names any other address is refused, so that no test reaches it.
    pub fn localize(&self, command: &str) -> Result<String, String> {
        let rest = self.stand_ins.iter().fold(command.to_owned(), |rest, (said, _)| rest.replace(said, ""));
        if rest.contains("://") || rest.contains('@') {
            return Err("it names an address that has no stand-in; add one to scene.rs".to_owned());
        }
        Ok(self.replace(command))
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if let Some(name) = &self.database {
            let _ = self.execute(&Server::Postgres.url(), format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}
