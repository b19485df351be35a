//! Puts a skill's text between our tags, so that it can neither close nor forge them.

use unicode_normalization::UnicodeNormalization;

/// The tags that give our blocks their structure. `name`, `description` and `note` mean something only
/// right inside one of these.
const OUR_TAGS: [&str; 7] =
    ["available_skills", "skill", "skill_content", "skill_file", "skill_files", "skill_folder", "skill_note"];

/// What stands for a character in XML text, unless it can stand for itself.
fn replacement(character: char) -> Option<&'static str> {
    match character {
        '&' => Some("&amp;"),
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '\r' => Some("&#13;"),
        _ if is_unprintable(character) => Some("\u{fffd}"),
        _ => None,
    }
}

/// Whether XML forbids the character, even as a reference, or a terminal would act on it.
fn is_unprintable(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// The characters that may need replacing, with their places. Plain text is passed over in blocks.
fn suspects(text: &str) -> impl Iterator<Item = (usize, char)> {
    // Each character that is ever replaced starts with one of these bytes.
    let is_suspect = |byte: &u8| {
        ((*byte < b' ') & (*byte != b'\n'))
            | b"&<>\x7f\xc2\xef".iter().fold(false, |is, it| is | (it == byte))
    };
    // Without an early exit, the compiler checks the whole block at once.
    let is_plain = move |block: &[u8; 16]| !block.iter().fold(false, |any, byte| any | is_suspect(byte));
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        while bytes[at..].first_chunk().is_some_and(is_plain) {
            at += 16;
        }
        if bytes.len() - at < 16 && bytes.last_chunk().is_some_and(is_plain) {
            return None;
        }
        let found = at + bytes[at..].iter().position(is_suspect)?;
        at = found + 1;
        Some((found, text[found..].chars().next()?))
    })
}

/// Appends `text`. `replace` is given a character and the text after it.
fn push_replacing(out: &mut String, text: &str, replace: impl Fn(char, &str) -> Option<&'static str>) {
    let mut copied = 0;
    for (at, character) in suspects(text) {
        let end = at + character.len_utf8();
        if let Some(replacement) = replace(character, &text[end..]) {
            out.extend([&text[copied..at], replacement]);
            copied = end;
        }
    }
    out.push_str(&text[copied..]);
}

/// Appends `text` as the content of an XML element.
pub(crate) fn push_escaped(out: &mut String, text: &str) {
    push_replacing(out, text, |character, _| replacement(character));
}

/// How many characters [`push_escaped`] appends.
pub(crate) fn escaped_length(text: &str) -> usize {
    let replacements = suspects(text).filter_map(|(_, character)| replacement(character));
    text.chars().count() + replacements.map(|it| it.chars().count() - 1).sum::<usize>()
}

/// `text` as the value of an attribute in double quotes.
pub(crate) fn attribute(text: &str) -> String {
    let mut escaped = String::new();
    push_escaped(&mut escaped, text);
    escaped.replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;")
}

/// The name or path that a model meant, if it copied one from our markup without decoding it.
pub(crate) fn unescape(text: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#9;", "\t"), ("&amp;", "&")];
    entities.iter().fold(text.to_owned(), |text, (entity, character)| text.replace(entity, character))
}

/// Appends instructions or a file as whole lines. Code must stay usable, so `&`, `<` and `>` are
/// kept, but for a `<` that would open or close one of our tags.
pub(crate) fn push_verbatim(out: &mut String, text: &str) {
    push_replacing(out, text, |character, rest| match character {
        '<' | '＜' | '﹤' => names_our_tag(rest).then_some("&lt;"),
        '\r' => (!rest.starts_with('\n')).then_some("\n"),
        _ => is_unprintable(character).then_some("\u{fffd}"),
    });
    if !out.ends_with('\n') {
        out.push('\n');
    }
}

/// A model is no XML parser, so this sees through letter case, blanks, wide letters and invisible characters.
fn names_our_tag(after_bracket: &str) -> bool {
    let name: String = (after_bracket.chars().filter(|it| !is_invisible(*it)).nfkc())
        .skip_while(|it| it.is_whitespace() || matches!(it, '/' | '\\'))
        .take_while(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-'))
        .take(32)
        .collect();
    OUR_TAGS.iter().any(|tag| name.eq_ignore_ascii_case(tag))
}

fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

/// A file as text, unless it is binary or in another encoding than UTF-8 or UTF-16.
pub(crate) fn as_text(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed && !text.contains('\0')).then(|| text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_is_missed_wherever_it_lies_in_a_block() {
        let characters = ('\0'..='\u{100}').chain(['釉', '，', '\u{fffe}', '\u{ffff}', '🏺']);
        for (character, before) in characters.flat_map(|it| (0..35).map(move |before| (it, before))) {
            for after in [0, 1, 15, 16, 17] {
                let around = |middle: &str| ["x".repeat(before), "y".repeat(after)].join(middle).repeat(2);
                let own = character.to_string();
                let (text, expected) = (around(&own), around(replacement(character).unwrap_or(&own)));
                let mut escaped = String::new();
                push_escaped(&mut escaped, &text);
                assert_eq!((escaped_length(&text), escaped), (expected.chars().count(), expected));
            }
        }
    }
}
