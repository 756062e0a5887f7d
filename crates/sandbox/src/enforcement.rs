//! What is really in force.

use std::fmt;
use std::path::PathBuf;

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
    /// `files`, `network`, `processes`, `system calls`, `privileges`, `memory`, `pids` or `cpus`.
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

/// Something that happened to a running sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The host replaced a hidden or protected path, which exposed it until it was covered again.
    Restored(PathBuf),
    /// The host replaced this path and it could not be covered again, so the sandbox was ended.
    Lost(PathBuf),
    /// The kernel killed a process at the memory limit.
    MemoryLimit,
    /// The pid limit refused a process.
    PidLimit,
}

#[cfg(supported)]
impl Enforcement {
    /// Adds the gaps that follow from the plan and the kernel. Each of `gaps` is whether it applies,
    /// its name, its detail, and whether it is routine.
    pub(crate) fn of(
        backend: crate::Backend,
        plan: &crate::Plan,
        abi: Option<crate::landlock::Abi>,
        mechanisms: impl IntoIterator<Item = (&'static str, String)>,
        gaps: impl IntoIterator<Item = (bool, &'static str, &'static str, bool)>,
    ) -> Self {
        use crate::plan::Kind::{Hide, Protect};
        let common = [
            (
                !plan.absent.is_empty(),
                "absent-protected-names",
                "a protected name that does not exist yet can be made while a command runs",
                true,
            ),
            (
                backend != crate::Backend::Landlock
                    && plan
                        .entries
                        .values()
                        .any(|entry| matches!(entry.kind, Hide(_) | Protect(_))),
                "replaced-paths",
                "a hidden or protected path that the host replaces is exposed until that is noticed",
                true,
            ),
            (
                abi.is_some_and(|abi| !abi.allows_moves_between_folders()),
                "landlock-abi-1",
                "before Linux 5.19, moving or linking a file into another folder fails with EXDEV",
                false,
            ),
        ];
        let gaps = gaps.into_iter().chain(common).filter(|(applies, ..)| *applies);
        let gaps = gaps.map(|(_, name, detail, routine)| Gap { routine, ..Gap::new(name, detail) });
        Self {
            backend: backend.name(),
            landlock_abi: abi.map(|abi| abi.0),
            mechanisms: mechanisms
                .into_iter()
                .map(|(controls, by)| Mechanism { controls, by })
                .collect(),
            gaps: plan.gaps.iter().cloned().chain(gaps).collect(),
        }
    }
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

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Restored(path) => write!(
                formatter,
                "{path:?} was replaced outside the sandbox and was exposed for a moment; it is \
                 covered again"
            ),
            Self::Lost(path) => write!(
                formatter,
                "{path:?} was replaced outside the sandbox and could not be covered again, so the \
                 sandbox was ended"
            ),
            Self::MemoryLimit => formatter.write_str("a process was killed at the memory limit"),
            Self::PidLimit => formatter.write_str("the pid limit refused a new process"),
        }
    }
}
