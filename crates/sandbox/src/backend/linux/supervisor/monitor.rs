//! The mount monitor decides when hidden and protected paths are checked: when the sandbox's mount
//! table changes, before each command, and on a timer, since a file that the host *renames* away takes
//! its mount along and changes no table.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::guards::{Guard, Namespaces};
use super::init::Init;
use crate::event::Event;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// Timed checks take at most this share of one core, however many paths there are.
const IDLE_TIME_PER_CHECK_TIME: u32 = 200;
/// Past this many paths, a check would be most of the cost of starting a command.
const MOST_CHECKED_BEFORE_A_COMMAND: usize = 256;

pub(super) struct Monitor {
    init: Arc<Init>,
    guards: Mutex<Vec<Guard>>,
    is_quick_to_check: bool,
    /// With none, a path that the host replaces ends the sandbox.
    namespaces: Option<Namespaces>,
    root: OwnedFd,
    mount_table: OwnedFd,
}

impl Monitor {
    pub fn new(
        init: &Arc<Init>,
        guards: Vec<Guard>,
        namespaces: Option<Namespaces>,
    ) -> io::Result<Self> {
        Ok(Self {
            init: Arc::clone(init),
            is_quick_to_check: guards.len() <= MOST_CHECKED_BEFORE_A_COMMAND,
            guards: Mutex::new(guards),
            namespaces,
            root: init.open(c"/", OFlags::PATH, 0)?,
            mount_table: init.open(c"/proc/self/mountinfo", OFlags::RDONLY, 0)?,
        })
    }

    /// Returns when the init has ended.
    pub fn run(&self) {
        let mut interval = SHORTEST_INTERVAL;
        loop {
            let mut ready = [
                PollFd::new(&self.init.control, PollFlags::empty()),
                PollFd::new(&self.mount_table, PollFlags::PRI),
            ];
            match poll(&mut ready, Timespec::try_from(interval).ok().as_ref()) {
                Ok(_) if !ready[0].revents().is_empty() => return,
                Ok(_) | Err(Errno::INTR) => {}
                // Nothing would guard the paths any more.
                Err(_) => return self.init.kill(),
            }
            let started = Instant::now();
            let cost = if self.check() { started.elapsed() } else { Duration::ZERO };
            interval = (cost * IDLE_TIME_PER_CHECK_TIME).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        }
    }

    pub fn check_before_command(&self) {
        if self.is_quick_to_check {
            self.check();
        }
    }

    /// Restores what it can, and ends the sandbox if that is not all. Returns whether all was in place.
    pub fn check(&self) -> bool {
        let events = self.restore_all();
        let was_in_place = events.is_empty();
        // Only now, with no lock held: a callback may use the sandbox.
        for event in events {
            self.init.report(event);
        }
        was_in_place
    }

    fn restore_all(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for guard in self.guards.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            match guard.restore(self.root.as_fd(), self.namespaces.as_ref()) {
                Ok(false) => {}
                Ok(true) => events.push(Event::Restored(guard.path.clone())),
                Err(_) if self.init.is_ending() => break,
                Err(_) => {
                    self.init.kill();
                    events.push(Event::Lost(guard.path.clone()));
                    break;
                }
            }
        }
        events
    }
}
