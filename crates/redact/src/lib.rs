#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod adapters; // the stream behind other crates' traits
mod context; // finds credentials by the name or the place that marks them
mod error;
mod finding;
mod grams;
mod lanes; // byte classes, 64 bytes at a time
mod marker;
mod pattern; // finds the caller's patterns
mod placeholder;
mod randomness;
mod read; // reads through escapes, colour codes and line wraps
mod redactor;
mod rules;
mod scan; // runs the four finders and masks the union of what they find
mod secret;
mod stream;
mod tokens; // finds tokens by their form
mod values; // finds known values

#[cfg(feature = "tracing")]
pub use adapters::LogWriter;
pub use adapters::Writer;
#[cfg(feature = "tokio")]
pub use adapters::{AsyncReader, AsyncWriter};
pub use error::Error;
pub use finding::{Encoding, Finding, Kind};
pub use marker::{contains_marker, marker_names};
pub use pattern::Pattern;
pub use redactor::Redactor;
pub use secrecy::{SecretSlice, SecretString};
pub use secret::Secret;
pub use stream::Stream;
pub use tokens::token_kinds;
