//! Output kept under a cap.

use std::collections::VecDeque;
use std::fmt;

use crate::outcome::Outcome;

/// How a command ended and what it printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub outcome: Outcome,
    /// Its standard output, and its standard error too if they were merged.
    pub stdout: Captured,
    /// Its standard error.
    pub stderr: Captured,
}

impl Output {
    /// Puts the parts together.
    pub fn new(outcome: Outcome, stdout: Captured, stderr: Captured) -> Self {
        Self { outcome, stdout, stderr }
    }
}

/// The start and the end of a stream: a build's first error and its summary both survive.
///
/// ```
/// let mut captured = fumehood_sandbox::Captured::with_cap(4);
/// captured.push(b"abcdefgh");
/// assert_eq!(captured.to_string(), "ab\n[4 bytes omitted]\ngh");
/// assert_eq!(captured.omitted(), 4);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Captured {
    cap: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Captured {
    /// The cap on each stream unless a command sets its own: 1 MiB.
    pub const DEFAULT_CAP: usize = 1 << 20;

    /// Keeps at most `cap` bytes, half from each end.
    pub fn with_cap(cap: usize) -> Self {
        Self { cap, head: Vec::new(), tail: VecDeque::new(), omitted: 0 }
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let tail_cap = self.cap / 2;
        let head_room = self.cap - tail_cap - self.head.len();
        let (head, rest) = bytes.split_at(head_room.min(bytes.len()));
        self.head.extend_from_slice(head);
        let excess = (self.tail.len() + rest.len()).saturating_sub(tail_cap);
        let from_tail = excess.min(self.tail.len());
        self.tail.drain(..from_tail);
        self.tail.extend(&rest[excess - from_tail..]);
        self.omitted += excess as u64;
    }

    /// How many bytes were left out of the middle.
    pub fn omitted(&self) -> u64 {
        self.omitted
    }

    /// Whether the stream was empty.
    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.omitted == 0
    }

    /// The bytes, with a line that says how many were omitted, if any were, where they stood.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = self.head.clone();
        if self.omitted > 0 {
            bytes.extend(format!("\n[{} bytes omitted]\n", self.omitted).bytes());
        }
        bytes.extend(&self.tail);
        bytes
    }
}

impl fmt::Display for Captured {
    /// [`Self::to_vec`], with U+FFFD for what is not UTF-8.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.to_vec()))
    }
}

impl fmt::Debug for Captured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), formatter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Captured;

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn capture_does_not_depend_on_chunking(bytes: Vec<u8>, cap in 0_usize..120, chunk in 1_usize..50) {
            let (mut whole, mut pieces) = (Captured::with_cap(cap), Captured::with_cap(cap));
            whole.push(&bytes);
            bytes.chunks(chunk).for_each(|piece| pieces.push(piece));
            prop_assert_eq!(whole.omitted() as usize, bytes.len().saturating_sub(cap));
            prop_assert!(whole.to_vec().ends_with(&bytes[bytes.len().saturating_sub(cap / 2)..]));
            prop_assert_eq!(whole, pieces);
        }
    }
}
