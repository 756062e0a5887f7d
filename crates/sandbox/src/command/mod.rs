//! Commands, as in `std::process`.

#[cfg(feature = "tokio")]
mod async_child;
mod child;
mod pipes;
#[path = "../backend/linux/supervisor/process.rs"]
mod running;
#[path = "../backend/linux/supervisor/spawn.rs"]
mod spawn;
mod stdio;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "tokio")]
pub use async_child::AsyncChild;
pub use child::Child;
pub use pipes::Stream;
pub use running::Signaller;
pub(crate) use spawn::Job;
pub use stdio::Stdio;

use crate::sandbox::Shared;
use crate::{Captured, Outcome, Output, SpawnError, Terminal};

/// A command to run in a [`Sandbox`](crate::Sandbox). It mirrors [`std::process::Command`], except
/// that standard input is empty unless it is set.
#[derive(Clone)]
pub struct Command {
    shared: Arc<Shared>,
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) current_dir: PathBuf,
    streams: [Option<Stdio>; 3],
    more_descriptors: BTreeMap<u8, Arc<OwnedFd>>,
    terminal: Option<Arc<Terminal>>,
    merge_output: bool,
    output_cap: usize,
    pub(crate) timeout: Option<Duration>,
    pub(crate) grace: Duration,
    kill_on_drop: bool,
}

impl Command {
    pub(crate) fn new(shared: Arc<Shared>, program: &OsStr) -> Self {
        Self {
            program: program.to_owned(),
            arguments: Vec::new(),
            env: shared.env.clone(),
            current_dir: shared.current_dir.clone(),
            streams: [None, None, None],
            more_descriptors: BTreeMap::new(),
            terminal: None,
            merge_output: false,
            output_cap: Captured::DEFAULT_CAP,
            timeout: shared.limits.timeout,
            grace: shared.limits.grace,
            kill_on_drop: false,
            shared,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets a variable. It reaches this program and nothing that starts it.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Leaves out one of the sandbox's variables.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.env.remove(name.as_ref());
        self
    }

    /// Leaves out all the variables so far.
    pub fn env_clear(&mut self) -> &mut Self {
        self.env.clear();
        self
    }

    /// Sets the working folder, from the sandbox's own if relative. It never changes what is granted.
    pub fn current_dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.current_dir = self.shared.current_dir.join(path);
        self
    }

    /// Sets standard input.
    pub fn stdin(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.streams[0] = Some(stream.into());
        self
    }

    /// Sets standard output.
    pub fn stdout(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.streams[1] = Some(stream.into());
        self
    }

    /// Sets standard error.
    pub fn stderr(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.streams[2] = Some(stream.into());
        self
    }

    /// Sends standard error wherever standard output goes, in the order written.
    pub fn merge_output(&mut self) -> &mut Self {
        self.merge_output = true;
        self
    }

    /// Gives the command one more descriptor, numbered from 3 to 254. It gets no others.
    pub fn descriptor(&mut self, number: u8, fd: impl Into<OwnedFd>) -> &mut Self {
        self.more_descriptors.insert(number, Arc::new(fd.into()));
        self
    }

    /// Makes this the command's controlling terminal, and each standard stream that is not set.
    pub fn terminal(&mut self, terminal: Arc<Terminal>) -> &mut Self {
        self.terminal = Some(terminal);
        self
    }

    /// How many bytes of each stream are captured; [`Captured::DEFAULT_CAP`] by default.
    pub fn output_cap(&mut self, bytes: usize) -> &mut Self {
        self.output_cap = bytes;
        self
    }

    /// Ends the command's whole process tree after this long, and leaves the sandbox alive.
    pub fn timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.timeout = timeout.into();
        self
    }

    /// How long the command has between SIGTERM and SIGKILL.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.grace = grace;
        self
    }

    /// Whether dropping a child that is still running kills its process tree.
    pub fn kill_on_drop(&mut self, kill: bool) -> &mut Self {
        self.kill_on_drop = kill;
        self
    }

    /// Starts the command. Its output is inherited unless it is set.
    pub fn spawn(&mut self) -> Result<Child, SpawnError> {
        self.start(Stdio::Inherit, self.kill_on_drop)
    }

    /// Runs the command to its end. Its output is inherited unless it is set.
    pub fn status(&mut self) -> Result<Outcome, SpawnError> {
        Ok(self.start(Stdio::Inherit, true)?.wait()?)
    }

    /// Runs the command to its end and captures its output. See [`Child::wait_with_output`].
    pub fn output(&mut self) -> Result<Output, SpawnError> {
        Ok(self.start(Stdio::Piped, true)?.wait_with_output()?)
    }

    /// [`Self::status`] on tokio. Dropping the future kills the command's process tree.
    #[cfg(feature = "tokio")]
    pub async fn status_async(&mut self) -> Result<Outcome, SpawnError> {
        Ok(self.start(Stdio::Inherit, true)?.into_async()?.wait().await?)
    }

    /// [`Self::output`] on tokio. Dropping the future kills the command's process tree.
    #[cfg(feature = "tokio")]
    pub async fn output_async(&mut self) -> Result<Output, SpawnError> {
        Ok(self.start(Stdio::Piped, true)?.into_async()?.wait_with_output().await?)
    }
}

impl fmt::Debug for Command {
    /// Leaves out the environment.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Command")
            .field("program", &self.program)
            .field("arguments", &self.arguments)
            .finish_non_exhaustive()
    }
}
