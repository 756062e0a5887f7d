//! One container for the whole sandbox, with the init as its first process.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Once;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, fchmod, fstatfs};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{SocketFlags, accept_with};
use rustix::process::{PidfdFlags, pidfd_open};
use rustix::thread::ThreadNameSpaceType;

use super::engine::Created;
use super::layout::{Layout, Source};
use super::{User, owners, report};
use crate::backend::{Started, Supervisor};
use crate::cgroup::Strikes;
use crate::command::Job;
use crate::control::Channel;
use crate::landlock::{self, Abi};
use crate::native::Watch;
use crate::plan::Kind;
use crate::wire::Request;
use crate::{Plan, SpawnError, StartError, files, seccomp, sys};

const LOOK_AT_THE_CONTAINER_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const MOST_LOOKS: usize = 600;
const ENDING_PATIENCE: Duration = Duration::from_secs(2);
const PIPE_FILE_SYSTEM: i64 = 0x5049_5045;
/// Under cgroup v2, and under v1.
const MEMORY_EVENTS: [&CStr; 2] =
    [c"/sys/fs/cgroup/memory.events", c"/sys/fs/cgroup/memory/memory.oom_control"];
const PID_EVENTS: [&CStr; 2] = [c"/sys/fs/cgroup/pids.events", c"/sys/fs/cgroup/pids/pids.events"];

struct Supervised {
    control: Channel,
    container: Created,
    layout: Layout,
    user: User,
    memory_events: Option<File>,
    pid_events: Option<File>,
    destroyed: Once,
}

/// The init's socket and its root, or `None` if descriptors cannot cross to this container.
pub(super) fn accept(
    listener: &OwnedFd,
    container: &Created,
) -> Result<Option<(Channel, OwnedFd)>, StartError> {
    let failed = StartError::during("reach its init");
    let has_knocked = || {
        let mut ready = [PollFd::new(listener, PollFlags::IN)];
        retry_on_intr(|| poll(&mut ready, Some(&LOOK_AT_THE_CONTAINER_EVERY)))
            .is_ok_and(|count| count > 0)
    };
    for _ in 0..MOST_LOOKS {
        if has_knocked() {
            let control =
                Channel::from(accept_with(listener, SocketFlags::CLOEXEC).map_err(failed)?);
            let root = control.begin_opening([(c"/", OFlags::PATH)]).wait().ok();
            return Ok(root.map(|[root]| (control, root)));
        } else if !container.is_running() {
            return Ok(None);
        }
    }
    Err(failed(Errno::TIMEDOUT))
}

pub(super) fn start(
    plan: &Plan,
    user: User,
    layout: Layout,
    container: Created,
    (control, root): (Channel, OwnedFd),
) -> Result<Started, StartError> {
    let (uid, init) = sys::peer(control.as_fd()).map_err(StartError::during("reach its init"))?;
    if uid != user.uid || (user.stands_in_for_root && init.is_none()) {
        return Err(StartError::Docker {
            cause: "the daemon is rootless, or this process cannot see the container's".to_owned(),
            fix: "Use the native backend, or a daemon that runs as root on this machine."
                .to_owned(),
        });
    }
    let entrance =
        init.filter(|_| user.stands_in_for_root).map(|init| pidfd_open(init, PidfdFlags::empty()));
    let entrance = entrance.transpose().map_err(StartError::during("find its init"))?;
    check_mounts(&layout, root.as_fd())?;
    if let Some(init) = &entrance {
        owners::show_roots_files_as(user, &layout, init.as_fd())?;
    }
    control.filter_commands(&seccomp::filter()).map_err(StartError::during("reach its init"))?;
    let abi = Abi::detect(plan.landlock_cap).ok().filter(|abi| {
        abi.confines_sockets_by_path() && shut_off_sockets(plan, &control, root.as_fd()).is_ok()
    });

    let open = |paths: [&CStr; 2]| {
        let flags = OFlags::RDONLY.bits().into();
        paths.iter().find_map(|path| control.borrow(Request::Open { flags, mode: 0, path }).ok())
    };
    let memory_events = plan.limits.memory.and_then(|_| open(MEMORY_EVENTS)).map(File::from);
    let pid_events = plan.limits.pids.and_then(|_| open(PID_EVENTS)).map(File::from);
    let destroyed = Once::new();
    let supervised =
        Supervised { control, container, layout, user, memory_events, pid_events, destroyed };
    let mut watch = Watch::new(plan);
    watch.entrance = entrance.map(|init| (init, ThreadNameSpaceType::MOUNT));
    Ok(Started { watch, ..Started::new(supervised, report::supervised(plan, user, abi), plan) })
}

/// The daemon follows links, and a command of another sandbox may have made one since the plan.
fn check_mounts(layout: &Layout, root: BorrowedFd<'_>) -> Result<(), StartError> {
    for (at, source) in &layout.mounts {
        let (Source::Own(_, identity) | Source::Host { identity, .. }) = source else { continue };
        let opened = files::open_without_links(root, at.strip_prefix("/").unwrap_or(at));
        opened.and_then(|file| files::same_file(file, *identity)).map_err(|errno| {
            let cause = match errno {
                Errno::STALE => io::Error::other(files::REPLACED),
                Errno::LOOP => {
                    io::Error::other("a link is in the way, in the image or on the host")
                }
                _ => errno.into(),
            };
            StartError::Setup { step: format!("mount {at:?}"), cause }
        })?;
    }
    Ok(())
}

/// A read-only mount does not stop `connect`.
fn shut_off_sockets(plan: &Plan, control: &Channel, root: BorrowedFd<'_>) -> io::Result<()> {
    let ruleset = sys::landlock_ruleset(landlock::CONNECT | landlock::MOVE, 0, 0)?;
    sys::landlock_allow(ruleset.as_fd(), root, landlock::MOVE)?;
    for (path, entry) in plan.entries.iter() {
        if let Kind::Socket(identity) = entry.kind {
            let socket = files::same_file(files::open_without_links(CWD, path)?, identity)?;
            sys::landlock_allow(ruleset.as_fd(), socket.as_fd(), landlock::CONNECT)?;
        }
    }
    control.ask_with(Request::Restrict, &[ruleset.as_fd()]).map(drop)
}

impl Supervisor for Supervised {
    fn control(&self) -> io::Result<&Channel> {
        Ok(&self.control)
    }

    fn spawn(&self, job: &Job<'_>) -> Result<(Channel, u32), SpawnError> {
        // Opening `/dev/stdout` checks a pipe's owner. A pipe has no name for anyone else to open.
        for (_, fd) in job.placed.iter().filter(|_| self.user.stands_in_for_root) {
            if fstatfs(fd).is_ok_and(|system| system.f_type == PIPE_FILE_SYSTEM) {
                let _ = fchmod(fd, Mode::from_raw_mode(0o666));
            }
        }
        job.start_under(&self.control)
    }

    fn strikes(&self) -> Strikes {
        let text = |file: &Option<File>| {
            let mut bytes = [0; 512];
            let length = file.as_ref()?.read_at(&mut bytes, 0).ok()?;
            Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
        };
        Strikes::default().updated(text(&self.memory_events), text(&self.pid_events))
    }

    fn kill(&self) {
        self.control.hang_up();
    }

    fn destroy(&self) {
        self.destroyed.call_once(|| {
            // Whether or not the daemon still answers, no command is left after this.
            self.control.end_everything(ENDING_PATIENCE);
            self.kill();
            self.container.remove();
            self.layout.scratch.remove();
        });
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.destroy();
    }
}
