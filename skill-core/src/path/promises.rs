//! What holds for any text as a path or a name. The fuzzer includes this file, so it keeps to the public API.

use std::path::{Component, Path};

use crate::{
    File, FilePath, Package, SkillId,
    backend::{Alphabet, escape_name, is_junk, unescape_name},
    validate,
};

pub(super) fn check(one: &str, other: &str) {
    check_path(one);
    check_id(one);
    for alphabet in [Alphabet::Folder, Alphabet::Ascii, Alphabet::Caseless] {
        let escaped = check_escape(one, alphabet);
        assert_eq!(escaped == escape_name(other, alphabet), one == other, "{one:?} {other:?}");
    }
    if let (Ok(one), Ok(other)) = (File::new(one, ""), File::new(other, "")) {
        check_pair(one, other);
    }
}

fn check_path(text: &str) {
    let stored = serde_json::from_value::<FilePath>(text.into());
    assert_eq!(stored.ok(), FilePath::new(text).ok());
    let Ok(path) = FilePath::new(text) else { return };
    assert_eq!(path.as_str(), text);
    assert!(!text.split('/').any(is_junk), "{text:?}");
    // Windows also takes a backslash for a separator.
    let forward = text.replace('\\', "/");
    assert!(!forward.starts_with('/') && !forward.split('/').any(|name| name == ".."), "{text:?}");
    if let Ok(place) = path.under(Path::new("skill")) {
        let mut parts = place.strip_prefix("skill").unwrap().components();
        assert_eq!(parts.clone().count(), text.split('/').count(), "{text:?}");
        assert!(parts.all(|part| matches!(part, Component::Normal(_))), "{text:?}");
    }
}

fn check_id(name: &str) {
    let id = SkillId::new(name);
    assert_eq!(SkillId::new(id.as_str()), id, "{name:?}");
    assert_eq!(SkillId::new(&format!(" {}\t", name.to_lowercase())), id, "{name:?}");
}

fn check_escape(name: &str, alphabet: Alphabet) -> String {
    let escaped = escape_name(name, alphabet);
    assert!(escaped.len() <= 250, "{name:?}");
    if escaped.len() < 190 {
        assert_eq!(unescape_name(&escaped, alphabet), name);
    }
    let meant = unescape_name(name, alphabet);
    assert!(meant == name || escape_name(&meant, alphabet) == name, "{name:?}");
    match alphabet {
        Alphabet::Ascii => {
            assert!(escaped.chars().all(|it| it.is_ascii_alphanumeric() || "_-.:".contains(it)), "{name:?}");
        }
        _ if name.is_empty() => {}
        _ => {
            let folder = File::new(&escaped, "").unwrap_or_else(|error| panic!("{name:?}: {error}"));
            assert!(!escaped.contains('/') && faults([folder]).is_empty(), "{name:?}");
        }
    }
    escaped
}

/// Paths that a disk may take for one are flagged.
fn check_pair(one: File, other: File) {
    let [a, b] = [&one, &other].map(|file| format!("{}/", file.path).to_lowercase());
    let is_skill_md = |file: &File| file.path.as_str() == crate::SKILL_MD;
    if one != other && !is_skill_md(&one) && !is_skill_md(&other) && (a.starts_with(&b) || b.starts_with(&a))
    {
        assert!(faults([one, other]).iter().any(|fault| fault.contains("collides")), "{a:?} {b:?}");
    }
}

/// What validation says of a sound skill with these files.
fn faults(files: impl IntoIterator<Item = File>) -> Vec<String> {
    let skill = Package::new("a", "---\nname: a\ndescription: b\n---\nc").with_files(files);
    validate(&skill).into_iter().map(|finding| finding.message).collect()
}
