//! What holds for any bytes as a SKILL.md. The fuzzer includes this file, so it keeps to the public API.

use serde_json::Value;

use crate::{
    Document, Error, FrontMatter, Limits, Package, Severity,
    backend::{Entry, Key, Place, Stamp, listing_prefix},
    strict_front_matter, validate,
};

pub(super) fn check(file: &[u8]) {
    let loaded = load(file);
    let findings = validate(&Package::new("folder", file.to_vec()));
    findings.iter().for_each(|finding| assert_printable(&finding.message));
    if findings.iter().all(|finding| finding.severity == Severity::Warning) {
        assert!(strict_front_matter(file).is_ok(), "{}", file.escape_ascii());
    }
    match loaded {
        Ok(document) => {
            document.warnings().iter().for_each(|warning| assert_printable(warning.message()));
            assert_survives(&document);
            if let Ok(text) = str::from_utf8(file) {
                assert_reads_the_same_from_windows(text, &document);
                assert_agrees_with_library(text, document.front_matter());
            }
        }
        Err(error) => {
            assert_printable(error.message());
            assert!(findings.iter().any(|finding| finding.severity == Severity::Error), "{error}");
        }
    }
}

/// Reads a file whole, and checks that a listing of its start says the same.
pub(super) fn load(file: impl AsRef<[u8]>) -> Result<Document, Error> {
    let (file, limits) = (file.as_ref(), Limits::default());
    let document = Document::from_bytes(file, Some("folder"), &limits);
    let start = listing_prefix(file, &limits);
    assert!(listing_prefix(&file[..file.len() / 2], &limits).is_none_or(|early| Some(early) == start));
    let (key, stamp) = (Key::new(""), Stamp::SkillMd(String::new()));
    let place = Place { key, path: "".into(), folder_name: "folder".into(), stamp };
    let listed = Entry::parse(place, start.unwrap_or(file), file.len() as u64, &limits);
    assert_eq!(listed.front_matter(), document.as_ref().map(Document::front_matter));
    document
}

/// The header of a file with plain fences, as the YAML library alone reads it.
pub(super) fn by_library(file: &str) -> Option<Value> {
    let header = format!("{}\n", file.strip_prefix("---\n")?.split_once("\n---\n")?.0);
    serde_json::to_value(serde_yaml::from_str::<serde_yaml::Value>(&header).ok()?).ok()
}

/// Whatever loads can be written out and stored, and comes back the same for any reader.
pub(super) fn assert_survives(document: &Document) {
    let markdown = document.to_markdown();
    assert_eq!(Document::parse(&markdown).as_ref(), Ok(document), "{markdown:?}");
    let map = document.front_matter().to_map();
    assert_eq!(by_library(&markdown), Some(map.clone().into()), "{markdown:?}");
    assert_eq!(strict_front_matter(markdown.as_bytes()), Ok(map), "{markdown:?}");
    let stored = serde_json::to_string(document.front_matter()).unwrap();
    assert_eq!(&serde_json::from_str::<FrontMatter>(&stored).unwrap(), document.front_matter());
}

fn assert_printable(message: &str) {
    assert!(!message.contains(char::is_control), "{message:?}");
}

fn assert_reads_the_same_from_windows(file: &str, document: &Document) {
    if !file.contains('\r') {
        let text = format!("\u{feff}{}", file.strip_prefix('\u{feff}').unwrap_or(file).replace('\n', "\r\n"));
        let saved: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load(saved).as_ref(), Ok(document), "{file:?}");
    }
}

/// In valid YAML no restriction is lost, and what is not prose has the library's value.
fn assert_agrees_with_library(file: &str, front_matter: &FrontMatter) {
    let Some(Value::Object(theirs)) = by_library(file) else { return };
    // A fence with blanks around it ends the header sooner than `by_library` thinks.
    if file.split(['\n', '\r']).any(|line| line.contains("---") && line != "---") || file.contains('\r') {
        return;
    }
    let has = |key| theirs.get(key).is_some_and(|value| !value.is_null());
    assert!(!has("allowed-tools") || front_matter.allowed_tools().is_some(), "{file:?}");
    let is_for_people = theirs.get("disable-model-invocation") == Some(&true.into());
    assert!(!is_for_people || front_matter.disable_model_invocation(), "{file:?}");

    // JSON has no form for tags, merges, infinite numbers and keys that are not text.
    let is_like_json = !file.contains('!') && !file.contains("<<");
    // Blanks that YAML takes for text are trimmed on purpose.
    let is_like_json = is_like_json && !file.contains(|it: char| !it.is_ascii() && !it.is_alphanumeric());
    let ours = front_matter.to_map();
    for key in ["one", "two", "metadata"].into_iter().filter(|_| is_like_json) {
        let is_comparable = |value: &&Value| is_plain_data(value) && (key != "metadata" || value.is_object());
        if let Some(value) = theirs.get(key).filter(is_comparable) {
            assert_eq!(ours.get(key), Some(value), "{file:?}");
        }
    }
}

fn is_plain_data(value: &Value) -> bool {
    let is_text = |key: &str| key.starts_with(char::is_alphabetic) && !matches!(key, "true" | "false");
    match value {
        Value::Null => false,
        Value::Array(items) => items.iter().all(is_plain_data),
        Value::Object(map) => map.iter().all(|(key, value)| is_text(key) && is_plain_data(value)),
        _ => true,
    }
}
