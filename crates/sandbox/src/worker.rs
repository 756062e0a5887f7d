//! A sandbox's one thread. It launches the init and then stays on as the keeper, since ending one
//! thread and starting another would hold up the first command.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rustix::thread::CpuSet;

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

    /// See [`sys::run_elsewhere`].
    pub fn run_elsewhere(&self) -> Option<CpuSet> {
        sys::run_elsewhere(&self.0.as_ref()?.1)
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
