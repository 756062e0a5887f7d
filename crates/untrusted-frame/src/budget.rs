//! How much room there is in a prompt.

use std::fmt;

/// A limit on framed text, markers and notices included.
pub struct Budget<'a> {
    limit: usize,
    count: Option<Counter<'a>>,
}

type Counter<'a> = Box<dyn Fn(&str) -> usize + Send + Sync + 'a>;

/// A budget that has no room even for a frame with no body.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a budget of {limit} cannot hold the frame's markers, attribution and notice; raise it to {needed} or more"
)]
#[non_exhaustive]
pub struct BudgetError {
    /// The budget that was given.
    pub limit: usize,
    /// The least that would do.
    pub needed: usize,
}

impl<'a> Budget<'a> {
    /// At most `limit` bytes of UTF-8.
    pub fn bytes(limit: usize) -> Self {
        Self { limit, count: None }
    }

    /// At most `limit` by the caller's `count`, which need not add up across pieces: the whole result is counted too.
    pub fn tokens(limit: usize, count: impl Fn(&str) -> usize + Send + Sync + 'a) -> Self {
        Self { limit, count: Some(Box::new(count)) }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn cost(&self, text: &str) -> usize {
        self.count.as_ref().map_or(text.len(), |count| count(text))
    }

    /// The longest body that might fit, which saves framing one that cannot.
    pub(crate) fn max_body_bytes(&self) -> usize {
        if self.count.is_some() { usize::MAX } else { self.limit }
    }
}

impl fmt::Debug for Budget<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Budget({} {})",
            self.limit,
            if self.count.is_some() { "tokens" } else { "bytes" }
        )
    }
}
