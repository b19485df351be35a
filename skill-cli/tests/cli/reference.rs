//! `completions`, `man` and `schema`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillstack::Config;

use crate::{mcp, user::User};

/// Each table of the file: where the schema describes it, and the text that a key of it follows.
const TABLES: [(&str, &str); 3] =
    [("", ""), ("/definitions/layer", "[[layer]]\nsource = 'a'\n"), ("/definitions/limits", "[limits]\n")];

fn schema() -> Value {
    serde_json::from_str(&User::new().run("schema").stdout).unwrap()
}

fn keys<'a>(schema: &'a Value, table: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    schema.pointer(table).unwrap()["properties"].as_object().unwrap().iter()
}

fn commands(user: &User) -> Vec<String> {
    let help = user.run("--help").stdout;
    let listed = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap().lines().skip(1);
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !matches!(*name, "" | "help")).map(Into::into).collect()
}

#[test]
fn the_schema_has_the_keys_and_defaults_of_the_parser() {
    let (schema, parse) = (schema(), |text: &str| Config::parse(text, ".").map(|it| format!("{it:?}")));
    for (table, start) in TABLES {
        let refusal = parse(&format!("{start}0 = 0")).unwrap_err();
        let known: BTreeSet<&str> = refusal.message().split_once("from ").unwrap().1.split(", ").collect();
        assert_eq!(BTreeSet::from_iter(keys(&schema, table).map(|(key, _)| key.as_str())), known);
        // The default of `timeout` is the stack's, not the parser's.
        for (key, about) in keys(&schema, table).filter(|(key, _)| *key != "timeout") {
            if let Some(default) = about.get("default") {
                assert_eq!(parse(&format!("{start}{key} = {default}")), parse(start), "{key}");
            }
        }
    }
}

#[test]
#[ignore = "needs Python's jsonschema, which comes with the MCP clients; run scripts/test"]
fn a_real_validator_and_the_parser_agree() {
    let (user, schema) = (User::new(), schema());
    let values =
        "true|0|-1|7|99999999|1.5|''|'word'|'a b'|'我的'|'30s'|'1h 30m'|'20 MiB'|'1.5kb'|[]|['a']|[1]|{}";
    let mut texts = vec!["[[layer]]".to_owned(), include_str!("../../src/commands/starter.toml").to_owned()];
    for (table, start) in TABLES {
        for key in keys(&schema, table).map(|(key, _)| key.as_str()).chain(["unknown"]) {
            let start = if key == "source" { "[[layer]]\n" } else { start };
            texts.extend(values.split('|').map(|value| format!("{start}{key} = {value}")));
        }
    }
    // The schema does not know the units of time.
    texts.retain(|text| text.contains("_bytes") || !(text.ends_with("MiB'") || text.ends_with("kb'")));
    user.write("schema.json", schema.to_string());
    user.write("texts.json", json!(texts).to_string());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/validate.py");
    let verdicts = mcp::run(mcp::client(&user, "python").args([script, "schema.json", "texts.json"]));
    let verdicts: Vec<bool> = serde_json::from_str(&verdicts).unwrap();
    assert_eq!(verdicts.len(), texts.len());
    for (text, is_valid) in texts.iter().zip(verdicts) {
        assert_eq!(Config::parse(text, ".").is_ok(), is_valid, "{text}");
    }
}

#[test]
fn the_man_page_has_every_command_with_its_flags() {
    let user = User::new();
    let (page, commands) = (user.run("man").stdout.replace("\\-", "-"), commands(&user));
    assert!(commands.len() > 25);
    for command in commands {
        let section = page.split_once(&format!(".SS {command}\n")).unwrap().1.split("\n.S").next().unwrap();
        let help = user.run(&format!("{command} --help")).stdout;
        let own = help.split("Global options:").next().unwrap();
        let flags = own.split([' ', '\n']).filter(|word| word.starts_with("--") && *word != "--help");
        flags.for_each(|flag| assert!(section.contains(flag), "{command} {flag}\n{section}"));
    }
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_and_flags() {
    let user = User::new();
    user.write("completions", user.run("completions bash").stdout);
    let complete = |words: &str| {
        let script = format!(
            "source completions; COMP_WORDS=(skillstack {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _skillstack skillstack \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"
             echo -n \"${{COMPREPLY[*]}}\""
        );
        mcp::run(user.program("bash").args(["-c", &script]))
    };
    assert_eq!(complete("wh"), "which");
    assert_eq!(complete("sync --ch"), "--check");
    assert_eq!(complete("list --so"), "--source");
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(user.run(&format!("completions {shell}")).stdout.contains("older-than"), "{shell}");
    }
}
