//! The commands that still have a process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io, mem};

use fumehood_sandbox::{Outcome, ProcessTree};
use serde_json::json;

use crate::events::Journal;
use crate::hood::blocking;

/// How long a thread goes on waiting for a job after its task has been dropped.
const WAIT_SLICE: Duration = Duration::from_secs(1);

/// A command that is running, or that has left a process running: see [`Hood::jobs`](crate::Hood::jobs).
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.command("sh").args(["-c", "sleep 600 &"]).output().await?;
/// let jobs = hood.jobs();
/// assert_eq!(jobs[0].words(), ["sh", "-c", "sleep 600 &"]);
/// jobs[0].kill().await?;
/// assert!(hood.jobs().is_empty());
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone)]
pub struct Job(Arc<Started>);

struct Started {
    /// Its place among the hood's commands, by which the audit log knows it.
    number: u64,
    words: Vec<String>,
    tree: ProcessTree,
    journal: Arc<Journal>,
    has_logged_outcome: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Jobs {
    list: Mutex<Vec<Job>>,
    count: AtomicU64,
}

/// A child's hold on its job.
pub(crate) struct Attended {
    pub job: Job,
    pub kill_on_drop: bool,
}

impl Job {
    /// The same as [`Child::id`](crate::Child::id).
    pub fn id(&self) -> u32 {
        self.0.tree.id()
    }

    /// The program and its arguments, redacted.
    pub fn words(&self) -> &[String] {
        &self.0.words
    }

    /// How the command itself ended, if it has.
    pub fn outcome(&self) -> io::Result<Option<Outcome>> {
        Ok(self.0.tree.try_wait()?.inspect(|outcome| self.log(*outcome)))
    }

    /// Kills all its processes, daemons included, and waits for that.
    pub async fn kill(&self) -> io::Result<()> {
        self.0.tree.signaller().kill()?;
        self.wait().await;
        Ok(())
    }

    /// Sends its processes SIGTERM, and SIGKILL after the grace period, and waits for them to end.
    pub async fn terminate(&self) -> io::Result<()> {
        self.0.tree.signaller().terminate()?;
        self.wait().await;
        Ok(())
    }

    /// Waits for the last of its processes to end.
    pub async fn wait(&self) {
        loop {
            let tree = self.0.tree.clone();
            if blocking(move || tree.is_gone_within(WAIT_SLICE)).await {
                return;
            }
        }
    }

    pub(crate) fn log(&self, outcome: Outcome) {
        let Started { number, journal, has_logged_outcome, .. } = &*self.0;
        if !has_logged_outcome.swap(true, Ordering::SeqCst) {
            journal.audit(|| json!({"event": "outcome", "command": number, "outcome": outcome}));
        }
    }
}

impl Jobs {
    pub fn add(&self, words: Vec<String>, tree: ProcessTree, journal: &Arc<Journal>) -> Job {
        self.forget_finished();
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        journal.audit(|| {
            let words = Vec::from_iter(words.iter().map(|word| journal.without_tokens(word)));
            json!({"event": "command", "command": number, "words": words})
        });
        let (journal, has_logged_outcome) = (Arc::clone(journal), AtomicBool::new(false));
        let job = Job(Arc::new(Started { number, words, tree, journal, has_logged_outcome }));
        self.lock().push(job.clone());
        job
    }

    pub fn running(&self) -> Vec<Job> {
        self.forget_finished();
        self.lock().clone()
    }

    /// For a sandbox that has ended.
    pub fn forget_all(&self) {
        let all = mem::take(&mut *self.lock());
        log_outcomes(all);
    }

    fn forget_finished(&self) {
        let is_gone = |job: &mut Job| job.0.tree.is_gone_within(Duration::ZERO);
        let finished = self.lock().extract_if(.., is_gone).collect();
        log_outcomes(finished);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Job>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Nobody may have waited for these. No lock may be held, since an outcome can raise an event.
fn log_outcomes(jobs: Vec<Job>) {
    for job in jobs {
        let _ = job.outcome();
    }
}

impl Drop for Attended {
    fn drop(&mut self) {
        if self.kill_on_drop && !matches!(self.job.outcome(), Ok(Some(_))) {
            let _ = self.job.0.tree.signaller().kill();
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("id", &self.id()).field("words", &self.words()).finish()
    }
}
