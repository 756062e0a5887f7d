#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod acp;
mod acp_tool;
mod agent;
mod answer;
#[cfg(all(feature = "check", target_os = "linux"))]
mod check;
mod claude;
mod codex;
mod endpoint;
mod error;
mod launch;
mod mcp;
mod opencode;
mod profile;
#[cfg(all(feature = "run", target_os = "linux"))]
mod run;
#[cfg(all(feature = "check", target_os = "linux"))]
mod scripted;
mod version;

pub use acp::AcpLaunch;
pub use acp_tool::AcpTool;
pub use agent::{Agent, Key, Tools};
pub use answer::{Answer, OutputError, Usage};
#[cfg(all(feature = "check", target_os = "linux"))]
pub use check::{Attempt, CheckError, CheckReport, Effect, check};
pub use endpoint::Endpoint;
pub use error::ProfileError;
pub use launch::{ConfigFile, Launch, Site};
pub use mcp::McpServer;
pub use profile::Profile;
#[cfg(all(feature = "run", target_os = "linux"))]
pub use run::{Interpreter, Launcher, Program, ProgramError, RunError, Session};
#[cfg(all(feature = "check", target_os = "linux"))]
pub use scripted::{ModelRequest, Script, ScriptedModel};
pub use version::Unverified;
