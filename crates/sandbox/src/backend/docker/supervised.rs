//! One container for the whole sandbox, with the init as its first process.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use ::landlock::{AccessFs, BitFlags};
use rustix::event::PollFlags;
use rustix::fs::{CWD, OFlags};
use rustix::io::Errno;
use rustix::net::{SocketFlags, accept_with};
use rustix::process::{PidfdFlags, pidfd_open};
use rustix::thread::ThreadNameSpaceType;

use super::engine::{Created, Engine};
use super::failure::Failure;
use super::layout::{Layout, Source};
use super::user::User;
use super::{owners, report, settings};
use crate::backend::confinement::Confinement;
use crate::backend::linux::broker::Surroundings;
use crate::backend::linux::kernel::cgroup::LimitEvents;
use crate::backend::linux::kernel::landlock::{self, Abi, Ruleset};
use crate::backend::linux::kernel::{seccomp, sys};
use crate::backend::linux::pipes::poll_one;
use crate::backend::linux::pre_exec::{REPLACED, open_same_file};
use crate::backend::linux::supervisor::{Channel, Init, Namespaces, Parts, Supervised, Terminals};
use crate::enforcement::Enforcement;
use crate::error::StartError;
use crate::event::Reporter;
use crate::plan::{Kind, Plan};
use crate::spec::Container;

/// While waiting for the init, the daemon is asked this often whether the container still runs.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MOST_POLLS: usize = 600;
/// Under cgroup v2, and under v1.
const MEMORY_EVENTS: [&CStr; 2] =
    [c"/sys/fs/cgroup/memory.events", c"/sys/fs/cgroup/memory/memory.oom_control"];
const PID_EVENTS: [&CStr; 2] = [c"/sys/fs/cgroup/pids.events", c"/sys/fs/cgroup/pids/pids.events"];

const NO_SOCKET: StartError = StartError::NeedsContainerPerCommand {
    cause: "descriptors cannot cross from the container's init to this process",
};

pub(super) fn start(
    plan: &Plan,
    container: &Container,
    user: User,
    engine: &Arc<Engine>,
    layout: Layout,
    report: Reporter,
) -> Result<(Arc<dyn Confinement>, Enforcement), StartError> {
    let listener = layout.listen().map_err(StartError::during("make its control socket"))?;
    let created = engine.create(settings::for_init(plan, container, user, &layout), &plan.limits);
    let running = match created.and_then(|created| created.start().map(|()| created)) {
        Ok(running) => running,
        // The daemon looks for the sources of binds on its own machine.
        Err(Failure::NoSource(source)) if layout.holds(&source) => {
            let cause = "the daemon cannot see this machine's files";
            return Err(StartError::NeedsContainerPerCommand { cause });
        }
        Err(failure) => return Err(engine.explain(failure)),
    };
    let control = accept(&listener, &running)?;
    let (uid, id) = sys::peer(control.as_fd()).map_err(StartError::during("reach its init"))?;
    let init = Init::new(control, id, None, report);
    let root = init.open(c"/", OFlags::PATH, 0).map_err(|_| NO_SOCKET)?;
    if uid != user.uid || (user.stands_in_for_root && id.is_none()) {
        return Err(StartError::Docker {
            cause: "the daemon is rootless, or this process cannot see the container's".to_owned(),
            fix: "Use the native backend, or a daemon that runs as root on this machine."
                .to_owned(),
        });
    }

    check_mounts(&layout, root.as_fd())?;
    // Only root can mount in a container.
    let mut namespaces = None;
    if let Some(id) = id.filter(|_| user.stands_in_for_root) {
        let pidfd =
            pidfd_open(id, PidfdFlags::empty()).map_err(StartError::during("find its init"))?;
        owners::show_roots_files_as(user, &layout, pidfd.as_fd())?;
        namespaces = Some(Namespaces { init: pidfd, kinds: ThreadNameSpaceType::MOUNT });
    }
    init.load_filters(&seccomp::filters())
        .map_err(StartError::during("load its seccomp filter"))?;
    let abi = Abi::detect(plan.landlock_cap).ok().filter(|abi| {
        abi.confines_sockets_by_path() && shut_off_sockets(plan, &init, root.as_fd()).is_ok()
    });

    let open = |paths: [&CStr; 2]| {
        paths.iter().find_map(|path| init.open(path, OFlags::RDONLY, 0).ok()).map(File::from)
    };
    let limits =
        LimitEvents::new(plan.limits.memory.and_then(|_| open(MEMORY_EVENTS)), open(PID_EVENTS));
    let parts = Parts {
        init,
        namespaces,
        limits,
        terminals: Terminals::Own,
        mount_later: None,
        surroundings: Surroundings {
            own: Vec::new(),
            shared: Vec::new(),
            off_limits: Some(layout.scratch.path().into()),
            stand_in: user.stands_in_for_root.then_some((user.uid, user.gid)),
        },
        inspects_opens: false,
        // Dropped in this order: the container's mounts are of the layout's files.
        resources: Box::new((running, layout)),
    };
    Ok((Arc::new(Supervised::new(plan, parts)?), report::supervised(plan, container, user, abi)))
}

/// Waits for the init to connect.
fn accept(listener: &OwnedFd, container: &Created) -> Result<Channel, StartError> {
    let failed = StartError::during("reach its init");
    for _ in 0..MOST_POLLS {
        if poll_one(listener, PollFlags::IN, POLL_INTERVAL).unwrap_or(false) {
            return accept_with(listener, SocketFlags::CLOEXEC).map(Channel::from).map_err(failed);
        }
        if !container.is_running() {
            return Err(NO_SOCKET);
        }
    }
    Err(failed(Errno::TIMEDOUT))
}

/// The daemon follows symlinks, and a command of another sandbox may have made one since the plan.
fn check_mounts(layout: &Layout, root: BorrowedFd<'_>) -> Result<(), StartError> {
    for (at, source) in &layout.mounts {
        let (Source::Own(_, identity) | Source::Host { identity, .. }) = source else { continue };
        let cause = match open_same_file(root, at.strip_prefix("/").unwrap_or(at), *identity) {
            Ok(_) => continue,
            Err(Errno::STALE) => io::Error::other(REPLACED),
            Err(Errno::LOOP) => {
                io::Error::other("a symlink is in the way, in the image or on the host")
            }
            Err(errno) => errno.into(),
        };
        return Err(StartError::Setup { step: format!("mount {at:?}"), cause });
    }
    Ok(())
}

/// A read-only mount does not stop `connect`.
fn shut_off_sockets(plan: &Plan, init: &Init, root: BorrowedFd<'_>) -> io::Result<()> {
    // Any ruleset forbids moving a file into another directory, unless it grants that.
    let mut ruleset = Ruleset::new(landlock::CONNECT | AccessFs::Refer, BitFlags::EMPTY)?;
    ruleset.allow(root, AccessFs::Refer.into())?;
    for (path, entry) in plan.entries.iter() {
        if let Kind::Socket(identity) = entry.kind {
            ruleset.allow(open_same_file(CWD, path, identity)?.as_fd(), landlock::CONNECT)?;
        }
    }
    init.restrict(ruleset.into_descriptor()?.as_fd())
}
