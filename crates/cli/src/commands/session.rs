//! The life of a hood, for every verb that starts one. However the work ends, by an error or a signal
//! too, the hood is ended in the same way.

use std::env;
use std::sync::Arc;

use anyhow::{Result, bail};
use fumehood::egress::proxy::Limits;
use fumehood::{
    Backend, Command, EndingSignals, Hood, HoodBuilder, Outcome, Policy, SpawnError, sandbox,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::notices::{Notices, When};
use super::{not_found, rescue, undo};
use crate::{advice, say};

const NOT_EXECUTABLE: Outcome = Outcome::Exited(126);
const NOT_FOUND: Outcome = Outcome::Exited(127);

/// One thread is enough for the proxy.
pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// What becomes of the files that are left in the private home, or moved to a temporary directory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    Rescued,
    /// For an agent that has no tool to write with. Only its own records are there.
    Dropped,
}

/// Starts a hood, does `work` in it, and ends it. `work` must wait only through the signals that it is given.
pub(super) async fn with_hood(
    policy: &Policy,
    when: When,
    home: Home,
    work: impl AsyncFnOnce(&Hood, &mut EndingSignals) -> Result<Outcome>,
) -> Result<Outcome> {
    let notices = Arc::new(Notices::new(policy, when));
    let hood = start(policy, Arc::clone(&notices)).await?;
    // Until now no command has run, so a signal could simply kill this process.
    let mut signals = EndingSignals::catch_for(&hood)?;
    let outcome = work(&hood, &mut signals).await;
    notices.release();
    let rescued = if home == Home::Rescued { rescue::all(&hood) } else { Ok(()) };

    if matches!(outcome, Ok(Outcome::TimedOut | Outcome::Signalled(_))) {
        // It is begun but not waited for, so that a peer that has not had everything is reset.
        tokio::select! {
            biased;
            _ = hood.finish() => {}
            () = std::future::ready(()) => {}
        }
    } else if signals.race(hood.finish()).await != Ok(true) && !policy.is_quiet() {
        say("a connection was reset: its other end had not read all that the command sent");
    }
    if !policy.is_quiet() {
        let _ = signals.race(undo::mention(&hood)).await;
    }
    rescued.and(outcome)
}

/// Runs the command on the user's terminal.
pub(super) async fn foreground(
    hood: &Hood,
    command: &mut Command,
    signals: &mut EndingSignals,
    policy: &Policy,
) -> Result<Outcome> {
    match signals.foreground(command).await {
        Ok(outcome) => {
            if outcome == Outcome::TimedOut && !policy.is_quiet() {
                say("the command timed out; --timeout gives it longer");
            }
            Ok(outcome)
        }
        Err(SpawnError::NotFound { program }) => {
            say(hood.redactor().redact(&not_found::advice(hood, &program).await));
            Ok(NOT_FOUND)
        }
        Err(error @ SpawnError::NotExecutable { .. }) => {
            say(hood.redactor().redact(&error.to_string()));
            Ok(NOT_EXECUTABLE)
        }
        // One with a message of its own, such as lost output, need not mean that the command did not run.
        Err(SpawnError::Io(cause)) if cause.get_ref().is_some() => Err(cause.into()),
        Err(error) => Err(error.into()),
    }
}

/// Starts the hood, and says what it does not enforce.
async fn start(policy: &Policy, notices: Arc<Notices>) -> Result<Hood> {
    let hood = builder(policy)?.on_event(move |event| notices.add(event)).start().await?;
    // Only now, so that commands keep the limit that the user has.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    say_if_fallen_back(policy);
    if policy.is_quiet() {
        return Ok(hood);
    }
    if policy.requested_backend() == Backend::Auto {
        let backend = hood.enforcement().backend;
        say(match policy.capabilities().mounts {
            true => format!("using the {backend} backend"),
            false => format!(
                "using the {backend} backend, since this host blocks namespaces; `fumehood doctor` has the fix"
            ),
        });
    }
    for gap in hood.enforcement().gaps.iter().filter(|gap| !gap.routine) {
        say(advice::describe_gap(gap));
    }
    Ok(hood)
}

/// Even with `--quiet`.
pub(super) fn say_if_fallen_back(policy: &Policy) {
    if policy.has_fallen_back() {
        say(
            "using the landlock backend, since this host forbids namespaces; `fumehood doctor` lists its gaps",
        );
    }
}

/// Takes the policy's secrets from the caller's variables.
fn builder(policy: &Policy) -> Result<HoodBuilder> {
    let mut policy = policy.clone();
    if policy.needs_own_cgroup()
        && let Some(cgroup) = sandbox::delegate_own_cgroup()
    {
        policy = policy.cgroup(cgroup);
    }
    let mut builder = Hood::builder(policy.clone());
    for (name, value) in secrets(&policy)? {
        builder = builder.secret(name, value);
    }
    Ok(builder.network_limits(network_limits()))
}

/// The values of the policy's secrets, from the caller's variables.
pub(super) fn secrets(policy: &Policy) -> Result<Vec<(&str, String)>> {
    let mut secrets = Vec::new();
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
            Err(env::VarError::NotPresent) if policy.may_lack_secret(name) => {}
            Ok(value) => secrets.push((name, value)),
            Err(env::VarError::NotPresent) => {
                bail!("the secret {name} has no value; export that variable first")
            }
            Err(env::VarError::NotUnicode(_)) => {
                bail!("the value of the secret {name} is not UTF-8")
            }
        }
    }
    Ok(secrets)
}

/// As many connections as the descriptor limit will have room for, once it is raised.
fn network_limits() -> Limits {
    let mut limits = Limits::default();
    let descriptors = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    limits.connections =
        limits.connections.max((descriptors.saturating_sub(256) / 2).min(4096) as usize);
    limits
}
