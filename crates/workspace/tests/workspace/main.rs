//! The classifier's table, and the survey of real repositories.
#![cfg(target_os = "linux")]

mod classify;
mod survey;
