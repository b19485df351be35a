//! Which proxy a connection goes through.

use git2::Config;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use skillstack_core::{Error, ErrorKind, Result, settings::is_loopback};
use url::Url;

const SOCKS_PORT: u16 = 1080;
// Git passes over HTTP_PROXY, which a request to a CGI program can set.
const FOR_HTTP: [&str; 3] = ["http_proxy", "all_proxy", "ALL_PROXY"];
const FOR_HTTPS: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/// A setting's name, and its value.
type Named = (&'static str, String);

/// All settings that name a proxy.
pub(super) struct Proxies {
    chosen: Option<Named>,
    /// Git's `http.proxy` and `http.<url>.proxy`, with that URL.
    configured: Vec<(Option<Url>, String)>,
    for_http: Option<Named>,
    for_https: Option<Named>,
    exceptions: String,
}

impl Proxies {
    /// `chosen` is the repository's own setting, and `variable` reads the environment.
    pub fn new(chosen: Option<&str>, config: &Config, variable: impl Fn(&str) -> Option<String>) -> Self {
        let first_set = |names: &[&'static str]| {
            names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.is_empty())?)))
        };
        let exceptions = first_set(&["no_proxy", "NO_PROXY"]).filter(|_| chosen.is_none());
        Self {
            chosen: chosen.map(|proxy| ("the `proxy` setting", proxy.to_owned())),
            configured: configured(config),
            for_http: first_set(&FOR_HTTP),
            for_https: first_set(&FOR_HTTPS),
            exceptions: exceptions.unwrap_or_default().1,
        }
    }

    pub fn choose(&self, url: &Url) -> Result<Option<Intercept>> {
        let Some((setting, proxy)) = self.named_for(url).filter(|(_, proxy)| !proxy.trim().is_empty()) else {
            return Ok(None);
        };
        let invalid = || {
            let form = "write a proxy as http://HOST:PORT, with https or socks5h for other kinds";
            Error::new(ErrorKind::Config, format!("{setting} is not valid; {form}"))
        };
        // The matcher knows neither ports nor `*.`.
        let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
        let hosts =
            self.exceptions.split([',', ' ']).map(|it| it.trim_start_matches("*.").trim_end_matches(&port));
        let matcher = Matcher::builder()
            .all(String::from(parse(proxy.trim()).ok_or_else(invalid)?))
            .no(Vec::from_iter(hosts).join(","));
        let server = url.origin().ascii_serialization().parse().map_err(|_| invalid())?;
        Ok(matcher.build_strict().map_err(|_| invalid())?.intercept(&server))
    }

    fn named_for(&self, url: &Url) -> Option<Named> {
        let covers = |scope: &Url| {
            let below = url.path().strip_prefix(scope.path().trim_end_matches('/'));
            scope.origin() == url.origin() && below.is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        let matching = self.configured.iter().filter(|(scope, _)| scope.as_ref().is_none_or(covers));
        let closest = matching.max_by_key(|(scope, _)| scope.as_ref().map(|scope| scope.path().len()));
        let variable = if url.scheme() == "https" { &self.for_https } else { &self.for_http };
        (self.chosen.clone())
            .or_else(|| closest.map(|(_, proxy)| ("git's http.proxy", proxy.clone())))
            .or_else(|| variable.clone().filter(|_| !url.host_str().is_some_and(is_loopback)))
    }
}

/// As in git, a proxy without a scheme speaks HTTP.
fn parse(proxy: &str) -> Option<Url> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let mut url = Url::parse(&format!("{scheme}{proxy}")).ok()?;
    match url.scheme() {
        "http" | "https" => {}
        "socks5" | "socks5h" => url.set_port(url.port().or(Some(SOCKS_PORT))).ok()?,
        _ => return None,
    }
    // A later `@` is one behind a password that was cut short at `/`, `?` or `#`.
    Some(url).filter(|url| !url[url::Position::BeforePath..].contains('@'))
}

fn configured(config: &Config) -> Vec<(Option<Url>, String)> {
    let mut proxies = Vec::new();
    let Ok(mut entries) = config.entries(Some(r"^http\.(.+\.)?proxy$")) else { return proxies };
    while let Some(Ok(entry)) = entries.next() {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let scope = name.strip_prefix("http.").and_then(|rest| rest.strip_suffix(".proxy"));
        if let Ok(scope) = scope.map(Url::parse).transpose() {
            let proxy = if entry.has_value() { entry.value_bytes() } else { b"" };
            proxies.push((scope, String::from_utf8_lossy(proxy).into_owned()));
        }
    }
    proxies
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(server: &str, config: &str, variables: &[(&str, &str)]) -> Result<Option<String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let url = Url::parse(&format!("{server}/team/skills.git")).unwrap();
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let proxy = Proxies::new(None, &Config::open(file.path()).unwrap(), variable).choose(&url)?;
        Ok(proxy.map(|proxy| proxy.uri().authority().unwrap().to_string()))
    }

    #[test]
    fn the_closest_setting_decides() {
        for (config, expected) in [
            ("", Some("variable")),
            ("[http]\nproxy = git:1", Some("git:1")),
            ("[http]\nproxy = socks5h://git", Some("git:1080")),
            ("[http]\nproxy = git\nproxy =", None),
            ("[http \"http://git.example/team\"]\nproxy =\n[http]\nproxy = git", None),
            ("[http \"http://git.example\"]\nproxy = me:p@ss@git", Some("git")),
            ("[http \"http://git.example/te\"]\nproxy =", Some("variable")),
            ("[http \"https://git.example\"]\nproxy =", Some("variable")),
        ] {
            let proxy = proxy_for("http://git.example", config, &[("http_proxy", "variable")]).unwrap();
            assert_eq!(proxy.as_deref(), expected, "{config}");
        }
    }

    #[test]
    fn each_scheme_has_its_variables() {
        for (server, name, is_used) in [
            ("http://git.example", "https_proxy", false),
            ("http://git.example", "HTTP_PROXY", false),
            ("http://git.example", "ALL_PROXY", true),
            ("https://git.example", "http_proxy", false),
            ("https://git.example", "HTTPS_PROXY", true),
            ("https://git.example", "all_proxy", true),
        ] {
            assert_eq!(proxy_for(server, "", &[(name, "p")]).unwrap().is_some(), is_used, "{server} {name}");
        }
    }

    #[test]
    fn loopback_and_the_hosts_of_no_proxy_need_none() {
        for (host, exceptions, is_direct) in [
            ("127.0.0.1:1", "", true),
            ("localhost", "", true),
            ("git.example", "", false),
            ("git.example", "*", true),
            ("git.example", "other, .EXAMPLE", true),
            ("git.example", "other *.example", true),
            ("git.example", "git.example:80", true),
            ("git.example", "git.example:8080", false),
            ("git.example", "it.example", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.8", false),
        ] {
            let variables = [("http_proxy", "p"), ("NO_PROXY", exceptions)];
            let proxy = proxy_for(&format!("http://{host}"), "", &variables).unwrap();
            assert_eq!(proxy.is_none(), is_direct, "{host} {exceptions}");
        }
    }

    #[test]
    fn a_malformed_proxy_is_named_and_not_quoted() {
        for proxy in ["http://me:MARK@", "ftp://me:MARK@proxy", "me:1/MARK@proxy", "me:MARK"] {
            let error = proxy_for("https://git.example", "", &[("https_proxy", proxy)]).unwrap_err();
            assert!(
                error.to_string().starts_with("https_proxy is not") && !error.to_string().contains("MARK")
            );
        }
    }
}
