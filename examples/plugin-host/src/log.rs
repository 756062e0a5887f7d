//! The operator's log, on standard error. Any of it may quote a plugin.

use std::fmt::Display;
use std::io::{self, Write};

use fumehood::sanitize;

pub fn error(error: &anyhow::Error) {
    note(format_args!("{error:#}"));
}

pub fn note(text: impl Display) {
    line(&format!("plugin-host: {}", sanitize::terminal(&text.to_string())));
}

/// For text that is already safe to show. A closed log must not stop the host.
pub fn line(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
