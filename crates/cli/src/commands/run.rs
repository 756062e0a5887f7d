//! `fumehood run`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use fumehood::{Hood, Intent, Policy};

use super::notices::When;
use super::options::Options;
use super::{control, session};
use crate::{advice, say};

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
    let policy = args.options.everyday_policy()?.keep_caches_by_default().explain_denials();
    let policy = with_input_file(policy);
    let (when, home) = (When::AtOnce, session::Home::Rescued);
    session::block_on(session::with_hood(&policy, when, home, async |hood, signals| {
        let _control = control::listen(hood, &policy, args.options.everyday_grants());
        if !policy.is_quiet() {
            say_what_is_hidden(hood);
        }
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

/// A build that reads its `.env` as empty may well succeed, with a wrong result.
fn say_what_is_hidden(hood: &Hood) {
    let here = std::env::current_dir().unwrap_or_default();
    let mut paths: Vec<_> =
        hood.hidden_by_preset().map(|path| path.strip_prefix(&here).unwrap_or(path)).collect();
    if paths.is_empty() {
        return;
    }
    paths.sort_by_key(|path| path.iter().count());
    say(format!(
        "hidden, to keep keys out: {}; --read PATH shows one, and --env or --secret passes a value",
        advice::first_paths(&paths)
    ));
}
