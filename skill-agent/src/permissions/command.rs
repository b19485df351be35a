//! Matches a shell command against a pattern such as `git status:*`.

use super::{matches_wildcards, path::has_parent_segment};

/// Outside quotes these chain, redirect, substitute, escape or comment, in one shell or another.
const SYNTAX: &str = ";&|<>()`$\\!#{}";
/// Stands for a space inside a word, so that `"git status"` is not taken for two.
const QUOTED_SPACE: char = '\0';

/// Only a POSIX shell is trusted to take quoted syntax as text.
pub(super) fn matches(pattern: &str, command: &str, is_posix: bool) -> bool {
    if pattern.is_empty() {
        return false;
    }
    let pattern =
        pattern.strip_suffix(":*").map_or_else(|| pattern.to_owned(), |prefix| format!("{prefix} *"));
    let command = command.trim_matches([' ', '\t', '\n']);
    if pattern == command && !pattern.contains('*') {
        return true;
    }
    if !is_posix && command.contains(|it| SYNTAX.contains(it) || it == '%') {
        return false;
    }
    let (Some(pattern), Some(command)) = (words(&pattern), words(command)) else { return false };
    // `git=1 rm` runs rm.
    if command.first().is_none_or(|program| program.contains('=') && pattern.first() != Some(program)) {
        return false;
    }
    // In `python scripts/*` the wildcard is meant to stay in that folder. `.?` can expand to `..`.
    let confines_path = pattern.iter().any(|word| word.contains('/') && word.contains('*'));
    if confines_path && command.iter().any(|word| has_parent_segment(word) || word.contains(['*', '?', '[']))
    {
        return false;
    }
    let (pattern, command) = (pattern.join(" "), command.join(" "));
    let bare = pattern.strip_suffix(" *").filter(|bare| !bare.contains('*'));
    bare == Some(&command) || matches_wildcards(&pattern, &command)
}

/// The words of one simple command, without their quotes. `None` if it may be anything more.
fn words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = command.chars().peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, ' ' | '\t') => words.extend(word.take()),
            (_, '\u{2028}' | '\u{2029}') => return None,
            _ if character.is_control() => return None,
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, _) if SYNTAX.contains(character) || character.is_whitespace() => return None,
            (Some(open), _) if open == character => quote = None,
            (Some('"'), '$' | '`') => return None,
            // Shells differ on whether this ends the quotes.
            (Some(_), '\\') if matches!(characters.peek(), Some('\'' | '"' | '\\')) => return None,
            (Some(_), ' ') => word.get_or_insert_default().push(QUOTED_SPACE),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
