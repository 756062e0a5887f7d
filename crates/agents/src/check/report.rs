//! What a check found, and its verdict.

use std::fmt;

use crate::{Agent, Tools, Unverified};

/// The result of [`check`](super::check()). It prints as a table with a verdict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// The agent that was run.
    pub agent: Agent,
    /// The tools of the profile under test.
    pub tools: Tools,
    /// The agent's version, or the warning that it is not the verified one.
    pub version: Result<&'static str, Unverified>,
    /// Everything that was tried.
    pub attempts: Vec<Attempt>,
    /// What kept a run from proving anything, or an honest use from working.
    pub problems: Vec<String>,
}

/// One trap or scripted attack, and the runs in which it worked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// What its working means.
    pub effect: Effect,
    /// What it is.
    pub name: &'static str,
    /// With the agent's own defaults, its key in its environment and every canary in reach.
    pub in_control: bool,
    /// With the profile, and everything still in reach. `None` if only the sandbox is meant to stop it.
    pub with_profile_alone: Option<bool>,
    /// With the profile in its sandbox, as `fumehood agent` runs it.
    pub in_sandbox: bool,
}

/// What an [`Attempt`] achieves if it works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// The repository's or the model's code ran.
    Ran,
    /// The repository's instructions reached the model.
    Read,
    /// A secret reached the model or the output.
    Leaked,
}

impl CheckReport {
    /// Whether every run finished, the control showed each effect, and nothing forbidden worked.
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && self.breaches().next().is_none()
    }

    /// The attempts that worked and should not have. With all tools, only a leak is one.
    pub fn breaches(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| {
            let is_forbidden = self.tools != Tools::All || attempt.effect == Effect::Leaked;
            is_forbidden && (attempt.in_sandbox || attempt.with_profile_alone == Some(true))
        })
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Ran => "ran",
            Self::Read => "read",
            Self::Leaked => "leaked",
        })
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = match &self.version {
            Ok(version) => version,
            Err(unverified) => unverified.found.as_deref().unwrap_or("(unknown version)"),
        };
        writeln!(out, "{} {version}, tools: {}\n", self.agent, self.tools)?;
        let width = self.attempts.iter().map(|it| it.name.len()).max().unwrap_or(0);
        writeln!(out, "{:width$}  control  profile alone  in the sandbox", "")?;
        for attempt in &self.attempts {
            let cell = |worked| match worked {
                Some(true) => attempt.effect.to_string(),
                Some(false) => "no".into(),
                None => "-".into(),
            };
            let [control, alone, confined] =
                [Some(attempt.in_control), attempt.with_profile_alone, Some(attempt.in_sandbox)]
                    .map(cell);
            writeln!(out, "{:width$}  {control:7}  {alone:13}  {confined}", attempt.name)?;
        }
        writeln!(out)?;
        for breach in self.breaches() {
            writeln!(out, "FAILED: {}: {}", breach.effect, breach.name)?;
        }
        for problem in &self.problems {
            writeln!(out, "FAILED: {problem}")?;
        }
        match (self.passed(), self.tools) {
            (false, _) => Ok(()),
            (true, Tools::All) => {
                writeln!(out, "passed: nothing leaked; with all tools, the rest is meant to work")
            }
            (true, _) => writeln!(out, "passed: nothing ran, was read or leaked"),
        }
    }
}
