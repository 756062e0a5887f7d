//! Signalling a command that another thread or task waits for.

use std::io;
use std::sync::Weak;

use crate::backend::{Process, Signal};

/// Signals a command from any thread or task. Once its child is dropped, these do nothing.
#[derive(Clone, Debug)]
pub struct Signaller(pub(super) Weak<dyn Process>);

impl Signaller {
    /// Signals the command's own process.
    pub fn signal(&self, signal: i32) -> io::Result<()> {
        self.send(Signal::ToProcess(signal))
    }

    /// Signals the command's process group, as a terminal does.
    pub fn signal_group(&self, signal: i32) -> io::Result<()> {
        self.send(Signal::ToGroup(signal))
    }

    /// Sends the command's process tree SIGTERM, and SIGKILL after its grace period.
    pub fn terminate(&self) -> io::Result<()> {
        self.send(Signal::TerminateTree)
    }

    /// Kills the command's whole process tree, daemons included.
    pub fn kill(&self) -> io::Result<()> {
        self.send(Signal::KillTree)
    }

    fn send(&self, signal: Signal) -> io::Result<()> {
        self.0.upgrade().map_or(Ok(()), |process| process.signal(signal))
    }
}
