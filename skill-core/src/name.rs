//! Skill ids, and the one way in which a name becomes a folder name or a key.

use std::{borrow::Cow, fmt, fmt::Write, sync::Arc};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Digest, path};

/// What a skill is known by: its name trimmed, in NFC and in lower case. `PDF` overrides `pdf`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SkillId(Arc<str>);

impl SkillId {
    /// The id of a skill with this name.
    pub fn new(name: &str) -> Self {
        Self(fold(name.trim()).into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SkillId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Text in NFC and lower case, the form in which ids and paths are compared.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        Cow::Owned(text.nfc().collect::<String>().to_lowercase().nfc().collect())
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

/// The characters that an escaped name may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alphabet {
    /// One folder name that every system can hold and that discovery does not skip. Escapes as `%2F`.
    Folder,
    /// ASCII letters, digits, `_`, `-` and inner `.`. Escapes as `:2F`.
    Ascii,
    /// One folder name that stays distinct on a disk that ignores case or Unicode form: lower-case
    /// ASCII letters, digits, `_` and `-`. Escapes as `%2F`.
    Caseless,
}

impl Alphabet {
    fn marker(self) -> char {
        match self {
            Self::Folder | Self::Caseless => '%',
            Self::Ascii => ':',
        }
    }

    /// Leaves room within 255 bytes for what a store appends.
    fn longest(self) -> usize {
        match self {
            Self::Folder | Self::Caseless => 250,
            Self::Ascii => 200,
        }
    }

    fn keeps(self, name: &str, at: usize, character: char) -> bool {
        let rest = &name[at + character.len_utf8()..];
        let at_edge = at == 0 || rest.is_empty();
        match (self, character) {
            (Self::Ascii, '.') => !at_edge,
            (Self::Ascii, _) => character.is_ascii_alphanumeric() || matches!(character, '_' | '-'),
            (Self::Caseless, _) => matches!(character, 'a'..='z' | '0'..='9' | '_' | '-'),
            (Self::Folder, '%') => escaped_byte(rest).is_none(),
            (Self::Folder, '.' | ' ') => !rest.is_empty(),
            (Self::Folder, _) => character != '/' && !path::windows_refuses(character),
        }
    }
}

/// Turns a name into a folder name or a key. Different names give different results.
///
/// [`unescape_name`] gives the name back, unless the result would be longer than 196 bytes (246 for
/// a folder): it is then cut, and ends in a hash of the name.
pub fn escape_name(name: &str, alphabet: Alphabet) -> String {
    // With both ends escaped, a name matches none of the patterns that discovery or Windows reserve.
    let reserved = alphabet != Alphabet::Ascii
        && (path::is_skipped(name) || path::is_windows_device(name) || path::is_skill_md(name));
    let mut escaped = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        let at_edge = at == 0 || at + character.len_utf8() == name.len();
        if alphabet.keeps(name, at, character) && !(reserved && at_edge) {
            escaped.push(character);
        } else {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(escaped, "{}{byte:02X}", alphabet.marker());
            }
        }
    }
    // Whatever is as long as a cut result is cut too, or it could equal one.
    if escaped.len() > alphabet.longest() - char::MAX_LEN_UTF8 {
        escaped.truncate(escaped.floor_char_boundary(alphabet.longest() - 17));
        let _ = write!(escaped, "-{:.16}", Digest::of(name.as_bytes()));
    }
    escaped
}

/// The name that [`escape_name`] turned into `text`. Any other text stands for itself.
pub fn unescape_name(text: &str, alphabet: Alphabet) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once(alphabet.marker()) else {
        return Cow::Borrowed(text);
    };
    let mut bytes = first.as_bytes().to_vec();
    for piece in rest.split(alphabet.marker()) {
        let (byte, literal) = match escaped_byte(piece) {
            Some(byte) => (byte, &piece[2..]),
            None => (alphabet.marker() as u8, piece),
        };
        bytes.push(byte);
        bytes.extend_from_slice(literal.as_bytes());
    }
    match String::from_utf8(bytes) {
        Ok(name) if escape_name(&name, alphabet) == text => Cow::Owned(name),
        _ => Cow::Borrowed(text),
    }
}

fn escaped_byte(text: &str) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(text.get(..2)?, &mut byte).ok()?;
    Some(byte[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_ignore_case_blanks_and_unicode_form() {
        assert_eq!(SkillId::new(" PDF\t"), SkillId::new("pdf"));
        assert_eq!(SkillId::new("CAFE\u{301}").as_str(), "caf\u{e9}");
    }

    #[test]
    fn ordinary_names_stay_readable() {
        for name in ["pdf", "Canal Lock v2.1", "节气提醒", "100%", ".curated"] {
            assert_eq!(escape_name(name, Alphabet::Folder), name);
        }
        assert_eq!(escape_name("a b", Alphabet::Ascii), "a:20b");
        assert_eq!(unescape_name("my%20skill", Alphabet::Folder), "my%20skill");
    }

    #[test]
    fn awkward_names_become_one_safe_segment_and_come_back() {
        let names = [
            ".",
            "..",
            "../x",
            "a/b",
            r"a\b",
            "a:b",
            "a%2Fb",
            "%%41",
            "a:20b",
            ".git",
            "node_modules",
            "prod.env",
            "notes~",
            "CON",
            "lpt²",
            "nul.txt",
            "SKILL.md",
            "end.",
            "a\nb",
            "\0",
            "浇花 🎏",
        ];
        for name in names {
            for alphabet in [Alphabet::Folder, Alphabet::Ascii, Alphabet::Caseless] {
                assert_eq!(unescape_name(&escape_name(name, alphabet), alphabet), name);
            }
            let folder = crate::FilePath::new(&escape_name(name, Alphabet::Folder)).unwrap();
            assert!(folder.depth() == 0 && folder.fits_windows() && !folder.is_skill_md(), "{folder}");
        }
    }

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let [one, two] = ["1", "2"].map(|end| escape_name(&("长".repeat(200) + end), Alphabet::Folder));
        assert!(one.len() <= 250);
        assert_ne!(one, two);
        assert_ne!(escape_name(&one, Alphabet::Folder), one);
    }
}
