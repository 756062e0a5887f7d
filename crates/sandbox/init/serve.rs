//! The init's own loop: answer requests, and end whatever a subreaper leaves behind.

use core::convert::Infallible;

use crate::exec::Filter;
use crate::sys::{self, Fd, Poll, Received, Result};
use crate::wire::{MAX_MESSAGE_BYTES, Reply, Request, Spawn};
use crate::{subreaper, tree};

const MAX_COMMANDS: usize = 1024;
const FREE: i32 = 0;

struct Init {
    control: Fd,
    child_signals: Fd,
    /// Process ids, or [`FREE`].
    subreapers: [i32; MAX_COMMANDS],
    /// Whether it may have a child that is no subreaper.
    has_orphans: bool,
    command_filter: Option<Filter>,
}

pub fn run() -> Result<Infallible> {
    sys::forbid_tracing()?;
    sys::set_blocked_signals(u64::MAX)?;
    sys::become_subreaper()?;
    // Leaves the caller's terminal. It fails only where this process already leads a session.
    let _ = sys::setsid();
    let mut init = Init {
        control: Fd::inherited(0),
        child_signals: sys::child_signals()?,
        subreapers: [FREE; MAX_COMMANDS],
        has_orphans: false,
        command_filter: None,
    };
    // However serving ends, nothing may outlive the init.
    let _ = init.serve();
    init.kill_everything()?;
    sys::exit(0)
}

impl Init {
    /// Returns when the caller has closed its end.
    fn serve(&mut self) -> Result<()> {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        loop {
            let mut ready = [Some(&self.child_signals), Some(&self.control)].map(Poll::input);
            sys::poll(&mut ready, self.has_orphans.then_some(tree::KILL_AGAIN_MS))?;
            let [child_changed, has_request] = ready.map(Poll::is_ready);
            if child_changed {
                self.child_signals.read(&mut [0; 128])?;
                self.reap();
            }
            if self.has_orphans {
                self.has_orphans = tree::kill_descendants(&self.subreapers)? > 0;
            }
            if has_request {
                let (message, mut received) = self.control.receive(&mut buffer)?;
                if message.is_empty() {
                    return Ok(());
                }
                if let Some(caller) = received[0].take()
                    && let Err(errno) = self.answer(message, &caller, received)
                {
                    caller.reply(errno.into(), &[]);
                }
            }
        }
    }

    fn answer(&mut self, message: &[u8], caller: &Fd, mut received: Received) -> Result<()> {
        let done = |()| caller.reply(Reply::Done, &[]);
        let pass = |fd: Fd| caller.reply(Reply::Done, &[fd]);
        let mut attached = || received[1].take().ok_or(sys::EINVAL);
        match Request::decode(message).ok_or(sys::EINVAL)? {
            Request::Spawn(spawn) => self.spawn(spawn, caller, received),
            Request::TcpSocket { family } => sys::tcp_socket(family).map(pass),
            Request::Open { flags, mode, path } => sys::open(path, flags, mode).map(pass),
            Request::MakeDirectory { path } => sys::mkdir(path).map(done),
            Request::Remove { flags, path } => sys::unlink(path, flags).map(done),
            Request::Rename { from, to } => sys::rename(from, to).map(done),
            Request::Seccomp => sys::load_seccomp_filter(attached()?.map()?).map(done),
            Request::Landlock => sys::landlock_restrict_self(&attached()?).map(done),
            Request::CommandFilter { listens } => {
                self.command_filter = Some(Filter { program: attached()?.map()?, listens });
                done(());
                Ok(())
            }
            Request::Pause => self.pause(caller),
        }
    }

    fn spawn(&mut self, spawn: Spawn, caller: &Fd, received: Received) -> Result<()> {
        let slot = self.subreapers.iter_mut().find(|pid| **pid == FREE).ok_or(sys::EAGAIN)?;
        let Some(pid) = sys::fork()? else {
            // The caller learns of the init's end from this socket, so only the init may hold it.
            drop(Fd::inherited(0));
            let finished =
                subreaper::run(spawn, self.command_filter, caller, &self.child_signals, received);
            sys::exit(usize::from(finished.is_err()))
        };
        *slot = pid;
        Ok(())
    }

    /// A command can kill or stop its subreaper. Its processes then become the init's children, and
    /// are killed, so that none escapes its timeout.
    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = sys::try_wait() {
            if status.is_stopped() {
                sys::kill(pid, sys::SIGKILL);
                continue;
            }
            match self.subreapers.iter_mut().find(|subreaper| **subreaper == pid) {
                Some(slot) => {
                    *slot = FREE;
                    self.has_orphans |= status.0 != 0;
                }
                None => self.has_orphans = true,
            }
        }
    }

    /// Does nothing until `caller` or the control socket is closed. Meanwhile the caller stops every
    /// other process, and [`Self::reap`] must not take the subreapers for victims of their commands.
    fn pause(&self, caller: &Fd) -> Result<()> {
        // The caller takes every child of the init for a subreaper.
        if self.has_orphans {
            return Err(sys::EAGAIN);
        }
        caller.reply(Reply::Done, &[]);
        let mut closed = [caller, &self.control].map(Poll::hang_up);
        while !closed.into_iter().any(Poll::is_ready) {
            sys::poll(&mut closed, None)?;
        }
        Ok(())
    }

    /// Returns when the init has no child left.
    fn kill_everything(&self) -> Result<()> {
        loop {
            if sys::getpid() == 1 {
                sys::kill(-1, sys::SIGKILL);
            } else {
                tree::kill_descendants(&[])?;
            }
            loop {
                match sys::try_wait() {
                    Ok(Some(_)) => {}
                    Ok(None) => break,
                    Err(sys::ECHILD) => return Ok(()),
                    Err(errno) => return Err(errno),
                }
            }
            let mut ready = [Poll::input(Some(&self.child_signals))];
            sys::poll(&mut ready, Some(tree::KILL_AGAIN_MS))?;
            if ready[0].is_ready() {
                self.child_signals.read(&mut [0; 128])?;
            }
        }
    }
}
