//! What the Landlock backend enforces, in words.

use crate::backend::linux::broker::SharedDirectory;
use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::pre_exec::Shortfalls;
use crate::backend::linux::report;
use crate::enforcement::{Enforcement, Gap, Mechanism};
use crate::guard::Brokering;
use crate::plan::Plan;

pub(super) fn enforcement(
    plan: &Plan,
    abi: Abi,
    shared: &[SharedDirectory],
    shortfalls: Shortfalls,
) -> Enforcement {
    let (network, mut gaps) = match plan.brokering {
        Brokering::Unavailable(why) => {
            let sockets = if abi.confines_sockets_by_path() { "all but unix" } else { "all" };
            (format!("seccomp, which refuses {sockets} sockets"), gaps_with_no_broker(why, abi))
        }
        _ => ("a broker, which makes each socket and keeps it to a loopback".into(), gaps(shared)),
    };
    let mechanisms = vec![
        Mechanism::new("files", format!("Landlock ABI {}", abi.number())),
        Mechanism::new("network", network),
        Mechanism::new("processes", "a subreaper that adopts and ends them"),
        Mechanism::new("system calls", "a seccomp allow-list"),
        Mechanism::new("privileges", "no capabilities, no_new_privs"),
    ];
    gaps.push(Gap::routine(
        "unbounded-files",
        "only the host's file system bounds the private directories; where that is a tmpfs, commands \
         can fill the memory",
    ));
    if plan.limits.pids.is_none() && rustix::process::geteuid().is_root() {
        gaps.push(report::no_default_pid_cap());
    }
    if shortfalls.oom_score {
        gaps.push(report::no_oom_score());
    }
    report::enforcement(plan, Some(abi), mechanisms, gaps)
}

fn gaps(shared: &[SharedDirectory]) -> Vec<Gap> {
    let mut gaps = vec![
        Gap::routine(
            "file-status",
            "commands can see whether any file exists, its size, times and extended attributes, where \
             a symlink leads, and the names of files as they are used",
        ),
        Gap::routine(
            "host-status",
            "commands can list the host's process ids, addresses and connections, and lower the \
             priority of your processes",
        ),
        Gap::routine(
            "open-servers",
            "a server that a command starts is on a random port of the host's loopback, where local \
             users can reach it",
        ),
    ];
    let names: Vec<_> = shared.iter().map(|it| it.path.display().to_string()).collect();
    if !names.is_empty() {
        let names = names.join(", ");
        let detail = format!(
            "what commands make in {names} is really there until the sandbox ends, where your other \
             programs can find it"
        );
        gaps.push(Gap::routine("shared-tmp", detail));
    }
    gaps
}

fn gaps_with_no_broker(why: &str, abi: Abi) -> Vec<Gap> {
    let mut gaps = vec![
        Gap::new(
            "no-namespaces",
            format!(
                "no broker can run ({why}), so there is no loopback, /tmp or /dev/shm: $TMPDIR and \
                 $HOME lead to private directories"
            ),
        ),
        Gap::new(
            "file-metadata",
            "with Landlock alone, commands can see whether any file exists, and change the mode, \
             times and attributes of any that you own",
        ),
        Gap::routine(
            "process-list",
            "commands can read the host's process list and command lines, and lower the priority of \
             your processes",
        ),
    ];
    if !abi.confines_signals() {
        let detail = "before Linux 6.12, commands can signal and kill your other processes";
        gaps.push(Gap::new("signals", detail));
    }
    gaps
}
