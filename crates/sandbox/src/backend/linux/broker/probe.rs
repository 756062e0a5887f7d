//! Whether this host lets a broker work.

use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::{fs, iter, thread};

use rustix::io::Errno;
use rustix::process::geteuid;
use rustix::thread::set_no_new_privs;

use crate::backend::linux::kernel::seccomp::{self, Action};
use crate::backend::linux::kernel::sys;
use crate::guard::Brokering::{self, Changes, ChangesAndReads, Unavailable};
use crate::spec::{Capabilities, Container};

/// The inode of the machine's first PID namespace, from which every process can be seen.
const PROC_PID_INIT_INO: u64 = 0xEFFF_FFFC;
const YAMA: &str = "`kernel.yama.ptrace_scope` keeps it from reading a command's calls";

pub(crate) fn brokering(capabilities: Capabilities, container: Option<&Container>) -> Brokering {
    static LACKS: OnceLock<Option<&'static str>> = OnceLock::new();
    if let Some(why) = *LACKS.get_or_init(try_to_listen) {
        return Unavailable(why);
    }
    if let Some(why) = container.and_then(is_out_of_reach) {
        return Unavailable(why);
    }
    // At 1 Yama allows an ancestor, and at 2 whoever has the capability, as a namespace's owner does.
    let (most_yama, brokering) = match capabilities {
        Capabilities { mounts: false, .. } => (1, ChangesAndReads),
        // Only root can mount over a file in a container that runs.
        Capabilities { image: true, .. } if !geteuid().is_root() => (0, ChangesAndReads),
        _ => (2, Changes),
    };
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    let yama = yama.map_or(0, |scope| scope.trim().parse().unwrap_or(u8::MAX));
    if yama > most_yama { Unavailable(YAMA) } else { brokering }
}

/// A filter belongs to the thread that loads it, so a thread can try one and end.
fn try_to_listen() -> Option<&'static str> {
    let filter = seccomp::compile_table(iter::empty(), Action::Allow);
    let attempt = move || set_no_new_privs(true).and_then(|()| sys::load_listening_filter(&filter));
    // Where no thread can be had, no sandbox starts either.
    match thread::Builder::new().spawn(attempt).ok()?.join().ok()? {
        Ok(_) => None,
        Err(Errno::BUSY) => Some(
            "another program already intercepts system calls here, as WSL2 does with mirrored \
             networking",
        ),
        // Before that, a signal could interrupt a call that the broker had already made.
        Err(Errno::INVAL) => Some("it needs Linux 5.19"),
        Err(_) => Some("this host refuses seccomp notification"),
    }
}

fn is_out_of_reach(container: &Container) -> Option<&'static str> {
    let sees_all = fs::metadata("/proc/self/ns/pid").is_ok_and(|ns| ns.ino() == PROC_PID_INIT_INO);
    if container.danger_container_per_command {
        Some("a container for each command has no init")
    } else if container.runtime.as_deref().is_some_and(|name| !["runc", "crun"].contains(&name)) {
        Some("the container's runtime may have a kernel of its own")
    } else if !sees_all {
        Some("this process cannot see the container's")
    } else {
        None
    }
}
