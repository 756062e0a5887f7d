//! The sanitizer as its users call it.

mod directions;
mod faults;
mod formatting;
mod generated;
#[cfg(target_os = "linux")]
mod memory;
mod renderers;
mod text_modes;
