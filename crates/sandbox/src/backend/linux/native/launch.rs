//! Starts the child that becomes the init. Making its namespaces takes as long as making a plan, so
//! it starts first, on a thread of its own, and is handed the plan's steps when they are ready.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::thread::CpuSet;

use super::handover::{Handover, LastSteps};
use super::mounting::{Failure, Mounting};
use super::perform::Child;
use super::root::Root;
use super::step::{Source, Step};
use crate::control::Channel;
use crate::sys::{self, Process};
use crate::worker::Worker;
use crate::{StartError, files, host};

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// The init, and whether a copy-on-write folder had to be mounted read-only.
type Outcome = Result<(Process, bool), StartError>;

/// A child that is waiting for its steps. If this is dropped, or the caller dies, it exits.
#[derive(Debug)]
pub(crate) struct Launch {
    /// Dropped first, which ends the worker's job.
    handover: HangUpOnDrop,
    /// The socket that the init will read.
    pub(super) control: Channel,
    /// The caller's, which the sandbox gets back. With only one, there is none.
    processors: Option<CpuSet>,
    /// The lock only makes this `Sync`.
    outcome: Mutex<Receiver<Outcome>>,
    worker: Worker,
}

/// A child that has executed the init.
pub(super) struct Launched {
    pub init: Process,
    pub control: Channel,
    pub worker: Worker,
    /// Whether a copy-on-write folder had to be mounted read-only.
    pub lacks_overlays: bool,
}

#[derive(Debug)]
struct HangUpOnDrop(Arc<Handover>);

impl Launch {
    pub fn begin() -> io::Result<Self> {
        let worker = Worker::start()?;
        // A scheduler may otherwise run the two threads one after the other. The child inherits this.
        let processors = worker.run_elsewhere();
        let (control, theirs) = Channel::pair()?;
        let mut chores = Root::proc_masks();
        chores.push([Step::Loopback]);
        let handover = HangUpOnDrop(Arc::new(Handover::new(chores)?));
        let shared = HangUpOnDrop(Arc::clone(&handover.0));
        let (report, outcome) = mpsc::sync_channel(1);
        worker.run(move || {
            let outcome = run(theirs.as_fd(), &shared.0);
            drop(theirs);
            let _ = report.send(outcome);
            drop(shared);
        })?;
        Ok(Self { handover, control, processors, outcome: Mutex::new(outcome), worker })
    }

    /// Has the child begin to mount, and does not wait.
    pub(super) fn proceed(&self, mounting: Mounting) {
        self.handover.0.give_mounts(mounting);
    }

    /// Helps with the mounts, and returns once the child has done the `last` steps too.
    pub(super) fn finish(
        self,
        files: Vec<Step>,
        last: impl Iterator<Item = Step>,
    ) -> Result<Launched, StartError> {
        let unpin = self.processors.map(|allowed| Step::UseProcessors(Box::new(allowed)));
        // The worker then wakes on an idle processor, and does not hold up the init.
        let _ = self.processors.map(|allowed| self.worker.run_on(&allowed));
        let steps = LastSteps { files, rest: unpin.into_iter().chain(last).collect() };
        let given = self.handover.0.give_last_steps(steps, self.processors.is_some());
        given.map_err(|failure| match failure {
            Failure::Killed => StartError::Setup {
                step: "make its mounts".into(),
                cause: io::Error::other("the process that helps with them was killed"),
            },
            Failure::At(step, errno) => diagnose(step, errno),
        })?;

        let lost = |_| StartError::during("create its first process")(Errno::SRCH);
        let outcome = self.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (init, lacks_overlays) = outcome.recv().map_err(lost)??;
        Ok(Launched { init, control: self.control, worker: self.worker, lacks_overlays })
    }
}

impl Drop for HangUpOnDrop {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

fn run(control: BorrowedFd<'_>, handover: &Handover) -> Outcome {
    let first = first_steps();
    let (mut failure, mut lacks_overlays) = (None, false);
    let init = Process::spawn_stoppably(NAMESPACES, &mut || {
        let [_, socket, streams @ ..] = match sys::keep_only([
            control,
            handover.childs_end.as_fd(),
            stdin(),
            stdout(),
            stderr(),
        ]) {
            Ok(kept) => kept,
            Err(errno) => return failure = Some((None, errno)),
        };
        let mut child = Child { streams: &streams, ..Child::default() };
        let later = std::iter::once_with(|| handover.take_steps(socket));
        for step in first.iter().chain(later.flatten()) {
            if let Err(errno) = child.perform(step) {
                return failure = Some((Some(step), errno));
            }
            lacks_overlays = child.lacks_overlays;
        }
    });
    match (init, failure) {
        (Ok(init), None) => Ok((init, lacks_overlays)),
        (Ok(_), Some((Some(step), errno))) => Err(diagnose(step, errno)),
        (Ok(_), Some((None, errno))) => {
            Err(StartError::during("close the caller's descriptors")(errno))
        }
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
    let others = [Step::NameHost, Step::EmptyBoundingSet, Step::ResetSignals];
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
