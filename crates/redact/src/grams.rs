use secrecy::zeroize::Zeroizing;

/// A Bloom filter of short byte strings, packed into integers. It may wrongly say yes but never no.
pub(crate) struct Grams {
    words: Zeroizing<Vec<u64>>,
}

impl Grams {
    pub fn with_capacity(grams: usize) -> Self {
        // Up to two grams a word keeps the set in cache, and says yes wrongly once in 500 times or less.
        let words = (grams / 2).next_power_of_two().clamp(1 << 9, 1 << 18);
        Self { words: Zeroizing::new(vec![0; words]) }
    }

    pub fn insert(&mut self, gram: u32) {
        let (word, bits) = self.place(gram);
        for bit in bits {
            self.words[word] |= 1 << bit;
        }
    }

    #[inline(always)]
    pub fn may_hold(&self, gram: u32) -> bool {
        let (word, [first, second, third]) = self.place(gram);
        let word = self.words[word];
        word >> first & word >> second & 1 != 0 && word >> third & 1 != 0
    }

    /// A word, and three of its bits.
    #[inline(always)]
    fn place(&self, gram: u32) -> (usize, [u64; 3]) {
        let hash = u64::from(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let word = (hash >> 28) as usize & (self.words.len() - 1);
        (word, [hash >> 58, hash >> 52 & 63, hash >> 46 & 63])
    }
}

/// Eight bytes as one gram.
#[inline(always)]
pub(crate) fn fold(key: u64) -> u32 {
    (key.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}
