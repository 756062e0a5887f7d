//! Finds tokens by their form.
//!
//! [`kinds`] is the data. [`search`] picks anchors, and [`examine`] reads a prefix at one of them
//! and hands the rest to the module for its shape.

mod body;
mod class;
mod examine;
mod jwt;
mod kinds;
mod named;
mod pem;
mod prefixes;
mod search;
mod source;
mod url;

use std::sync::Arc;

pub(crate) use search::{State, search};

use crate::finding::Label;
use kinds::KINDS;

/// The names of the built-in token kinds, as markers and findings show them.
///
/// ```
/// assert!(fumehood_redact::token_kinds().any(|name| name == "github-token"));
/// ```
pub fn token_kinds() -> impl Iterator<Item = &'static str> {
    KINDS.chunk_by(|a, b| a.name == b.name).map(|rows| rows[0].name)
}

pub(crate) fn labels() -> &'static [Arc<Label>] {
    &prefixes::PREFIXES.labels
}

/// How many of the first bytes of `value` it shares with every token of its kind.
pub(crate) fn public_prefix_len(value: &[u8]) -> usize {
    let prefixes = KINDS.iter().flat_map(|kind| kind.prefixes);
    prefixes.filter(|it| value.starts_with(it.as_bytes())).map(|it| it.len()).max().unwrap_or(0)
}
