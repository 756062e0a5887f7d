//! The built program, driven as agents and their clients drive it, in a temporary home.
#![cfg(target_os = "linux")]

mod claims;
mod clients;
mod codex;
mod framing;
mod hooks;
mod identity;
mod install;
mod lifetime;
mod mcp;
mod messages;
mod store;
mod stored;
mod update;
mod wake;
mod world;
