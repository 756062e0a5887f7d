//! The mount monitor decides when hidden and protected paths are checked: when the sandbox's mount
//! table changes, before each command, and on a timer, since a file that the host *renames* away takes
//! its mount along and changes no table.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::init::Init;
use super::watched::{Namespaces, Overlay, Watched};
use crate::event::Event;
use crate::guard::Guard;
use crate::plan::{Kind, Plan};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// Timed checks take at most this share of one core, however many paths there are.
const IDLE_TIME_PER_CHECK_TIME: u32 = 200;
/// Past this many paths, a check would be most of the cost of starting a command.
const MOST_CHECKED_BEFORE_A_COMMAND: usize = 256;

pub(super) struct Monitor {
    init: Arc<Init>,
    watched: Mutex<BTreeMap<PathBuf, Watched>>,
    guard: Option<Arc<dyn Guard>>,
    overlays: Vec<Overlay>,
    is_quick_to_check: bool,
    /// With none, a path that the host replaces ends the sandbox.
    namespaces: Option<Namespaces>,
    root: OwnedFd,
    mount_table: OwnedFd,
}

impl Monitor {
    pub fn new(
        init: &Arc<Init>,
        watched: Vec<Watched>,
        namespaces: Option<Namespaces>,
        plan: &Plan,
    ) -> io::Result<Self> {
        let overlays = plan.entries.iter().filter_map(|(top, entry)| {
            let Kind::CopyOnWrite { keep_in, .. } = &entry.kind else { return None };
            Some(Overlay { top: top.clone(), upper: keep_in.as_ref().map(|it| it.join("upper")) })
        });
        Ok(Self {
            init: Arc::clone(init),
            is_quick_to_check: watched.len() <= MOST_CHECKED_BEFORE_A_COMMAND,
            watched: Mutex::new(watched.into_iter().map(|it| (it.path.clone(), it)).collect()),
            guard: plan.guard.clone(),
            overlays: overlays.collect(),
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

    /// Mounts over one more path, and ends the sandbox if it cannot. Returns whether it was exposed.
    pub fn hide(&self, path: &Path, shown: Option<Vec<u8>>) -> io::Result<bool> {
        if self.namespaces.is_none() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let late = Watched::late(path, shown.unwrap_or_default(), &self.overlays);
        let mut all = self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.remove(path).filter(|known| known.already_shows(&late));
        let restored = self.restore(all.entry(path.to_owned()).or_insert(known.unwrap_or(late)));
        drop(all);
        if restored.is_err() && !self.init.is_ending() {
            self.init.kill();
            self.init.report(Event::Lost(path.to_owned()));
        }
        Ok(restored?)
    }

    fn restore(&self, watched: &mut Watched) -> Result<bool, Errno> {
        watched.restore(self.root.as_fd(), self.namespaces.as_ref(), self.guard.as_deref())
    }

    fn restore_all(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for watched in self.watched.lock().unwrap_or_else(PoisonError::into_inner).values_mut() {
            match self.restore(watched) {
                Ok(false) => {}
                Ok(true) => events.push(Event::Restored(watched.path.clone())),
                Err(_) if self.init.is_ending() => break,
                Err(_) => {
                    self.init.kill();
                    events.push(Event::Lost(watched.path.clone()));
                    break;
                }
            }
        }
        events
    }
}
