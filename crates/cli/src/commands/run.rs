//! `fumehood run`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use fumehood::{Intent, Policy};

use super::options::Options;
use super::session;

/// Run a command in the sandbox
///
/// It has no network until --allow names a host. It exits with the command's status, or 128+N for signal N, 124 for a timeout, 125 for a failure of
/// fumehood itself, 126 if the command cannot be executed and 127 if it was not found.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let policy = with_input_file(args.options.policy()?);
    session::block_on(session::with_hood(&policy, async |hood, signals| {
        let mut command = hood.command(&args.command[0]);
        command.args(&args.command[1..]);
        session::foreground(hood, &mut command, signals, &policy).await
    }))
    .map(|outcome| outcome.shell_status().into())
}

/// The command inherits the file that is this process's input. On a backend that gives no right to it,
/// it is granted, so that `/dev/stdin` can be opened.
fn with_input_file(policy: Policy) -> Policy {
    if !policy.capabilities().reopens_streams
        && let Ok(input) = std::fs::canonicalize("/dev/stdin")
        && input.is_file()
        && policy
            .explain(Intent::Read, &input)
            .is_ok_and(|verdict| !verdict.allowed && !verdict.guarded)
    {
        return policy.read(input);
    }
    policy
}
