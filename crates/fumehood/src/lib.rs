#![cfg_attr(feature = "hood", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "hood"), doc = "The parts of fumehood, each under its feature's name.")]
#![forbid(unsafe_code)]

#[cfg(feature = "agents")]
pub use fumehood_agents as agents;
#[cfg(feature = "contain")]
pub use fumehood_contain as contain;
#[cfg(feature = "egress")]
pub use fumehood_egress as egress;
#[cfg(feature = "gate")]
pub use fumehood_gate as gate;
#[cfg(feature = "osv")]
pub use fumehood_osv_tool as osv;
#[cfg(feature = "redact")]
pub use fumehood_redact as redact;
#[cfg(feature = "sandbox")]
pub use fumehood_sandbox as sandbox;
#[cfg(feature = "sanitize")]
pub use fumehood_sanitize as sanitize;
#[cfg(feature = "frame")]
pub use fumehood_untrusted_frame as frame;

#[cfg(all(feature = "redact", feature = "markdown"))]
pub mod publish;

#[cfg(feature = "hood")]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod policy;
#[cfg(feature = "hood")]
pub use fumehood_sandbox::Backend;
#[cfg(feature = "hood")]
pub use policy::{Bytes, Policy, PolicyError, Preset, Time, Upstream};

#[cfg(all(feature = "agent", target_os = "linux"))]
pub mod agent;
#[cfg(all(feature = "hood", target_os = "linux"))]
pub mod checkout;
#[cfg(all(feature = "hood", target_os = "linux"))]
mod error;
#[cfg(all(feature = "hood", target_os = "linux"))]
mod git;
#[cfg(all(feature = "hood", target_os = "linux"))]
mod hood;
#[cfg(all(feature = "hood", target_os = "linux"))]
mod preset;
#[cfg(all(feature = "hood", target_os = "linux"))]
pub mod stage;
#[cfg(all(feature = "hood", target_os = "linux"))]
mod sweep;

#[cfg(all(feature = "hood", target_os = "linux"))]
pub use {
    error::Error,
    fumehood_sandbox::{Intent, Outcome, Output, SpawnError, Stdio},
    hood::{
        Child, ChildOutput, Command, Event, Events, Fetched, FileError, Files, Hood, HoodBuilder,
        Listed,
    },
};
