//! A command as a backend gets it, and as it gives it back.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::outcome::Outcome;

/// An open file, pipe or socket.
#[cfg(not(windows))]
pub type Descriptor = std::os::fd::OwnedFd;
/// An open file, pipe or socket.
#[cfg(windows)]
pub type Descriptor = std::os::windows::io::OwnedHandle;

/// Where a standard stream leads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stdio {
    /// The caller's own stream.
    Inherit,
    /// Nowhere.
    Null,
    /// A pipe to the caller.
    Piped,
    /// This descriptor.
    Descriptor(Arc<Descriptor>),
}

#[derive(Clone, Default)]
pub(crate) struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    pub current_dir: PathBuf,
    /// One that is not set leads to the terminal, or nowhere if there is none.
    pub streams: [Option<Stdio>; 3],
    pub merge_output: bool,
    pub more_descriptors: BTreeMap<u8, Arc<Descriptor>>,
    /// The master side of the command's controlling terminal.
    pub terminal: Option<Arc<File>>,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub kill_on_drop: bool,
}

/// A command that has started, and the caller's ends of its pipes.
pub(crate) struct Spawned {
    pub process: Arc<dyn Process>,
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
}

pub(crate) trait Process: Send + Sync {
    fn id(&self) -> u32;

    fn signal(&self, signal: Signal) -> io::Result<()>;

    /// Never blocks: it fails with `WouldBlock` if nothing has happened since the last call. An end
    /// is given again and again.
    fn next_state(&self) -> io::Result<State>;

    /// Waits at most this long for the command and all its descendants to have ended.
    fn is_gone_within(&self, time: Duration) -> bool;

    /// It is readable when [`Self::next_state`] has something new.
    fn readiness(&self) -> &Descriptor;

    /// Has what is written to these pipes from now on read and dropped.
    fn discard(&self, pipes: Vec<PipeReader>) -> io::Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Stopped,
    Ended(Outcome),
}

#[derive(Clone, Copy)]
pub(crate) enum Signal {
    ToProcess(i32),
    ToGroup(i32),
    /// SIGTERM to the whole tree, and SIGKILL after the grace period.
    TerminateTree,
    KillTree,
}

impl From<Descriptor> for Stdio {
    fn from(descriptor: Descriptor) -> Self {
        Self::Descriptor(Arc::new(descriptor))
    }
}

impl From<File> for Stdio {
    fn from(file: File) -> Self {
        Descriptor::from(file).into()
    }
}

impl From<PipeReader> for Stdio {
    fn from(pipe: PipeReader) -> Self {
        Descriptor::from(pipe).into()
    }
}

impl From<PipeWriter> for Stdio {
    fn from(pipe: PipeWriter) -> Self {
        Descriptor::from(pipe).into()
    }
}
