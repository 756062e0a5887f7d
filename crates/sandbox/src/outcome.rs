//! How a command ended.

use std::fmt;

use serde::Serialize;

/// How a command ended.
///
/// ```
/// use fumehood_sandbox::Outcome;
///
/// assert_eq!(Outcome::Signalled(15).shell_status(), 143);
/// assert!(!Outcome::TimedOut.success());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It exited with this code.
    Exited(i32),
    /// This signal ended it. A command whose sandbox ended reports SIGKILL.
    Signalled(i32),
    /// It ran past its timeout, and its whole process tree was ended.
    TimedOut,
    /// It, or the child that it was waiting for, was killed at the memory limit.
    OutOfMemory,
    /// It failed with this [shell status](Self::shell_status) after reaching the pid limit.
    OutOfPids(u8),
}

impl Outcome {
    /// Whether it exited with zero.
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// The exit code, 128 plus a signal's number, or 124 for a timeout.
    pub fn shell_status(self) -> u8 {
        match self {
            Self::Exited(code) => code as u8,
            Self::Signalled(signal) => 128 | signal as u8,
            Self::TimedOut => 124,
            Self::OutOfMemory => 137,
            Self::OutOfPids(status) => status,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(formatter, "exited with code {code}"),
            Self::Signalled(signal) => write!(formatter, "was ended by signal {signal}"),
            Self::TimedOut => formatter.write_str("timed out"),
            Self::OutOfMemory => formatter.write_str("was killed at the memory limit"),
            Self::OutOfPids(_) => formatter.write_str("failed after reaching the pid limit"),
        }
    }
}
