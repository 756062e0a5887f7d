#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod draft;
mod finding;
mod hidden;
mod notify;
mod sanitized;
mod sanitizer;
mod text;
mod title;

pub use finding::{Action, Finding, Kind};
pub use sanitized::{Sanitized, mode};
pub use sanitizer::{Sanitizer, plain, terminal, title};
