//! The built program, driven as agents and their clients drive it, in a temporary home.
#![cfg(target_os = "linux")]

mod claims;
mod claude;
mod framing;
mod hooks;
mod identity;
mod install;
mod mcp;
mod messages;
mod store;
mod update;
mod wake;
mod world;
