#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg(target_os = "linux")]
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::exhaustive_structs,
    clippy::exhaustive_enums
)]

pub mod caller;
pub mod git;
pub mod git_settings;
pub mod globs;
mod names;
mod repositories;
pub mod search;
pub mod stage;
pub mod survey;
pub mod sweep;
pub mod toolchains;
