//! Finds the front matter in the bytes of a SKILL.md, without decoding the body.

use std::{borrow::Cow, ops::Range};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::{Unloadable, entries, excerpt, indentation, invalid, is_dash, reader, trim};
use crate::{Error, Limit, Limits};

/// Room, beyond the limit on front matter, for its fences and for a comment above them.
const MARGIN: u64 = 4096;

const SAVE_AS_UTF8: &str = "save the file in the UTF-8 encoding";

/// The decoded text between the fences.
pub(super) struct Header<'a> {
    /// Its lines end in `\n` alone.
    pub(super) text: Cow<'a, str>,
    /// The file's line on which the text starts.
    pub(super) first_line: usize,
    /// Whether a Markdown code fence opens above it.
    pub(super) in_code_fence: bool,
    encoding: &'static Encoding,
    /// What follows the closing dashes, from the end of their line.
    body: &'a [u8],
}

impl<'a> Header<'a> {
    /// Decodes the rest of the file, and names the first line that could not be decoded.
    pub(super) fn body(&self) -> (Cow<'a, str>, Option<Error>) {
        let (text, undecodable) = decode(self.encoding, self.body, self.closing_line());
        (
            text,
            undecodable.map(|line| {
                invalid(line, format!("some bytes are not valid text, and read as U+FFFD; {SAVE_AS_UTF8}"))
            }),
        )
    }

    pub(super) fn closing_line(&self) -> usize {
        self.first_line + self.text.lines().count()
    }
}

/// The part of a SKILL.md that a listing needs, given its first bytes. `None` if more bytes could
/// change the outcome: read on, and at the end of the file use all of it.
pub fn listing_prefix<'a>(start: &'a [u8], limits: &Limits) -> Option<&'a [u8]> {
    let mut lines = Lines::new(start, limits);
    // Whatever the outcome, it depends on no more than the lines that were taken.
    let _ = find_opening(&mut lines).map(|opening| find_closing(&mut lines, &opening));
    start.get(..lines.needed)
}

pub(super) fn find_header<'a>(file: &'a [u8], limits: &Limits) -> Result<Header<'a>, Unloadable> {
    let mut lines = Lines::new(file, limits);
    let opening = find_opening(&mut lines).map_err(|error| Unloadable { error, name: None })?;
    let (start, first_line) = (lines.at, opening.line + 1);
    let closing = find_closing(&mut lines, &opening);
    let end = closing.as_ref().map_or(lines.at, |closing| closing.start);
    let (text, undecodable) = decode(lines.encoding, &file[start..end], first_line);

    let Some(closing) = closing else {
        let remedy = "end it with a line that holds only `---`";
        let error = match limits.check(Limit::FrontMatterBytes, lines.needed as u64) {
            Err(error) if lines.is_cut => {
                Error::new(error.kind(), format!("{error}; shorten it, or {remedy}")).at_line(opening.line)
            }
            _ => match (first_line..).zip(text.lines()).find(|(_, text)| is_altered_fence(text)) {
                Some((line, text)) => altered_fence(line, text),
                None => invalid(opening.line, format!("the front matter is never closed; {remedy}")),
            },
        };
        let first_paragraph = text.split("\n\n").next().unwrap_or_default();
        return Err(Unloadable { error, name: reader::claimed_name(first_paragraph) });
    };
    let refuse = |error| Unloadable { error, name: reader::claimed_name(&text) };
    limits
        .check(Limit::FrontMatterBytes, (end - start) as u64)
        .map_err(|error| refuse(error.at_line(opening.line)))?;
    if let Some(line) = undecodable {
        let encoding = lines.encoding.name();
        return Err(refuse(invalid(
            line,
            format!("the front matter is not valid {encoding}; {SAVE_AS_UTF8}"),
        )));
    }
    let (encoding, in_code_fence) = (lines.encoding, opening.in_code_fence);
    Ok(Header { text, first_line, in_code_fence, encoding, body: &file[closing.end..] })
}

/// Text with `\n` for every line end, and the number of its first line that was not decodable.
fn decode<'a>(
    encoding: &'static Encoding,
    bytes: &'a [u8],
    first_line: usize,
) -> (Cow<'a, str>, Option<usize>) {
    let (text, had_errors) = encoding.decode_without_bom_handling(bytes);
    let text = with_unix_line_ends(text);
    let is_garbled = |line: &str| line.contains(char::REPLACEMENT_CHARACTER);
    let undecodable = had_errors.then(|| first_line + text.lines().position(is_garbled).unwrap_or(0));
    (text, undecodable)
}

pub(super) fn with_unix_line_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text;
    }
    // A CRLF file that was converted once more has `\r\r\n`.
    Cow::Owned(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

struct Opening {
    line: usize,
    indentation: usize,
    in_code_fence: bool,
}

/// Passes over blank lines, HTML comments and the start of a code fence.
fn find_opening(lines: &mut Lines<'_>) -> Result<Opening, Error> {
    let (mut in_comment, mut in_code_fence) = (false, false);
    let mut line = 0;
    while let Some(range) = lines.next() {
        line += 1;
        let text = lines.text(range);
        let rest = after_comments(&text, &mut in_comment);
        if rest == "---" {
            return Ok(Opening { line, indentation: indentation(&text), in_code_fence });
        } else if !in_code_fence && is_code_fence(rest) {
            in_code_fence = true;
        } else if rest.contains('\0') {
            return Err(invalid(
                line,
                format!("the file holds NUL bytes, as UTF-16 or UTF-32 does; {SAVE_AS_UTF8}"),
            ));
        } else if rest.starts_with(r"{\rtf") {
            return Err(invalid(line, "the file is rich text (RTF); save it as plain text"));
        } else if is_altered_fence(rest) || rest.trim_start_matches('\\').starts_with("---") {
            return Err(altered_fence(line, rest));
        } else if !rest.is_empty() {
            return entries::check_line(line, rest).and(Err(no_front_matter(line)));
        }
    }
    Err(no_front_matter(1))
}

fn no_front_matter(line: usize) -> Error {
    let message = "there is no front matter; start the file with a line `---`, then `name:` and \
                   `description:`, then another `---`";
    invalid(line, message)
}

/// Word processors and macOS turn `---` into a long dash, and people miscount.
pub(super) fn is_altered_fence(line: &str) -> bool {
    let line = trim(line);
    line != "-" && line != "---" && !line.is_empty() && line.chars().all(is_dash)
}

pub(super) fn altered_fence(line: usize, text: &str) -> Error {
    let cause = if text.is_ascii() { "" } else { ", perhaps because an editor changed it" };
    let remedy = "type three hyphens on a line of their own";
    invalid(line, format!("`{}` is not the fence `---`{cause}; {remedy}", excerpt(trim(text))))
}

fn after_comments<'a>(mut line: &'a str, in_comment: &mut bool) -> &'a str {
    loop {
        line = trim(line);
        if !*in_comment && !line.starts_with("<!--") {
            return line;
        }
        let rest = line.split_once("-->").map(|(_, rest)| rest);
        *in_comment = rest.is_none();
        let Some(rest) = rest else { return "" };
        line = rest;
    }
}

pub(super) fn is_code_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// Dashes that are indented further than the opening ones belong to a value.
fn find_closing(lines: &mut Lines<'_>, opening: &Opening) -> Option<Range<usize>> {
    loop {
        let range = lines.next()?;
        // Most lines start with a key, and need not be decoded to be passed over.
        if lines.unit(range.start).is_some_and(|first| first.is_ascii_alphabetic()) {
            continue;
        }
        let text = lines.text(range.clone());
        if trim(&text) == "---" && indentation(&text) <= opening.indentation {
            return Some(range);
        }
    }
}

/// The place of each line among the bytes of a file, as far as front matter may reach.
struct Lines<'a> {
    bytes: &'a [u8],
    /// Whether the file goes on after `bytes`.
    is_cut: bool,
    encoding: &'static Encoding,
    at: usize,
    /// How many bytes decide the lines taken so far. More than there are if the last had no end.
    needed: usize,
}

impl<'a> Lines<'a> {
    fn new(file: &'a [u8], limits: &Limits) -> Self {
        let reach = usize::try_from(limits.front_matter_bytes.saturating_add(MARGIN)).unwrap_or(usize::MAX);
        let (encoding, at) = Encoding::for_bom(file).unwrap_or((UTF_8, 0));
        Self { bytes: &file[..file.len().min(reach)], is_cut: file.len() > reach, encoding, at, needed: 0 }
    }

    /// The bytes in one code unit.
    fn width(&self) -> usize {
        if self.encoding == UTF_8 { 1 } else { 2 }
    }

    /// The code unit at this offset, if it is ASCII or could be.
    fn unit(&self, at: usize) -> Option<u8> {
        match *self.bytes.get(at..at + self.width())? {
            [byte] => Some(byte),
            [byte, 0] if self.encoding == UTF_16LE => Some(byte),
            [0, byte] if self.encoding != UTF_16LE => Some(byte),
            _ => None,
        }
    }

    fn text(&self, line: Range<usize>) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(&self.bytes[line]).0
    }

    fn line_end(&self) -> Option<usize> {
        memchr::memchr2_iter(b'\n', b'\r', &self.bytes[self.at..])
            .map(|offset| self.at + offset - offset % self.width())
            .find(|&at| matches!(self.unit(at), Some(b'\n' | b'\r')))
    }
}

impl Iterator for Lines<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.at;
        let end = if let Some(end) = self.line_end() {
            let width = self.width();
            let is = |ahead: usize, unit| self.unit(end + ahead * width) == Some(unit);
            let units = match is(0, b'\r') {
                true if is(1, b'\n') => 2,
                true if is(1, b'\r') && is(2, b'\n') => 3,
                _ => 1,
            };
            (self.at, self.needed) = (end + units * width, end + width);
            end
        } else {
            self.needed = self.bytes.len() + 1;
            if self.is_cut || start == self.bytes.len() {
                return None;
            }
            self.at = self.bytes.len();
            self.at
        };
        Some(start..end)
    }
}
