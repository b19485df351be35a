//! Splits a header into its top-level entries, so that each is read, and can fail, on its own.

use std::borrow::Cow;

use super::{excerpt, fence, indentation, invalid, is_blank, keys::Known, lines, prose, trim, trim_start};
use crate::{Error, Result};

const COLONS: [char; 2] = [':', '：'];

/// A key with everything up to the next key.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<'a> {
    /// Without its quotes. `None` for text above the first key.
    pub(super) key: Option<&'a str>,
    pub(super) known: Option<Known>,
    /// From just after the colon, without the last line end.
    pub(super) value: &'a str,
    /// The key and the value as written.
    pub(super) text: &'a str,
    pub(super) line: usize,
}

/// Removes the indentation that all lines share.
pub(super) fn dedent(header: &str) -> Cow<'_, str> {
    let depths = || lines(header).filter(|line| has_content(line)).map(indentation);
    if depths().next().is_none_or(|depth| depth == 0) {
        return Cow::Borrowed(header);
    }
    let shared = depths().min().unwrap_or(0);
    let lines =
        header.lines().flat_map(|line| line.chars().skip(shared.min(indentation(line))).chain(['\n']));
    Cow::Owned(lines.collect())
}

pub(super) fn split(header: &str, first_line: usize) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    let (mut at, mut entry_start, mut value_start) = (0, 0, 0);
    let mut in_brackets = false;
    for (line, text) in (first_line..).zip(lines(header.strip_suffix('\n').unwrap_or(header))) {
        let end = at + text.len();
        // The first key has nothing above it that it could be indented under.
        let is_first = entries.is_empty() && has_content(text);
        in_brackets &= text.starts_with(['"', ' ']);
        let pair = split_key(if is_first { trim_start(text) } else { text }).filter(|_| !in_brackets);
        if is_first || pair.is_some() {
            let (key, value) = pair.map_or((None, text), |(key, value)| (Some(key), value));
            (entry_start, value_start) = (at, end - value.len());
            let known = key.and_then(Known::of);
            // JSON whose lines lost their indentation.
            in_brackets = matches!(trim(value), "{" | "[")
                && !known.is_some_and(Known::takes_text)
                && header[end..].starts_with("\n\"");
            entries.push(Entry { key, known, value, text, line });
        } else if let Some(entry) = entries.last_mut() {
            (entry.text, entry.value) = (&header[entry_start..end], &header[value_start..end]);
        }
        at = end + 1;
    }
    entries
}

/// The key and what follows its colon, if the line starts an entry.
pub(super) fn split_key(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(|it: char| is_blank(it) && !it.is_whitespace());
    if line.starts_with(|it| is_blank(it) || "#-?:,[]{}&*!|>%@`".contains(it)) {
        return None;
    }
    if let Some(closing) = line.chars().next().and_then(prose::closing_quote) {
        let mut inner = line.chars();
        inner.next();
        let (key, rest) = inner.as_str().split_once(closing)?;
        let value = trim_start(rest).strip_prefix(COLONS)?;
        return (closing != '"' || !key.contains('\\')).then_some((key, value));
    }
    let (key, value) = line.split_once(COLONS).map(|(key, value)| (trim(key), value))?;
    if Known::of(key).is_some() {
        return Some((key, value));
    }
    let ends_key = |&(at, _): &(usize, &str)| line[at + 1..].chars().next().is_none_or(is_blank);
    if let Some((at, _)) = line.match_indices(':').find(ends_key) {
        return (!line[..at].contains(" #")).then(|| (trim(&line[..at]), &line[at + 1..]));
    }
    // With no blank after the colon, only a single word is taken for a key, and no address.
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|it| it.is_alphanumeric() || matches!(it, '-' | '_'));
    (is_word && !value.starts_with(['/', '\\'])).then_some((key, value))
}

pub(super) fn has_content(line: &str) -> bool {
    trim_start(line).chars().next().is_some_and(|first| first != '#')
}

/// Refuses the traces of a merge, and those of a terminal or an editor that would disguise a key.
pub(super) fn check_line(line: usize, text: &str) -> Result<()> {
    if ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].into_iter().any(|marker| text.starts_with(marker)) {
        return Err(invalid(
            line,
            "the front matter holds a merge conflict; keep one side and delete the markers",
        ));
    }
    let mut key = text.bytes().take_while(|&byte| byte != b':');
    if !text.starts_with([' ', '\t', '#']) && key.any(|byte| byte.is_ascii_control() && byte != b'\t') {
        let message = format!("`{}` holds a control character or colour code; remove it", excerpt(text));
        return Err(invalid(line, message));
    }
    key_after_soft_break(text).map_or(Ok(()), |known| {
        let key = known.as_str();
        Err(invalid(
            line,
            format!("`{key}` follows a Unicode line separator; type a plain line break before it"),
        ))
    })
}

/// Some editors insert such a break for Shift+Enter. It ends a line for YAML 1.1, but not for 1.2.
fn key_after_soft_break(line: &str) -> Option<Known> {
    // Their last bytes in UTF-8.
    memchr::memchr3(0x85, 0xa8, 0xa9, line.as_bytes())?;
    let mut later = line.split(['\u{85}', '\u{2028}', '\u{2029}']).skip(1);
    later.find_map(|text| restriction_in(text).or_else(|| Known::of(split_key(text)?.0)))
}

pub(super) fn stray(line: usize, text: &str) -> Error {
    if fence::is_altered_fence(text) {
        return fence::altered_fence(line, text);
    }
    let message = format!(
        "`{}` is not `key: value`; indent it if it continues a value, or close the front matter above it \
         with `---`",
        excerpt(trim(text))
    );
    invalid(line, message)
}

pub(super) fn misplaced(line: usize, known: Known) -> Error {
    let key = known.as_str();
    invalid(line, format!("`{key}` would be lost here; start a line with `{key}:`, not indented"))
}

/// The restricting key that a line was meant to set, as `allowed-tools = Read` was.
pub(super) fn restriction_in(line: &str) -> Option<Known> {
    let line = line.trim_start_matches(|it: char| !it.is_alphanumeric() && it != '#');
    let continues_word = |it: char| it.is_alphanumeric() || matches!(it, '-' | '_' | '.');
    Known::RESTRICTING
        .into_iter()
        .find(|known| known.strip_from(line).is_some_and(|it| !it.starts_with(continues_word)))
}

impl Entry<'_> {
    /// Refuses an entry that is not YAML and has swallowed something else: a key that matters, or the
    /// body of a file whose closing fence is missing.
    pub(super) fn check_later_lines(&self) -> Result<()> {
        let mut lines = (self.line..).zip(lines(self.value));
        let may_be_list = lines.next().is_some_and(|(_, first)| !has_content(first));
        let may_wrap = matches!(
            self.known,
            None | Some(Known::Description | Known::Compatibility | Known::License | Known::Metadata)
        );
        let mut after_gap = false;
        for (line, text) in lines {
            if !has_content(text) {
                after_gap = true;
                continue;
            }
            let is_indented = text.starts_with(is_blank);
            let lost = match split_key(trim_start(text)).and_then(|(key, _)| Known::of(key)) {
                Some(known) if known.restricts() || !may_wrap => Some(known),
                _ => restriction_in(text).filter(|_| !is_indented),
            };
            if let Some(known) = lost {
                return Err(misplaced(line, known));
            }
            let is_structure = text.starts_with([']', '}']) || (may_be_list && text.starts_with("- "));
            let is_rule = ["--", "—", "...", "```"].into_iter().any(|start| text.starts_with(start))
                || fence::is_altered_fence(text);
            if !is_indented && !is_structure && (after_gap || is_rule || !may_wrap) {
                return Err(stray(line, text));
            }
            after_gap = false;
        }
        Ok(())
    }
}
