#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attribution;
mod boundary;
mod budget;
mod datamark;
mod framer;
mod parse;
mod projection;
mod special_tokens;
mod untrusted;

pub use attribution::Attribution;
pub use boundary::KeyError;
pub use budget::{Budget, BudgetError};
pub use framer::{Frame, Framer};
pub use parse::{ParseError, ParsedFrame, parse};
pub use projection::{Item, Priority, Projection};
pub use untrusted::Untrusted;
