//! `fumehood run`, and the steps of it that `fumehood agent` shares.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use fumehood::egress::proxy::Limits;
use fumehood::{Backend, Command, Event, Hood, HoodBuilder, Outcome, Policy, SpawnError};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::options::Options;
use crate::say;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// A command that tries host after host must not fill the screen.
const MAX_NETWORK_LINES: usize = 100;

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
    let policy = args.options.policy()?;
    let builder = builder(&policy)?;
    let runtime = runtime()?;
    let status = runtime.block_on(async {
        let hood = start(builder, &policy).await?;
        let mut command = hood.command(&args.command[0]);
        command.args(&args.command[1..]);
        foreground(hood, &mut command, &policy).await
    });
    // A lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    status
}

/// One thread is enough for the proxy, and starts much faster than several.
pub(super) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Takes the policy's secrets from the caller's variables, and prints events as they happen.
pub(super) fn builder(policy: &Policy) -> Result<HoodBuilder> {
    let delegated =
        policy.needs_own_cgroup().then(fumehood::sandbox::delegate_own_cgroup).flatten();
    let mut builder = Hood::builder(delegated.into_iter().fold(policy.clone(), Policy::cgroup));
    for name in policy.secret_names() {
        // This could be a key typed in place of its name, which must not be shown.
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            bail!(
                "a secret is named by its variable, as in API_KEY@api.example.com, and never by its value"
            );
        }
        match env::var(name) {
            // Only a temporary AWS key has one.
            Ok(value) if name == "AWS_SESSION_TOKEN" && value.is_empty() => {}
            Err(env::VarError::NotPresent) if name == "AWS_SESSION_TOKEN" => {}
            Ok(value) => builder = builder.secret(name, value),
            Err(env::VarError::NotPresent) => {
                bail!("the secret {name} has no value; export that variable first")
            }
            Err(env::VarError::NotUnicode(_)) => {
                bail!("the value of the secret {name} is not UTF-8")
            }
        }
    }
    let (quiet, said) = (policy.is_quiet(), Mutex::new(HashSet::new()));
    Ok(builder.network_limits(network_limits()).on_event(move |event| {
        let mut said = said.lock().unwrap_or_else(PoisonError::into_inner);
        let is_urgent = matches!(
            event,
            Event::NotMoved { .. }
                | Event::AuditFailed(_)
                | Event::Sandbox(fumehood::sandbox::Event::Lost(_))
        );
        let has_room = said.len() < MAX_NETWORK_LINES || !matches!(event, Event::Network(_));
        if !event.is_routine()
            && (is_urgent || !quiet)
            && has_room
            && said.insert(event.to_string())
        {
            say(event);
            if said.len() == MAX_NETWORK_LINES {
                say("further network denials are not shown; --audit records them all");
            }
        }
    }))
}

/// Starts the hood within the runtime, and says what it does not enforce.
pub(super) async fn start(builder: HoodBuilder, policy: &Policy) -> Result<Hood> {
    let hood = builder.start().await?;
    // Only now, so that commands keep the limit that the user has.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    if policy.requested_backend() == Backend::Auto && !policy.is_quiet() {
        say(match hood.enforcement().backend {
            "native" => "using the native backend",
            _ => {
                "using the landlock backend, since this host blocks namespaces; `fumehood doctor` has the fix"
            }
        });
    }
    let gaps = hood.enforcement().gaps.iter().filter(|gap| !gap.routine && !policy.is_quiet());
    gaps.for_each(|gap| say(&gap.detail));
    Ok(hood)
}

/// Runs the command on the user's terminal and ends the hood. The process should then exit.
pub(super) async fn foreground(
    hood: Hood,
    command: &mut Command,
    policy: &Policy,
) -> Result<ExitCode> {
    let outcome = command.foreground().await;
    let was_cut_short = matches!(outcome, Ok(Outcome::TimedOut | Outcome::Signalled(_)));
    // It is begun even then, so that a peer that has not had everything is reset.
    let is_whole = tokio::select! {
        biased;
        is_whole = hood.finish() => is_whole,
        () = async {}, if was_cut_short => false,
        () = interrupted() => false,
    };
    if !is_whole && !was_cut_short && !policy.is_quiet() {
        say("a connection was reset: its other end had not read all that the command sent");
    }
    let redactor = hood.redactor();
    Ok(ExitCode::from(match outcome {
        Ok(outcome) => {
            if outcome == Outcome::TimedOut && !policy.is_quiet() {
                say("the command timed out; --timeout gives it longer");
            }
            outcome.shell_status()
        }
        Err(error @ SpawnError::NotFound { .. }) => {
            let fix = "if it is installed elsewhere, add its folder with --read";
            say(redactor.redact(&format!("{error}; {fix}")));
            NOT_FOUND
        }
        Err(error @ SpawnError::NotExecutable { .. }) => {
            say(redactor.redact(&error.to_string()));
            NOT_EXECUTABLE
        }
        Err(error) => return Err(error.into()),
    }))
}

/// The command's signal handlers stay installed, so Ctrl-C would otherwise do nothing after its end.
async fn interrupted() {
    let caught = async |kind| signal(kind).ok()?.recv().await;
    tokio::select! {
        Some(()) = caught(SignalKind::interrupt()) => {}
        Some(()) = caught(SignalKind::terminate()) => {}
        else => std::future::pending().await,
    }
}

/// As many connections as the descriptor limit will have room for, once it is raised.
fn network_limits() -> Limits {
    let mut limits = Limits::default();
    let descriptors = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    limits.connections =
        limits.connections.max((descriptors.saturating_sub(256) / 2).min(4096) as usize);
    limits
}
