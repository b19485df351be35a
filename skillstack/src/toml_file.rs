//! Reading a TOML file that anyone may have saved, and saying what is wrong with it.

use std::{fs, io::Read, path::Path};

use toml::{Spanned, de::DeTable};

use crate::{Error, ErrorKind, Result};

pub(crate) const BACKSLASH: &str = r"a backslash in double quotes starts an escape; write a Windows path with `/`, or in single quotes: 'C:\skills'";
pub(crate) const ENCODING: &str = "the file's encoding is not UTF-8; save it as UTF-8";

/// The bytes of a regular file of at most this many MiB. This call blocks.
pub(crate) fn read(path: &Path, most_mib: u64) -> Result<Vec<u8>> {
    let failed = |cause| Error::io(path, &cause);
    let refuse = |kind, message: &str| Err(Error::new(kind, message).at_path(path.display().to_string()));
    // Opening a pipe or a device could wait for ever.
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return refuse(ErrorKind::Damaged, "this is not a regular file");
    }
    let (most, mut bytes) = (most_mib << 20, Vec::new());
    let mut file = fs::File::open(path).map_err(failed)?.take(most);
    if file.get_ref().metadata().map_err(failed)?.len() > most {
        return refuse(ErrorKind::TooLarge, &format!("the file is over the limit of {most_mib} MiB"));
    }
    file.read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

/// Fails with the line's number and the cause. The line itself may hold a secret.
pub(crate) fn parse(text: &str) -> Result<Spanned<DeTable<'_>>, (usize, String)> {
    DeTable::parse(text).map_err(|error| {
        let number = line_at(text, error.span().unwrap_or_default().start);
        let line = text.lines().nth(number - 1).unwrap_or_default();
        let cause = if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            "it holds the markers of a merge conflict"
        } else if line.contains(['\0', '\u{fffd}']) {
            ENCODING
        } else if line.starts_with("```") {
            "the line is a Markdown fence; remove it"
        } else if line.contains('\r') {
            "the lines end in a carriage return alone; save the file with LF or CRLF line ends"
        } else if line.contains('\\') && line.contains('"') {
            BACKSLASH
        } else if line.contains(['“', '”', '‘', '’']) {
            "the line has curly quotes; use straight ones"
        } else if line.contains(['\u{a0}', '\u{3000}', '＝', '：', '，', '＃', '［', '］', '＂']) {
            "the line has a no-break space or a full-width character; use the plain one"
        } else if line.contains(is_invisible) {
            "the line has an invisible character, such as a byte order mark; type the line again"
        } else {
            return (number, format!("not valid TOML: {}", error.message()));
        };
        (number, cause.to_owned())
    })
}

/// Whether it is one of the marks of no width that come along when text is pasted.
pub(crate) fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'
    )
}

/// The line of a byte, counted from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
