//! Agents of one user exchange messages and claims, and no message can pose as authority.
#![forbid(unsafe_code)]

mod address;
mod claim;
mod cli;
mod client;
mod doctor;
mod error;
mod hook;
mod idle;
mod inbox;
mod install;
mod introduction;
mod lifetime;
mod mcp;
mod message;
mod process;
mod program;
mod projection;
mod receipt;
mod report;
mod resource;
mod screen;
mod send;
mod session;
mod status;
mod store;
mod update;
mod wake;
mod work;

fn main() -> std::process::ExitCode {
    cli::main()
}
