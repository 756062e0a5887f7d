//! The files that set each limit.

use super::locate::Version;

pub(crate) const CPU_PERIOD_MICROSECONDS: f64 = 100_000.0;
/// The init, and the first command's subreaper.
pub(crate) const OWN_PROCESSES: u32 = 2;

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Memory(u64),
    Pids(u32),
    Cpus(f64),
}

impl Limit {
    /// The limit's name, and its controller's.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Memory(_) => ("memory", "memory"),
            Self::Pids(_) => ("pids", "pids"),
            Self::Cpus(_) => ("cpus", "cpu"),
        }
    }

    pub fn settings(self, version: Version) -> Vec<(&'static str, String)> {
        let quota = |cores: f64| (cores * CPU_PERIOD_MICROSECONDS).round();
        match (self, version) {
            (Self::Memory(bytes), Version::One) => vec![
                ("memory.limit_in_bytes", bytes.to_string()),
                ("memory.memsw.limit_in_bytes", bytes.to_string()),
                ("memory.oom_control", "0".to_owned()),
            ],
            (Self::Memory(bytes), Version::Two) => {
                vec![("memory.max", bytes.to_string()), ("memory.swap.max", "0".to_owned())]
            }
            (Self::Pids(count), _) => vec![("pids.max", (count + OWN_PROCESSES).to_string())],
            (Self::Cpus(cores), Version::One) => {
                vec![("cpu.cfs_quota_us", quota(cores).to_string())]
            }
            (Self::Cpus(cores), Version::Two) => {
                vec![("cpu.max", format!("{} {CPU_PERIOD_MICROSECONDS}", quota(cores)))]
            }
        }
    }
}
