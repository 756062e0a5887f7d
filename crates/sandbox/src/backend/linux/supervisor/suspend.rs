//! Stops every process of a sandbox, so that the caller can be stopped too.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::init::Init;
use crate::backend::linux::kernel::processes::{self, Snapshot};
use crate::backend::linux::wire::Request;

/// Processes can keep waking each other.
const PATIENCE: Duration = Duration::from_secs(5);

/// The processes that were stopped, in the order found. Dropping it lets them go on, and those that
/// had stopped by themselves stay so.
#[derive(Default)]
struct Stopped(Vec<Pid>);

/// `has_guards` says whether a path would be exposed to a process that woke meanwhile.
pub(super) fn while_suspended(
    init: &Init,
    has_guards: bool,
    meanwhile: impl FnOnce(),
) -> io::Result<()> {
    let unseen = || io::Error::new(io::ErrorKind::Unsupported, "its processes cannot be seen");
    let id = init.id.ok_or_else(unseen)?;
    let _suspension = init.lock_suspension();
    // The init waits until this is dropped, which is after the subreapers have been continued.
    let pause = init.control.request(Request::Pause, &[])?;
    pause.expect_done()?;
    let mut stopped = Stopped::default();
    let descendants = stopped.stop_descendants_of(id)?;
    let subreapers = processes::children(id);
    for process in descendants.iter().filter(|process| !subreapers.contains(&process.id)) {
        check_stays_stopped(process.id, has_guards)?;
    }
    meanwhile();
    drop(stopped);
    Ok(())
}

impl Stopped {
    /// A process that still runs can fork, or continue one that has been stopped. So this goes on until
    /// two looks in a row find that nothing has run.
    fn stop_descendants_of(&mut self, init: Pid) -> io::Result<Vec<Snapshot>> {
        let started = Instant::now();
        let mut known = HashSet::new();
        let mut before = Vec::new();
        loop {
            let now = processes::descendants(init);
            if now == before && now.iter().all(|process| process.is_stopped_or_blocked()) {
                return Ok(now);
            }
            if started.elapsed() > PATIENCE {
                return Err(io::Error::other("its processes do not stop"));
            }
            for process in now.iter().filter(|process| !process.is_stopped()) {
                let _ = kill_process(process.id, Signal::STOP);
                if known.insert(process.id) {
                    self.0.push(process.id);
                }
            }
            before = now;
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Stopped {
    /// Children first, so that no parent finds a stopped child.
    fn drop(&mut self) {
        for process in self.0.iter().rev() {
            let _ = kill_process(*process, Signal::CONT);
        }
    }
}

/// With nothing running, only a timer can send a signal: seccomp refuses `F_SETSIG` for these two.
/// SIGKILL counts because a process can ask for SIGCONT at its parent's or its child's death.
fn check_stays_stopped(process: Pid, has_guards: bool) -> io::Result<()> {
    match processes::has_timer_for(process, &[Signal::CONT, Signal::KILL]) {
        Ok(false) => Ok(()),
        Ok(true) => Err(io::Error::other("a process has set a timer that would wake it")),
        // With no user namespace, those of a process that is not dumpable cannot be read.
        Err(_) if !has_guards => Ok(()),
        Err(cause) => Err(io::Error::other(format!("a process's timers cannot be read: {cause}"))),
    }
}
