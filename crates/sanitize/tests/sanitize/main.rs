//! The sanitizer as its users call it.

mod faults;
mod generated;
mod renderers;
mod text_modes;
