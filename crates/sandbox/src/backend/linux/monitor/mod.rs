//! Decides when hidden and protected paths are checked: when the sandbox's mount table changes,
//! before each command, and on a timer, since a file that the host *renames* away takes its mount
//! along and changes no table.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::Event;
use crate::native::Watch;
use crate::sandbox::Shared;
use crate::worker::Worker;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// Timed checks take at most this share of one core, however many paths there are.
const IDLE_TIME_PER_CHECK_TIME: u32 = 200;
/// Past this many paths, a check would be most of the cost of starting a command.
const MOST_CHECKED_BEFORE_A_COMMAND: usize = 256;

pub(crate) struct Keeper {
    watch: Mutex<Watch>,
    guarded: usize,
    root: OwnedFd,
    mount_table: OwnedFd,
}

impl Keeper {
    pub fn new(watch: Watch, root: OwnedFd, mount_table: OwnedFd) -> Self {
        Self { guarded: watch.len(), watch: Mutex::new(watch), root, mount_table }
    }

    /// The job ends with the init.
    pub fn start(shared: &Arc<Shared>, idle: Option<Worker>) -> io::Result<Option<Worker>> {
        if shared.keeper.is_none() {
            return Ok(None);
        }
        let (worker, shared) = (idle.map_or_else(Worker::start, Ok)?, Arc::clone(shared));
        worker.run(move || keep(&shared))?;
        Ok(Some(worker))
    }

    pub fn check_before_command(shared: &Shared) {
        if let Some(keeper) = &shared.keeper
            && keeper.guarded <= MOST_CHECKED_BEFORE_A_COMMAND
        {
            check(keeper, shared);
        }
    }
}

fn keep(shared: &Shared) {
    let (Some(keeper), Ok(control)) = (&shared.keeper, shared.supervisor.control()) else { return };
    let mut interval = SHORTEST_INTERVAL;
    loop {
        let mut ready = [
            PollFd::new(control, PollFlags::empty()),
            PollFd::new(&keeper.mount_table, PollFlags::PRI),
        ];
        match poll(&mut ready, Timespec::try_from(interval).ok().as_ref()) {
            Ok(_) if !ready[0].revents().is_empty() => return,
            Ok(_) | Err(Errno::INTR) => {}
            // Nothing would guard the paths any more.
            Err(_) => return shared.supervisor.kill(),
        }
        let started = Instant::now();
        let cost = if check(keeper, shared) { started.elapsed() } else { Duration::ZERO };
        interval =
            SHORTEST_INTERVAL.max(cost * IDLE_TIME_PER_CHECK_TIME).min(Duration::from_secs(2));
    }
}

/// Returns whether all was in place.
fn check(Keeper { watch, root, .. }: &Keeper, shared: &Shared) -> bool {
    let has_ended = || shared.supervisor.control()?.wait(Some(Duration::ZERO));
    let mut watch = watch.lock().unwrap_or_else(PoisonError::into_inner);
    match watch.check(root.as_fd()) {
        Ok(restored) if restored.is_empty() => return true,
        Ok(restored) => restored.into_iter().map(Event::Restored).for_each(&shared.report),
        // The init never writes here, so this is its end: there is nothing left to guard.
        Err(_) if has_ended().unwrap_or(false) => {}
        Err(lost) => {
            shared.supervisor.kill();
            (shared.report)(Event::Lost(lost));
        }
    }
    false
}
