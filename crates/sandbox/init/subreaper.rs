//! The parent of one command. It adopts that command's orphans, so it can end the whole tree and
//! leave the other commands alone, and it keeps the timeout whatever the caller is doing.

use crate::sys::{self, Fd, Poll, Received, Result, Wait, WaitStatus};
use crate::wire::{HEADER_BYTES, Order, Reply, Spawn};
use crate::{exec, tree};

struct Shepherd<'a> {
    /// Absent once the caller has closed it.
    caller: Option<&'a Fd>,
    spawn: Spawn<'a>,
    pid: i32,
    status: Option<WaitStatus>,
    phase: Phase,
    deadline_ms: Option<u64>,
    discarded: [Option<Fd>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// SIGTERM has been sent. The end is reported when no descendant is left.
    Ending {
        timed_out: bool,
    },
    /// The command has ended, and left processes that may run until the sandbox ends.
    Reported,
}

/// Returns when the command and all its descendants have ended.
pub fn run(
    spawn: Spawn,
    filter: &[u8],
    caller: &Fd,
    child_signals: &Fd,
    received: Received,
) -> Result<()> {
    sys::adopt_orphans()?;
    let deadline_ms = sys::now_ms()?.checked_add(spawn.timeout_ms);
    let pid = match exec::start(spawn.targets, filter, received) {
        Ok(pid) => pid,
        Err(failure) => {
            caller.reply(failure, &[]);
            return Ok(());
        }
    };
    caller.reply(Reply::Started { pid: pid as u64 }, &[]);
    let mut shepherd = Shepherd {
        caller: Some(caller),
        spawn,
        pid,
        status: None,
        phase: Phase::Running,
        deadline_ms,
        discarded: [None, None],
    };
    while shepherd.reap()? {
        shepherd.wait_for_work(child_signals)?;
    }
    shepherd.report();
    Ok(())
}

impl Shepherd<'_> {
    /// Returns whether any descendant is left.
    fn reap(&mut self) -> Result<bool> {
        loop {
            match sys::wait(Wait::Check) {
                Ok(Some((pid, _))) if pid != self.pid || self.status.is_some() => {}
                Ok(Some((_, status))) if status.is_suspended() => self.tell(Reply::Suspended),
                Ok(Some((_, status))) => self.status = Some(status),
                Ok(None) => break,
                Err(sys::ECHILD) => return Ok(false),
                Err(errno) => return Err(errno),
            }
        }
        if self.phase == Phase::Running && self.status.is_some() {
            self.report();
            self.deadline_ms = None;
        }
        Ok(true)
    }

    fn wait_for_work(&mut self, child_signals: &Fd) -> Result<()> {
        let now = sys::now_ms()?;
        if self.deadline_ms.is_some_and(|deadline| deadline <= now) {
            return match self.phase {
                Phase::Running => self.terminate(Phase::Ending { timed_out: true }),
                _ => self.kill(),
            };
        }
        let [first, second] = &self.discarded;
        let mut ready =
            [first.as_ref(), second.as_ref(), Some(child_signals), self.caller].map(Poll::input);
        sys::poll(&mut ready, self.deadline_ms.map(|deadline| deadline - now))?;
        for (pipe, poll) in self.discarded.iter_mut().zip(ready) {
            pipe.take_if(|pipe| poll.is_ready() && pipe.read(&mut [0; 4096]) == Ok(0));
        }
        if ready[2].is_ready() {
            child_signals.read(&mut [0; 128])?;
        }
        match self.caller {
            Some(caller) if ready[3].is_ready() => self.obey(caller),
            _ => Ok(()),
        }
    }

    fn obey(&mut self, caller: &Fd) -> Result<()> {
        let mut buffer = [0; HEADER_BYTES];
        let order = caller.receive(&mut buffer).ok();
        let Some((Some(order), received)) = order.map(|(bytes, fds)| (Order::decode(bytes), fds))
        else {
            self.caller = None;
            let abandoned = self.spawn.kill_on_close && self.phase != Phase::Reported;
            return if abandoned { self.kill() } else { Ok(()) };
        };
        // Once the command is reaped, its id may be another process's.
        let alive = self.status.is_none();
        match order {
            Order::Signal(signal) if alive => sys::kill(self.pid, signal),
            Order::SignalGroup(signal) if alive => sys::kill(-self.pid, signal),
            Order::Signal(_) | Order::SignalGroup(_) => {}
            Order::Terminate => match self.phase {
                Phase::Running => self.terminate(Phase::Ending { timed_out: false })?,
                Phase::Reported if self.deadline_ms.is_none() => self.terminate(Phase::Reported)?,
                _ => {}
            },
            Order::Kill => self.kill()?,
            Order::Discard => {
                let [first, second, ..] = received;
                self.discarded = [first, second];
            }
        }
        Ok(())
    }

    fn terminate(&mut self, phase: Phase) -> Result<()> {
        self.phase = phase;
        self.deadline_ms = sys::now_ms()?.checked_add(self.spawn.grace_ms);
        let ask = |target| [sys::SIGTERM, sys::SIGCONT].map(|signal| sys::kill(target, signal));
        let group = self.status.is_none().then_some(self.pid);
        if let Some(group) = group {
            ask(-group);
        }
        tree::for_each_child(|child| {
            if sys::group_of(child) != group {
                ask(child);
            }
        })
    }

    fn kill(&mut self) -> Result<()> {
        if self.status.is_none() {
            sys::kill(-self.pid, sys::SIGKILL);
        }
        tree::kill_descendants(|pid, status| {
            if pid == self.pid {
                self.status.get_or_insert(status);
            }
        })
    }

    fn report(&mut self) {
        if let (Some(status), false) = (self.status, self.phase == Phase::Reported) {
            let timed_out = self.phase == Phase::Ending { timed_out: true };
            self.tell(Reply::Ended { wait_status: status.0.into(), timed_out });
            self.phase = Phase::Reported;
        }
    }

    fn tell(&self, reply: Reply) {
        if let Some(caller) = self.caller {
            caller.reply(reply, &[]);
        }
    }
}
