//! The native backend: namespaces, a new root, Landlock and seccomp. It enforces; it decides nothing.

mod kept_changes;
mod perform;
mod read_grant;
mod report;
mod root;
mod step;
mod watch;

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use self::root::Root;
use self::step::{Source, Step};
pub(crate) use self::watch::Watch;
use crate::landlock::Abi;
use crate::sys::{self, Process};
use crate::{Enforcement, Plan, StartError, host, seccomp};

const INIT_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/init"));

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// A confined init that is running.
pub(crate) struct Started {
    pub init: Process,
    pub enforcement: Enforcement,
    pub locks: Vec<File>,
}

/// Starts the init with `control` as its control socket.
pub(crate) fn start(plan: &Plan, control: BorrowedFd<'_>) -> Result<Started, StartError> {
    let abi = Abi::detect(plan.landlock_cap)?;
    let Root { steps, locks, .. } = Root::compile(plan, abi)?;
    let (init, lacks_overlays) = launch(&with_confinement(steps), abi, control)?;
    Ok(Started { init, enforcement: report::enforcement(plan, abi, lacks_overlays), locks })
}

fn with_confinement(root: Vec<Step>) -> Vec<Step> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let id_maps = [
        (c"/proc/self/setgroups", "deny".to_owned()),
        (c"/proc/self/uid_map", format!("{uid} {uid} 1")),
        (c"/proc/self/gid_map", format!("{gid} {gid} 1")),
    ];
    let id_maps = id_maps.map(|(file, text)| Step::MapIds { file: file.to_owned(), text });
    let last =
        [Step::EnterRoot, Step::DropPrivileges, Step::Landlock, Step::Seccomp, Step::ExecuteInit];
    id_maps.into_iter().chain([Step::NameHost, Step::Loopback]).chain(root).chain(last).collect()
}

fn launch(
    steps: &[Step],
    abi: Abi,
    control: BorrowedFd<'_>,
) -> Result<(Process, bool), StartError> {
    let ruleset = abi.ruleset().map_err(StartError::during("make its Landlock ruleset"))?;
    let filter = seccomp::filter();
    let (mut failure, mut lacks_overlays) = (None, false);
    let init = Process::spawn(NAMESPACES, &mut || {
        let ruleset = match sys::keep_only([control, ruleset.as_fd()]) {
            Ok([_, ruleset]) => Some((ruleset, abi.rights())),
            Err(errno) => return failure = Some((None, errno)),
        };
        let mut child = perform::Child { root: None, ruleset, filter: &filter, lacks_overlays };
        for step in steps {
            if let Err(errno) = child.perform(step) {
                return failure = Some((Some(step), errno));
            }
            lacks_overlays = child.lacks_overlays;
        }
    });
    match (init, failure) {
        (Ok(init), None) => Ok((init, lacks_overlays)),
        (Ok(_), Some((None, errno))) => {
            Err(StartError::during("close the caller's descriptors")(errno))
        }
        (Ok(_), Some((Some(step), errno))) => Err(diagnose(step, errno)),
        (
            Err(errno @ (Errno::PERM | Errno::ACCESS | Errno::NOSPC | Errno::INVAL | Errno::NOSYS)),
            _,
        ) => Err(host::namespaces_blocked("create them", errno)),
        (Err(errno), _) => Err(StartError::during("create its first process")(errno)),
    }
}

fn diagnose(step: &Step, errno: Errno) -> StartError {
    let setup = |cause| StartError::Setup { step: step.to_string(), cause };
    match (step, errno) {
        // Ubuntu lets the namespaces be made, and then withholds the capabilities to use them.
        (
            Step::MapIds { .. } | Step::NameHost | Step::Loopback | Step::NewRoot,
            Errno::PERM | Errno::ACCESS,
        ) => host::namespaces_blocked(&step.to_string(), errno),
        (Step::Mount { source: Source::Proc, .. }, Errno::PERM) if host::proc_is_masked() => {
            StartError::MaskedProc
        }
        (Step::Mount { .. }, Errno::STALE) => setup(std::io::Error::other(
            "it was replaced while the sandbox was starting; try again",
        )),
        (Step::Mount { .. } | Step::Make { .. }, Errno::LOOP) => {
            setup(std::io::Error::other("a link is in the way; remove it"))
        }
        _ => setup(errno.into()),
    }
}
