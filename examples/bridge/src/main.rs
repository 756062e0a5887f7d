#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

use std::process::ExitCode;

#[cfg(target_os = "linux")]
mod agent;
#[cfg(target_os = "linux")]
mod app;
#[cfg(target_os = "linux")]
mod audit;
#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod control;
#[cfg(target_os = "linux")]
mod desktop;
#[cfg(target_os = "linux")]
mod routes;
#[cfg(target_os = "linux")]
mod session;
#[cfg(target_os = "linux")]
mod state;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bridge: {}", fumehood::sanitize::terminal(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("bridge: the agent's sandbox needs Linux");
    ExitCode::FAILURE
}
