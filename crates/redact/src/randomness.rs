//! Tells generated text from words and identifiers.
//!
//! Entropy cannot: `someVeryLongIdentifier` has as much as a key of its length. What differs is
//! which characters stand next to each other, so each adjacent pair is scored. Random letters and
//! digits gain about one point a character, and identifiers lose about half a point.

/// For each letter, those that commonly follow it in English words and in identifiers. These 280
/// pairs make up 96% of the pairs in the vocabulary of Python's standard library.
#[rustfmt::skip]
const COMMON_FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvwxy", "aceijlorsuy", "acehiklmorstu", "adeilorstu", "abcdefgiklmnopqrstvwxy",
    "aefilorstu", "aehilnorsu", "aeiort", "abcdefglmnoprstvxz", "e", "eils", "adefilopstuy",
    "abdeimopsu", "acdefgiklnopstuv", "abcdfgiklmnoprstuvw", "adeiloprstuy", "u",
    "acdefgiklmnoprstuvy", "aceghiklmopstuy", "acdefhilmoprstuwy", "abcefgilmnprst", "aei",
    "aehinors", "ceipt", "enpst", "e",
];

/// The same, with one bit for each follower.
const FOLLOWER_BITS: [u32; 26] = {
    let mut table = [0; 26];
    let mut letter = 0;
    while letter < 26 {
        let mut followers = COMMON_FOLLOWERS[letter].as_bytes();
        while let [follower, rest @ ..] = followers {
            table[letter] |= 1 << (*follower - b'a');
            followers = rest;
        }
        letter += 1;
    }
    table
};

/// How random a text looks. Feed it a byte at a time, or use [`Score::of`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub len: usize,
    total: i32,
    /// The highest score of any stretch, so that words around a random part do not hide it.
    best_stretch: i32,
    current_stretch: i32,
    capitals: usize,
    has_small_letter: bool,
    has_separator: bool,
    previous: u8,
}

impl Score {
    pub fn of(text: &[u8]) -> Self {
        let mut score = Self::default();
        text.iter().for_each(|&byte| score.add(byte));
        score
    }

    pub fn add(&mut self, byte: u8) {
        let points = points(self.previous, byte);
        self.total += points;
        self.current_stretch = (self.current_stretch + points).max(0);
        self.best_stretch = self.best_stretch.max(self.current_stretch);
        self.capitals += usize::from(byte.is_ascii_uppercase());
        self.has_small_letter |= byte.is_ascii_lowercase();
        self.has_separator |= matches!(byte, b'_' | b'-');
        self.previous = byte;
        self.len += 1;
    }

    /// More likely generated than chosen. Enough where a name says that it is a credential.
    pub fn is_likely_random(self) -> bool {
        self.len >= 8 && self.total >= 4 || self.best_stretch >= 12
    }

    /// Unlike even an identifier that is full of abbreviations.
    pub fn is_surely_random(self) -> bool {
        self.len >= 12 && self.total >= 9 || self.best_stretch >= 16
    }

    /// So like words that no generator is to be expected to produce it.
    pub fn is_surely_words(self) -> bool {
        let is_constant = !self.has_small_letter && self.has_separator;
        let has_case_of_words = self.capitals * 4 <= self.len || is_constant;
        has_case_of_words && self.best_stretch < 8 && self.total * 4 <= -(self.len as i32)
    }
}

fn points(first: u8, second: u8) -> i32 {
    match (first, second) {
        (b'a'..=b'z', b'A'..=b'Z') => 1,
        (b'a'..=b'z' | b'A'..=b'Z', b'a'..=b'z' | b'A'..=b'Z') => {
            let followers = FOLLOWER_BITS[usize::from(first.to_ascii_lowercase() - b'a')];
            if followers >> (second.to_ascii_lowercase() - b'a') & 1 != 0 { -1 } else { 2 }
        }
        (b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z') => 2,
        (b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9') => 1,
        (b'!' | b'@' | b'#' | b'$' | b'^' | b'*', _) => 2,
        _ => 0,
    }
}
