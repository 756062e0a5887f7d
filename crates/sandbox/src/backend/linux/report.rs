//! The part of a report that follows from the plan and the kernel, whatever the backend.

use std::path::PathBuf;

use super::kernel::landlock::Abi;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::guard::Brokering;
use crate::plan::{Entry, Kind, Plan};

pub(crate) fn enforcement(
    plan: &Plan,
    abi: Option<Abi>,
    mut mechanisms: Vec<Mechanism>,
    backends_gaps: Vec<Gap>,
) -> Enforcement {
    let mut gaps = [plan.gaps.clone(), backends_gaps].concat();
    match plan.brokering {
        Brokering::Changes => {
            mechanisms.push(Mechanism::new("changes", "a broker, which judges and makes each"));
        }
        Brokering::ChangesAndReads => {
            let by = "a broker, which judges and makes each, and opens every file that is read";
            mechanisms.push(Mechanism::new("changes", by));
        }
        Brokering::Unavailable(_) => {}
    }
    if plan.absent_protected_paths().next().is_some() {
        gaps.push(Gap::routine(
            "absent-protected-names",
            "a protected name that does not exist yet can be made while a command runs",
        ));
    }
    let is_mounted_over = |(path, entry): (&PathBuf, &Entry)| {
        matches!(entry.kind, Kind::Hide(_) | Kind::Protect(_))
            && !plan.is_left_to_the_broker(path, entry)
    };
    if plan.capabilities.mounts && plan.entries.iter().any(is_mounted_over) {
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
