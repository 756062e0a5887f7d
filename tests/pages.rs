//! Has rustdoc compile the Rust blocks of the pages that are no crate's README.
#![cfg(all(doctest, target_os = "linux"))]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/agents.md")]
mod agents {}
