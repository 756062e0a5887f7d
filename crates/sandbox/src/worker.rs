//! A sandbox's one thread. It launches the init and then stays on as the keeper, since ending one
//! thread and starting another would hold up the first command.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu};

use crate::sys;

type Job = Box<dyn FnOnce() + Send>;

/// Does jobs in turn. Dropping it waits for them.
#[derive(Debug)]
pub(crate) struct Worker(Option<(Sender<Job>, JoinHandle<()>)>);

impl Worker {
    pub fn start() -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || queue.into_iter().for_each(|job| job());
        Ok(Self(Some((jobs, thread::Builder::new().name("fumehood-keeper".into()).spawn(work)?))))
    }

    /// Fails only if an earlier job has panicked.
    pub fn run(&self, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let sent = self.0.as_ref().and_then(|(jobs, _)| jobs.send(Box::new(job)).ok());
        sent.ok_or_else(|| io::Error::other("its thread has ended"))
    }

    /// Keeps it off the processor that this thread is on. Returns those that this thread may use, if
    /// there are others.
    pub fn run_elsewhere(&self) -> Option<CpuSet> {
        let allowed = sched_getaffinity(None).ok().filter(|set| set.count() > 1)?;
        let mut others = allowed;
        others.unset(Some(sched_getcpu()).filter(|here| *here < CpuSet::MAX_CPU)?);
        self.run_on(&others).then_some(allowed)
    }

    /// Returns whether it now keeps to these processors.
    pub fn run_on(&self, processors: &CpuSet) -> bool {
        self.0.as_ref().is_some_and(|(_, thread)| sys::set_processors(thread, processors))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
