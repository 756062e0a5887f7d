#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
// Where no hood can start, nothing reads most of a policy.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod builder;
mod child;
mod command;
mod error;
mod events;
mod explain;
mod files;
mod hood;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod subscription;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use builder::HoodBuilder;
pub use child::{Child, ChildOutput};
pub use command::Command;
pub use error::Error;
pub use events::{Event, Events};
pub use files::{FileError, Files, Listed};
pub use fumehood_sandbox::{Backend, Intent, Outcome, Output, SpawnError, Stdio};
pub use hood::{Fetched, Hood};
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "linux")]
pub use linux::{CacheStore, EndingSignals, KeptCaches, UserDirectories};
pub use policy::{Bytes, Policy, PolicyError, Preset, Published, Time, Upstream, dotenv};
pub use subscription::Subscription;
#[cfg(not(target_os = "linux"))]
use unsupported as os;
