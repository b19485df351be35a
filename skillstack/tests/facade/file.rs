use std::{fs, path::Path, time::Duration};

use skillstack::{Config, ErrorKind, LayerState};
use tempfile::TempDir;

use crate::{MARK, origins};

const SAMPLE: &str =
    "[[layer]]\nname = \"我的\"\nsource = \"技能\"\nexcept = [\"old\"]\n\n[[layer]]\nsource = \"builtin:\"\n";

fn layer(keys: &str) -> Config {
    Config::parse(&format!("[[layer]]\n{keys}"), "/project").unwrap()
}

fn load(folder: &Path, bytes: impl AsRef<[u8]>) -> skillstack::Result<Config> {
    fs::write(folder.join(Config::FILE_NAME), bytes).unwrap();
    Config::load(folder.join(Config::FILE_NAME))
}

#[test]
fn settings_are_read() {
    let config = layer(
        "source = 'a'\nwritable = false\noptional = true\nrecursive = false\nonly = ['b']\ntimeout = 5\n\
         refresh_every = '2m'\n[limits]\nfile_bytes = '20\u{a0}MiB'\nskill_files = 1_000",
    );
    let it = &config.layers[0];
    assert_eq!((it.writable, it.optional, it.recursive), (Some(false), true, false));
    assert_eq!(it.only, Some(vec!["b".to_owned()]));
    assert_eq!(
        (it.timeout, it.refresh_every),
        (Some(Duration::from_secs(5)), Some(Duration::from_secs(120)))
    );
    assert_eq!((config.limits.file_bytes, config.limits.skill_files), (20 << 20, 1000));
}

#[test]
#[cfg(unix)]
fn paths_start_at_the_file() {
    let config = layer("source = 'a'\n[[layer]]\nsource = 'sqlite:b.db'\n[[layer]]\nsource = 'git+c#ref=d'");
    let expected = ["a = folder /project/a", "sqlite = sqlite /project/b.db", "git = git /project/c#ref=d"];
    assert_eq!(origins(config).unwrap(), expected);
}

#[test]
fn the_file_reads_alike_however_it_was_saved() {
    let folder = TempDir::new().unwrap();
    let expected = format!("{:?}", load(folder.path(), SAMPLE).unwrap());
    let marked = format!("\u{feff}{}", SAMPLE.replace('\n', " \r\n"));
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [marked.into_bytes(), little, big, [b"# caf\xe9\n", SAMPLE.as_bytes()].concat()] {
        assert_eq!(format!("{:?}", load(folder.path(), bytes).unwrap()), expected);
    }
}

#[test]
#[cfg(unix)]
fn a_path_finds_its_folder_in_either_unicode_form() {
    for (on_disk, written) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}")] {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join(on_disk)).unwrap();
        let config = load(folder.path(), format!("[[layer]]\nsource = '{written}'")).unwrap();
        assert!(config.layers[0].folder().unwrap().is_dir());
    }
}

#[test]
fn a_wrong_line_is_explained_and_not_quoted() {
    let folder = TempDir::new().unwrap();
    for (line, cause) in [
        (&b"writeable = true"[..], "unknown key `writeable`; did you mean `writable`?"),
        (b"Optional = true", "did you mean `optional`?"),
        (b"exclude = []", "did you mean `except`?"),
        (b"optional = \"MARK7\"", "true or false"),
        (b"only = \"MARK7\"", "a list"),
        (b"except = [\"a, b\"]", "its own quotes"),
        (b"only = [\"a*\"]", "in full"),
        (b"timeout = \"0s\"", "above zero"),
        (b"name = \"mysql://me:MARK7@host\"", "letters, digits"),
        (b"token = MARK7", "not valid TOML"),
        (b"token = \"MARK7", "not valid TOML"),
        (b"token = \"${MARK7\"", "${NAME}"),
        (b"MARK7 = 1", "unknown key"),
        (br#"ssh_key = "C:\Users\MARK7""#, "backslash"),
        (br#"ssh_key = "C:\temp\new""#, "backslash"),
        (b"ssh_key = \"caf\xe9\"", "encoding"),
        (b"```", "Markdown fence"),
        (b"<<<<<<< HEAD", "merge conflict"),
        (b"optional = true\rwatch = true\n", "carriage return"),
        ("\u{feff}optional = true".as_bytes(), "invisible"),
        ("optional：true".as_bytes(), "full-width"),
        ("token = “MARK7”".as_bytes(), "curly quotes"),
    ] {
        let error = load(folder.path(), [b"[[layer]]\nsource = 'a'\n", line].concat()).unwrap_err();
        assert!(error.message().contains(cause) && error.line() == Some(3), "{cause}: {error}");
        assert!(error.path().unwrap().ends_with(Config::FILE_NAME) && !format!("{error:?}").contains(MARK));
    }
    for (text, cause) in [
        ("[[layers]]", "did you mean `layer`?"),
        ("[layer]", "two brackets"),
        ("[[layer]]", "needs a `source`"),
        ("[[layer]]\nurl = 'a'", "did you mean `source`?"),
        (&"#".repeat(2 << 20), "1 MiB"),
    ] {
        assert!(load(folder.path(), text).unwrap_err().message().contains(cause), "{cause}");
    }
}

#[test]
fn a_variable_stays_text_unless_it_is_the_whole_source() {
    let origin = |source: &str, value: &'static str| {
        let config = layer(&format!("source = '{source}'")).variables(move |_| Some(value.to_owned()));
        origins(config).map_or_else(|error| error.to_string(), |mut origins| origins.remove(0))
    };
    let plain = "mysql = mysql mysql://me@host:3306/db";
    assert_eq!(origin("${A}", "mysql://me:MARK7@host/db#scope=a\n"), format!("{plain}#scope=a"));
    assert_eq!(origin("${A}#scope=b", "mysql://me:MARK7@host/db"), format!("{plain}#scope=b"));
    assert_eq!(origin("mysql://me:${A}@host/db", "MARK7@other/x#scope=a"), plain);
    assert_eq!(
        origin("mysql://me@host/db#scope=${A}", "a&prefix=${A}"),
        format!("{plain}#scope=a%26prefix%3D%24%7BA%7D")
    );
    assert!(origin("in/${A}", "git://host/a").contains("= folder "));
    for source in ["${A}/skills", "teams/${A}", "teams/${A}/skills", "mysql://me@host/${A}#scope=a"] {
        assert!(origin(source, "").contains("the variable A is empty"), "{source}");
    }
    assert!(origin("teams/all${A}", "").contains("= folder "));
    assert_eq!(origin("mysql://me:${A}@host/db", ""), plain);
    assert!(!origin("${A}", MARK).to_uppercase().contains(MARK));
}

#[tokio::test]
async fn an_unset_variable_fails_a_required_layer_and_disables_an_optional_one() {
    let keys = "name = 'team'\nsource = 'git+https://host/a'\ntoken = '${TOKEN}'";
    let error = layer(keys).builder().unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string().as_str()),
        (ErrorKind::Config, "layer team: the variable TOKEN is not set")
    );

    for (offline, offline_copy) in [(false, true), (true, true), (true, false)] {
        let builder = layer(&format!("{keys}\noptional = true\noffline_copy = {offline_copy}")).builder();
        let health = builder.unwrap().offline(offline).open_once().await.unwrap().health().remove(0);
        assert_eq!((health.state, health.last_error), (LayerState::Unavailable, Some(error.clone())));
    }
}

#[test]
fn a_token_is_for_git_alone_and_never_shown() {
    let config = layer("source = 'git+https://host/a'\ntoken = 'MARK7'\nproxy = 'http://me:MARK7@proxy'");
    assert!(!format!("{config:?}").contains(MARK) && origins(config).is_ok());
    assert!(
        origins(layer("source = 'mysql://host/a'\ntoken = 'MARK7'"))
            .unwrap_err()
            .message()
            .contains("git sources")
    );
}

#[test]
#[cfg(unix)]
fn only_a_folder_that_stays_inside_is_contained() {
    let root = TempDir::new().unwrap();
    let project = root.path().join("project");
    fs::create_dir_all(project.join("real")).unwrap();
    for (link, target) in [("in", "real"), ("out", ".."), ("dangling", "../missing")] {
        std::os::unix::fs::symlink(target, project.join(link)).unwrap();
    }
    let is_contained = |source: &str| {
        load(&project, format!("[[layer]]\nsource = '{source}'")).unwrap().layers[0].is_contained()
    };
    for source in [".", "real", "in/new", "missing/new", "../project/real", "builtin:"] {
        assert!(is_contained(source), "{source}");
    }
    for source in [
        "..",
        "/",
        "~",
        "out",
        "out/new",
        "out/..",
        "dangling",
        "missing/../out",
        "${A}",
        "sqlite:a",
        "git+real",
    ] {
        assert!(!is_contained(source), "{source}");
    }
}
