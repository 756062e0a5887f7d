use secrecy::zeroize::Zeroizing;

/// A set of short byte strings, packed into integers, that may wrongly say yes but never no.
pub(super) struct Grams {
    words: Zeroizing<Vec<u64>>,
}

impl Grams {
    pub fn with_capacity(grams: usize) -> Self {
        // Four words for each gram say yes wrongly once in 256 times or less.
        let words = (4 * grams).next_power_of_two().clamp(1 << 9, 1 << 18);
        Self { words: Zeroizing::new(vec![0; words]) }
    }

    pub fn insert(&mut self, gram: u32) {
        let (word, bit) = self.place(gram);
        self.words[word] |= 1 << bit;
    }

    #[inline(always)]
    pub fn may_hold(&self, gram: u32) -> bool {
        let (word, bit) = self.place(gram);
        self.words[word] >> bit & 1 != 0
    }

    #[inline(always)]
    fn place(&self, gram: u32) -> (usize, u64) {
        let hash = u64::from(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash >> 6) as usize & (self.words.len() - 1), hash & 63)
    }
}

/// Eight bytes as one gram.
#[inline(always)]
pub(super) fn fold(key: u64) -> u32 {
    (key.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}
