//! Text as people write it after a key, where YAML would refuse it or cut it short.

use super::{is_blank, lines, trim, trim_start};

const DOUBLE_QUOTES: [char; 4] = ['"', '“', '”', '„'];

/// What starts a comment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comments {
    /// A `#` after a blank, as in YAML.
    Yaml,
    /// A `#` between blanks, so that `#tags` stay.
    Spaced,
    None,
}

/// The value as written: lines folded, less comments and one pair of quotes around the whole.
pub(super) fn read(value: &str, comments: Comments) -> String {
    let text = fold(value, comments);
    if !text.starts_with(|first| closing_quote(first).is_some()) {
        return text;
    }
    // What looked like a comment may lie inside the quotes.
    let uncut = fold(value, Comments::None);
    unquote(&uncut).or_else(|| unquote(&text)).unwrap_or(&text).to_owned()
}

/// Joins lines with a space. As in YAML, an empty line stands for a line break.
pub(super) fn fold(value: &str, comments: Comments) -> String {
    let mut text = String::new();
    let mut breaks = 0;
    for (index, line) in lines(value).enumerate() {
        if index > 0 && line.starts_with('#') {
            continue;
        }
        let words = without_comment(line, comments);
        if words.is_empty() {
            breaks += usize::from(trim(line).is_empty());
            continue;
        }
        if !text.is_empty() {
            text.extend(std::iter::repeat_n(if breaks == 0 { ' ' } else { '\n' }, breaks.max(1)));
        }
        text.push_str(words);
        breaks = 0;
    }
    text
}

pub(super) fn without_comment(line: &str, comments: Comments) -> &str {
    let starts_comment = |&at: &usize| {
        let is_spaced = || line[at..].trim_start_matches('#').chars().next().is_none_or(is_blank);
        line[..at].chars().next_back().is_none_or(is_blank)
            && (comments == Comments::Yaml || (comments == Comments::Spaced && is_spaced()))
    };
    trim(&line[..memchr::memchr_iter(b'#', line.as_bytes()).find(starts_comment).unwrap_or(line.len())])
}

pub(super) fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' | '”' => Some('”'),
        '‘' => Some('’'),
        '„' => Some('“'),
        _ => None,
    }
}

/// What lies within a pair of quotes around the whole text. `"a" or "b"` has no such pair.
pub(super) fn unquote(text: &str) -> Option<&str> {
    let opening = text.chars().next()?;
    let closing = closing_quote(opening)?;
    // An editor may curl one of the two marks, or curl it the wrong way.
    let mismatched = text.strip_prefix(DOUBLE_QUOTES).and_then(|rest| rest.strip_suffix(DOUBLE_QUOTES));
    if let Some(inner) = mismatched.filter(|inner| !inner.contains(DOUBLE_QUOTES)) {
        return Some(trim(inner));
    }
    let inner = text.strip_prefix(opening)?.strip_suffix(closing)?;
    // For each inner quote mark, whether it opens a quotation. Apostrophes do neither.
    let mut opens = inner.match_indices([opening, closing]).filter_map(|(at, mark)| {
        let (before, after) = (&inner[..at], &inner[at + mark.len()..]);
        if opening != closing && closing != '’' {
            return Some(mark.starts_with(opening));
        }
        let in_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        (!in_word)
            .then(|| before.chars().next_back().is_none_or(|it| is_blank(it) || "([/,、，".contains(it)))
    });
    let is_two_quotations = opens.next() == Some(false) && opens.next_back() == Some(true);
    (!is_two_quotations).then(|| trim(inner))
}

/// The value from its first character that is neither blank nor part of a comment.
pub(super) fn start(mut value: &str) -> &str {
    loop {
        value = trim_start(value);
        match value.starts_with('#').then(|| value.split_once('\n')).flatten() {
            Some((line, rest)) if without_comment(line, Comments::Spaced).is_empty() => value = rest,
            _ => return value,
        }
    }
}

/// The lines below a block scalar's `|` or `>`, if the value is one.
pub(super) fn block_scalar_lines(start: &str) -> Option<&str> {
    let rest = start.strip_prefix(['|', '>'])?;
    let (options, lines) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
    let options = without_comment(options, Comments::Yaml);
    (options.len() <= 2 && options.chars().all(|it| matches!(it, '+' | '-' | '1'..='9'))).then_some(lines)
}
