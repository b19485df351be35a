//! The SKILL.md format: read leniently, written and validated strictly.
//!
//! Reading goes from bytes to a header (`fence`), to its entries (`entries`), to a value for each
//! (`prose`, `tools`, `yaml` and `pasted`, chosen in `values`), to a [`FrontMatter`] (`reader`).

mod document;
mod entries;
mod fence;
mod front_matter;
mod keys;
mod pasted;
mod prose;
mod reader;
mod strict;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod validate;
mod values;
mod writer;
mod yaml;

pub use document::Document;
pub use fence::listing_prefix;
pub use front_matter::{ContextMode, FrontMatter};
pub use strict::strict_front_matter;
use text::{excerpt, indentation, is_blank, is_control, is_dash, lines, trim, trim_start};
pub use validate::{Finding, Severity, validate};
#[cfg(feature = "zip")]
pub(crate) use yaml::most_expanded_size;

use crate::{Error, ErrorKind, Limits, Result};

/// Why front matter did not load, and the name that it gave if that much was readable.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Unloadable {
    pub(crate) error: Error,
    pub(crate) name: Option<String>,
}

/// Reads the front matter from a whole SKILL.md, or from as much of it as [`listing_prefix`] gave.
pub(crate) fn read_front_matter(
    start: &[u8],
    folder_name: Option<&str>,
    limits: &Limits,
) -> Result<FrontMatter, Unloadable> {
    let header = fence::find_header(start, limits)?;
    Ok(reader::read(&header, folder_name, limits).loaded()?.front_matter)
}

fn invalid(line: usize, message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message).at_line(line)
}
