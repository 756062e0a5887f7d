//! The `fumehood` command.
#![forbid(unsafe_code)]

mod advice;
mod commands;
mod filter;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use clap::error::ContextKind::{InvalidArg, InvalidSubcommand, InvalidValue};

/// The exit status for a failure of fumehood itself, as `env` and `timeout` use it.
const OWN_FAILURE: u8 = 125;

/// Sandbox what an AI agent runs; frame what it reads; redact and sanitize what it writes.
#[derive(Parser)]
#[command(name = "fumehood", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => cli.command.run(),
        Err(help) if !help.use_stderr() => {
            let _ = help.print();
            Ok(ExitCode::SUCCESS)
        }
        // Clap's own status, 2, could be the command's, or mean "incomplete" from `osv`.
        Err(mistake) => {
            let _ = write!(io::stderr(), "{}", describe(&mistake));
            return ExitCode::from(OWN_FAILURE);
        }
    };
    result.unwrap_or_else(|error| {
        say(advice::describe(&error));
        ExitCode::from(OWN_FAILURE)
    })
}

/// Clap quotes an argument as it is, and one that a glob gave could forge a line of ours.
fn describe(mistake: &clap::Error) -> String {
    let text = fumehood::sanitize::terminal(&mistake.to_string()).into_string();
    let quoted = [InvalidArg, InvalidValue, InvalidSubcommand].map(|kind| mistake.get(kind));
    if quoted.iter().flatten().any(|argument| argument.to_string().contains('\n')) {
        return text.trim_end().replace('\n', "\\n") + "\n";
    }
    text
}

/// Prints a message of fumehood's own. It may quote a path or a host that someone else chose.
fn say(message: impl std::fmt::Display) {
    // The terminal may be raw, while a command has it.
    let end = if io::stderr().is_terminal() { "\r\n" } else { "\n" };
    let line = format!("fumehood: {}{end}", fumehood::sanitize::terminal(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}
