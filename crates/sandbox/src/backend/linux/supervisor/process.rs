//! What the blocking and the async child share: the socket to the command's shepherd.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Weak};
use std::{fmt, io};

use crate::cgroup::Strikes;
use crate::control::{Channel, nonsense};
use crate::sandbox::Shared;
use crate::wire::{Order, Reply};
use crate::{Event, Outcome};

pub(super) struct Running {
    shared: Arc<Shared>,
    pub channel: Arc<Channel>,
    pub id: u32,
    strikes_before: Strikes,
    pub outcome: Option<Outcome>,
}

/// Signals a command from any thread or task. Once its child is dropped, these do nothing.
#[derive(Clone, Debug)]
pub struct Signaller(Weak<Channel>);

impl Signaller {
    /// Signals the command's own process.
    pub fn signal(&self, signal: i32) -> io::Result<()> {
        self.order(Order::Signal(signal.unsigned_abs().into()))
    }

    /// Signals the command's process group, as a terminal does.
    pub fn signal_group(&self, signal: i32) -> io::Result<()> {
        self.order(Order::SignalGroup(signal.unsigned_abs().into()))
    }

    /// Sends the command's process tree SIGTERM, and SIGKILL after its grace period.
    pub fn terminate(&self) -> io::Result<()> {
        self.order(Order::Terminate)
    }

    /// Kills the command's whole process tree, daemons included.
    pub fn kill(&self) -> io::Result<()> {
        self.order(Order::Kill)
    }

    fn order(&self, order: Order) -> io::Result<()> {
        self.0.upgrade().map_or(Ok(()), |channel| channel.order(order, &[]))
    }
}

impl Running {
    pub fn new(shared: Arc<Shared>, channel: Channel, id: u32, strikes_before: Strikes) -> Self {
        Self { shared, channel: Arc::new(channel), id, strikes_before, outcome: None }
    }

    pub fn signaller(&self) -> Signaller {
        Signaller(Arc::downgrade(&self.channel))
    }

    /// Takes one message, and gives `None` if it says that the command was suspended. Fails with
    /// `WouldBlock` if there is none.
    pub fn receive(&mut self) -> io::Result<Option<Outcome>> {
        if self.outcome.is_some() {
            return Ok(self.outcome);
        }
        let reported = match self.channel.receive()?.map(|(reply, _)| reply) {
            Some(Reply::Suspended) => return Ok(None),
            Some(Reply::Ended { timed_out: true, .. }) => Outcome::TimedOut,
            Some(Reply::Ended { wait_status, .. }) => {
                let status = ExitStatus::from_raw(wait_status as i32);
                let signalled = status.signal().map(Outcome::Signalled);
                status.code().map(Outcome::Exited).or(signalled).ok_or_else(nonsense)?
            }
            Some(_) => return Err(nonsense()),
            // The shepherd was killed, and the init kills whatever it leaves.
            None => Outcome::Signalled(libc::SIGKILL),
        };
        self.outcome = Some(self.blame_limits(reported));
        Ok(self.outcome)
    }

    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        loop {
            match self.receive() {
                Ok(None) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                ended => return ended,
            }
        }
    }

    fn blame_limits(&self, outcome: Outcome) -> Outcome {
        let (before, now) = (self.strikes_before, self.shared.supervisor.strikes());
        let (memory, pids) = (now.memory > before.memory, now.pids > before.pids);
        let struck = [memory.then_some(Event::MemoryLimit), pids.then_some(Event::PidLimit)];
        struck.into_iter().flatten().for_each(&self.shared.report);
        match outcome {
            Outcome::Exited(0) | Outcome::TimedOut => outcome,
            _ if memory && outcome.shell_status() == Outcome::OutOfMemory.shell_status() => {
                Outcome::OutOfMemory
            }
            _ if pids => Outcome::OutOfPids(outcome.shell_status()),
            _ => outcome,
        }
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Running")
            .field("id", &self.id)
            .field("outcome", &self.outcome)
            .finish()
    }
}
