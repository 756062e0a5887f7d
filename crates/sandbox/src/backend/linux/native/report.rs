//! What the native backend enforces, in words.

use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::pre_exec::Shortfalls;
use crate::backend::linux::report;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::plan::Plan;

pub(super) fn enforcement(plan: &Plan, abi: Abi, shortfalls: Shortfalls) -> Enforcement {
    let files = format!("a mount namespace with a new root, and Landlock ABI {}", abi.number());
    let mechanisms = vec![
        Mechanism::new("files", files),
        Mechanism::new("network", "a network namespace with only a loopback"),
        Mechanism::new("processes", "PID, IPC, UTS and cgroup namespaces"),
        Mechanism::new("system calls", "a seccomp allow-list"),
        Mechanism::new("privileges", "a user namespace, no capabilities, no_new_privs"),
    ];
    let mut gaps = Vec::new();
    if !abi.confines_sockets_by_path() {
        gaps.push(Gap::routine(
            "sockets-in-writable-grants",
            "before Linux 7.1, a host's unix socket in a writable, system or toolchain directory can \
             be connected to",
        ));
    }
    if shortfalls.overlay {
        gaps.push(Gap::new(
            "no-overlay",
            "this host refused an overlay, so a copy-on-write directory such as a package cache is \
             read-only",
        ));
    }
    if shortfalls.pid_max {
        gaps.push(report::no_default_pid_cap());
    }
    if shortfalls.oom_score {
        gaps.push(report::no_oom_score());
    }
    report::enforcement(plan, Some(abi), mechanisms, gaps)
}
