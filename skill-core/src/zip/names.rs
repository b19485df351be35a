//! The names in an archive, and the archive's own.

use std::{borrow::Cow, io::Read};

use encoding_rs::Encoding;
use zip::read::ZipFile;

use super::bad_name;
use crate::{Error, ErrorKind, Result};

/// The bit of an entry's flags that marks its name as UTF-8.
const IS_UTF_8: u16 = 1 << 11;

/// The encoding of the names that an archive does not mark as UTF-8.
#[derive(Debug, Clone, Copy)]
pub(super) enum NameEncoding {
    Standard(&'static Encoding),
    /// That of DOS and of English Windows, which `encoding_rs` lacks.
    Cp437,
}

impl Default for NameEncoding {
    fn default() -> Self {
        Self::Standard(encoding_rs::UTF_8)
    }
}

impl NameEncoding {
    /// Takes a label of the WHATWG Encoding Standard, or a Windows code page.
    pub(super) fn named(label: &str) -> Result<Self> {
        let label = label.trim().to_ascii_lowercase();
        let standard = match label.strip_prefix("cp").unwrap_or(&label) {
            "437" => return Ok(Self::Cp437),
            "932" => "shift_jis",
            "936" => "gbk",
            "949" => "euc-kr",
            "950" => "big5",
            _ => &label,
        };
        let encoding = Encoding::for_label(standard.as_bytes()).filter(|it| it.is_ascii_compatible());
        encoding.map(Self::Standard).ok_or_else(|| {
            let message = format!(
                "`{label}` is no encoding of names; try gbk, big5, shift_jis, euc-kr, cp866 or cp437"
            );
            Error::new(ErrorKind::Config, message)
        })
    }

    pub(super) fn decode<'a>(self, entry: &'a ZipFile<impl Read>) -> Result<Cow<'a, str>> {
        let raw = entry.name_raw();
        let is_marked = entry.flags().as_u16() & IS_UTF_8 != 0;
        let encoding = if is_marked { Self::default() } else { self };
        let (name, label) = match encoding {
            Self::Standard(it) => (it.decode_without_bom_handling_and_without_replacement(raw), it.name()),
            Self::Cp437 => (entry.name().ok(), "CP437"),
        };
        name.ok_or_else(|| {
            let remedy = if is_marked {
                "the zip says that it is, so make it again with another tool"
            } else {
                "import the zip with the encoding of the system that made it, as in `--encoding gbk`"
            };
            let why = format!("the name's encoding is not {label}; {remedy}");
            bad_name(&String::from_utf8_lossy(raw), why)
        })
    }
}

/// What a skill at the top of an archive is called if it has no name: `pdf` for `downloads/pdf.zip`.
pub(super) fn stem(archive_name: &str) -> &str {
    let name = archive_name.rsplit(['/', '\\']).next().unwrap_or(archive_name);
    ["zip", "skill"].iter().fold(name, |name, extension| match name.rsplit_once('.') {
        Some((stem, end)) if end.eq_ignore_ascii_case(extension) && !stem.is_empty() => stem,
        _ => name,
    })
}
