#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod acp;
mod agent;
mod answer;
mod claude;
mod codex;
mod endpoint;
mod error;
mod launch;
mod mcp;
mod opencode;
mod profile;
mod version;

pub use acp::AcpLaunch;
pub use agent::{Agent, Key, Tools};
pub use answer::{Answer, OutputError, Usage};
pub use endpoint::Endpoint;
pub use error::ProfileError;
pub use launch::{ConfigFile, Launch, Site};
pub use mcp::McpServer;
pub use profile::Profile;
pub use version::Unverified;
