//! What the Landlock-only backend enforces, in words.

use crate::landlock::Abi;
use crate::{Backend, Enforcement, Plan};

pub(super) fn enforcement(plan: &Plan, abi: Abi) -> Enforcement {
    let sockets = if abi.confines_sockets_by_path() { "all but unix" } else { "all" };
    let mechanisms = [
        ("files", format!("Landlock ABI {}", abi.0)),
        ("network", format!("seccomp, which refuses {sockets} sockets")),
        ("processes", "a supervisor that adopts and ends them".to_owned()),
        ("system calls", "a seccomp allow-list".to_owned()),
        ("privileges", "no capabilities, no_new_privs".to_owned()),
    ];
    let gaps = [
        (
            true,
            "file-metadata",
            "with Landlock alone, commands can see whether any file exists, and change the mode, \
             times and attributes of any that you own",
            false,
        ),
        (
            !abi.confines_signals(),
            "signals",
            "before Linux 6.12, commands can signal and kill your other processes",
            false,
        ),
        (
            true,
            "no-namespaces",
            "with Landlock alone there is no loopback, /tmp or /dev/shm: $TMPDIR and $HOME lead to \
             private folders",
            false,
        ),
        (
            true,
            "process-list",
            "commands can read the host's process list and command lines, and lower the priority \
             of your processes",
            true,
        ),
    ];
    Enforcement::of(Backend::Landlock, plan, Some(abi), mechanisms, gaps)
}
