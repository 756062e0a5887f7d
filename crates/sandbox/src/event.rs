//! What a running sandbox reports.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::guard::{Denial, as_text};

/// Something that happened to a running sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The broker refused a change. A command has it reported once for each path.
    Refused(Denial),
    /// The host replaced a hidden or protected path, which exposed it until it was mounted over again.
    Restored(#[serde(serialize_with = "as_text")] PathBuf),
    /// This path could not be kept hidden or protected, so the sandbox was ended.
    Lost(#[serde(serialize_with = "as_text")] PathBuf),
    /// A process was killed at the memory limit.
    MemoryLimit,
    /// The pid limit refused a process or, with no cgroup, killed a command.
    PidLimit,
    /// A command did not end when it had been killed, so the whole sandbox was ended.
    Unresponsive,
    /// The sandbox could not be suspended, for this reason, and runs on.
    NotSuspended(String),
}

/// Called with each event, on any thread.
pub(crate) type Reporter = Arc<dyn Fn(Event) + Send + Sync>;

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(denial) => denial.fmt(formatter),
            Self::Restored(path) => write!(
                formatter,
                "{path:?} was replaced outside the sandbox and was exposed for a moment; it is \
                 guarded again"
            ),
            Self::Lost(path) => write!(
                formatter,
                "{path:?} was replaced, moved or made unreachable, and could not be guarded again, \
                 so the sandbox was ended"
            ),
            Self::MemoryLimit => formatter.write_str("a process was killed at the memory limit"),
            Self::PidLimit => formatter.write_str("a command reached the pid limit"),
            Self::Unresponsive => formatter
                .write_str("a command did not end when it was killed, so the sandbox was ended"),
            Self::NotSuspended(why) => write!(formatter, "the sandbox was not suspended: {why}"),
        }
    }
}
