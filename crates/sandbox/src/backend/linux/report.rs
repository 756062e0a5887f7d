//! The part of a report that follows from the plan and the kernel, whatever the backend.

use super::kernel::landlock::Abi;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::plan::{Kind, Plan};

pub(crate) fn enforcement(
    plan: &Plan,
    abi: Option<Abi>,
    mechanisms: Vec<Mechanism>,
    backends_gaps: Vec<Gap>,
) -> Enforcement {
    let mut gaps = [plan.gaps.clone(), backends_gaps].concat();
    if !plan.absent.is_empty() {
        gaps.push(Gap::routine(
            "absent-protected-names",
            "a protected name that does not exist yet can be made while a command runs",
        ));
    }
    let mut kinds = plan.entries.values().map(|entry| &entry.kind);
    if plan.capabilities.mounts
        && kinds.any(|kind| matches!(kind, Kind::Hide(_) | Kind::Protect(_)))
    {
        gaps.push(Gap::routine(
            "replaced-paths",
            "a hidden or protected path that the host replaces is exposed until that is noticed",
        ));
    }
    if abi.is_some_and(|abi| !abi.allows_moves_between_directories()) {
        gaps.push(Gap::new(
            "landlock-abi-1",
            "before Linux 5.19, moving or linking a file into another directory fails with EXDEV",
        ));
    }
    Enforcement {
        backend: plan.backend.name(),
        landlock_abi: abi.map(Abi::number),
        mechanisms,
        gaps,
    }
}

/// The kernel exempts root from `RLIMIT_NPROC`.
pub(crate) fn no_default_pid_cap() -> Gap {
    Gap::routine("no-pid-cap", "root's commands can start any number of processes; set a pid limit")
}

pub(crate) fn no_oom_score() -> Gap {
    Gap::routine(
        "oom-order",
        "when memory runs out, the kernel may kill the caller before a command",
    )
}
