//! Slips in typing or pasting a source, which would otherwise name something that nobody meant.

use unicode_normalization::UnicodeNormalization;

use super::Kind;
use crate::{Result, toml_file::is_invisible, wrong};

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

/// The text without the blanks and invisible marks at its ends.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|it: char| it.is_whitespace() || is_invisible(it))
}

/// Refuses a source that has a slip, and names it.
pub(super) fn check(source: &str) -> Result<()> {
    // What precedes an `@` may be a password, which can hold anything.
    let place = source.rsplit('@').next().unwrap_or_default();
    let plain: String = source.nfkc().collect();
    let is_path = |text: &str| Kind::named_by(text) == Ok(Kind::Folder);
    let slip = if source.starts_with(QUOTES) && source.ends_with(QUOTES) {
        "the quotes around the source have become part of it; remove them"
    } else if source.starts_with("jdbc:") {
        "this is a JDBC address; leave out `jdbc:`, and put the login before the host, as in USER:PASSWORD@HOST"
    } else if is_path(&plain) {
        return Ok(());
    } else if place.contains(['＃', '＆', '＝', '？']) || Kind::named_by(source) != Kind::named_by(&plain)
    {
        "the source has a full-width character; use the plain one"
    } else if source.split('#').next().is_some_and(has_pip_ref) {
        "write a branch or a tag after `#`, as in URL#ref=main"
    } else {
        return Ok(());
    };
    Err(wrong(slip))
}

/// Whether the address ends as in `https://host/skills.git@v1`.
fn has_pip_ref(address: &str) -> bool {
    let path = address.split_once("://").and_then(|(_, rest)| rest.split_once('/'));
    path.is_some_and(|(_, path)| path.contains(".git@"))
}
