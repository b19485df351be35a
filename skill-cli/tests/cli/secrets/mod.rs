//! No secret leaves: every backend gets a marked one, in every place that takes one, and fails in every way.

mod search;
mod server;

use std::{net::SocketAddr, time::Duration};

use search::{Search, percent_encoded};
use server::{Fault, FaultyServer};
use skillstack::{
    FsRepository, SkillStack,
    agent::{Hybrid, OpenAiEmbedder, Query, Selector},
};
use skillstack_test_support::{GitServer, GitSshServer, Server, generate_skills, unique_name};

const MARK: &str = "zq7Mark7qz";
/// Has what a URL must escape.
const AWKWARD: &str = "p@/zq7Mark7qz #%+";

const FAULTS: [Fault; 9] = [
    Fault::Refuses,
    Fault::HangsUp,
    Fault::IsSilent,
    Fault::SendsGarbage,
    Fault::Echoes(200),
    Fault::Echoes(302),
    Fault::Echoes(400),
    Fault::Echoes(401),
    Fault::Echoes(500),
];

/// Writes a skillstack.toml of optional layers with these keys, and the user's own skills.
fn declare(search: &mut Search, layers: impl IntoIterator<Item = String>) {
    let layers = layers.into_iter().map(|keys| {
        // Keeps a proxy that the machine may have out of it.
        let proxy = if keys.contains("git+http") && !keys.contains("proxy") { "proxy = ''" } else { "" };
        format!("[[layer]]\n{keys}\n{proxy}\noptional = true\n")
    });
    search.user.write("skillstack.toml", layers.collect::<String>() + "[[layer]]\nsource = 'skills'");
    search.user.variables.push(("PASSWORD", AWKWARD.to_owned()));
}

/// The keys of a layer for each backend at this address, and each place for a secret.
fn layers_at(address: SocketAddr) -> Vec<String> {
    let mut layers = vec![
        format!("source = 'git+http://{MARK}@{address}/a'"),
        format!("source = 'git+http://{address}/a'\ntoken = '{MARK}'"),
        format!("source = 'git+http://{address}/a'\ntoken = '${{PASSWORD}}'"),
        format!("source = 'git+https://{address}/a'\nproxy = 'http://me:${{PASSWORD}}@{address}'"),
        format!("source = 'postgres://me@{address}/a?password=${{PASSWORD}}'"),
        format!("source = 'mysql://me:{MARK}@{address}/a#tables=agentscope'"),
    ];
    for password in [MARK, &percent_encoded(AWKWARD), "${PASSWORD}"] {
        let starts =
            ["git+http://me", "ssh://me", "postgres://me", "mysql://me", "nacos://me", "nacos://admitted"];
        layers.extend(starts.map(|start| format!("source = '{start}:{password}@{address}/a'")));
        layers.extend(
            ["me", "admitted"].map(|user| format!("source = 'nacos-registry://{user}:{password}@{address}'")),
        );
    }
    layers
}

#[tokio::test]
async fn from_servers_that_fail() {
    let (mut search, servers) = (Search::new(), FAULTS.map(FaultyServer::start));
    let layers = servers.iter().flat_map(|server| layers_at(server.address));
    declare(&mut search, layers.map(|keys| keys + "\ntimeout = 3"));
    search.through_every_interface().await;

    for (fault, server) in FAULTS.iter().zip(&servers).filter(|it| matches!(it.0, Fault::Echoes(_))) {
        let echoed = server.echoed.lock().unwrap();
        for sent in [AWKWARD, "Basic ", "password=", "Bearer token-"] {
            assert!(echoed.contains(sent), "{fault:?} was never sent {sent}");
        }
    }
    search.assert_lacks(&[MARK]);
}

#[tokio::test]
async fn from_git_servers_that_accept_or_refuse_it() {
    let (mut search, http, ssh) = (Search::new(), GitServer::start(), GitSshServer::start());
    http.set_password(Some(AWKWARD));
    http.commit_skills(&generate_skills(1));
    ssh.commit_skills(&generate_skills(1));
    let (key, host_key) = (ssh.authorize_key(AWKWARD), ssh.fingerprint());
    let layers = |secret: &str| {
        [
            format!("source = 'git+{}'", http.url().replace("://", &format!("://me:{secret}@"))),
            format!("source = 'git+{}'\ntoken = '{secret}'", http.url()),
            format!(
                "source = '{}'\nssh_key = {key:?}\nssh_passphrase = '{secret}'\nssh_host_keys = ['{host_key}']",
                ssh.url()
            ),
        ]
    };
    declare(&mut search, layers("${PASSWORD}"));
    search.through_every_interface().await;
    assert!(search.run("--locked sync out"), "{}", search.seen);
    declare(&mut search, layers(MARK));
    search.through_every_interface().await;
    assert!(!search.run("lock"));
    search.assert_lacks(&[MARK]);
}

#[tokio::test]
#[ignore = "needs Postgres, MySQL and Nacos; run scripts/test"]
async fn from_stores_that_accept_or_refuse_it() {
    let (mut search, name) = (Search::new(), unique_name("secret"));
    let [postgres, mysql] =
        [Server::Postgres, Server::MySql].map(|it| format!("{}#prefix=cli&scope={name}", it.url()));
    let sources = [postgres, mysql, format!("{}/{name}", Server::Nacos.url())];
    for source in &sources {
        assert!(search.run(&format!("-s skills -s to={source} copy pdf --to to")), "{}", search.seen);
    }
    declare(&mut search, sources.iter().map(|source| format!("source = '{source}'")));
    search.through_every_interface().await;
    assert!(search.run("--locked sync out"), "{}", search.seen);
    declare(
        &mut search,
        sources.iter().map(|source| format!("source = '{}'", source.replace('@', "${PASSWORD}@"))),
    );
    search.through_every_interface().await;
    assert!(!search.run("lock"));
    let passwords = sources.iter().map(|source| source.split([':', '@']).nth(2).unwrap());
    search.assert_lacks(&Vec::from_iter(passwords.chain([MARK])));
}

#[tokio::test]
async fn from_an_embedder_that_fails() {
    let mut search = Search::new();
    let stack = SkillStack::builder().layer("skills", FsRepository::new(search.user.folder.join("skills")));
    let skills = stack.open_once().await.unwrap().snapshot();
    for fault in FAULTS {
        let server = FaultyServer::start(fault);
        let (address, encoded) = (server.address, percent_encoded(AWKWARD));
        for (url, key) in [
            (format!("http://{address}/v1"), MARK),
            (format!("http://me:{encoded}@{address}/v1"), ""),
            (format!("http://{MARK}@{address}/v1"), ""),
            (format!("http://{address}/v1?key={encoded}"), ""),
        ] {
            let embedder = OpenAiEmbedder::new(&url, "small").unwrap().api_key(key);
            search.seen += &format!("{embedder:?}\n");
            let hybrid = Hybrid::new(embedder).timeout(Duration::from_millis(200));
            search.seen += &format!("{:?}\n", hybrid.select(&skills, &Query::new("forms")).await);
            // The command would wait out the request's own timeout.
            if fault != Fault::IsSilent {
                search.user.variables =
                    vec![("SKILLSTACK_EMBEDDER", url), ("SKILLSTACK_EMBEDDING_KEY", key.into())];
                assert!(search.run("search forms --embedding-model small --json"));
            }
        }
    }
    search.run("search --help");
    assert!(search.seen.contains("by words alone"));
    search.assert_lacks(&[MARK]);
}

#[test]
fn from_what_is_mistyped_or_misplaced() {
    let (mut search, server) = (Search::new(), FaultyServer::start(Fault::HangsUp));
    let address = server.address;
    let login = format!("me:p@{MARK}@{address}");
    for source in [
        format!("postgres://{login}0000/a"),
        format!("postgres:/{login}/a"),
        format!("mysql://{login}/a?ssl-mode=wrong&password={MARK}"),
        format!("nacos://{login}/a#token={MARK}"),
        format!("git+http://{login}/a#ref"),
        format!("unknown://{login}/a"),
        format!("\"mysql://{login}/a\""),
        format!("jdbc:mysql://{address}/a?password={MARK}"),
        format!("{login}/a"),
        format!("postgres://{address}0000/a?user=me&password=p@{MARK}"),
        format!("postgres://me:{MARK}key=x@{address}0000/a"),
    ] {
        search.user.variables = vec![("SOURCE", source.clone())];
        search.user.write("variable.toml", "[[layer]]\nsource = '${SOURCE}'");
        assert!(!search.run("--config variable.toml status --json"));
        let lines = "-s x={} list|list {}|copy --all --to={}|--config {} list|show {}|validate {} --json|import {} --to skills";
        for line in lines.split('|') {
            assert!(!search.run(&line.replace("{}", &source)), "{line} {source}");
        }
    }
    assert!(!search.run(&format!("validate user=me;password={MARK}")));
    for line in [
        "token = {}",
        "token = \"{}",
        "token = \"{}\\q\"",
        "{} = 1",
        "timeout = '{}'",
        "password = '{}'",
        "[{}]",
    ] {
        search
            .user
            .write("skillstack.toml", format!("[[layer]]\nsource = 'skills'\n{}", line.replace("{}", MARK)));
        assert!(!search.run("list") && !search.run("trust"));
    }
    for token in [format!("{MARK} \u{1}"), format!("密{MARK}")] {
        search.user.variables = vec![("SKILLSTACK_TOKEN", token)];
        assert!(!search.run("-s skills serve --listen nowhere"));
    }
    search.assert_lacks(&[MARK]);
}
