//! Turns text into terms.

use std::{
    borrow::Cow,
    hash::{BuildHasher, Hash},
    ops::Range,
    sync::LazyLock,
};

use foldhash::{HashSet, quality::RandomState};
use frostem::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Words that share this many first letters are likely kin, though their stems differ: `analysis`, `analyze`.
const PREFIX_LETTERS: usize = 5;
/// Anything longer is a hash or encoded data.
const LONGEST_WORD: usize = 64;

/// English function words, and what is left of contractions.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about above after again against all am an and any are as at be because been before being below between \
     both but by can could d did do does doing don down during each few for from further had has have having \
     he her here hers herself him himself his how i if in into is it its itself just ll m may me might more \
     most must my myself no nor not of off on once only or other our ours ourselves out over own re s same \
     shall she should so some such t than that the their theirs them themselves then there these they this \
     those through to too under until up ve very was we were what when where which while who whom why will \
     with would you your yours yourself yourselves"
        .split(' ')
        .collect()
});

/// A term is kept as its hash. The seed is random, so nobody can write two that collide.
pub(super) type Term = u64;

fn term(text: impl Hash) -> Term {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(text)
}

/// One word, or one character or pair of a script without spaces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Token {
    pub(super) word: Term,
    pub(super) prefix: Option<Term>,
}

/// Splits at ASCII blanks and punctuation, which is quick. [`tokenize`] does the rest.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Word lengths defeat branch prediction, so the edges of 64 bytes are found at once, as bits.
    let (mut blocks, mut end_of_block, mut was_inside, mut edges) = (text.as_bytes().chunks(64), 0, 0, 0_u64);
    let mut next_edge = move || {
        while edges == 0 {
            let inside = bytes_in_pieces(blocks.next()?);
            edges = inside ^ (inside << 1 | was_inside);
            (was_inside, end_of_block) = (inside >> 63, end_of_block + 64);
        }
        let edge = end_of_block - 64 + edges.trailing_zeros() as usize;
        edges &= edges - 1;
        Some(edge)
    };
    std::iter::from_fn(move || Some(next_edge()?..next_edge().unwrap_or(text.len())))
}

/// A bit for each of at most 64 bytes.
fn bytes_in_pieces(block: &[u8]) -> u64 {
    let mut bytes = [0_u8; 64];
    match block.first_chunk() {
        Some(whole) => bytes = *whole,
        None => bytes[..block.len()].copy_from_slice(block),
    }
    // With no branch and no table, the compiler tests many bytes at once.
    for byte in &mut bytes {
        let is_alphanumeric = ((*byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10);
        *byte = u8::from(is_alphanumeric | (*byte == b'+') | (*byte == b'#') | !byte.is_ascii());
    }
    // The product has the lowest bits of eight bytes in its highest byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    bytes.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

/// The tokens of one of the [`pieces`].
pub(super) fn tokenize(piece: &str, emit: &mut impl FnMut(Token)) {
    let normal: Cow<str> = if piece.is_ascii() { piece.into() } else { piece.nfkc().collect() };
    let mut rest = &*normal;
    while let Some((start, first)) = rest.char_indices().find(|(_, it)| it.is_alphanumeric()) {
        rest = &rest[start..];
        let continues =
            |it: char| (it.is_alphanumeric() || is_accent(it)) && is_unspaced(it) == is_unspaced(first);
        let run = &rest[..rest.find(|it| !continues(it)).unwrap_or(rest.len())];
        rest = &rest[run.len()..];
        if is_unspaced(first) {
            characters_and_pairs(run, emit);
        } else if let Some(sign) =
            ["++", "#"].into_iter().find(|sign| run.len() == 1 && rest.starts_with(sign))
        {
            // C, C++ and C# are three languages.
            emit(Token { word: term((first.to_ascii_lowercase(), sign)), prefix: None });
        } else if run.len() <= LONGEST_WORD {
            word(run, emit);
            camel_case_parts(run, emit);
        }
    }
}

fn word(word: &str, emit: &mut impl FnMut(Token)) {
    let lower: Cow<str> =
        if word.bytes().all(|it| it.is_ascii_lowercase()) { word.into() } else { word.to_lowercase().into() };
    if !STOP_WORDS.contains(&*lower) {
        let stem = Stemmer::new(Algorithm::English).stem(&lower);
        let prefix = &stem[..stem.char_indices().nth(PREFIX_LETTERS).map_or(stem.len(), |(at, _)| at)];
        emit(Token { word: term(&*stem), prefix: Some(term((prefix, "*"))) });
    }
}

fn camel_case_parts(run: &str, emit: &mut impl FnMut(Token)) {
    let bytes = run.as_bytes();
    let mut start = 0;
    for at in
        (1..bytes.len()).filter(|&at| bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase())
    {
        word(&run[start..at], emit);
        start = at;
    }
    if start > 0 {
        word(&run[start..], emit);
    }
}

fn characters_and_pairs(run: &str, emit: &mut impl FnMut(Token)) {
    let mut previous = None;
    for character in run.chars() {
        emit(Token { word: term(character), prefix: None });
        if let Some(previous) = previous.replace(character) {
            emit(Token { word: term((previous, character)), prefix: None });
        }
    }
}

fn is_accent(character: char) -> bool {
    !character.is_ascii() && is_combining_mark(character)
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer, and Korean, which joins particles to its words.
fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{3007}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<Term> {
        let mut words = Vec::new();
        pieces(text).for_each(|piece| tokenize(&text[piece], &mut |token| words.push(token.word)));
        words
    }

    #[test]
    fn spellings_of_one_word_are_one_term() {
        assert_eq!(words("Merging the ＰＤＦs"), words("merge pdfs"));
        assert_eq!(words("CAFE\u{301}"), words("caf\u{e9}"));
        assert_eq!(words("snake_case, kebab-case"), words("snake case kebab case"));
        assert_eq!(words("WebScraper"), words("webscraper web scraper"));
        assert!(words("## ⚠\u{fe0f} it's — the").is_empty());
    }

    #[test]
    fn pieces_cross_the_edges_of_blocks() {
        for (blanks, letters) in (0..70).flat_map(|blanks| [1, 2, 64, 128].map(|letters| (blanks, letters))) {
            let text =
                format!("{}{}", " ".repeat(blanks), "x".repeat(letters)).repeat(2) + &".".repeat(blanks % 2);
            let found = pieces(&text).map(|piece| &text[piece]);
            assert!(found.eq(text.split([' ', '.']).filter(|it| !it.is_empty())), "{text:?}");
        }
    }

    #[test]
    fn languages_with_signs_stay_apart() {
        let terms = words("C C++ c#");
        assert!(terms.len() == 3 && terms[0] != terms[1] && terms[1] != terms[2] && terms[0] != terms[2]);
        assert_eq!(words("用C++写"), words("用 c++ 写"));
    }

    #[test]
    fn chinese_gives_characters_and_pairs() {
        assert_eq!(words("会议，纪要").len(), 6);
        assert_eq!(words("导出PDF文件"), words("导出 pdf 文件"));
        assert_ne!(words("事实"), words("实事"));
    }
}
