//! Database sources.

use std::sync::Arc;

use skillstack_core::settings::Options;

use super::Repository;
use crate::{Result, SqlRepository, wrong};

const OPTIONS: [&str; 6] = ["scope", "prefix", "schema", "tables", "skills_table", "resources_table"];

#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(super) fn server(source: &str) -> Result<Repository> {
    let (url, options) = Options::split(source, &OPTIONS)?;
    match options.get("tables") {
        None => own_tables(SqlRepository::new(url)?, &options),
        Some("agentscope") => agentscope_tables(crate::AgentScopeRepository::new(url)?, &options),
        Some(_) => Err(wrong("the option `tables` can only be `agentscope`")),
    }
}

/// Reads `sqlite:FILE` as sqlx does, but with FILE starting from `base`.
#[cfg(feature = "sqlite")]
pub(super) fn sqlite(source: &str, base: &std::path::Path) -> Result<Repository> {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    let (url, options) = Options::split(source, &OPTIONS[..2])?;
    let (_, rest) = url.split_once(':').unwrap_or_default();
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    let (file, parameters) = rest.split_once('?').unwrap_or((rest, ""));
    if matches!(file, "" | ":memory:") {
        return Err(wrong("name a file, as in sqlite:skills.db"));
    }
    let file = super::path::resolve(&skillstack_core::settings::decode(file)?, base)?;
    if parameters.is_empty() {
        return own_tables(SqlRepository::sqlite(file), &options);
    }
    let file = utf8_percent_encode(&file.to_string_lossy(), NON_ALPHANUMERIC).to_string();
    own_tables(SqlRepository::new(&format!("sqlite:{file}?{parameters}"))?, &options)
}

fn own_tables(mut sql: SqlRepository, options: &Options) -> Result<Repository> {
    if options.get("skills_table").or(options.get("resources_table")).is_some() {
        return Err(wrong("`skills_table` and `resources_table` need `tables=agentscope`"));
    }
    if let Some(schema) = options.get("schema") {
        sql = sql.with_schema(schema)?;
    }
    if let Some(prefix) = options.get("prefix") {
        sql = sql.with_prefix(prefix)?;
    }
    Ok(Arc::new(sql.scoped(options.get("scope").unwrap_or_default())))
}

#[cfg(any(feature = "postgres", feature = "mysql"))]
fn agentscope_tables(mut sql: crate::AgentScopeRepository, options: &Options) -> Result<Repository> {
    if options.get("scope").or(options.get("prefix")).is_some() {
        return Err(wrong(
            "AgentScope's tables have no `scope` or `prefix`; use `schema`, `skills_table` and `resources_table`",
        ));
    }
    if let Some(schema) = options.get("schema") {
        sql = sql.with_schema(schema)?;
    }
    if let Some(table) = options.get("skills_table") {
        sql = sql.with_skills_table(table)?;
    }
    if let Some(table) = options.get("resources_table") {
        sql = sql.with_resources_table(table)?;
    }
    Ok(Arc::new(sql))
}
