//! Agents of one user exchange messages and claims, and no message can pose as authority.
#![forbid(unsafe_code)]

mod address;
mod claim;
mod cli;
mod doctor;
mod error;
mod hook;
mod inbox;
mod install;
mod mcp;
mod message;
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
