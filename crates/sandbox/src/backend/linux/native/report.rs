//! What the native backend enforces, in words.

use crate::landlock::Abi;
use crate::{Backend, Enforcement, Plan};

pub(super) fn enforcement(plan: &Plan, abi: Abi, lacks_overlays: bool) -> Enforcement {
    let mechanisms = [
        ("files", format!("a mount namespace with a new root, and Landlock ABI {}", abi.0)),
        ("network", "a network namespace with only a loopback".to_owned()),
        ("processes", "PID, IPC, UTS and cgroup namespaces".to_owned()),
        ("system calls", "a seccomp allow-list".to_owned()),
        ("privileges", "a user namespace, no capabilities, no_new_privs".to_owned()),
    ];
    let gaps = [
        (
            !abi.confines_sockets_by_path(),
            "sockets-in-writable-grants",
            "before Linux 7.1, a host's unix socket in a writable, system or toolchain folder can \
             be connected to",
            true,
        ),
        (
            lacks_overlays,
            "no-overlay",
            "this host refused an overlay, so a copy-on-write folder such as a package cache is read-only",
            false,
        ),
    ];
    Enforcement::of(Backend::Native, plan, Some(abi), mechanisms, gaps)
}
