//! Memory, pid and CPU limits. A sandbox's group is always a child of the caller's own or of one that
//! the caller names, so it never escapes the limits that the caller is under.

mod events;
mod group;
mod limit;
mod locate;

pub(crate) use events::{LimitCounts, LimitEvents};
pub(crate) use group::Cgroup;
#[cfg(feature = "docker")]
pub(crate) use limit::{CPU_PERIOD_MICROSECONDS, OWN_PROCESSES};
pub use locate::delegate_own_cgroup;
pub(crate) use locate::{Version, own_group};
