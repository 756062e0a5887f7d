#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bidi;
#[cfg(all(feature = "markdown", feature = "redact"))]
mod cleaner;
mod draft;
mod finding;
mod hidden;
#[cfg(feature = "markdown")]
mod markdown;
mod notify;
#[cfg(all(feature = "markdown", feature = "redact"))]
pub mod publish;
mod sanitized;
mod sanitizer;
mod text;
mod title;
mod trace;

pub use finding::{Action, Finding, Kind};
#[cfg(feature = "markdown")]
pub use markdown::{
    LinkRuleError, MAX_MARKDOWN_BYTES, SuggestionError, TooLarge, code_block, code_span, sanitize,
    suggestion,
};
pub use sanitized::{Sanitized, mode};
pub use sanitizer::{Sanitizer, plain, terminal, title};
