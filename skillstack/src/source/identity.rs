//! A source as a lock records it.

use super::Source;

/// The options that say which skills a source holds. Others only say how to reach them.
const CHOOSING_OPTIONS: [&str; 12] = [
    "label",
    "names",
    "namespace",
    "path",
    "prefix",
    "ref",
    "resources_table",
    "schema",
    "scope",
    "skills_table",
    "tables",
    "version",
];

impl Source {
    /// The source as written, without what is secret or differs between machines: its login, its
    /// parameters, the values of its variables, and the folders of an absolute path.
    pub(crate) fn identity(&self) -> String {
        let text = self.text.unexpanded();
        let (address, options) = text.split_once('#').unwrap_or((&text, ""));
        let address = shared_address(address.split('?').next().unwrap_or_default().trim());

        let options = options.split('&').filter_map(|option| option.split_once('='));
        // `label.NAME` is of the kind `label`.
        let chooses =
            |name: &str| name.trim().split('.').next().is_some_and(|it| CHOOSING_OPTIONS.contains(&it));
        let mut options: Vec<String> = (options.filter(|(name, _)| chooses(name)))
            .map(|(name, value)| format!("{}={}", name.trim(), value.trim()))
            .collect();
        options.sort();
        if options.is_empty() { address } else { format!("{address}#{}", options.join("&")) }
    }
}

fn shared_address(address: &str) -> String {
    let strip = |text: &'_ str, prefix: &str| -> Option<String> {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| rest.to_owned())
    };
    let (kind, place) = match (strip(address, "git+"), strip(address, "sqlite:")) {
        (Some(place), _) => ("git+", place),
        (_, Some(place)) => ("sqlite:", place.strip_prefix("//").unwrap_or(&place).to_owned()),
        _ => ("", address.to_owned()),
    };
    let place = place.trim_end_matches(['/', '\\']);
    let is_absolute = matches!(place.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]);
    if is_absolute || strip(place, "file://").is_some() {
        return format!("{kind}.../{}", place.rsplit(['/', '\\']).next().unwrap_or_default());
    }
    let without_login = |text: &str| text.rsplit('@').next().unwrap_or_default().to_owned();
    match place.split_once("://") {
        Some((scheme, rest)) => format!("{kind}{scheme}://{}", without_login(rest)),
        // In the path of a file, an `@` ends no login.
        None if kind == "sqlite:" || !place.contains(':') => format!("{kind}{place}"),
        None => format!("{kind}{}", without_login(place)),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{super::Template, *};

    #[test]
    fn nothing_secret_or_local_is_left() {
        for (source, identity) in [
            ("git+https://me:MARK@example.com/a.git#ref=x@y", "git+https://example.com/a.git#ref=x@y"),
            ("https://MARK@example.com/a.git/# ref = v1 & path=a", "https://example.com/a.git#path=a&ref=v1"),
            ("git@example.com:team/a.git", "example.com:team/a.git"),
            ("git+/home/MARK/a.git", "git+.../a.git"),
            ("git+file:///home/MARK/a.git#ref=v1", "git+.../a.git#ref=v1"),
            (r"git+C:\Users\MARK\a.git", "git+.../a.git"),
            ("git+../a.git", "git+../a.git"),
            ("git+../@team/a.git", "git+../@team/a.git"),
            ("sqlite:a@b/c.db", "sqlite:a@b/c.db"),
            ("nacos-registry://host#label.pdf=beta", "nacos-registry://host#label.pdf=beta"),
            ("sqlite:///home/MARK/a.db?mode=ro", "sqlite:.../a.db"),
            ("postgres://db/app?password=a@MARK#scope=a", "postgres://db/app#scope=a"),
            ("mysql://app:p@MARK@${HOST}/app", "mysql://${HOST}/app"),
            ("${DATABASE_URL}#scope=${TEAM}", "${DATABASE_URL}#scope=${TEAM}"),
            ("nacos://a:MARK@host/GROUP#timeout=5&namespace=dev", "nacos://host/GROUP#namespace=dev"),
        ] {
            assert_eq!(
                Source::new(Template::parse(source).unwrap(), Path::new("/MARK")).identity(),
                identity
            );
        }
    }
}
