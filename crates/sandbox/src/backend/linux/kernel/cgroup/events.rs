//! How often a sandbox has met its limits.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A group's event files, where it has those limits.
#[derive(Default)]
pub(crate) struct LimitEvents {
    memory: Option<File>,
    pids: Option<File>,
    /// Remembered, for commands that are waited for after the group is gone.
    last: Arc<Mutex<LimitCounts>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LimitCounts {
    pub oom_kills: u64,
    pub refused_forks: u64,
}

impl LimitEvents {
    pub fn new(memory: Option<File>, pids: Option<File>) -> Self {
        Self { memory, pids, last: Arc::default() }
    }

    pub fn counts(&self) -> LimitCounts {
        let mut last = self.last();
        last.oom_kills = count(&self.memory, "oom_kill ").unwrap_or(last.oom_kills);
        last.refused_forks = count(&self.pids, "max ").unwrap_or(last.refused_forks);
        *last
    }

    /// Where to count for a limit that no group enforces.
    pub fn tally(&self) -> Arc<Mutex<LimitCounts>> {
        Arc::clone(&self.last)
    }

    /// For a group whose files are out of reach.
    #[cfg(feature = "docker")]
    pub fn record_oom_kill(&self) {
        self.last().oom_kills += 1;
    }

    fn last(&self) -> MutexGuard<'_, LimitCounts> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn count(file: &Option<File>, name: &str) -> Option<u64> {
    let mut bytes = [0; 512];
    let length = file.as_ref()?.read_at(&mut bytes, 0).ok()?;
    let text = str::from_utf8(&bytes[..length]).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.parse().ok())
}
