//! Source strings. No message here quotes one, because any piece of it may be a misplaced password.

use std::time::Duration;

use skillstack_core::{
    Error, ErrorKind, Result,
    settings::{Options, decode},
};
use url::Url;

use crate::{Dialect, NacosClient, NacosRegistry, NacosRepository, Release};

const DEFAULT_PORT: u16 = 8848;
const SHARED_OPTIONS: [&str; 4] = ["namespace", "context_path", "timeout", "names"];

impl NacosRepository {
    /// Reads `nacos://[USER:PASSWORD@]HOST[:PORT]/GROUP[#OPTION=VALUE&…]`, or `nacos+https://…`.
    ///
    /// The options are `namespace`, `context_path`, `timeout` (seconds), `names` (with commas
    /// between), `dialect` (`auto`, `v1` or `v3`) and `part_bytes`.
    pub fn from_url(source: &str) -> Result<Self> {
        let source = Source::parse(source, "nacos", &["dialect", "part_bytes"])?;
        if source.path.is_empty() || source.path.contains('/') {
            return Err(wrong(
                "the path must be the group alone, as in nacos://HOST:8848/GROUP; \
                 a context path other than /nacos goes in #context_path=",
            ));
        }
        let client = source.client()?;
        let client = match source.options.get("dialect") {
            None | Some("auto") => client,
            Some("v1") => client.with_dialect(Dialect::V1),
            Some("v3") => client.with_dialect(Dialect::V3),
            Some(_) => return Err(wrong("`dialect` must be auto, v1 or v3")),
        };
        let mut repository = Self::new(client, &source.path)?;
        if let Some(names) = source.names()? {
            repository = repository.with_names(names);
        }
        if let Some(bytes) = source.options.get("part_bytes") {
            let bytes = bytes.parse().map_err(|_| wrong("`part_bytes` must be a number of bytes"))?;
            repository = repository.with_part_bytes(bytes)?;
        }
        Ok(repository)
    }
}

impl NacosRegistry {
    /// Reads `nacos-registry://[USER:PASSWORD@]HOST[:PORT][#OPTION=VALUE&…]`, or `nacos-registry+https://…`.
    ///
    /// The options are `namespace`, `context_path`, `timeout` (seconds), `names` (with commas
    /// between), `version` or `label`, and `version.NAME` or `label.NAME` for one skill.
    pub fn from_url(source: &str) -> Result<Self> {
        let source =
            Source::parse(source, "nacos-registry", &["version", "label", "version.NAME", "label.NAME"])?;
        if !source.path.is_empty() {
            return Err(wrong("the registry takes no path; use #namespace=ID or #context_path=PATH"));
        }
        let mut registry = Self::new(source.client()?);
        if let Some(names) = source.names()? {
            registry = registry.with_names(names);
        }
        let mut chosen = Vec::new();
        for (option, value) in source.options.iter() {
            let (kind, skill) = option.split_once('.').unwrap_or((option, ""));
            let release = match kind {
                "version" => Release::Version(value.to_owned()),
                "label" => Release::Label(value.to_owned()),
                _ => continue,
            };
            if chosen.contains(&skill) {
                return Err(wrong("give one `version` or one `label`"));
            }
            chosen.push(skill);
            registry = match skill {
                "" => registry.with_release(release),
                _ => registry.with_release_of(skill, release),
            };
        }
        Ok(registry)
    }
}

/// A source string in pieces.
struct Source {
    url: Url,
    is_tls: bool,
    path: String,
    options: Options,
}

impl Source {
    fn parse(source: &str, scheme: &str, own_options: &[&str]) -> Result<Self> {
        const ENCODE: &str = "write / ? # and % in a password as %2F %3F %23 and %25";
        let (address, options) = Options::split(source, &[&SHARED_OPTIONS, own_options].concat())?;
        let url = Url::parse(address)
            .map_err(|cause| wrong(format!("the Nacos source is not a URL ({cause}); {ENCODE}")))?;
        let is_tls = match url.scheme().strip_prefix(scheme) {
            Some("" | "+http") if url.has_host() => false,
            Some("+https") if url.has_host() => true,
            _ => {
                return Err(wrong(format!(
                    "the source must start with {scheme}://HOST or {scheme}+https://HOST"
                )));
            }
        };
        if url[url::Position::BeforePath..].contains('@') || source[address.len()..].contains('@') {
            return Err(wrong(format!("the Nacos source has an @ after its host; {ENCODE}")));
        }
        if url.query().is_some() {
            return Err(wrong("the options of a Nacos source follow #, not ?"));
        }
        Ok(Self { path: decode(url.path().trim_matches('/'))?, url, is_tls, options })
    }

    fn client(&self) -> Result<NacosClient> {
        let context_path = self.options.get("context_path").unwrap_or("nacos");
        let (scheme, port) = if self.is_tls { ("https", 443) } else { ("http", DEFAULT_PORT) };
        let (host, port) = (self.url.host_str().unwrap_or_default(), self.url.port().unwrap_or(port));
        let address = format!("{scheme}://{host}:{port}/{}", context_path.trim_matches('/'));
        let mut client = NacosClient::new(&address)?;
        match (self.url.username(), self.url.password()) {
            ("", None) => {}
            ("", Some(_)) | (_, None) => return Err(wrong("a login needs both parts of USER:PASSWORD@")),
            (user, Some(password)) => client = client.with_login(decode(user)?, decode(password)?),
        }
        if let Some(namespace) = self.options.get("namespace") {
            client = client.with_namespace(namespace)?;
        }
        if let Some(seconds) = self.options.get("timeout") {
            let timeout = (seconds.trim_end_matches('s').parse().ok())
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .filter(|timeout| !timeout.is_zero())
                .ok_or_else(|| wrong("`timeout` must be a number of seconds above zero"))?;
            client = client.with_timeout(timeout);
        }
        Ok(client)
    }

    fn names(&self) -> Result<Option<Vec<String>>> {
        let Some(names) = self.options.get("names") else { return Ok(None) };
        let names: Vec<_> =
            names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        if names.is_empty() { Err(wrong("`names` must name at least one skill")) } else { Ok(Some(names)) }
    }
}

pub(crate) fn wrong(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}
