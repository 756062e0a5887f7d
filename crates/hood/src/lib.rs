#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(target_os = "linux")]
mod error;
#[cfg(target_os = "linux")]
mod hood;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod policy;
#[cfg(target_os = "linux")]
mod preset;

pub use fumehood_sandbox::Backend;
pub use policy::{Bytes, Policy, PolicyError, Preset, Time, Upstream};
#[cfg(target_os = "linux")]
pub use {
    error::Error,
    fumehood_sandbox::{Intent, Outcome, Output, SpawnError, Stdio},
    hood::{
        Child, ChildOutput, Command, EndingSignals, Event, Events, Fetched, FileError, Files, Hood,
        HoodBuilder, Listed,
    },
};
