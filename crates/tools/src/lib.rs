#![cfg_attr(target_os = "linux", doc = include_str!("../README.md"))]
#![cfg_attr(not(target_os = "linux"), doc = "A model's tools. They need Linux.")]
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

pub mod mcp;
pub mod serve;
mod tools;
mod wire;

pub use tools::{Definition, Reply, StartError, Tools};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here is held across a step that could leave its data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
