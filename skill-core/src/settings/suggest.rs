//! Messages about unknown keys and options.

/// What other programs call our keys and options.
const SYNONYMS: [(&str, &[&str]); 8] = [
    ("ref", &["branch", "tag", "commit", "rev", "revision"]),
    ("path", &["dir", "folder", "subdir", "subdirectory", "subfolder"]),
    ("source", &["url", "uri", "path", "dir", "folder"]),
    ("only", &["include"]),
    ("except", &["exclude"]),
    ("token", &["password"]),
    ("writable", &["readonly", "read_only"]),
    ("scope", &["tenant"]),
];

/// Says that `word` is no known `what`, and what may have been meant.
///
/// It is quoted only if it looks like a key: anything else may be a secret in the wrong place.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    if word.len() > 20 || !word.chars().all(|it| it.is_ascii_alphabetic() || matches!(it, '_' | '-')) {
        return format!("unknown {what}; choose from {}", known.join(", "));
    }
    match nearest(&word.to_lowercase(), known) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{word}`; choose from {}", known.join(", ")),
    }
}

fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let nearness = |key: &str| {
        let is_synonym = SYNONYMS.iter().any(|(ours, theirs)| *ours == key && theirs.contains(&word));
        if is_synonym { 1.0 } else { strsim::jaro_winkler(key, word) }
    };
    let best = known.iter().map(|key| (nearness(key), *key)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(nearness, _)| *nearness > 0.8).map(|(_, key)| key)
}
