//! The tools, called as a model would call them.
#![cfg(target_os = "linux")]

mod files;
mod patches;
mod project;
mod shell;
mod web;
