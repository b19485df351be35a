mod building;
mod files;
mod pasting;
mod promises;
mod properties;
mod reading;
mod validating;

use promises::{assert_survives, by_library, load};
use serde_json::Value;

use super::{Document, listing_prefix, read_front_matter};
use crate::{Error, Limits};

fn fenced(header: &str) -> String {
    format!("---\n{header}\n---\nBody.\n")
}

/// A file whose further entries start on line 4.
fn with_entries(entries: &str) -> String {
    fenced(&format!("name: kiln\ndescription: Log a firing.\n{entries}"))
}

#[track_caller]
fn value_of(key: &str, file: &str) -> Value {
    let document = load(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    document.front_matter().to_map().remove(key).unwrap_or_default()
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, line: usize, cause: &str) -> Error {
    let shown = super::excerpt(
        &String::from_utf8_lossy(file.as_ref()).replace("name: kiln\ndescription: Log a firing.", ""),
    );
    let error = load(file).expect_err(&shown);
    assert!(error.line() == Some(line) && error.message().contains(cause), "{shown}: {error}");
    error
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(unit).collect()
}
