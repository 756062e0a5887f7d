#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

use std::process::ExitCode;

#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod digest;
#[cfg(target_os = "linux")]
mod github;
#[cfg(target_os = "linux")]
mod local;
#[cfg(target_os = "linux")]
mod models;
#[cfg(target_os = "linux")]
mod review;
#[cfg(target_os = "linux")]
mod secrets;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod store;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log_line(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    log_line("the agent's sandbox needs Linux");
    ExitCode::FAILURE
}

/// Writes to standard error. A closed one does not stop a server.
fn log_line(message: impl std::fmt::Display) {
    use std::io::Write;
    let message = message.to_string();
    #[cfg(target_os = "linux")]
    let message = secrets::mask(&message);
    let line = format!("review-bot: {}\n", fumehood::sanitize::terminal(&message));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
