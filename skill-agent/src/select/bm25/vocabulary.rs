//! Numbers the terms of one segment.

use foldhash::HashMap;

use super::terms::{Term, Token, pieces, tokenize};

/// The number of no term. It stands for a stop word, and for the prefix of a token that has none.
pub(super) const NOTHING: u32 = 0;

/// A token's word and its prefix.
type Numbered = [u32; 2];
/// A piece of at most 16 bytes. That is quicker to hash and compare than text, and as exact, since
/// no piece holds a zero byte.
type Short = (u64, u64);

/// Most pieces of text recur, so each short one is normalised and stemmed only once.
#[derive(Default)]
pub(super) struct Vocabulary {
    numbers: HashMap<Term, u32>,
    /// Nearly all pieces are one token or none, and reading these takes no branch on which.
    simple: HashMap<Short, Numbered>,
    compound: HashMap<Short, Box<[Numbered]>>,
    tokens: Vec<Numbered>,
}

impl Vocabulary {
    /// One more than the highest number.
    pub(super) fn len(&self) -> usize {
        self.numbers.len() + 1
    }

    pub(super) fn number(&mut self, term: Term) -> u32 {
        number(&mut self.numbers, term)
    }

    pub(super) fn read(&mut self, text: &str, mut emit: impl FnMut(Numbered)) {
        for piece in pieces(text) {
            let short = shorten(&text.as_bytes()[piece.start..], piece.len());
            match short.and_then(|short| self.simple.get(&short)) {
                Some(token) => emit(*token),
                None => self.learn(&text[piece], short).iter().copied().for_each(&mut emit),
            }
        }
    }

    #[cold]
    fn learn(&mut self, piece: &str, short: Option<Short>) -> &[Numbered] {
        if let Some(short) = short.filter(|short| self.compound.contains_key(short)) {
            return &self.compound[&short];
        }
        self.tokens.clear();
        tokenize(piece, &mut |Token { word, prefix }| {
            let mut number = |term| number(&mut self.numbers, term);
            self.tokens.push([number(word), prefix.map_or(NOTHING, number)]);
        });
        match (short, &self.tokens[..]) {
            (None, _) => {}
            (Some(short), []) => _ = self.simple.insert(short, [NOTHING; 2]),
            (Some(short), &[token]) => _ = self.simple.insert(short, token),
            (Some(short), tokens) => _ = self.compound.insert(short, tokens.into()),
        }
        &self.tokens
    }

    pub(super) fn into_numbers(self) -> HashMap<Term, u32> {
        self.numbers
    }
}

fn number(numbers: &mut HashMap<Term, u32>, term: Term) -> u32 {
    let next = numbers.len() as u32 + 1;
    *numbers.entry(term).or_insert(next)
}

/// The first `length` bytes, if they are few.
#[inline]
fn shorten(bytes: &[u8], length: usize) -> Option<Short> {
    static MASKS: [u128; 17] = {
        let (mut masks, mut length) = ([0; 17], 1);
        while length <= 16 {
            masks[length] = u128::MAX >> (8 * (16 - length));
            length += 1;
        }
        masks
    };
    let window = bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes));
    let short = u128::from_le_bytes(window) & MASKS.get(length)?;
    Some((short as u64, (short >> 64) as u64))
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}
