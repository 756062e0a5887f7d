//! Has rustdoc compile the Rust blocks of the pages that are no crate's README.
#![cfg(all(doctest, target_os = "linux"))]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/agents.md")]
mod agents {}

#[doc = include_str!("../docs/sessions.md")]
mod sessions {}

#[doc = include_str!("../docs/undo.md")]
mod undo {}
