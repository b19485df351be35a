//! The keys of `skillstack.toml`.

use std::path::Path;

use super::{LayerConfig, layer::to_name, table::Table};
use crate::{
    Limits, Result,
    source::{GitSettings, Source, Template},
    toml_file, wrong,
};

const MOST_LAYERS: usize = 1000;

pub(super) fn parse(text: &str, folder: &Path) -> Result<(Vec<LayerConfig>, Limits)> {
    let root = toml_file::parse(text).map_err(|(line, cause)| wrong(cause).at_line(line))?;
    let mut root = Table::new(text, 0, root.get_ref());
    let (tables, limits) = (root.tables("layer")?, root.table("limits")?);
    root.refuse_unknown()?;
    if tables.len() > MOST_LAYERS {
        return Err(wrong(format!("the file is over the limit of {MOST_LAYERS} layers")));
    }

    let mut layers: Vec<LayerConfig> = Vec::new();
    for mut table in tables {
        let layer = read_layer(&mut table, folder)?;
        if let Some(name) = layer.name.as_ref().filter(|_| layers.iter().any(|it| it.name == layer.name)) {
            return Err(table.error("name", &format!("two layers are named `{name}`; rename one")));
        }
        layers.push(layer);
    }
    Ok((layers, limits.map(read_limits).transpose()?.unwrap_or_default()))
}

fn read_layer(table: &mut Table, folder: &Path) -> Result<LayerConfig> {
    let source = table.template("source")?;
    let name = table.text("name")?;
    let has_source = source.is_some();
    let mut layer = LayerConfig {
        name: name.and_then(to_name),
        writable: table.flag("writable")?,
        optional: table.flag("optional")?.unwrap_or(false),
        allow_missing: table.flag("allow_missing")?.unwrap_or(false),
        recursive: table.flag("recursive")?.unwrap_or(true),
        only: table.names("only")?,
        except: table.names("except")?.unwrap_or_default(),
        offline_copy: table.flag("offline_copy")?,
        watch: table.flag("watch")?.unwrap_or(true),
        timeout: table.duration("timeout")?,
        refresh_every: table.duration("refresh_every")?,
        source: Source::new(source.unwrap_or_else(|| Template::literal("")), folder),
    };
    layer.source.git = GitSettings {
        token: table.template("token")?,
        ssh_key: table.template("ssh_key")?,
        ssh_passphrase: table.template("ssh_passphrase")?,
        ssh_host_keys: table.texts("ssh_host_keys")?.unwrap_or_default(),
        proxy: table.template("proxy")?,
        author: table.template("author")?,
        push_branch: table.template("push_branch")?,
        commit: None,
    };
    // A misspelt `source` is better reported as that than as missing.
    table.refuse_unknown()?;
    if !has_source {
        return Err(table.error("source", "the layer needs a `source`"));
    }
    if name.is_some() && layer.name.is_none() {
        return Err(table.error("name", "a layer's name must be made of letters, digits, `_` and `-`"));
    }
    Ok(layer)
}

fn read_limits(mut table: Table) -> Result<Limits> {
    let mut limits = Limits::default();
    for (key, limit) in [
        ("file_bytes", &mut limits.file_bytes),
        ("skill_bytes", &mut limits.skill_bytes),
        ("skill_md_bytes", &mut limits.skill_md_bytes),
        ("front_matter_bytes", &mut limits.front_matter_bytes),
    ] {
        *limit = table.size(key)?.unwrap_or(*limit);
    }
    for (key, limit) in [
        ("skill_files", &mut limits.skill_files),
        ("front_matter_depth", &mut limits.front_matter_depth),
        ("source_depth", &mut limits.source_depth),
        ("skill_depth", &mut limits.skill_depth),
        ("layer_skills", &mut limits.layer_skills),
    ] {
        *limit = table.count(key)?.unwrap_or(*limit);
    }
    table.refuse_unknown().map(|()| limits)
}
