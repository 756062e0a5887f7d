//! What the Landlock backend enforces, in words.

use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::pre_exec::Shortfalls;
use crate::backend::linux::report;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::plan::Plan;

pub(super) fn enforcement(plan: &Plan, abi: Abi, shortfalls: Shortfalls) -> Enforcement {
    let sockets = if abi.confines_sockets_by_path() { "all but unix" } else { "all" };
    let mechanisms = vec![
        Mechanism::new("files", format!("Landlock ABI {}", abi.number())),
        Mechanism::new("network", format!("seccomp, which refuses {sockets} sockets")),
        Mechanism::new("processes", "a subreaper that adopts and ends them"),
        Mechanism::new("system calls", "a seccomp allow-list"),
        Mechanism::new("privileges", "no capabilities, no_new_privs"),
    ];
    let mut gaps = vec![if plan.is_brokered() {
        Gap::routine(
            "file-status",
            "commands can see whether any file exists, and its size and times",
        )
    } else {
        Gap::new(
            "file-metadata",
            "with Landlock alone, commands can see whether any file exists, and change the mode, \
             times and attributes of any that you own",
        )
    }];
    if !abi.confines_signals() {
        gaps.push(Gap::new(
            "signals",
            "before Linux 6.12, commands can signal and kill your other processes",
        ));
    }
    gaps.push(Gap::new(
        "no-namespaces",
        "with Landlock alone there is no loopback, /tmp or /dev/shm: $TMPDIR and $HOME lead to private \
         directories",
    ));
    gaps.push(Gap::routine(
        "process-list",
        "commands can read the host's process list and command lines, and lower the priority of your \
         processes",
    ));
    if plan.limits.pids.is_none() && rustix::process::geteuid().is_root() {
        gaps.push(report::no_default_pid_cap());
    }
    if shortfalls.oom_score {
        gaps.push(report::no_oom_score());
    }
    report::enforcement(plan, Some(abi), mechanisms, gaps)
}
