use std::env;

use skillstack::{Config, ErrorKind, LayerConfig, MemoryRepository};

use crate::{MARK, origins};

fn origin(source: &str) -> String {
    origins(Config::from_sources([source])).unwrap_or_else(|error| panic!("{source}: {error}")).remove(0)
}

fn refusal(source: &str) -> String {
    let config = Config::from_sources([source]);
    assert!(!format!("{config:?}").contains(MARK), "{config:?}");
    let error = origins(config).expect_err(source);
    assert!(error.kind() == ErrorKind::Config && !format!("{error} {error:?}").contains(MARK), "{error}");
    error.to_string()
}

#[test]
fn each_kind_of_source_gives_its_backend() {
    for (source, expected) in [
        ("git+https://host/a#ref=v1%2B2&path=b/c", "git = git https://host/a#ref=v1+2&path=b/c"),
        ("team=https://me:MARK7@host/a.git#ref=main", "team = git https://host/a.git#ref=main"),
        ("HTTPS://host/a.git/", "git = git https://host/a.git/"),
        ("host:team/a.git#ref=b", "git = git host:team/a.git#ref=b"),
        ("git://host/a", "git = git git://host/a"),
        ("ssh://git@host/a", "git = git ssh://git@host/a"),
        ("git@host:team/a.git#ref=a@b", "git = git git@host:team/a.git#ref=a@b"),
        (
            "postgresql://me:p=MARK7@host/db#scope=a%26b",
            "postgres = postgres postgres://me@host:5432/db#scope=a%26b",
        ),
        ("db = mysql://me:p@MARK7%23@host/db#prefix=ai", "db = mysql mysql://me@host:3306/db#prefix=ai"),
    ] {
        assert_eq!(origin(source), expected);
    }
    for (source, start) in [
        (
            "mysql://me:MARK7@host/db#tables=agentscope&skills_table=mine",
            "mysql = mysql mysql://me@host:3306/db#tables=agentscope&",
        ),
        ("sqlite:a.db?mode=rwc#scope=b", "sqlite = sqlite "),
        ("nacos+https://me:MARK7@host/group#namespace=prod", "nacos = nacos "),
        ("nacos-registry://host:8848", "nacos-registry = nacos-registry "),
        ("builtin:", "builtin = memory "),
    ] {
        assert!(origin(source).starts_with(start), "{}", origin(source));
    }
    let on_drive = std::path::absolute(r"C:\team").unwrap();
    assert_eq!(origin(r"git+C:\team"), format!("git = git {}", on_drive.display()));
}

#[test]
fn paths_keep_their_odd_characters() {
    for (source, name, folder) in [
        ("./a=b", None, "./a=b"),
        ("e\u{301}quipe=a", Some("\u{e9}quipe"), "a"),
        ("mine=a=b", Some("mine"), "a=b"),
        ("我的=C#/技能", Some("我的"), "C#/技能"),
        (r"C:\me@work\skills", None, r"C:\me@work\skills"),
        ("win=D:/skills", Some("win"), "D:/skills"),
        ("node_modules/@team/skills.git", None, "node_modules/@team/skills.git"),
        ("\u{feff}mine = \u{202a}D:/skills\u{200b}\r", Some("mine"), "D:/skills"),
        ("技能：旧（２）", None, "技能：旧（２）"),
        ("${HOME}", None, "${HOME}"),
    ] {
        let layer = LayerConfig::parse(source);
        assert_eq!((layer.name.as_deref(), layer.folder()), (name, Some(folder.into())), "{source}");
    }
    assert_eq!(LayerConfig::parse("~/skills").folder(), env::home_dir().map(|home| home.join("skills")));
}

#[test]
fn unnamed_layers_are_named_after_their_folder_or_kind() {
    let mut config =
        Config::from_sources(["a/skills", "b/skills/", "skills=c", "My skills (old)/x/..", "git://a/b"]);
    config.name_layers();
    let names: Vec<_> = config.layers.into_iter().filter_map(|layer| layer.name).collect();
    assert_eq!(names, ["skills-2", "skills-3", "skills", "My-skills-old", "git"]);
}

#[test]
fn a_wrong_source_is_explained_and_not_quoted() {
    for (source, cause) in [
        ("git+https://me:MARK7@host/a#branch=main", "unknown option `branch`; did you mean `ref`?"),
        ("postgres://me:MARK7@host/db#scop=a", "did you mean `scope`?"),
        ("nacos://me:MARK7@host/group#namespce=a", "did you mean `namespace`?"),
        ("git+https://host/a#token=MARK7", "choose from ref, path"),
        ("git+https://host/a#MARK7", "NAME=VALUE"),
        ("git+https://host/a#ref=a&ref=b", "once"),
        ("git+https://host/a#ref=a#path=b", "`&` between"),
        ("postgres://host/db#scope=", "with a value"),
        ("postgres://host/db#tables=agentscope&scope=a", "no `scope`"),
        ("postgres://me:12#MARK7=x@host/db", "%23"),
        ("mysql://me:#scope=MARK7@host/db", "%23"),
        ("git+https://me:p/w#ref=MARK7@host/a", "%23"),
        ("postgres://me:a/MARK7@host/db", "%2F"),
        ("postgres://me:5432/db?sslmode=MARK7@host/db", "%40"),
        ("postgres://me:/MARK7?user=x@host/db", "%40"),
        ("mysql://me:p@ss/db?sslmode=MARK7@host/db", "%40"),
        ("postgres:/me:MARK7@host/db", "URL"),
        ("postgre://me:MARK7@host/db", "unknown kind"),
        ("https://MARK7@host/team/skills", "git+https://"),
        ("me:MARK7@tcp(host)/db", "is no URL"),
        ("host=db password=MARK7", "is no URL"),
        ("my.team=git+https://me:MARK7@host/a", "NAME=SOURCE"),
        ("sqlite::memory:", "name a file"),
        ("mine=", "empty"),
        ("\"postgres://me:MARK7@host/db\"", "quotes"),
        ("“skills”", "quotes"),
        ("jdbc:mysql://host/db?password=MARK7", "JDBC"),
        ("builtin：", "full-width"),
        ("postgres：//me:MARK7@host/db", "full-width"),
        ("sqlite:a.db＃scope=b", "full-width"),
        ("git+https://me:MARK7@host/a.git@v1", "#ref="),
        ("git+https://host/a.git?ref=v1", "`ref` after `#`"),
        ("postgres://me:MARK7@host/db?sslmode=require&scope=a", "`scope` after `#`"),
        ("postgres://host/db#scope=a,prefix=b", "`&` between"),
        ("builtin:other", "`other`"),
    ] {
        assert!(refusal(source).contains(cause), "{source}: {}", refusal(source));
    }
}

#[test]
fn built_in_sets_are_found_by_name() {
    let config = Config::from_sources(["builtin:support"]);
    assert!(config.clone().builder().unwrap_err().message().contains("no built-in skills"));
    assert!(config.builtin("support", MemoryRepository::new()).builder().is_ok());
}

#[test]
fn no_password_shows_whatever_characters_it_holds() {
    let mut rng = fastrand::Rng::with_seed(1);
    let odd: Vec<char> = r"@:/?#&=%\ 1a密".chars().collect();
    let mut noise = || -> String { (0..rng.usize(..4)).filter_map(|_| rng.choice(&odd)).collect() };
    for _ in 0..2000 {
        let password = format!("{}{MARK}{}", noise(), noise());
        for scheme in ["postgres", "mysql", "nacos", "git+https", "ssh", "https", "other"] {
            let config = Config::from_sources([format!("{scheme}://me:{password}@host/place")]);
            let mut shown = format!("{config:?}");
            shown += &format!(
                "{:?}",
                config.builder().map(|mut it| it.layers_mut()[0].repository().origin().clone())
            );
            assert!(!shown.to_uppercase().contains(MARK), "{scheme} with {password}: {shown}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_path_for_windows_is_named_as_the_cause() {
    assert!(refusal(r"team\skills").contains("backslash"));
    let optional = Config::parse("[[layer]]\nsource = 'C:\\skills'\noptional = true", ".").unwrap();
    assert!(optional.builder().is_ok());
}

#[test]
fn any_text_gives_a_layer_or_an_error_about_it_whatever_blanks_surround_it() {
    let pieces = "git+|https://|ssh://|postgres://|mysql://|sqlite:|nacos://|builtin:x|host|.git|/|\\|:|@|#|?|&|=|\
                  ref=|scope=|%|%ff|%40|${A}|~|.|[::1]|：|＃|密|\"| |1";
    let (pieces, mut rng) = (Vec::from_iter(pieces.split('|')), fastrand::Rng::with_seed(2));
    let mut accepted = 0;
    for _ in 0..2000 {
        let source: String = (0..rng.usize(1..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let declared = origins(Config::from_sources([format!("x={source}")]));
        assert_eq!(origins(Config::from_sources([format!("\u{feff} x = {source}\u{a0}\r\n")])), declared);
        match declared {
            Ok(_) => accepted += 1,
            Err(error) => {
                assert_eq!((error.kind(), error.layer()), (ErrorKind::Config, Some("x")), "{source}")
            }
        }
    }
    assert!((200..1800).contains(&accepted), "{accepted}");
}
