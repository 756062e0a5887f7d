//! What is really in force.

use std::fmt;

use serde::Serialize;

/// What confines a sandbox, by which mechanism, and every gap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Enforcement {
    /// The backend's name.
    pub backend: &'static str,
    /// The Landlock ABI in use, if Landlock is.
    pub landlock_abi: Option<u32>,
    /// What is in force.
    pub mechanisms: Vec<Mechanism>,
    /// What is not.
    pub gaps: Vec<Gap>,
}

/// One thing that is in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mechanism {
    /// `files`, `changes`, `network`, `processes`, `system calls`, `privileges`, `memory`, `pids` or `cpus`.
    pub controls: &'static str,
    /// How.
    pub by: String,
}

/// One thing that is not in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// A stable name.
    pub name: &'static str,
    /// What it means for the user.
    pub detail: String,
    /// Whether it is a documented limit of most runs, as opposed to something to tell the user now.
    pub routine: bool,
    /// Every path that it is about, where `detail` has room for only some.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

impl Mechanism {
    /// For a layer above the sandbox to add to its report.
    pub fn new(controls: &'static str, by: impl Into<String>) -> Self {
        Self { controls, by: by.into() }
    }
}

impl Gap {
    /// A gap that is not routine, for a layer above the sandbox to add to its report.
    pub fn new(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, detail: detail.into(), routine: false, paths: Vec::new() }
    }

    /// A gap that most runs have.
    pub fn routine(name: &'static str, detail: impl Into<String>) -> Self {
        Self { routine: true, ..Self::new(name, detail) }
    }
}

impl fmt::Display for Enforcement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{:<14}{}", "backend", self.backend)?;
        for Mechanism { controls, by } in &self.mechanisms {
            writeln!(formatter, "{controls:<14}{by}")?;
        }
        self.gaps.iter().try_for_each(|gap| writeln!(formatter, "{:<14}{}", "gap", gap.detail))
    }
}
