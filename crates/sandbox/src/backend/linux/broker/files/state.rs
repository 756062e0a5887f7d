//! What the broker knows of a sandbox's files.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::OFlags;
use rustix::process::{Pid, getpid};

use super::fifos::Fifos;
use super::stranded::Stranded;
use super::terminals::Terminals;
use crate::backend::linux::broker::process::Process;
use crate::backend::linux::broker::resolve::Resolver;
use crate::backend::linux::broker::shared::SharedDirectory;
use crate::backend::linux::broker::trees::Trees;
use crate::guard::{Brokering, Denial, Guard};
use crate::plan::Plan;

/// One command reports no more refusals than this.
const MOST_REPORTED: usize = 1024;

/// What a backend tells its broker, besides the plan.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// Files that commands can read and directories that they can write, which stand in for the plan's.
    pub own: Vec<PathBuf>,
    pub shared: Vec<SharedDirectory>,
    /// A directory of the backend's that no command may change, though a grant holds it.
    pub off_limits: Option<PathBuf>,
    /// The user and group that commands run as, if that stands for the caller.
    pub stand_in: Option<(u32, u32)>,
}

/// But for `late_reads` and the stranded paths, it does not change while the sandbox runs.
pub(in crate::backend::linux::broker) struct Files {
    pub trees: Trees,
    /// The paths that were granted after the start, where no mount can show them.
    pub late_reads: Mutex<Vec<PathBuf>>,
    pub moved_out: Stranded,
    pub made_beside: Stranded,
    pub guard: Option<Arc<dyn Guard>>,
    /// The sandbox's.
    pub root: OwnedFd,
    pub has_mounts: bool,
    pub brokers_reads: bool,
    /// The init, if the sandbox has no `/proc` of its own.
    pub among_others: Option<Pid>,
    pub stand_in: Option<(u32, u32)>,
    /// The kernel applies this one to what the broker makes.
    pub own_umask: u32,
}

/// Work that a call has left for later.
#[derive(Default)]
pub(in crate::backend::linux::broker) struct Pending {
    pub(super) held: Vec<Held>,
    pub fifos: Fifos,
    pub(super) terminals: Terminals,
}

/// A new file that a command writes, and that has no name until it is judged.
pub(super) struct Held {
    /// Inside the sandbox.
    pub path: PathBuf,
    pub mode: u32,
    /// Whether the name had a file when this one was handed out.
    pub replaces: bool,
    pub memory: std::fs::File,
    pub writer: Option<Pid>,
    pub record: Arc<Record>,
}

/// What has been refused to one command.
#[derive(Default)]
pub(in crate::backend::linux::broker) struct Record(Mutex<Refused>);

#[derive(Default)]
struct Refused {
    /// Each path with what was wrong, which can differ from one change to the next.
    reported: HashSet<(PathBuf, Option<String>)>,
    /// The processes whose file was refused after they had been told that it was written.
    misled: Vec<Option<Pid>>,
    /// What each process was kept from moving. It may go on to copy that and remove it.
    unmoved: Vec<(Pid, PathBuf)>,
}

impl Files {
    pub fn new(
        plan: &Plan,
        surroundings: Surroundings,
        root: OwnedFd,
        init: Option<Pid>,
    ) -> io::Result<Self> {
        let mut trees = Trees::of(plan)?;
        if let Some(directory) = surroundings.off_limits {
            trees.withhold(&directory)?;
        }
        for path in &surroundings.own {
            trees.add_own(path)?;
        }
        for directory in surroundings.shared {
            trees.add_shared(directory)?;
        }
        let init = init.ok_or_else(|| io::Error::other("it cannot see the sandbox's processes"))?;
        Ok(Self {
            trees,
            late_reads: Mutex::default(),
            moved_out: Stranded::default(),
            made_beside: Stranded::default(),
            guard: plan.guard.clone(),
            root,
            has_mounts: plan.capabilities.mounts,
            brokers_reads: plan.brokering == Brokering::ChangesAndReads,
            among_others: (!plan.capabilities.mounts).then_some(init),
            stand_in: surroundings.stand_in,
            own_umask: Process::new(getpid()).status()?.umask,
        })
    }

    /// `None` is for the caller.
    pub fn resolver<'a>(&'a self, process: Option<&'a Process>) -> Resolver<'a> {
        Resolver { root: self.root.as_fd(), process, among_others: self.among_others }
    }

    /// A late grant never overrides a rule.
    pub fn was_granted_late(&self, path: &std::path::Path) -> bool {
        let granted = self.late_reads.lock().unwrap_or_else(PoisonError::into_inner);
        self.trees.rules.matching(path).is_none() && granted.iter().any(|top| path.starts_with(top))
    }

    /// Whether only the broker stands between this open and a hidden file.
    pub fn must_perform(&self, flags: OFlags) -> bool {
        self.brokers_reads && flags & OFlags::RWMODE == OFlags::RDONLY
    }
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.fifos.is_empty()
    }
}

impl Record {
    /// Whether this refusal has yet to be reported.
    pub fn is_news(&self, Denial { path, detail, .. }: &Denial) -> bool {
        let reported = &mut self.lock().reported;
        reported.len() < MOST_REPORTED && reported.insert((path.clone(), detail.clone()))
    }

    pub fn has_reported(&self, path: &std::path::Path) -> bool {
        self.lock().reported.iter().any(|(reported, _)| reported == path)
    }

    pub fn mislead(&self, process: Option<Pid>) {
        let misled = &mut self.lock().misled;
        if misled.len() < MOST_REPORTED && !misled.contains(&process) {
            misled.push(process);
        }
    }

    pub fn keep_from_moving(&self, process: Pid, path: &std::path::Path) {
        let unmoved = &mut self.lock().unmoved;
        if unmoved.len() == MOST_REPORTED {
            unmoved.remove(0);
        }
        unmoved.push((process, path.to_owned()));
    }

    /// The processes that were kept from moving this path, or a directory above it.
    pub fn kept_from_moving(&self, path: &std::path::Path) -> Vec<Pid> {
        let unmoved = &self.lock().unmoved;
        unmoved.iter().filter(|(_, top)| path.starts_with(top)).map(|(id, _)| *id).collect()
    }

    pub fn misled(&self) -> Vec<Option<Pid>> {
        self.lock().misled.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Refused> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
