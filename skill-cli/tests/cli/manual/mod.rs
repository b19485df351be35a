//! Holds the manual to the product. Its Rust is compiled by the doc tests of `examples`.

#[cfg(target_os = "linux")]
mod commands;
mod page;
#[cfg(target_os = "linux")]
mod scene;

use std::fs;

use page::{Page, pages, root};
use skillstack::{Config, Lock, MemoryRepository};
use toml::{Table, Value};

use crate::user::User;

const READMES: [&str; 2] = ["README.md", "README.zh-CN.md"];

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn links_and_their_anchors_resolve() {
    let resolves = |page: &Page, link: &str| {
        let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
        let own = root().join(&page.path);
        let target = if path.is_empty() { own } else { own.parent().unwrap().join(path) };
        target.exists() && (anchor.is_empty() || Page::read(&target).anchors.iter().any(|it| it == anchor))
    };
    assert_none(pages().iter().flat_map(|page| {
        let broken = page.links.iter().filter(|link| !link.starts_with("https://") && !resolves(page, link));
        broken.map(|link| format!("{}: {link} leads nowhere", page.path))
    }));
}

#[test]
fn both_readmes_link_to_every_page_and_show_the_same_code() {
    let readmes = READMES.map(|name| Page::read(&root().join(name)));
    for readme in &readmes {
        let missing =
            pages().into_iter().filter(|it| it.path != readme.path && !readme.links.contains(&it.path));
        assert_none(missing.map(|page| format!("{} has no link to {}", readme.path, page.path)));
    }
    let [english, chinese] = readmes.map(|readme| {
        let lines = readme.blocks.iter().flat_map(|block| block.text.lines());
        let code = lines.map(|line| line.split(" # ").next().unwrap().split(" // ").next().unwrap());
        Vec::from_iter(code.map(|it| it.trim_end().to_owned()))
    });
    assert_eq!(english, chinese);
}

#[test]
fn every_block_is_checked_or_is_no_code_of_ours() {
    let checked = ["rust", "rust,no_run", "sh", "console", "toml", "json"];
    let prose = ["text", "markdown", "xml", "java"];
    assert_none(pages().iter().flat_map(|page| {
        let labels = page.blocks.iter().map(|block| block.label.as_str());
        let others = labels.filter(|label| !checked.contains(label) && !prose.contains(label));
        others.map(|label| format!("{}: no test checks a block labelled `{label}`", page.path))
    }));
}

#[test]
fn every_page_with_rust_is_a_doc_test() {
    let doc_tests = fs::read_to_string(root().join("examples/src/lib.rs")).unwrap();
    let with_rust = pages().into_iter().filter(|page| page.blocks_in(&["rust"]).next().is_some());
    let missing = with_rust.filter(|page| !doc_tests.contains(&format!("\"../../{}\"", page.path)));
    assert_none(missing.map(|page| format!("add {} to examples/src/lib.rs", page.path)));
}

#[test]
fn json_parses() {
    for page in pages() {
        assert_none(page.blocks_in(&["json"]).filter_map(|block| {
            let error = serde_json::from_str::<serde_json::Value>(&block.text).err()?;
            Some(format!("{}: {error}", page.path))
        }));
    }
}

#[test]
fn toml_is_read_as_the_file_that_it_shows() {
    for page in pages() {
        assert_none(page.blocks_in(&["toml"]).filter_map(|block| {
            read_toml(&block.text).err().map(|error| format!("{}: {error}\n{}", page.path, block.text))
        }));
    }
}

type Checked = Result<(), Box<dyn std::error::Error>>;

fn read_toml(text: &str) -> Checked {
    let (table, user) = (text.parse::<Table>()?, User::new());
    if table.keys().any(|key| key.ends_with("dependencies")) {
        let lists = table.iter().filter(|(key, _)| key.ends_with("dependencies"));
        let mut dependencies = lists.flat_map(|(_, list)| list.as_table().unwrap());
        dependencies.try_for_each(|(name, dependency)| check_features(name, dependency))?;
    } else if !table.contains_key("oldest_reader") {
        let value_of =
            |name: &str| if name.ends_with("URL") { "postgres://app@example.com/app" } else { "x" };
        let config = Config::parse(text, &user.folder)?.variables(move |name| Some(value_of(name).into()));
        // A builder opens nothing.
        let _ = config.builtin("", MemoryRepository::new()).builder()?;
    } else if table.contains_key("layers") {
        user.write("skillstack.lock", text);
        Lock::read(user.folder.join("skillstack.lock"))?;
    } else {
        user.write("out/.skillstack-sync.toml", text);
        assert!(!skillstack::sync::written_to(user.folder.join("out"))?.is_empty());
    }
    Ok(())
}

/// Fails if a dependency on one of our packages asks for a feature that it lacks.
fn check_features(name: &str, dependency: &Value) -> Checked {
    if !name.starts_with("skillstack") {
        return Ok(());
    }
    let manifest = |folder: &str| fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap();
    let workspace = manifest("").parse::<Table>()?;
    let ours =
        workspace["workspace"]["dependencies"].get(name).ok_or(format!("there is no package {name}"))?;
    let package = manifest(ours["path"].as_str().unwrap()).parse::<Table>()?;
    let mut wanted = dependency.get("features").and_then(Value::as_array).into_iter().flatten();
    match wanted.find(|it| package["features"].get(it.as_str().unwrap()).is_none()) {
        Some(unknown) => Err(format!("{name} has no feature {unknown}").into()),
        None => Ok(()),
    }
}
