//! The one place that names the flag or the command that mends a library's error.
//!
//! A library's message gives the cause and the fix in the policy's terms, since its caller may have no
//! command line.

use std::path::Path;

use fumehood::sandbox::{self, PlanError, StartError};
use fumehood::{Error, Event, PolicyError};

/// The error with its causes, and the flag that mends it if there is one.
pub fn describe(error: &anyhow::Error) -> String {
    match error.chain().find_map(advice) {
        Some(advice) => format!("{error:#} ({advice})"),
        None => format!("{error:#}"),
    }
}

/// The event, and the flag or the command that goes with it if there is one.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no hood starts there"))]
pub fn describe_event(event: &Event) -> String {
    match event {
        Event::Sandbox(sandbox::Event::Refused(denial))
            if denial.because == Some(sandbox::Denial::SANDBOXES_OWN) =>
        {
            format!("{denial}; make the change outside")
        }
        Event::Sandbox(sandbox::Event::Refused(denial)) if denial.because.is_some() => {
            format!("{denial}; make the change outside, or add --write {:?}", denial.rule)
        }
        Event::KeyFileHidden { path, .. } => format!("{event} (--write {path:?})"),
        Event::Quarantined { to, .. } | Event::ConfigCleaned { original: to, .. } => {
            format!("{event} (fumehood restore {to:?})")
        }
        _ => event.to_string(),
    }
}

/// The gap, and the flag that closes it if there is one.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no hood starts there"))]
pub fn describe_gap(gap: &sandbox::Gap) -> String {
    match (gap.name, &gap.paths[..]) {
        ("interpreter-not-granted", [prefix]) => format!("{} (--read {prefix:?})", gap.detail),
        _ => gap.detail.clone(),
    }
}

fn advice(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return for_hood(error);
    }
    if let Some(error) = error.downcast_ref() {
        return for_policy(error);
    }
    #[cfg(target_os = "linux")]
    if let Some(fumehood::stage::Error::NotAStage { .. }) = error.downcast_ref() {
        return Some("`fumehood run --stage` makes one".into());
    }
    None
}

fn for_hood(error: &Error) -> Option<String> {
    Some(match error {
        Error::Policy(error) => return for_policy(error),
        Error::Sandbox(error) => return for_sandbox(error).map(str::to_owned),
        Error::Transport(_) => "--upstream none".into(),
        Error::WorkspaceTooWide { path } => format!("--workspace {path:?}"),
        Error::TooMuchGitConfig => "--search-depth".into(),
        _ => return None,
    })
}

fn for_sandbox(error: &StartError) -> Option<&'static str> {
    Some(match error {
        StartError::NamespacesBlocked { .. } | StartError::MaskedProc => {
            "or add `--backend auto`, which falls back to Landlock even here, and lists its gaps"
        }
        StartError::Limit { .. } => "--cgroup",
        StartError::NeedsContainerPerCommand { .. } => "--danger-container-per-command",
        StartError::Plan(PlanError::NoImage) => "--image",
        StartError::Plan(PlanError::IsSocket { .. }) => "--socket",
        _ => return None,
    })
}

fn for_policy(error: &PolicyError) -> Option<String> {
    Some(match error {
        PolicyError::NeedsDocker => "--backend docker".into(),
        PolicyError::NeedsWorkspacePreset => "--write or --read".into(),
        PolicyError::NeedsLoopback => "`fumehood doctor` says how to get it".into(),
        PolicyError::PublishedAndAllowed(port) => {
            format!("--publish {port}, or --allow 127.0.0.1:{port}")
        }
        _ => return None,
    })
}

/// Names a few, and counts the rest.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no hood starts there"))]
pub fn first_paths(paths: &[impl AsRef<Path>]) -> String {
    const MOST: usize = 3;
    let named = paths.iter().take(MOST).map(|path| format!("{:?}", path.as_ref()));
    let more = (paths.len() > MOST).then(|| format!("{} more", paths.len() - MOST));
    named.chain(more).collect::<Vec<_>>().join(", ")
}
