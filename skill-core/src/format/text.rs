//! Blanks, dashes and lines, as people type them.

/// White space, and the invisible marks that come along with pasted text.
pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

pub(super) fn trim(text: &str) -> &str {
    let text = trim_start(text);
    if text.as_bytes().last().is_some_and(u8::is_ascii_graphic) {
        text
    } else {
        text.trim_end_matches(is_blank)
    }
}

pub(super) fn trim_start(text: &str) -> &str {
    let text = text.trim_ascii_start();
    if text.as_bytes().first().is_some_and(u8::is_ascii_graphic) {
        text
    } else {
        text.trim_start_matches(is_blank)
    }
}

/// `text.split('\n')`, which takes several times as long on a line as long as a description.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
        rest = text.get(end + 1..);
        Some(&text[..end])
    })
}

/// How many visible blanks a line starts with.
pub(super) fn indentation(line: &str) -> usize {
    line.chars().take_while(|&character| is_blank(character)).filter(|blank| blank.is_whitespace()).count()
}

/// Someone's text for a message: short, and without control characters.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == LONGEST => return shown + "…",
            _ if is_control(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Characters that break a line, drive a terminal or reorder the text around them.
pub(super) fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The hyphen, and what editors turn it into.
pub(super) fn is_dash(character: char) -> bool {
    matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '－')
}
