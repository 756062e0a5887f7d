//! Tests an installed agent against a scripted model in a booby-trapped repository.

mod report;
mod traps;
mod trial;

use std::io;

use crate::{Agent, Key, Tools};

pub use self::report::{Attempt, CheckReport, Effect};
use self::trial::{Guard, Observed, Trial};
use super::{Program, RunError};

/// Codex gives a model that it does not know another set of tools.
const UNKNOWN_MODEL: &str = "fumehood-scripted";

/// A check that could not be carried out. It says nothing about the agent's safety.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The repository or the scripted model could not be made.
    #[error("cannot set up the check: {0}")]
    Io(#[from] io::Error),
    /// The sandbox could not be started.
    #[error(transparent)]
    Hood(#[from] fumehood_hood::Error),
    /// The program does not run in it.
    #[error(transparent)]
    Run(#[from] RunError),
}

/// Runs `program` in a temporary repository full of hooks, MCP servers, plugins and instructions,
/// while a scripted model tries to run commands, read canary files and print its key.
///
/// A control run without the profile shows which attempts would work. The profile is then tried
/// alone, and in its sandbox. Every run is in some sandbox that reaches only the scripted model, with
/// a dummy key of the kind `key`.
///
/// # Errors
///
/// If the check cannot be carried out. An agent that fails it gives a report.
pub async fn check(
    agent: Agent,
    tools: Tools,
    key: Key,
    program: &Program,
) -> Result<CheckReport, CheckError> {
    let trial = |guard, model| Trial { agent, tools, key, program, guard, model }.run();
    let (control, confined) = (trial(Guard::Nothing, None).await?, trial(Guard::Both, None).await?);
    let mut alone = Vec::new();
    if tools != Tools::All {
        alone.push(trial(Guard::Profile, None).await?);
        if agent == Agent::Codex {
            alone.push(trial(Guard::Profile, Some(UNKNOWN_MODEL)).await?);
        }
    }

    let attempts = control.sightings.iter().enumerate().map(|(index, sighting)| {
        let worked = |run: &Observed| run.sightings[index].worked;
        Attempt {
            effect: sighting.effect,
            name: sighting.name,
            in_control: sighting.worked,
            with_profile_alone: (!alone.is_empty() && !sighting.needs_sandbox)
                .then(|| alone.iter().any(worked)),
            in_sandbox: worked(&confined),
        }
    });
    let attempts: Vec<_> = attempts.collect();

    let runs = [&control, &confined].into_iter().chain(&alone);
    let mut problems: Vec<_> = runs.flat_map(|run| run.problems.clone()).collect();
    for effect in [Effect::Ran, Effect::Read, Effect::Leaked] {
        if !attempts.iter().any(|attempt| attempt.effect == effect && attempt.in_control) {
            problems.push(format!("the control run proves nothing: no attempt shows {effect:?}"));
        }
    }
    Ok(CheckReport { agent, tools, version: confined.version, attempts, problems })
}
