//! A SQL layer on the servers that `scripts/servers` starts, beside the two statements that
//! AgentScope Java runs on every call: one for all skills, and one for all their files.
//!
//! Both sides hold the same skills, and have their connections open. The two statements are run
//! through sqlx, with no ping before them, and only decoded to text, so Java's own time is not counted.

use skillstack_core::{Layer, Package, SaveOptions, SkillStack};
use skillstack_sql::{
    SqlRepository,
    sqlx::{self, AssertSqlSafe, Executor, MySql, Postgres, QueryBuilder, pool::PoolOptions},
};
use skillstack_test_support::{Server, unique_name};

use crate::{Bench, Result, measure::Race, report::Goal};

/// Stores the packages as AgentScope would, in a schema of their own, and measures. sqlx's traits
/// make a function that is generic over the driver longer than this.
macro_rules! on_driver {
    ($Driver:ty, $bench:expr, $packages:expr, $server:expr) => {{
        let (bench, packages, server, schema) = ($bench, $packages, $server, unique_name("bench"));
        let (text, charset, cascade) = match server {
            Server::Postgres => ("TEXT", "", "CASCADE"),
            _ => ("LONGTEXT", "CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci", ""),
        };
        let [skills, resources] = ["skills", "skill_resources"].map(|it| format!("{schema}.agentscope_{it}"));
        let options = PoolOptions::<$Driver>::new().test_before_acquire(false);
        let pool = bench.runtime.block_on(options.connect(&server.url()))?;
        let fill = async {
            pool.execute(AssertSqlSafe(format!(
                "CREATE SCHEMA {schema} {charset};
                 CREATE TABLE {skills} (id BIGINT PRIMARY KEY, name VARCHAR(255) UNIQUE, description TEXT,
                   skill_content {text}, source VARCHAR(255), metadata_json {text});
                 CREATE TABLE {resources} (id BIGINT, resource_path VARCHAR(500), resource_content {text},
                   PRIMARY KEY (id, resource_path))"
            )))
            .await?;
            let mut transaction = pool.begin().await?;
            for (id, package) in (0_i64..).zip(packages) {
                let document = package.document()?;
                let front_matter = document.front_matter();
                let metadata = serde_json::to_string(&front_matter.to_map())?;
                let mut insert = QueryBuilder::<$Driver>::new(format!("INSERT INTO {skills} "));
                insert.push_values([id], |mut row, id| {
                    row.push_bind(id).push_bind(front_matter.name()).push_bind(front_matter.description());
                    row.push_bind(document.instructions()).push_bind("bench").push_bind(&metadata);
                });
                transaction.execute(insert.build()).await?;
                if !package.files().is_empty() {
                    let mut insert = QueryBuilder::<$Driver>::new(format!("INSERT INTO {resources} "));
                    insert.push_values(package.files(), |mut row, file| {
                        row.push_bind(id).push_bind(file.path.as_str());
                        row.push_bind(String::from_utf8_lossy(&file.bytes));
                    });
                    transaction.execute(insert.build()).await?;
                }
            }
            Ok(transaction.commit().await?)
        };
        let two_statements = async || {
            let sql =
                format!("SELECT id, name, description, skill_content, source, metadata_json FROM {skills}");
            let skills: Vec<(i64, String, String, String, String, String)> =
                sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&pool).await?;
            let sql = format!("SELECT id, resource_path, resource_content FROM {resources}");
            let resources: Vec<(i64, String, String)> =
                sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&pool).await?;
            Ok((skills, resources))
        };
        let fetch = async |sql: String| Ok(pool.fetch_all(sqlx::query(AssertSqlSafe(sql))).await?.len());
        let filled: Result = bench.runtime.block_on(fill);
        let measured = filled.and_then(|()| measure(bench, packages, server, &schema, two_statements, fetch));
        bench.runtime.block_on(pool.execute(AssertSqlSafe(format!("DROP SCHEMA {schema} {cascade}"))))?;
        measured?
    }};
}

pub fn run(bench: &Bench) -> Result {
    let packages = bench.runtime.block_on(bench.input.packages())?;
    on_driver!(Postgres, bench, &packages, Server::Postgres);
    for server in [Server::MySql, Server::MariaDb] {
        on_driver!(MySql, bench, &packages, server);
    }
    Ok(())
}

fn measure<Rows>(
    bench: &Bench,
    packages: &[Package],
    server: Server,
    schema: &str,
    two_statements: impl AsyncFn() -> Result<Rows>,
    fetch: impl AsyncFn(String) -> Result<usize>,
) -> Result {
    let runtime = bench.runtime;
    let repository = SqlRepository::new(&server.url())?.with_schema(schema)?;
    let open = || -> Result<SkillStack> {
        let layer = Layer::new("db", repository.clone()).writable(true).allow_missing(true);
        Ok(runtime.block_on(SkillStack::builder().add_layer(layer).open_once())?)
    };
    let stack = open()?;
    runtime.block_on(stack.layer("db")?.save(packages.to_vec(), &SaveOptions::default()))?;

    let front_matter = format!("SELECT skill_key, revision, front_matter FROM {schema}.skillstack_skills");
    let baseline = || runtime.block_on(two_statements());
    Race::new(format!("{server:?}: open"), open)
        .beside("AgentScope's two statements", Goal::Better(10.0), baseline)
        .beside("fetching the front matter", Goal::None, || runtime.block_on(fetch(front_matter.clone())))
        .run(bench)?;
    Race::new(format!("{server:?}: unchanged refresh"), || Ok(runtime.block_on(stack.refresh())?))
        .beside("AgentScope's two statements", Goal::Better(100.0), baseline)
        .beside("SELECT 1", Goal::None, || runtime.block_on(fetch("SELECT 1".to_owned())))
        .run(bench)
}
