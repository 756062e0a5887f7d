//! The steps that the child shares with a helper. The caller has nothing else to do while the mounts
//! are made, so it lends its processor.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};

use super::perform::Child;
use super::step::{STAGE, Step};
use crate::sys::Process;

/// Why the helper left a job undone.
pub(super) enum Failure<'a> {
    At(&'a Step, Errno),
    Killed,
}

#[derive(Debug, Default)]
pub(super) struct Mounting {
    /// Folders of the root's own. Both processes make them, and the second finds them there.
    pub folders: Vec<Step>,
    /// For the child alone.
    pub in_order: Vec<Step>,
    /// Read-only mounts and links with nothing mounted above or beneath them.
    pub independent: Jobs,
}

/// Each of these can be done at any time, by whichever process takes it first.
#[derive(Debug, Default)]
pub(super) struct Jobs {
    jobs: Vec<Vec<Step>>,
    taken: AtomicUsize,
}

impl Mounting {
    pub fn for_the_child<'a>(&'a self, chores: &'a Jobs) -> impl Iterator<Item = &'a Step> {
        let shared = chores.untaken().chain(self.independent.untaken());
        self.folders.iter().chain(&self.in_order).chain(shared)
    }

    /// Writes `files`, takes jobs and calls `when_done`, all from a process in the namespaces of
    /// `child`, which must not allocate. Where there can be no such process, this does nothing.
    pub fn help<'a>(
        &'a self,
        child: BorrowedFd<'_>,
        files: &'a [Step],
        chores: &'a Jobs,
        when_done: impl Fn(),
    ) -> Result<(), Failure<'a>> {
        // A helper that is killed may leave a bind writable.
        let (has_begun, mut result) = (AtomicBool::new(false), Err(Failure::Killed));
        let _ = Process::spawn(0, &mut || {
            has_begun.store(true, Ordering::SeqCst);
            let namespaces = ThreadNameSpaceType::USER
                | ThreadNameSpaceType::MOUNT
                | ThreadNameSpaceType::NETWORK;
            let root = move_into_thread_name_spaces(child, namespaces)
                .and_then(|()| open(STAGE, OFlags::PATH, Mode::empty()));
            result = root.map_or(Ok(()), |root| {
                let mut helper = Child { root: Some(root), ..Child::default() };
                let shared = chores.untaken().chain(self.independent.untaken());
                let mut steps = self.folders.iter().chain(files).chain(shared);
                steps.try_for_each(|step| {
                    helper.perform(step).map_err(|errno| Failure::At(step, errno))
                })
            });
            if result.is_ok() {
                when_done();
            }
        });
        if has_begun.into_inner() { result } else { Ok(()) }
    }
}

impl Jobs {
    pub fn push(&mut self, job: impl Into<Vec<Step>>) {
        self.jobs.push(job.into());
    }

    /// The taker must do all of it.
    pub fn take(&self) -> Option<&[Step]> {
        self.jobs.get(self.taken.fetch_add(1, Ordering::Relaxed)).map(Vec::as_slice)
    }

    fn untaken(&self) -> impl Iterator<Item = &Step> {
        std::iter::from_fn(|| self.take()).flatten()
    }
}
