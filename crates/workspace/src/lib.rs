#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg(target_os = "linux")]
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::exhaustive_structs,
    clippy::exhaustive_enums
)]

mod classify;
pub mod git;
pub mod globs;
pub mod quarantine;
pub mod settings;
pub mod stage;
pub mod survey;
