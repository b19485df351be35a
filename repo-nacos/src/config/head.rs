//! A skill's head: SKILL.md as plain text, and one optional line that says where the rest is.

use std::{borrow::Cow, fmt::Write as _};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillstack_core::{
    Digest, Error, Limits, Result,
    backend::{listing_prefix, newer_format},
};
use url::form_urlencoded;

use super::{damaged, parts::Blob};

/// The version of the layout that this code writes, and the oldest code that can read it.
const FORMAT: u32 = 1;
const OLDEST_READER: u32 = 1;
const OPENING: &str = "<!-- skill-files:";
const CLOSING: &str = "-->";
/// Leaves room for the line within the 1 MiB that common proxies take.
const MOST_ENCODED_BYTES: usize = 768 << 10;
const EXCERPT_BYTES: usize = 8 << 10;
const EXCERPT_NOTE: &str =
    "\n\n[The rest of this SKILL.md is too long for one config. Edit it through skillstack, not here.]\n";

/// What the line says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Line {
    /// The list of the skill's other files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) files: Option<Blob>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) exact: Option<Exact>,
    /// The name of the skill's folder, where the data id does not give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) folder: Option<String>,
    /// The data id of the copy of the head that this one replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prev: Option<String>,
    /// The head is about to be deleted. Nacos has a conditional write, but no conditional delete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) removed: bool,
    /// The text has escapes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) esc: bool,
}

/// A SKILL.md that a head cannot hold, because it is not UTF-8 or is too long.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Exact {
    pub(super) bytes: Blob,
    /// As much of those bytes as a listing needs, in base64.
    start: String,
    /// The SHA-256 of the head's text. The bytes count until that text is edited.
    text: Digest,
    /// The head's text is only the beginning.
    excerpt: bool,
}

#[derive(Debug, Default)]
pub(super) struct Head {
    pub(super) text: Bytes,
    pub(super) line: Line,
}

impl Head {
    pub(super) fn parse(content: &str) -> Result<Self> {
        let plain = || Self { text: content.to_owned().into(), line: Line::default() };
        let Some((before, line, after)) = split(content) else { return Ok(plain()) };
        let is_last = after.trim().is_empty();
        let mut line: Line = match parse_line(line) {
            Ok(line) => line,
            // Text may quote something like our line, but a newer writer's line is never taken for text.
            Err(error) if is_last || versions(line).is_ok_and(|(versions, _)| versions.oldest > FORMAT) => {
                return Err(error);
            }
            Err(_) => return Ok(plain()),
        };
        // People add text at the end of a config, below the line.
        let text = if is_last { Cow::Borrowed(before) } else { Cow::Owned(format!("{before}\n{after}")) };
        let text = Bytes::from(if line.esc { unescape(&text) } else { text.into_owned() });
        if let Some(outdated) = line.exact.take_if(|exact| exact.text != Digest::of(&text))
            && outdated.excerpt
        {
            return Err(damaged("the config holds only the start of SKILL.md, and was edited"));
        }
        line.removed &= text.trim_ascii().is_empty();
        Ok(Self { text, line })
    }

    /// The head for a SKILL.md. `store` is called if the exact bytes have to go into parts.
    pub(super) fn new(
        skill_md: &Bytes,
        most_bytes: usize,
        limits: &Limits,
        store: impl FnOnce() -> Blob,
    ) -> Self {
        let fits = |text: &str| {
            let text = escape(text);
            let encoded: usize = form_urlencoded::byte_serialize(text.as_bytes()).map(str::len).sum();
            text.len() <= most_bytes && encoded <= MOST_ENCODED_BYTES
        };
        if str::from_utf8(skill_md).is_ok_and(fits) {
            return Self { text: skill_md.clone(), line: Line::default() };
        }
        let mut text = encoding_rs::UTF_8.decode(skill_md).0.into_owned();
        let excerpt = !fits(&text);
        if excerpt {
            text.truncate(text.floor_char_boundary(EXCERPT_BYTES));
            text.push_str(EXCERPT_NOTE);
        }
        let start = URL_SAFE_NO_PAD.encode(listing_prefix(skill_md, limits).unwrap_or(skill_md));
        let exact = Exact { bytes: store(), start, text: Digest::of(text.as_bytes()), excerpt };
        Self { text: text.into(), line: Line { exact: Some(exact), ..Line::default() } }
    }

    /// What a listing parses, and the size of the whole SKILL.md.
    pub(super) fn start(&self) -> Result<(Bytes, u64)> {
        let Some(exact) = &self.line.exact else { return Ok((self.text.clone(), self.text.len() as u64)) };
        let start = URL_SAFE_NO_PAD.decode(&exact.start).map_err(|_| garbled_line())?;
        Ok((start.into(), exact.bytes.size))
    }

    /// The generations of parts that the head refers to.
    pub(super) fn generations(&self) -> impl Iterator<Item = &str> {
        let blobs = self.line.files.iter().chain(self.line.exact.as_ref().map(|exact| &exact.bytes));
        blobs.map(|blob| blob.generation.as_str())
    }

    /// The config's content.
    pub(super) fn render(&self) -> String {
        let text = String::from_utf8_lossy(&self.text);
        let escaped = escape(&text);
        let line = Line { esc: escaped != text, ..self.line.clone() };
        // Nacos refuses blank content.
        if line == Line::default() && split(&text).is_none() && !text.chars().all(is_blank) {
            return text.into_owned();
        }
        format!("{escaped}\n{}", render_line(&line))
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character.is_control()
}

/// The text before the last line of ours, that line, and the text after it.
pub(super) fn split(content: &str) -> Option<(&str, &str, &str)> {
    let (at, _) =
        content.rmatch_indices(OPENING).find(|(at, _)| *at == 0 || content[..*at].ends_with('\n'))?;
    let (line, after) = content[at..].split_once('\n').unwrap_or((&content[at..], ""));
    let before = &content[..at.saturating_sub(1)];
    // An editor that turns line ends into CRLF also turns the one that we added.
    let is_converted = before.ends_with("\r\n\r") && line.ends_with('\r');
    Some((&before[..before.len() - usize::from(is_converted)], line, after))
}

#[derive(Serialize)]
struct Versioned<T> {
    oldest: u32,
    #[serde(flatten)]
    fields: T,
}

/// Fields as one line of ASCII that Markdown hides, with the layout's versions.
pub(super) fn render_line(fields: &impl Serialize) -> String {
    let json = serde_json::to_string(&Versioned { oldest: OLDEST_READER, fields }).unwrap_or_default();
    let mut line = format!("{OPENING}{FORMAT} ");
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() && byte != b'>' => line.push(byte.into()),
            _ => drop(write!(line, "\\u{unit:04x}")),
        }
    }
    format!("{line} {CLOSING}")
}

/// The oldest formats whose code can read and write what a line belongs to.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versions {
    #[serde(skip)]
    format: u32,
    oldest: u32,
    #[serde(default)]
    oldest_writer: u32,
}

impl Versions {
    fn check(&self, oldest: u32, act: &str) -> Result<()> {
        if oldest <= FORMAT { Ok(()) } else { Err(newer_format(self.format.into(), FORMAT, act)) }
    }
}

/// A line's versions, and its JSON.
fn versions(line: &str) -> Result<(Versions, &str)> {
    let inside = line.trim().strip_prefix(OPENING).and_then(|rest| rest.strip_suffix(CLOSING));
    let (format, json) = inside.and_then(|inside| inside.split_once(' ')).ok_or_else(garbled_line)?;
    let format = format.parse().map_err(|_| garbled_line())?;
    let versions = serde_json::from_str(json).map_err(|_| garbled_line())?;
    Ok((Versions { format, ..versions }, json))
}

pub(super) fn parse_line<T: DeserializeOwned>(line: &str) -> Result<T> {
    let (versions, json) = versions(line)?;
    versions.check(versions.oldest, "read")?;
    serde_json::from_str(json).map_err(|_| garbled_line())
}

/// Refuses a config of a newer format that this code must not replace, delete or clean up after.
pub(super) fn check_writable(content: &str) -> Result<()> {
    match split(content).map(|(_, line, _)| versions(line)) {
        Some(Ok((versions, _))) => versions.check(versions.oldest.max(versions.oldest_writer), "write"),
        _ => Ok(()),
    }
}

fn garbled_line() -> Error {
    damaged("the config's `skill-files` line is garbled")
}

/// Nacos's own MySQL schema cannot hold characters above U+FFFF, nor Postgres a NUL.
fn needs_escape(character: char) -> bool {
    character > '\u{FFFF}' || character == '\0'
}

fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        if needs_escape(character) || text[at..].starts_with("&#x") {
            let _ = write!(escaped, "&#x{:X};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split("&#x");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece
            .split_once(';')
            .and_then(|(digits, rest)| Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest)));
        let _ = match decoded {
            Some((character, rest)) => write!(plain, "{character}{rest}"),
            None => write!(plain, "&#x{piece}"),
        };
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(text: &str) -> Head {
        Head { text: text.to_owned().into(), line: Line::default() }
    }

    #[test]
    fn any_text_comes_back_and_is_safe_to_store() {
        let ours = render_line(&Line { removed: true, ..Line::default() });
        let pieces = ["", " ", "\n", "\r", "\r\n", "a", "说", "🚀", "\0", "&#x", "41;", "&", OPENING, &ours];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
            let content = head(&text).render();
            assert!(!content.trim().is_empty() && !content.contains(needs_escape), "{content:?}");
            let parsed = Head::parse(&content).unwrap();
            assert_eq!((parsed.text, parsed.line.removed), (text.into(), false));
        }
    }

    #[test]
    fn the_line_survives_a_console() {
        let mut written = head("one\n");
        written.line.folder = Some("浇花 --> 🎏".to_owned());
        let content = written.render();
        assert!(content.is_ascii());
        for (edited, text) in [
            (format!("{content}\n \n"), "one\n"),
            (format!("{content}\n").replace('\n', "\r\n"), "one\r\n"),
            (format!("{content}\ntwo\n"), "one\n\ntwo\n"),
        ] {
            let parsed = Head::parse(&edited).unwrap();
            assert_eq!((parsed.text, &parsed.line.folder), (text.into(), &written.line.folder));
        }
    }

    #[test]
    fn a_newer_format_can_forbid_writing_alone() {
        let content = |json| format!("text\n{OPENING}7 {json} -->\nadded in the console");
        assert_eq!(check_writable(&content(r#"{"oldest":1}"#)), Ok(()));
        let readable = content(r#"{"oldest":1,"oldestWriter":2}"#);
        assert!(Head::parse(&readable).is_ok() && check_writable(&readable).is_err());
        let unreadable = content(r#"{"oldest":2}"#);
        assert!(Head::parse(&unreadable).is_err() && check_writable(&unreadable).is_err());
    }

    #[test]
    fn only_a_format_that_cannot_be_read_is_refused() {
        let parse = |json| Head::parse(&format!("text\n{OPENING}7 {json} -->"));
        assert_eq!(parse(r#"{"oldest":1,"novelty":[]}"#).unwrap().text, "text");
        let error = parse(r#"{"oldest":2,"files":[]}"#).unwrap_err();
        assert!(error.message().contains("format 7") && error.message().contains("upgrade"), "{error}");
    }
}
