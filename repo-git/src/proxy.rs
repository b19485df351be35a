//! Which proxy a connection goes through.

use std::net::IpAddr;

use git2::{Config, ProxyOptions};
use ipnet::IpNet;
use skillstack_core::{Error, ErrorKind, Result};
use url::{Host, Url};

/// `chosen` is the repository's own setting.
///
/// libgit2 uses a proxy for `https` alone. For `http` it would go to the server all the same, and give
/// it the proxy's password if asked.
pub(crate) fn options(url: &str, chosen: Option<&str>, config: &Config) -> Result<ProxyOptions<'static>> {
    let refuse = |message: &str| Error::new(ErrorKind::Config, message);
    let mut options = ProxyOptions::new();
    match (chosen, url.starts_with("http://")) {
        (Some(""), _) => {}
        (None, false) => _ = options.auto(),
        (Some(proxy), false) => {
            let proxy = Url::parse(proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let set = proxy.and_then(|proxy| options.url(proxy.as_str()).ok());
            set.ok_or_else(|| refuse("the proxy must be a URL such as http://HOST:PORT"))?;
        }
        (Some(_), true) => return Err(refuse("a proxy can be used for an https:// address only")),
        (None, true) => {
            let variable = |name: &str| std::env::var(name).ok();
            if let Some(setting) = Url::parse(url).ok().and_then(|url| asked_for_by(&url, config, variable)) {
                return Err(refuse(&format!(
                    "{setting} names a proxy, which can be used for an https:// address only; \
                     use https://, or add the host to no_proxy to reach it directly"
                )));
            }
        }
    }
    Ok(options)
}

/// The setting that would have git use a proxy for this `http` address. `variable` reads the environment.
fn asked_for_by(
    url: &Url,
    config: &Config,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<&'static str> {
    let exceptions = variable("no_proxy").or_else(|| variable("NO_PROXY")).unwrap_or_default();
    if is_loopback(url) || exceptions.split([',', ' ']).any(|pattern| is_excepted(url, pattern)) {
        return None;
    }
    match configured(url, config) {
        Some(is_set) => is_set.then_some("git's http.proxy"),
        // Git passes over HTTP_PROXY, which a request to a CGI program can set.
        None => ["http_proxy", "all_proxy", "ALL_PROXY"]
            .into_iter()
            .find(|name| variable(name).is_some_and(|proxy| !proxy.is_empty())),
    }
}

/// Whether the closest of `http.proxy` and `http.<url>.proxy` names a proxy or is empty.
fn configured(url: &Url, config: &Config) -> Option<bool> {
    let mut matching = Vec::new();
    let mut entries = config.entries(Some(r"^http\.(.+\.)?proxy$")).ok()?;
    while let Some(Ok(entry)) = entries.next() {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let scope = name.strip_prefix("http.").and_then(|rest| rest.strip_suffix(".proxy"));
        let covers = |scope: Url| {
            let below = url.path().strip_prefix(scope.path().trim_end_matches('/'));
            scope.origin() == url.origin() && below.is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        if scope.is_none_or(|scope| Url::parse(scope).is_ok_and(covers)) {
            matching.push((name.len(), entry.has_value() && !entry.value_bytes().is_empty()));
        }
    }
    matching.into_iter().max_by_key(|&(closeness, _)| closeness).map(|(_, is_set)| is_set)
}

fn ip_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || ip_address(url).is_some_and(|address| address.is_loopback())
}

/// A pattern of `no_proxy` is `*`, an address, a network, or a domain with all below it.
fn is_excepted(url: &Url, pattern: &str) -> bool {
    if let Ok(network) = pattern.parse::<IpNet>().or_else(|_| pattern.parse::<IpAddr>().map(IpNet::from)) {
        return ip_address(url).is_some_and(|address| network.contains(&address));
    }
    let suffix = format!(".{}", pattern.trim_start_matches(['*', '.']).to_ascii_lowercase());
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    pattern == "*" || host.ends_with(&suffix) || with_port.ends_with(&suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(host: &str, config: &str, variables: &[(&str, &str)]) -> Option<&'static str> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let url = Url::parse(&format!("http://{host}/team/skills.git")).unwrap();
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        asked_for_by(&url, &Config::open(file.path()).unwrap(), variable)
    }

    #[test]
    fn the_closest_setting_decides() {
        let in_git = Some("git's http.proxy");
        for (config, expected) in [
            ("", Some("http_proxy")),
            ("[http]\nproxy = p", in_git),
            ("[http]\nproxy = p\nproxy =", None),
            ("[http \"http://git.example/team\"]\nproxy =\n[http]\nproxy = p", None),
            ("[http \"http://git.example\"]\nproxy = p", in_git),
            ("[http \"http://git.example/te\"]\nproxy =", Some("http_proxy")),
            ("[http \"https://git.example\"]\nproxy =", Some("http_proxy")),
        ] {
            assert_eq!(asked("git.example", config, &[("http_proxy", "p")]), expected, "{config}");
        }
        assert_eq!(asked("git.example", "", &[("https_proxy", "p"), ("http_proxy", "")]), None);
    }

    #[test]
    fn loopback_and_the_hosts_of_no_proxy_need_none() {
        for (host, exceptions, is_direct) in [
            ("127.0.0.1:1", "", true),
            ("localhost", "", true),
            ("git.example", "", false),
            ("git.example", "*", true),
            ("git.example", "other, .EXAMPLE", true),
            ("git.example", "git.example:80", true),
            ("git.example", "it.example", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.8", false),
        ] {
            let asked = asked(host, "[http]\nproxy = p", &[("NO_PROXY", exceptions)]);
            assert_eq!(asked.is_none(), is_direct, "{host} {exceptions}");
        }
    }
}
