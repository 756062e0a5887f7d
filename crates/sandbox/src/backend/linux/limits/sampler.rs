//! A thread that measures a sandbox's processes, and kills when they are above a limit.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process};
use rustix::time::{ClockId, clock_gettime};

use super::usage::Usage;
use crate::backend::linux::kernel::cgroup::LimitCounts;
use crate::backend::linux::kernel::processes;

pub(super) const INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
/// Up to the longest interval, sampling takes at most a tenth of one core.
const IDLE_TIME_PER_SAMPLE_TIME: u32 = 9;

/// The limits that no cgroup enforces.
#[derive(Clone, Copy)]
pub(super) struct Sampled {
    pub memory: Option<u64>,
    pub pids: Option<u64>,
}

/// Dropping it ends the thread.
pub(super) struct Sampler {
    _running: mpsc::Sender<()>,
}

/// A command and all that it has left running.
struct Command {
    subreaper: Pid,
    processes: Vec<Usage>,
}

struct Watch {
    init: Pid,
    limits: Sampled,
    tally: Arc<Mutex<LimitCounts>>,
    /// Killed, but not gone yet. Another must not die for what this one still holds.
    dying: Vec<Pid>,
}

impl Sampler {
    pub fn start(init: Pid, limits: Sampled, tally: Arc<Mutex<LimitCounts>>) -> io::Result<Self> {
        let (running, stopped) = mpsc::channel();
        let mut watch = Watch { init, limits, tally, dying: Vec::new() };
        thread::Builder::new().name("fumehood-limits".into()).spawn(move || {
            let mut interval = INTERVAL;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let before = processor_time();
                watch.enforce();
                let cost = processor_time().saturating_sub(before);
                interval = (cost * IDLE_TIME_PER_SAMPLE_TIME).clamp(INTERVAL, LONGEST_INTERVAL);
            }
        })?;
        Ok(Self { _running: running })
    }
}

impl Watch {
    fn enforce(&mut self) {
        let mut commands = Vec::new();
        for subreaper in processes::children(self.init) {
            let ids = processes::descendant_ids(subreaper).into_iter();
            commands.push(Command { subreaper, processes: ids.filter_map(Usage::of).collect() });
        }
        self.dying.retain(|id| Usage::of(*id).is_some());
        if let Some(command) = self.limits.pids.and_then(|most| above_pids(&commands, most)) {
            // Counted first, so that whoever waits for the command finds the cause.
            self.tally.lock().unwrap_or_else(PoisonError::into_inner).refused_forks += 1;
            // The init then kills all that this leaves, however fast that forks.
            let _ = kill_process(command.subreaper, Signal::KILL);
            return;
        }
        let Some(most) = self.limits.memory else { return };
        let all = commands.iter().flat_map(|command| &command.processes);
        let living: Vec<_> = all.filter(|process| !self.dying.contains(&process.id)).collect();
        for id in above_memory(&living, most) {
            self.tally.lock().unwrap_or_else(PoisonError::into_inner).oom_kills += 1;
            let _ = kill_process(id, Signal::KILL);
            self.dying.push(id);
        }
    }
}

/// The command with the most threads, if all together have too many.
fn above_pids(commands: &[Command], most: u64) -> Option<&Command> {
    let threads = |command: &&Command| command.processes.iter().map(|it| it.threads).sum::<u64>();
    let total: u64 = commands.iter().map(|command| threads(&command)).sum();
    commands.iter().max_by_key(threads).filter(|_| total > most)
}

/// The largest processes, as many as must go for the rest to fit.
fn above_memory(processes: &[&Usage], most: u64) -> Vec<Pid> {
    if processes.iter().map(|process| process.resident_bytes).sum::<u64>() <= most {
        return Vec::new();
    }
    // Only now, since this measure walks every page.
    let mut shares: Vec<_> = processes.iter().map(|it| (it.share_in_bytes(), it.id)).collect();
    shares.sort_unstable_by_key(|(bytes, _)| *bytes);
    let mut total = 0;
    shares.retain(|(bytes, _)| {
        total += bytes;
        total > most
    });
    shares.into_iter().map(|(_, id)| id).collect()
}

/// This thread's. Time spent waiting for a core must not make samples rarer.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
