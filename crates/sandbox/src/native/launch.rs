//! Starts the child that becomes the init. Making its namespaces takes as long as making a plan, so
//! it starts first, on a thread of its own, and is handed the plan's steps when they are ready.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::thread::CpuSet;

use super::perform::Child;
use super::root::Root;
use super::step::{Source, Step};
use crate::control::Channel;
use crate::sys::{self, Process};
use crate::{StartError, files, host, seccomp};

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// The init, and whether a copy-on-write folder had to be mounted read-only.
type Launched = Result<(Process, bool), StartError>;

/// A child that is waiting for its steps. If this is dropped, or the caller dies, it exits.
#[derive(Debug)]
pub(crate) struct Launch {
    control: Option<Channel>,
    steps: Arc<OnceLock<Vec<Step>>>,
    /// The caller's, which the sandbox gets back.
    processors: Option<CpuSet>,
    go: PipeWriter,
    /// Kept open so that writing to `go` cannot raise SIGPIPE.
    _signal: Arc<io::PipeReader>,
    thread: Option<JoinHandle<Launched>>,
}

impl Launch {
    pub fn begin() -> io::Result<Self> {
        let (ours, control) = Channel::pair()?;
        let (signal, go) = io::pipe()?;
        let (signal, steps) = (Arc::new(signal), Arc::new(OnceLock::new()));
        let shared = (Arc::clone(&signal), Arc::clone(&steps));
        let placed = Arc::new(OnceLock::new());
        let is_placed = Arc::clone(&placed);
        let run = move || {
            // The child inherits this thread's processors, so they must be settled first.
            is_placed.wait();
            run(control.as_fd(), shared.0.as_fd(), &shared.1)
        };
        let thread = thread::Builder::new().name("fumehood-start".into()).spawn(run)?;
        // A scheduler may otherwise run the two threads one after the other.
        let processors = sys::run_elsewhere(&thread);
        placed.get_or_init(|| ());
        Ok(Self {
            control: Some(ours),
            steps,
            processors,
            go,
            _signal: signal,
            thread: Some(thread),
        })
    }

    pub(super) fn finish(
        mut self,
        mut steps: Vec<Step>,
    ) -> Result<(Channel, Process, bool), StartError> {
        steps.splice(0..0, self.processors.map(|allowed| Step::UseProcessors(Box::new(allowed))));
        self.steps.get_or_init(|| steps);
        let lost = || StartError::during("create its first process")(Errno::SRCH);
        let (init, lacks_overlays) = self.release().ok_or_else(lost)??;
        Ok((self.control.take().ok_or_else(lost)?, init, lacks_overlays))
    }

    fn release(&mut self) -> Option<Launched> {
        let thread = self.thread.take()?;
        self.go.write_all(&[0]).ok()?;
        thread.join().ok()
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.release();
    }
}

fn run(control: BorrowedFd<'_>, signal: BorrowedFd<'_>, later: &OnceLock<Vec<Step>>) -> Launched {
    let (first, filter) = (first_steps(), seccomp::filter());
    let (mut failure, mut lacks_overlays) = (None, false);
    let init = Process::spawn(NAMESPACES, &mut || {
        let [_, signal, streams @ ..] =
            match sys::keep_only([control, signal, stdin(), stdout(), stderr()]) {
                Ok(kept) => kept,
                Err(errno) => return failure = Some((None, errno)),
            };
        let mut child = Child { streams: &streams, filter: &filter, ..Child::default() };
        let when_ready = std::iter::once_with(|| {
            rustix::io::read(signal, &mut [0]).ok().and_then(|_| later.get())
        });
        for step in first.iter().chain(when_ready.flatten().flatten()) {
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

/// Those that are the same for every plan.
fn first_steps() -> Vec<Step> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let id_maps = [
        (c"/proc/self/setgroups", "deny".to_owned()),
        (c"/proc/self/uid_map", format!("{uid} {uid} 1")),
        (c"/proc/self/gid_map", format!("{gid} {gid} 1")),
    ];
    let id_maps = id_maps.map(|(file, text)| Step::MapIds { file: file.to_owned(), text });
    let others = [Step::NameHost, Step::Loopback, Step::EmptyBoundingSet, Step::ResetSignals];
    id_maps.into_iter().chain(others).chain(Root::foundation()).collect()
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
        (Step::Mount { .. }, Errno::STALE) => setup(std::io::Error::other(files::REPLACED)),
        (Step::Mount { .. } | Step::Make { .. }, Errno::LOOP) => {
            setup(std::io::Error::other("a link is in the way; remove it"))
        }
        (Step::Mount { source: Source::Overlay { changes: Some(_), .. }, .. }, _) => {
            setup(std::io::Error::other(format!(
                "{errno}; it takes overlayfs in a user namespace, a folder with no mounts in it, \
                 and a local file system to keep the changes on"
            )))
        }
        _ => setup(errno.into()),
    }
}
