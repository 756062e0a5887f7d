//! What the native backend enforces, in words.

use crate::landlock::Abi;
use crate::plan::Kind;
use crate::{Enforcement, Gap, Mechanism, Plan};

pub(super) fn enforcement(plan: &Plan, abi: Abi, lacks_overlays: bool) -> Enforcement {
    let mechanisms = [
        ("files", format!("a mount namespace with a new root, and Landlock ABI {}", abi.0)),
        ("network", "a network namespace with only a loopback".to_owned()),
        ("processes", "PID, IPC, UTS and cgroup namespaces".to_owned()),
        ("system calls", "a seccomp allow-list".to_owned()),
        ("privileges", "a user namespace, no capabilities, no_new_privs".to_owned()),
    ];
    let guards =
        plan.entries.values().any(|entry| matches!(entry.kind, Kind::Hide(_) | Kind::Protect(_)));
    let gaps = [
        (
            !abi.confines_sockets_by_path(),
            "sockets-in-writable-grants",
            "before Linux 7.1, a host's unix socket in a writable, system or toolchain folder can \
             be connected to",
            true,
        ),
        (
            !plan.absent.is_empty(),
            "absent-protected-names",
            "a protected name that does not exist yet can be made while a command runs",
            true,
        ),
        (
            guards,
            "replaced-paths",
            "a hidden or protected path that the host replaces is exposed until it is covered again",
            true,
        ),
        (
            !abi.allows_moves_between_folders(),
            "landlock-abi-1",
            "before Linux 5.19, moving or linking a file into another folder fails with EXDEV",
            false,
        ),
        (
            lacks_overlays,
            "no-overlay",
            "this host refused an overlay, so a copy-on-write folder such as a package cache is read-only",
            false,
        ),
    ];
    Enforcement {
        backend: "native",
        landlock_abi: Some(abi.0),
        mechanisms: mechanisms.map(|(controls, by)| Mechanism { controls, by }).into(),
        gaps: gaps
            .into_iter()
            .filter(|(applies, ..)| *applies)
            .map(|(_, name, detail, routine)| Gap { name, detail: detail.to_owned(), routine })
            .collect(),
    }
}
