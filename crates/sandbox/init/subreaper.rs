//! The parent of one command. It adopts that command's orphans, so it can end the whole tree and
//! leave the other commands alone, and it enforces the timeout whatever the caller is doing.
//!
//! It never blocks in `wait4`: a child that is traced is reported only when its tracer lets go.

use crate::sys::{self, Fd, Poll, Received, Result, WaitStatus};
use crate::wire::{HEADER_BYTES, Order, Reply, Spawn};
use crate::{exec, tree};

struct Subreaper<'a> {
    caller: &'a Fd,
    /// False once the caller has closed its side.
    takes_orders: bool,
    spawn: Spawn<'a>,
    pid: i32,
    /// Set once the command's own process is reaped. Its id may then be another process's.
    status: Option<WaitStatus>,
    phase: Phase,
    timed_out: bool,
    /// When the phase ends.
    deadline_ms: Option<u64>,
    has_reported_end: bool,
    /// One report at a time, or a command could fill the socket and crowd out the report of its end.
    has_unread_stop: bool,
    discarded: [Option<Fd>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The end is reported as soon as the command's own process ends. What it leaves may run on.
    Running,
    /// SIGTERM has been sent. From here on, the end is reported when no descendant is left.
    Terminating,
    Killing,
}

/// Returns when the command and all its descendants have ended.
pub fn run(
    spawn: Spawn,
    filter: Option<exec::Filter>,
    caller: &Fd,
    child_signals: &Fd,
    received: Received,
) -> Result<()> {
    sys::become_subreaper()?;
    let deadline_ms = sys::now_ms()?.checked_add(spawn.timeout_ms);
    let pid = exec::start(spawn.targets, filter, caller, received)
        .inspect_err(|errno| caller.reply((*errno).into(), &[]))?;
    caller.reply(Reply::Done, &[]);
    let mut subreaper = Subreaper {
        caller,
        takes_orders: true,
        spawn,
        pid,
        status: None,
        phase: Phase::Running,
        timed_out: false,
        deadline_ms,
        has_reported_end: false,
        has_unread_stop: false,
        discarded: [None, None],
    };
    while subreaper.reap()? {
        subreaper.wait_for_work(child_signals)?;
    }
    subreaper.report_end();
    Ok(())
}

impl Subreaper<'_> {
    /// Returns whether any descendant is left.
    fn reap(&mut self) -> Result<bool> {
        loop {
            match sys::try_wait() {
                Ok(Some((pid, _))) if pid != self.pid || self.status.is_some() => {}
                Ok(Some((_, status))) if status.is_stopped() => self.report_stop(),
                Ok(Some((_, status))) => self.status = Some(status),
                Ok(None) => break,
                Err(sys::ECHILD) => return Ok(false),
                Err(errno) => return Err(errno),
            }
        }
        if self.phase == Phase::Running && self.status.is_some() {
            self.report_end();
            self.deadline_ms = None;
        }
        Ok(true)
    }

    fn wait_for_work(&mut self, child_signals: &Fd) -> Result<()> {
        let now = sys::now_ms()?;
        if self.deadline_ms.is_some_and(|deadline| deadline <= now) {
            if self.phase != Phase::Running {
                return self.kill();
            }
            self.timed_out = true;
            return self.terminate();
        }
        let [first, second] = &self.discarded;
        let caller = self.takes_orders.then_some(self.caller);
        let mut ready =
            [first.as_ref(), second.as_ref(), Some(child_signals), caller].map(Poll::input);
        sys::poll(&mut ready, self.deadline_ms.map(|deadline| deadline - now))?;
        let [first_has_output, second_has_output, child_changed, has_order] =
            ready.map(Poll::is_ready);

        for (pipe, has_output) in
            self.discarded.iter_mut().zip([first_has_output, second_has_output])
        {
            pipe.take_if(|pipe| has_output && pipe.read(&mut [0; 4096]) == Ok(0));
        }
        if child_changed {
            child_signals.read(&mut [0; 128])?;
        }
        if has_order {
            self.take_order()?;
        }
        Ok(())
    }

    fn take_order(&mut self) -> Result<()> {
        let mut buffer = [0; HEADER_BYTES];
        let message = self.caller.receive(&mut buffer).ok();
        let Some((Some(order), received)) = message.map(|(bytes, fds)| (Order::decode(bytes), fds))
        else {
            self.takes_orders = false;
            let is_abandoned = self.spawn.kill_on_close && !self.has_reported_end;
            return if is_abandoned { self.kill() } else { Ok(()) };
        };
        let is_alive = self.status.is_none();
        match order {
            Order::Signal(signal) if is_alive => sys::kill(self.pid, signal),
            Order::SignalGroup(signal) if is_alive => sys::kill(-self.pid, signal),
            Order::Terminate if self.phase == Phase::Running => self.terminate()?,
            Order::Signal(_) | Order::SignalGroup(_) | Order::Terminate => {}
            Order::Kill => self.kill()?,
            Order::Discard => {
                let [first, second, ..] = received;
                self.discarded = [first, second];
            }
            Order::AcknowledgeStop => self.has_unread_stop = false,
        }
        Ok(())
    }

    fn terminate(&mut self) -> Result<()> {
        self.phase = Phase::Terminating;
        self.deadline_ms = sys::now_ms()?.checked_add(self.spawn.grace_ms);
        let ask_to_end = |target| {
            sys::kill(target, sys::SIGTERM);
            sys::kill(target, sys::SIGCONT);
        };
        let group = self.status.is_none().then_some(self.pid);
        if let Some(group) = group {
            ask_to_end(-group);
        }
        tree::for_each_child(|child| {
            if sys::getpgid(child) != group {
                ask_to_end(child);
            }
        })
    }

    fn kill(&mut self) -> Result<()> {
        self.phase = Phase::Killing;
        if self.status.is_none() {
            sys::kill(-self.pid, sys::SIGKILL);
        }
        tree::kill_descendants(&[])?;
        self.deadline_ms = Some(sys::now_ms()? + tree::KILL_AGAIN_MS);
        Ok(())
    }

    fn report_stop(&mut self) {
        if !self.has_unread_stop {
            self.has_unread_stop = true;
            self.caller.reply(Reply::Stopped, &[]);
        }
    }

    /// The shutdown tells the caller's own deadline that it is not needed.
    fn report_end(&mut self) {
        if let Some(status) = self.status
            && !self.has_reported_end
        {
            self.has_reported_end = true;
            let ended = Reply::Ended { wait_status: status.0.into(), timed_out: self.timed_out };
            self.caller.reply(ended, &[]);
            let _ = self.caller.shutdown_writing();
        }
    }
}
