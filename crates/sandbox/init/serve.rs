//! The init's own loop: answer requests, and keep the shepherds honest.

use core::convert::Infallible;

use crate::sys::{self, Fd, Poll, Received, Result, Wait};
use crate::wire::{MAX_MESSAGE_BYTES, Reply, Request, Spawn};
use crate::{subreaper, tree};

const MAX_COMMANDS: usize = 1024;

struct Init {
    control: Fd,
    child_signals: Fd,
    /// A seccomp filter for commands, or nothing.
    filter: &'static [u8],
    /// Process ids; zero marks a free slot.
    shepherds: [i32; MAX_COMMANDS],
}

pub fn run() -> Result<Infallible> {
    sys::forbid_tracing()?;
    sys::set_blocked_signals(u64::MAX)?;
    sys::adopt_orphans()?;
    // Leaves the caller's terminal. It fails only where this process already leads a session.
    let _ = sys::new_session();
    let mut init = Init {
        control: Fd::inherited(0),
        child_signals: sys::child_signals()?,
        filter: &[],
        shepherds: [0; MAX_COMMANDS],
    };
    let asker = init.serve();
    tree::kill_everything()?;
    if let Ok(Some(asker)) = asker {
        asker.reply(Reply::Done, &[]);
        // Whoever lets go of the namespaces last waits while the kernel takes them apart, so the init
        // outlasts the caller. Any further request is dropped, which tells its sender of the end.
        while init.control.receive(&mut [0; 1]).is_ok_and(|(message, _)| !message.is_empty()) {}
    }
    sys::exit(0)
}

impl Init {
    /// Returns when the sandbox should end, with the socket of whoever asked for that.
    fn serve(&mut self) -> Result<Option<Fd>> {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        loop {
            let mut ready = [Some(&self.child_signals), Some(&self.control)].map(Poll::input);
            sys::poll(&mut ready, None)?;
            if ready[0].is_ready() {
                self.child_signals.read(&mut [0; 128])?;
                self.reap()?;
            }
            if !ready[1].is_ready() {
                continue;
            }
            let (message, mut received) = self.control.receive(&mut buffer)?;
            if message.is_empty() {
                return Ok(None);
            }
            let Some(asker) = received[0].take() else { continue };
            let done = |()| asker.reply(Reply::Done, &[]);
            let lend = |fd: Fd| asker.reply(Reply::Done, &[fd]);
            let result = match Request::decode(message) {
                Some(Request::EndEverything) => return Ok(Some(asker)),
                Some(Request::Spawn(spawn)) => self.spawn(spawn, &asker, received),
                Some(Request::TcpSocket { family }) => sys::tcp_socket(family).map(lend),
                Some(Request::Open { flags, mode, path }) => sys::open(path, flags, mode).map(lend),
                Some(Request::MakeFolder { path }) => sys::make_folder(path).map(done),
                Some(Request::Remove { flags, path }) => sys::remove(path, flags).map(done),
                Some(Request::Rename { from, to }) => sys::rename(from, to).map(done),
                Some(Request::FilterCommands) => {
                    let filter = received[1].take().ok_or(sys::EINVAL).and_then(|file| file.map());
                    filter.map(|filter| self.filter = filter).map(done)
                }
                Some(Request::Restrict) => {
                    received[1].take().ok_or(sys::EINVAL).and_then(sys::restrict).map(done)
                }
                None => Err(sys::EINVAL),
            };
            if let Err(errno) = result {
                asker.reply(Reply::Failed { errno: errno.0 }, &[]);
            }
        }
    }

    fn spawn(&mut self, spawn: Spawn, asker: &Fd, received: Received) -> Result<()> {
        let slot = self.shepherds.iter_mut().find(|pid| **pid == 0).ok_or(sys::EAGAIN)?;
        let Some(pid) = sys::fork()? else {
            // The caller learns of the init's end from this socket, so only the init may hold it.
            drop(Fd::inherited(0));
            let finished = subreaper::run(spawn, self.filter, asker, &self.child_signals, received);
            sys::exit(usize::from(finished.is_err()))
        };
        *slot = pid;
        Ok(())
    }

    /// A command can kill or suspend its shepherd. Its processes then fall to the init, which ends
    /// them, so that none escapes its timeout.
    fn reap(&mut self) -> Result<()> {
        let mut strays = false;
        while let Ok(Some((pid, status))) = sys::wait(Wait::Check) {
            if status.is_suspended() {
                sys::kill(pid, sys::SIGKILL);
                continue;
            }
            let slot = self.shepherds.iter_mut().find(|shepherd| **shepherd == pid);
            strays |= slot.is_none() || status.0 != 0;
            if let Some(slot) = slot {
                *slot = 0;
            }
        }
        if strays {
            tree::for_each_child(|pid| {
                if !self.shepherds.contains(&pid) {
                    sys::kill(pid, sys::SIGKILL);
                }
            })?;
        }
        Ok(())
    }
}
