//! The TOML files that skillstack writes for people to commit. Anyone may have changed one since.

use std::{io, path::Path};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillstack_core::{backend::newer_format, folder::replace_file};
use toml::{
    Spanned,
    de::{DeTable, Deserializer},
};

use crate::{
    Error, ErrorKind, Result,
    toml_file::{self, ENCODING, line_at},
};

/// Room for several layers of 100,000 skills.
const LARGEST_FILE_MIB: u64 = 64;

/// One kind of file.
pub(crate) struct Format {
    /// The version that this code writes and reads.
    pub(crate) version: u32,
    /// The comment at the top.
    pub(crate) heading: &'static str,
    /// What to do about a file that cannot be parsed.
    pub(crate) remedy: &'static str,
}

/// The part of a file that every version has.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    oldest_reader: u32,
}

#[derive(Serialize)]
struct Whole<'a, T> {
    #[serde(flatten)]
    header: Header,
    #[serde(flatten)]
    content: &'a T,
}

impl Format {
    /// Fails as `Invalid` if the text is malformed, and as `Damaged` if it needs a newer reader.
    /// Unknown keys are passed over, so that a newer version can add some.
    pub(crate) fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        let invalid =
            |line, why: &str| Error::new(ErrorKind::Invalid, format!("{why}; {}", self.remedy)).at_line(line);
        let malformed = |cause: toml::de::Error| {
            invalid(line_at(text, cause.span().unwrap_or_default().start), cause.message())
        };
        let table = toml_file::parse(text).map_err(|(line, why)| invalid(line, &why))?;
        let values = table.get_ref().iter().filter(|(_, value)| !value.get_ref().is_table());
        let header = Spanned::new(
            table.span(),
            values.map(|(key, it)| (key.clone(), it.clone())).collect::<DeTable>(),
        );
        let Header { format, oldest_reader } =
            Header::deserialize(Deserializer::from(header)).map_err(malformed)?;
        if oldest_reader > self.version {
            return Err(newer_format(format.into(), self.version, "read"));
        }
        T::deserialize(Deserializer::from(table)).map_err(malformed)
    }

    /// `None` if there is no file. This call blocks.
    pub(crate) fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>> {
        if path.symlink_metadata().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            return Ok(None);
        }
        let bytes = toml_file::read(path, LARGEST_FILE_MIB)?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        // A garbled name would stand for another skill.
        let parsed =
            if is_garbled { Err(Error::new(ErrorKind::Invalid, ENCODING)) } else { self.parse(&text) };
        parsed.map(Some).map_err(|error| error.at_path(path.display().to_string()))
    }

    /// Replaces the file in one step, and never writes through a link. This call blocks.
    pub(crate) fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        let header = Header { format: self.version, oldest_reader: self.version };
        (toml::to_string(&Whole { header, content }).map_err(io::Error::other))
            .and_then(|text| replace_file(path, format!("# {}\n{text}", self.heading).as_bytes()))
            .map_err(|cause| Error::io(path, &cause))
    }
}
