//! A source string and, on a second line, a password for it. Nothing is opened or connected to.

#![no_main]

use skillstack::{Config, ErrorKind, Result, backend::Origin};

const MARK: &str = "qzj7xqzj7x";

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer learns the mark from comparisons, and would put it in a host's name.
    if text.to_lowercase().contains("zj7") {
        return;
    }
    let (source, password) = text.split_once('\n').unwrap_or((text, ""));
    let _ = declare(Config::from_sources([source]));
    let _ = from_file(source, password).and_then(declare);

    let Some((scheme, place)) = source.split_once("://") else { return };
    let takes_login = !scheme.to_lowercase().contains("sqlite");
    if takes_login && scheme.chars().all(|it| it.is_ascii_alphabetic() || matches!(it, '+' | '-')) {
        let (before, after) = password.split_once('|').unwrap_or((password, ""));
        let password = format!("{before}{MARK}{after}");
        let with = |password: &str| format!("{scheme}://me:{password}@{place}");
        if !is_an_address_already(before) {
            assert_hidden(Config::from_sources([with(&password)]));
        }
        if !place.contains('$') {
            check_variable(&with("${PASSWORD}"), &password);
        }
    }
});

/// After `me:a@host/` or `me:12/db#scope=`, nothing says that the login goes on.
fn is_an_address_already(password: &str) -> bool {
    let has_host = password.split_once('@').is_some_and(|(_, rest)| rest.contains(['/', '\\', '?', '#']));
    let has_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    has_host || (has_port && password.contains('#'))
}

/// Whatever a variable holds stays in the password's place.
fn check_variable(source: &str, password: &str) {
    let Ok(config) = from_file(source, password) else { return };
    let plain = from_file(source, "plain").and_then(declare);
    assert_eq!(declare(config.clone()).ok(), plain.ok());
    assert_hidden(config);
}

fn assert_hidden(config: Config) {
    let shown = format!("{config:?} {:?} {:?}", config.clone().builder(), declare(config.clone()));
    assert!(!shown.to_lowercase().contains(MARK), "{shown}");
}

/// The source as a `skillstack.toml` gives it, with one value for every variable.
fn from_file(source: &str, value: &str) -> Result<Config> {
    let text = format!("[[layer]]\nsource = {}", serde_json::Value::from(source));
    let value = value.to_owned();
    Ok(Config::parse(&text, "project")?.variables(move |_| Some(value.clone())))
}

fn declare(config: Config) -> Result<Origin> {
    let origin = config.builder().map(|mut builder| builder.layers_mut()[0].repository().origin().clone());
    if let Err(error) = &origin {
        assert!(error.kind() == ErrorKind::Config && error.layer().is_some(), "{error:?}");
    }
    origin
}
