#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

use std::process::ExitCode;

#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod confine;
#[cfg(target_os = "linux")]
mod grant;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod log;
#[cfg(target_os = "linux")]
mod routes;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod store;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    cli::run().inspect_err(log::error).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("plugin-host: the plugins' sandboxes need Linux");
    ExitCode::FAILURE
}
