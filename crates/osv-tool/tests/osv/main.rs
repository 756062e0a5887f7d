//! The crate's behaviour, seen from outside. Every server here is a mock on loopback.

mod api;
mod boundaries;
mod database;
mod findings;
mod go;
mod lockfiles;
mod mcp;
#[cfg(target_os = "linux")]
mod memory;
mod mock;
mod ranges;
mod records;
mod scope;
