use secrecy::zeroize::Zeroizing;

/// A set of short byte strings, packed into integers, that may wrongly say yes but never no.
pub(super) struct Grams {
    words: Zeroizing<Vec<u64>>,
}

impl Grams {
    pub fn with_capacity(grams: usize) -> Self {
        // A word for each gram says yes wrongly about once in a thousand times.
        let words = grams.next_power_of_two().clamp(1 << 8, 1 << 18);
        Self { words: Zeroizing::new(vec![0; words]) }
    }

    pub fn insert(&mut self, gram: u64) {
        let (word, bits) = self.place(gram);
        self.words[word] |= bits;
    }

    #[inline(always)]
    pub fn may_hold(&self, gram: u64) -> bool {
        let (word, bits) = self.place(gram);
        self.words[word] & bits == bits
    }

    #[inline(always)]
    fn place(&self, gram: u64) -> (usize, u64) {
        let hash = (gram ^ gram >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash >> 34) as usize & (self.words.len() - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }
}
