//! How much a sandbox may use.

use std::path::PathBuf;
use std::time::Duration;

/// Limits on time, memory, processes and CPU.
///
/// None is set by default, but the caller is still protected: the kernel kills commands first when
/// memory runs out, private directories hold at most half of the memory that is available, and
/// there can be at most [`Limits::DEFAULT_PIDS`] processes and threads.
///
/// A cgroup enforces them. Where the caller may make none, [`Self::memory`] and [`Self::pids`] are
/// sampled instead and can be overshot, as [`Enforcement`](crate::Enforcement) then says.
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
    /// Bytes for the whole sandbox, its private directories included, with no swap on top.
    pub memory: Option<u64>,
    /// Processes and threads in the whole sandbox. Each command past the first takes one more.
    pub pids: Option<u32>,
    /// Processor time, in cores.
    pub cpus: Option<f64>,
    /// A delegated cgroup v2 directory to make the sandbox's group in, in place of the caller's own.
    /// With this, a limit that the group cannot hold is refused.
    pub cgroup: Option<PathBuf>,
}

impl Limits {
    /// The cap on processes and threads when [`Self::pids`] is not set. It needs no cgroup.
    pub const DEFAULT_PIDS: u32 = 8192;
}

impl Default for Limits {
    fn default() -> Self {
        let grace = Duration::from_secs(5);
        Self { timeout: None, grace, memory: None, pids: None, cpus: None, cgroup: None }
    }
}
