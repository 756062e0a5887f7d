//! A running command: the socket to its subreaper.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::channel::{Channel, nonsense, os_error};
use super::deadline;
use super::init::Init;
use crate::backend::job::{Job, Process, Signal, State};
use crate::backend::linux::broker::Brokered;
use crate::backend::linux::kernel::cgroup::{LimitCounts, LimitEvents};
use crate::backend::linux::wire::{Order, Reply};
use crate::event::{Event, Reporter};
use crate::outcome::Outcome;

pub(crate) struct RunningCommand {
    pub(super) channel: Arc<Channel>,
    pub id: u32,
    pub(super) brokered: Option<Brokered>,
    /// Dangling if what is at the other end runs in the caller, and needs no watching.
    init: Weak<Init>,
    grace: Duration,
    limits: Arc<LimitEvents>,
    counts_before: LimitCounts,
    report: Reporter,
    /// Whether the caller's own deadline ended it.
    overran: Arc<AtomicBool>,
    /// Whether it has been told to end, and so has a deadline for that.
    is_ending: AtomicBool,
    outcome: Mutex<Option<Outcome>>,
}

impl RunningCommand {
    /// `counts_before` is from before the command was asked for.
    pub fn new(
        channel: Channel,
        job: &Job,
        limits: &Arc<LimitEvents>,
        counts_before: LimitCounts,
        report: &Reporter,
    ) -> Self {
        Self {
            channel: Arc::new(channel),
            id: 1,
            brokered: None,
            init: Weak::new(),
            grace: job.grace,
            limits: Arc::clone(limits),
            counts_before,
            report: Arc::clone(report),
            overran: Arc::default(),
            is_ending: AtomicBool::new(false),
            outcome: Mutex::new(None),
        }
    }

    /// From now on the sandbox is ended if the command outlives its timeout, or being told to end.
    pub(super) fn watch(&mut self, init: &Arc<Init>, timeout: Option<Duration>) -> io::Result<()> {
        self.init = Arc::downgrade(init);
        match timeout {
            Some(timeout) => self.start_deadline(timeout, Some(Arc::clone(&self.overran))),
            None => Ok(()),
        }
    }

    fn start_deadline(&self, time: Duration, overran: Option<Arc<AtomicBool>>) -> io::Result<()> {
        deadline::start(self.init.clone(), Arc::clone(&self.channel), time, self.grace, overran)
    }

    /// `None` if it has only stopped.
    fn receive_end(&self) -> io::Result<Option<Outcome>> {
        let reply = self.channel.receive()?.map(|(reply, _)| reply);
        Ok(Some(match reply {
            Some(Reply::Stopped) => {
                self.channel.order(Order::AcknowledgeStop, &[])?;
                return Ok(None);
            }
            Some(Reply::Ended { timed_out: true, .. }) => Outcome::TimedOut,
            Some(Reply::Ended { wait_status, .. }) => {
                let status = ExitStatus::from_raw(wait_status as i32);
                let signalled = status.signal().map(Outcome::Signalled);
                status.code().map(Outcome::Exited).or(signalled).ok_or_else(nonsense)?
            }
            Some(Reply::Failed { errno }) => return Err(os_error(errno)),
            Some(_) => return Err(nonsense()),
            None if self.overran.load(Ordering::SeqCst) => Outcome::TimedOut,
            // The subreaper was killed, and the init kills whatever it leaves.
            None => Outcome::Signalled(libc::SIGKILL),
        }))
    }

    /// A write that was refused only once the file was closed must not pass for one that worked.
    fn fail_if_misled(&self, outcome: Outcome) -> Outcome {
        let was_misled = self.brokered.as_ref().is_some_and(Brokered::was_misled);
        if was_misled && outcome.success() { Outcome::Exited(1) } else { outcome }
    }

    fn blame_limits(&self, outcome: Outcome) -> Outcome {
        let now = self.limits.counts();
        let met_memory_limit = now.oom_kills > self.counts_before.oom_kills;
        let met_pid_limit = now.refused_forks > self.counts_before.refused_forks;
        if met_memory_limit {
            (self.report)(Event::MemoryLimit);
        }
        if met_pid_limit {
            (self.report)(Event::PidLimit);
        }
        let was_killed = outcome.shell_status() == Outcome::OutOfMemory.shell_status();
        match outcome {
            Outcome::Exited(0) | Outcome::TimedOut => outcome,
            _ if met_memory_limit && was_killed => Outcome::OutOfMemory,
            _ if met_pid_limit => Outcome::OutOfPids(outcome.shell_status()),
            _ => outcome,
        }
    }
}

impl Process for RunningCommand {
    fn id(&self) -> u32 {
        self.id
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        let order = match signal {
            Signal::ToProcess(number) => Order::Signal(number.unsigned_abs().into()),
            Signal::ToGroup(number) => Order::SignalGroup(number.unsigned_abs().into()),
            Signal::TerminateTree => Order::Terminate,
            Signal::KillTree => Order::Kill,
        };
        self.channel.order(order, &[])?;
        let ends_it = matches!(order, Order::Terminate | Order::Kill);
        if ends_it && !self.is_ending.swap(true, Ordering::SeqCst) {
            self.start_deadline(Duration::ZERO, None)?;
        }
        Ok(())
    }

    fn next_state(&self) -> io::Result<State> {
        let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        if outcome.is_none() {
            *outcome =
                self.receive_end()?.map(|outcome| self.blame_limits(self.fail_if_misled(outcome)));
        }
        Ok(outcome.map_or(State::Stopped, State::Ended))
    }

    fn is_gone_within(&self, time: Duration) -> bool {
        self.channel.peer_closes(time)
    }

    fn readiness(&self) -> &OwnedFd {
        self.channel.socket()
    }

    fn discard(&self, pipes: Vec<PipeReader>) -> io::Result<()> {
        let pipes: Vec<_> = pipes.iter().map(AsFd::as_fd).collect();
        self.channel.order(Order::Discard, &pipes)
    }
}

impl Drop for RunningCommand {
    /// A deadline may still hold the socket open, and the subreaper must learn that nobody waits.
    fn drop(&mut self) {
        self.channel.shutdown_writing();
    }
}
