//! How much a sandbox may use.

use std::path::PathBuf;
use std::time::Duration;

/// Limits on time, memory, processes and CPU. By default there are none.
///
/// ```
/// let mut limits = fumehood_sandbox::Limits::default();
/// limits.pids = Some(512);
/// assert_eq!(limits.grace.as_secs(), 5);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// For each command; a command can set its own.
    pub timeout: Option<Duration>,
    /// How long a command has between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// Bytes for the whole sandbox, its private folders included, with no swap on top.
    pub memory: Option<u64>,
    /// Processes and threads in the whole sandbox. Each command past the first takes one more.
    pub pids: Option<u32>,
    /// Processor time, in cores.
    pub cpus: Option<f64>,
    /// A delegated cgroup v2 folder to make the sandbox's group in, in place of the caller's own.
    pub cgroup: Option<PathBuf>,
}

impl Default for Limits {
    fn default() -> Self {
        let grace = Duration::from_secs(5);
        Self { timeout: None, grace, memory: None, pids: None, cpus: None, cgroup: None }
    }
}
