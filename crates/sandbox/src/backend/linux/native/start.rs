//! Starts the init in new namespaces. One child does every step, in the order written here.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use landlock::AccessFs;
use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::thread::ThreadNameSpaceType;

use super::diagnose::diagnose;
use super::{report, root};
use crate::backend::confinement::Started;
use crate::backend::linux::broker::Surroundings;
use crate::backend::linux::confine;
use crate::backend::linux::kernel::diagnosis;
use crate::backend::linux::kernel::landlock::{Abi, Ruleset};
use crate::backend::linux::kernel::memory;
use crate::backend::linux::limits::Limiter;
use crate::backend::linux::pre_exec::{self, Program, Step, c_string, identify};
use crate::backend::linux::supervisor::{Channel, Init, Namespaces, Parts, Supervised, Terminals};
use crate::error::StartError;
use crate::event::Reporter;
use crate::plan::Plan;
use crate::spec::Spec;

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

const PID_MAX: &str = "/proc/sys/kernel/pid_max";
/// The first release in which each PID namespace has its own `pid_max`.
const OWN_PID_MAX_SINCE: (u32, u32) = (6, 14);

pub(crate) fn start(plan: &Plan, report: Reporter) -> Result<Started, StartError> {
    let mut limiter = Limiter::create(&plan.limits)?;
    let abi = Abi::detect(plan.landlock_cap)?;
    let ruleset = ruleset(abi).map_err(StartError::during("make its Landlock ruleset"))?;
    let (control, theirs) =
        Channel::pair_for_child().map_err(StartError::during("make its control socket"))?;

    let mut steps = namespace_steps();
    steps.push(Step::RaiseOomScore);
    let cap = limiter.process_cap();
    // The kernel exempts root from `RLIMIT_NPROC`.
    let is_exempt = cap.is_some() && geteuid().is_root();
    let pid_max = cap.filter(|_| is_exempt).and_then(cap_pid_namespace);
    let (cap_step, held_open) = pid_max.unzip();
    steps.extend(cap_step);
    steps.extend(cap.map(Step::LimitProcesses));
    // Private directories are memory that no process owns, so killing one would not free it.
    let private_bytes = (memory::available_to_caller() / 2).min(limiter.uncounted_bytes());
    steps.extend(root::foundation(private_bytes));
    let (mounts, locks) = root::compile(plan, abi, ruleset.as_fd())?;
    steps.extend(mounts);
    steps.extend([Step::PivotRoot, Step::EmptyBoundingSet]);
    let program = Program::Path(c_string(Spec::OWN_PROGRAM));
    steps.extend(confine::and_execute(ruleset.as_fd(), theirs.as_fd(), program));

    let (process, mut shortfalls) = pre_exec::run(NAMESPACES, &steps).map_err(diagnose)?;
    drop(steps);
    // From here on, only the init holds its end.
    drop(theirs);
    shortfalls.pid_max |= is_exempt && held_open.is_none();
    let limits = limiter.admit(process.id)?;

    let mut enforcement = report::enforcement(plan, abi, shortfalls);
    limiter.describe(&mut enforcement);
    let pidfd = || process.pidfd.try_clone().map_err(StartError::during("find its init"));
    let kinds = ThreadNameSpaceType::USER | ThreadNameSpaceType::MOUNT;
    let parts = Parts {
        init: Init::new(control, Some(process.id), Some(pidfd()?), report),
        namespaces: Some(Namespaces { init: pidfd()?, kinds }),
        limits,
        terminals: Terminals::Own,
        surroundings: Surroundings::default(),
        mount_later: Some(super::late_grant::mount),
        inspects_opens: false,
        // Dropped in this order: a cgroup or an overlay is free only once the processes have gone.
        resources: Box::new((process, limiter, locks)),
    };
    Ok(Started {
        confinement: Arc::new(Supervised::new(plan, parts)?),
        enforcement,
        env: plan.env.clone(),
        stand_ins: Default::default(),
        current_dir: plan.current_dir.clone(),
    })
}

pub(crate) fn blocks_namespaces() -> bool {
    refusal_of_namespaces().is_some()
}

/// Whether the host forbids namespaces, and the caller is not root outside a container.
pub(crate) fn may_fall_back() -> bool {
    // Most hosts show no sign of it, and are spared the trial.
    diagnosis::may_forbid_namespaces()
        && (!geteuid().is_root() || diagnosis::is_in_container())
        && refusal_of_namespaces().is_some_and(|errno| !diagnosis::are_used_up(errno))
}

/// Has a child make the namespaces and its first mounts, and exit. Some hosts refuse only that late.
fn refusal_of_namespaces() -> Option<Errno> {
    let mut steps = namespace_steps();
    steps.extend(root::foundation(0));
    let failure = pre_exec::run(NAMESPACES, &steps).err()?;
    let errno = failure.errno();
    matches!(diagnose(failure), StartError::NamespacesBlocked { .. } | StartError::MaskedProc)
        .then_some(errno)
}

fn namespace_steps<'a>() -> Vec<Step<'a>> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    vec![
        Step::MapIds { file: c"/proc/self/setgroups", text: "deny".to_owned() },
        Step::MapIds { file: c"/proc/self/uid_map", text: format!("{uid} {uid} 1") },
        Step::MapIds { file: c"/proc/self/gid_map", text: format!("{gid} {gid} 1") },
        Step::SetHostName(Spec::HOST_NAME),
        Step::BringUpLoopback,
    ]
}

/// The step, and the caller's own setting. That keeps its inode only while it is held open.
fn cap_pid_namespace<'a>(cap: u64) -> Option<(Step<'a>, File)> {
    let system = rustix::system::uname();
    let mut numbers = system.release().to_str().ok()?.split(['.', '-']).map(str::parse);
    if (numbers.next()?.ok()?, numbers.next()?.ok()?) < OWN_PID_MAX_SINCE {
        return None;
    }
    let held_open = File::open(PID_MAX).ok()?;
    let callers = identify(Path::new(PID_MAX)).ok()?;
    Some((Step::LimitPidNamespace { callers, text: cap.to_string() }, held_open))
}

/// Allows nothing yet but what the caller's own standard streams are open for, so that a command that
/// inherits a redirected one can open `/dev/stdout`. No other command gains by that: the file is not in
/// its root, or is there under the rules of a mount.
fn ruleset(abi: Abi) -> io::Result<OwnedFd> {
    let mut ruleset = Ruleset::denying_everything(abi)?;
    for stream in [stdin(), stdout(), stderr()] {
        let (Ok(stat), Ok(flags)) = (fstat(stream), fcntl_getfl(stream)) else { continue };
        if FileType::from_raw_mode(stat.st_mode).is_file() {
            let rights = match flags & OFlags::RWMODE {
                OFlags::RDONLY => AccessFs::ReadFile.into(),
                _ => AccessFs::WriteFile | AccessFs::Truncate,
            };
            // It fails for a file with no path, such as a memfd, which Landlock does not restrict.
            let _ = ruleset.allow(stream, rights);
        }
    }
    ruleset.into_descriptor()
}
