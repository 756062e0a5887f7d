//! How the caller gives the waiting child its steps. They lie in the memory that the two share, and a
//! byte on a socket says when to look.

use std::io::{self, IoSlice};
use std::iter;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::io::retry_on_intr;
use rustix::net::{self, RecvFlags};
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use super::mounting::{Failure, Jobs, Mounting};
use super::step::Step;
use crate::control::{Channel, receive_packet, send_packet};

#[derive(Debug)]
pub(super) struct Handover {
    /// These need no plan, so the child begins them while it has none.
    chores: Jobs,
    mounting: OnceLock<Mounting>,
    last_steps: OnceLock<LastSteps>,
    callers_end: Channel,
    pub childs_end: OwnedFd,
}

/// The caller makes these while the child mounts.
#[derive(Debug)]
pub(super) struct LastSteps {
    /// Files to write. The child finds them there if the helper came first.
    pub files: Vec<Step>,
    pub rest: Vec<Step>,
}

impl Handover {
    pub fn new(chores: Jobs) -> io::Result<Self> {
        let (callers_end, childs_end) = Channel::pair()?;
        let (mounting, last_steps) = Default::default();
        Ok(Self { chores, mounting, last_steps, callers_end, childs_end })
    }

    pub fn give_mounts(&self, mounting: Mounting) {
        self.mounting.get_or_init(|| mounting);
        self.wake_the_child();
    }

    /// The child begins these once every mount is made, with this thread's help if it `can_help`.
    pub fn give_last_steps(&self, steps: LastSteps, can_help: bool) -> Result<(), Failure<'_>> {
        let LastSteps { files, .. } = self.last_steps.get_or_init(|| steps);
        let child = can_help.then(|| self.wait_for_the_child()).flatten();
        if let Some((child, mounting)) = child.zip(self.mounting.get()) {
            // The child need not wait for the helper to exit, and never reads a byte too many.
            mounting.help(child.as_fd(), files, &self.chores, || self.wake_the_child())?;
        }
        self.wake_the_child();
        Ok(())
    }

    /// Ends every wait on either side. A child that has not been given all its steps then exits.
    pub fn hang_up(&self) {
        self.callers_end.hang_up();
    }

    /// For the child, once it has a root; `socket` is its copy of [`Self::childs_end`]. The steps stop
    /// short if the caller hangs up or dies. This allocates nothing.
    pub fn take_steps<'a>(&'a self, socket: BorrowedFd<'a>) -> impl Iterator<Item = &'a Step> {
        send_own_handle(socket);
        let is_woken = move || rustix::io::read(socket, &mut [0]) == Ok(1);
        let meanwhile =
            iter::from_fn(|| self.mounting.get().is_none().then(|| self.chores.take())?);
        let mounting = iter::once_with(move || is_woken().then(|| self.mounting.get())?);
        meanwhile.flatten().chain(mounting.flatten().flat_map(move |mounting| {
            let last = iter::once_with(move || is_woken().then(|| self.last_steps.get())?);
            mounting
                .for_the_child(&self.chores)
                .chain(last.flatten().flat_map(|last| last.files.iter().chain(&last.rest)))
        }))
    }

    /// Waits until the child has a root to mount in, and returns a handle on it.
    fn wait_for_the_child(&self) -> Option<OwnedFd> {
        let receive = || receive_packet(self.callers_end.as_fd(), &mut [0], RecvFlags::empty());
        retry_on_intr(receive).ok().and_then(|(_, handle)| handle)
    }

    /// If this fails, the child has either moved on or is told to exit: its outcome says which.
    fn wake_the_child(&self) {
        if send_packet(self.callers_end.as_fd(), &[IoSlice::new(&[0])], &[]).is_err() {
            self.hang_up();
        }
    }
}

/// The caller waits for this message, so one is sent even with no handle.
fn send_own_handle(socket: BorrowedFd<'_>) {
    let handle = pidfd_open(getpid(), PidfdFlags::empty()).ok();
    let handle = handle.as_ref().map(AsFd::as_fd);
    if send_packet(socket, &[IoSlice::new(&[0])], handle.as_slice()).is_err() {
        let _ = net::shutdown(socket, net::Shutdown::Write);
    }
}
