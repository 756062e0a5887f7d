//! The sets of characters that tokens are made of.

/// A set of bytes: one bit in a table that all the sets share.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Class(u8);

pub(super) const UPPER: Class = Class(0);
pub(super) const ALNUM: Class = Class(1);
pub(super) const WORD: Class = Class(2);
pub(super) const URL64: Class = Class(3);
pub(super) const DOTTED: Class = Class(4);
pub(super) const PATH: Class = Class(5);
pub(super) const BASE64: Class = Class(6);
/// All of the above, and the tilde.
pub(super) const ANY: Class = Class(7);
/// For tokens that have base64's padding in the middle.
pub(super) const PADDED: Class = Class(8);

/// What each set, in the order above, holds besides capitals and digits. All but the first also
/// hold the small letters.
const PUNCTUATION: [&[u8]; 9] = [b"", b"", b"_", b"_-", b"_-.", b"/", b"+/", b"_-.+/~", b"_-+/="];

const TABLE: [u16; 256] = {
    let mut table = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = if byte.is_ascii_lowercase() { !1 } else { !0 };
        }
        byte += 1;
    }
    let mut class = 0;
    while class < PUNCTUATION.len() {
        let mut rest = PUNCTUATION[class];
        while let [byte, others @ ..] = rest {
            table[*byte as usize] |= 1 << class;
            rest = others;
        }
        class += 1;
    }
    table
};

impl Class {
    #[inline(always)]
    pub fn has(self, byte: u8) -> bool {
        TABLE[usize::from(byte)] >> self.0 & 1 != 0
    }

    /// How many of the last bytes of `before` are in the set, up to `limit`.
    pub fn run_ending(self, before: &[u8], limit: usize) -> usize {
        before.iter().rev().take(limit).take_while(|&&byte| self.has(byte)).count()
    }
}

/// Which ASCII bytes have been seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen([u64; 2]);

impl Seen {
    const LETTERS: u64 = (1 << 26) - 1;

    #[inline(always)]
    pub fn add(&mut self, byte: u8) {
        self.0[usize::from(byte >> 6 & 1)] |= 1 << (byte & 63);
    }

    /// Unlike a run of zeros in base64, or DNA.
    pub fn is_varied(self) -> bool {
        self.0[0].count_ones() + self.0[1].count_ones() >= 7
    }

    /// Unlike a hash or a constant's name.
    pub fn has_both_cases(self) -> bool {
        self.0[1] >> 1 & Self::LETTERS != 0 && self.0[1] >> 33 & Self::LETTERS != 0
    }

    /// Unlike a name or a path.
    pub fn looks_like_base64(self) -> bool {
        self.has_both_cases() && self.0[0] >> b'0' & 0x3ff != 0
    }
}
