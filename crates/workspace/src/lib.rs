#![cfg_attr(target_os = "linux", doc = include_str!("../README.md"))]
#![cfg_attr(not(target_os = "linux"), doc = "This crate is empty except on Linux.")]
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

pub mod classify;
mod closes;
mod disk;
mod first_few;
pub mod git;
pub mod globs;
pub mod guard;
mod history;
mod holes;
mod ignore;
mod nofollow;
mod overlay;
pub mod quarantine;
pub mod settings;
pub mod stage;
pub mod survey;
pub mod undo;

pub use self::first_few::first_few;
pub use self::holes::copy_with_holes;
