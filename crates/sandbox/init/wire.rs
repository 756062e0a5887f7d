//! The messages between the caller and the init. Both sides compile this file.
//!
//! A message is one packet: four little-endian 64-bit words, the first of which is its kind, and
//! then any bytes. Descriptors travel beside it. Both sides come from one build, so there is no
//! version.

use core::ffi::CStr;

pub const HEADER_BYTES: usize = 32;
/// A header and two paths.
pub const MAX_MESSAGE_BYTES: usize = HEADER_BYTES + 2 * 4096;
pub const MAX_DESCRIPTORS: usize = 32;
/// In [`Spawn::targets`], the descriptor that becomes the controlling terminal.
pub const CONTROLLING_TERMINAL: u8 = u8::MAX;

/// Where an init that a container runtime started finds its caller.
pub const CONTROL_SOCKET: &str = "/.fumehood/control";

/// Sent on the control socket. The first descriptor is the socket to reply on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Spawn(Spawn<'a>),
    TcpSocket {
        family: u64,
    },
    Open {
        flags: u64,
        mode: u64,
        path: &'a CStr,
    },
    MakeDirectory {
        path: &'a CStr,
    },
    Remove {
        flags: u64,
        path: &'a CStr,
    },
    Rename {
        from: &'a CStr,
        to: &'a CStr,
    },
    /// The second descriptor is a file that holds a seccomp filter, which the init loads.
    Seccomp,
    /// The second descriptor is a Landlock ruleset, which the init restricts itself with.
    Landlock,
    /// Neither serve nor reap until the socket of this request is closed.
    Pause,
    /// The second descriptor is a file that holds a seccomp filter, which every later command loads.
    CommandFilter {
        /// Whether it traps calls, so that [`Reply::Forked`] comes with its listener.
        listens: bool,
    },
}

/// The second descriptor is a file that holds the [`Program`]; one for each target follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spawn<'a> {
    /// `u64::MAX` for none.
    pub timeout_ms: u64,
    pub grace_ms: u64,
    pub kill_on_close: bool,
    /// The number that each descriptor gets in the command.
    pub targets: &'a [u8],
}

/// How many NUL-terminated strings of each sort follow this header and the working directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    /// Paths to try in turn, as a search of `PATH` would.
    pub candidates: u64,
    pub arguments: u64,
    pub variables: u64,
}

/// Sent on a command's own socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Signal(u64),
    SignalGroup(u64),
    /// SIGTERM, then SIGKILL after the grace period.
    Terminate,
    Kill,
    /// Read and drop what background processes write to the attached pipes.
    Discard,
    AcknowledgeStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Done,
    Failed {
        errno: u64,
    },
    NoDirectory {
        errno: u64,
    },
    NoProgram {
        errno: u64,
        candidate: u64,
    },
    /// The first reply to a [`Spawn`]. A failure follows, or [`Self::Done`] once the command runs.
    Forked {
        pid: u64,
    },
    /// Not sent again until the caller has sent [`Order::AcknowledgeStop`].
    Stopped,
    Ended {
        wait_status: u64,
        timed_out: bool,
    },
}

pub type Header = [u8; HEADER_BYTES];

impl<'a> Request<'a> {
    /// The header, and the two byte strings that follow it.
    pub fn encode(&self) -> (Header, [&'a [u8]; 2]) {
        let bytes = CStr::to_bytes_with_nul;
        let (words, tail): (_, [&[u8]; 2]) = match *self {
            Self::Spawn(Spawn { timeout_ms, grace_ms, kill_on_close, targets }) => {
                ([1, timeout_ms, grace_ms, kill_on_close.into()], [targets, &[]])
            }
            Self::TcpSocket { family } => ([2, family, 0, 0], [&[], &[]]),
            Self::Open { flags, mode, path } => ([4, flags, mode, 0], [bytes(path), &[]]),
            Self::MakeDirectory { path } => ([5, 0, 0, 0], [bytes(path), &[]]),
            Self::Remove { flags, path } => ([6, flags, 0, 0], [bytes(path), &[]]),
            Self::Rename { from, to } => ([7, 0, 0, 0], [bytes(from), bytes(to)]),
            Self::Pause => ([8, 0, 0, 0], [&[], &[]]),
            Self::CommandFilter { listens } => ([18, listens.into(), 0, 0], [&[], &[]]),
            Self::Seccomp => ([15, 0, 0, 0], [&[], &[]]),
            Self::Landlock => ([16, 0, 0, 0], [&[], &[]]),
        };
        (header(words), tail)
    }

    pub fn decode(message: &'a [u8]) -> Option<Self> {
        let (words, tail) = split(message)?;
        let only_path = || CStr::from_bytes_with_nul(tail).ok();
        Some(match words {
            [1, timeout_ms, grace_ms, kill @ (0 | 1)] => {
                Self::Spawn(Spawn { timeout_ms, grace_ms, kill_on_close: kill == 1, targets: tail })
            }
            [2, family, 0, 0] if tail.is_empty() => Self::TcpSocket { family },
            [4, flags, mode, 0] => Self::Open { flags, mode, path: only_path()? },
            [5, 0, 0, 0] => Self::MakeDirectory { path: only_path()? },
            [6, flags, 0, 0] => Self::Remove { flags, path: only_path()? },
            [7, 0, 0, 0] => {
                let from = CStr::from_bytes_until_nul(tail).ok()?;
                let to = CStr::from_bytes_with_nul(tail.get(from.count_bytes() + 1..)?).ok()?;
                Self::Rename { from, to }
            }
            [8, 0, 0, 0] if tail.is_empty() => Self::Pause,
            [18, listens @ (0 | 1), 0, 0] if tail.is_empty() => {
                Self::CommandFilter { listens: listens == 1 }
            }
            [15, 0, 0, 0] if tail.is_empty() => Self::Seccomp,
            [16, 0, 0, 0] if tail.is_empty() => Self::Landlock,
            _ => return None,
        })
    }
}

impl Program {
    pub fn encode(self) -> Header {
        header([9, self.candidates, self.arguments, self.variables])
    }

    /// The counts, and the strings after them.
    pub fn decode(file: &[u8]) -> Option<(Self, &[u8])> {
        let ([9, candidates, arguments, variables], strings) = split(file)? else { return None };
        Some((Self { candidates, arguments, variables }, strings))
    }
}

impl Order {
    pub fn encode(self) -> Header {
        header(match self {
            Self::Signal(signal) => [10, signal, 0, 0],
            Self::SignalGroup(signal) => [11, signal, 0, 0],
            Self::Terminate => [12, 0, 0, 0],
            Self::Kill => [13, 0, 0, 0],
            Self::Discard => [14, 0, 0, 0],
            Self::AcknowledgeStop => [17, 0, 0, 0],
        })
    }

    pub fn decode(message: &[u8]) -> Option<Self> {
        Some(match split(message)? {
            ([10, signal, 0, 0], []) => Self::Signal(signal),
            ([11, signal, 0, 0], []) => Self::SignalGroup(signal),
            ([12, 0, 0, 0], []) => Self::Terminate,
            ([13, 0, 0, 0], []) => Self::Kill,
            ([14, 0, 0, 0], []) => Self::Discard,
            ([17, 0, 0, 0], []) => Self::AcknowledgeStop,
            _ => return None,
        })
    }
}

impl Reply {
    pub fn encode(self) -> Header {
        header(match self {
            Self::Done => [20, 0, 0, 0],
            Self::Failed { errno } => [21, errno, 0, 0],
            Self::NoDirectory { errno } => [22, errno, 0, 0],
            Self::NoProgram { errno, candidate } => [23, errno, candidate, 0],
            Self::Forked { pid } => [24, pid, 0, 0],
            Self::Stopped => [25, 0, 0, 0],
            Self::Ended { wait_status, timed_out } => [26, wait_status, timed_out.into(), 0],
        })
    }

    pub fn decode(message: &[u8]) -> Option<Self> {
        Some(match split(message)? {
            ([20, 0, 0, 0], []) => Self::Done,
            ([21, errno, 0, 0], []) => Self::Failed { errno },
            ([22, errno, 0, 0], []) => Self::NoDirectory { errno },
            ([23, errno, candidate, 0], []) => Self::NoProgram { errno, candidate },
            ([24, pid, 0, 0], []) => Self::Forked { pid },
            ([25, 0, 0, 0], []) => Self::Stopped,
            ([26, wait_status, late @ (0 | 1), 0], []) => {
                Self::Ended { wait_status, timed_out: late == 1 }
            }
            _ => return None,
        })
    }
}

fn header(words: [u64; 4]) -> Header {
    let mut bytes = [0; HEADER_BYTES];
    for (slot, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *slot = word.to_le_bytes();
    }
    bytes
}

fn split(message: &[u8]) -> Option<([u64; 4], &[u8])> {
    let (header, tail) = message.split_first_chunk::<HEADER_BYTES>()?;
    let mut words = [0; 4];
    for (word, bytes) in words.iter_mut().zip(header.as_chunks().0) {
        *word = u64::from_le_bytes(*bytes);
    }
    Some((words, tail))
}
