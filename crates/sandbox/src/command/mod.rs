//! Commands, as in `std::process`.

#[cfg(feature = "tokio")]
mod async_child;
mod child;
mod output;
mod process_tree;
mod running;
mod signaller;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "tokio")]
pub use self::async_child::AsyncChild;
pub use self::child::Child;
pub use self::output::Stream;
pub use self::process_tree::ProcessTree;
pub use self::signaller::Signaller;
use crate::backend::{Confinement, Descriptor, Job, Stdio, Terminal};
use crate::capture::{Captured, Output};
use crate::error::SpawnError;
use crate::outcome::Outcome;

/// A command to run in a [`Sandbox`](crate::Sandbox). It mirrors [`std::process::Command`], except
/// that standard input is empty unless it is set.
#[derive(Clone)]
pub struct Command {
    confinement: Arc<dyn Confinement>,
    job: Job,
    /// The sandbox's own working directory.
    base_dir: PathBuf,
    output_cap: usize,
}

impl Command {
    pub(crate) fn new(confinement: Arc<dyn Confinement>, job: Job) -> Self {
        let base_dir = job.current_dir.clone();
        Self { confinement, job, base_dir, output_cap: Captured::DEFAULT_CAP }
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.job
            .arguments
            .extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// The program, and then its arguments.
    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        std::iter::once(&self.job.program).chain(&self.job.arguments).map(OsString::as_os_str)
    }

    /// Replaces each argument so far, and each variable's value.
    pub fn rewrite(&mut self, rewrite: impl Fn(&OsStr) -> OsString) -> &mut Self {
        for text in self.job.arguments.iter_mut().chain(self.job.env.values_mut()) {
            *text = rewrite(text);
        }
        self
    }

    /// Sets a variable. It reaches this program and nothing that starts it.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.job.env.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Leaves out one of the sandbox's variables.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.job.env.remove(name.as_ref());
        self
    }

    /// Leaves out all the variables so far.
    pub fn env_clear(&mut self) -> &mut Self {
        self.job.env.clear();
        self
    }

    /// Sets the working directory, from the sandbox's own if relative. It never changes what is granted.
    pub fn current_dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.job.current_dir = self.base_dir.join(path);
        self
    }

    /// Sets standard input.
    pub fn stdin(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.job.streams[0] = Some(stream.into());
        self
    }

    /// Sets standard output.
    pub fn stdout(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.job.streams[1] = Some(stream.into());
        self
    }

    /// Sets standard error.
    pub fn stderr(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.job.streams[2] = Some(stream.into());
        self
    }

    /// Sends standard error wherever standard output goes, in the order written.
    pub fn merge_output(&mut self) -> &mut Self {
        self.job.merge_output = true;
        self
    }

    /// Gives the command one more descriptor, numbered from 3 to 254. It gets no others.
    pub fn descriptor(&mut self, number: u8, fd: impl Into<Descriptor>) -> &mut Self {
        self.job.more_descriptors.insert(number, Arc::new(fd.into()));
        self
    }

    /// Makes this the command's controlling terminal, and each standard stream that is not set.
    pub fn terminal(&mut self, terminal: Arc<Terminal>) -> &mut Self {
        self.job.terminal = Some(terminal.master());
        self
    }

    /// How many bytes of each stream are captured; [`Captured::DEFAULT_CAP`] by default.
    pub fn output_cap(&mut self, bytes: usize) -> &mut Self {
        self.output_cap = bytes;
        self
    }

    /// Ends the command's whole process tree after this long, and leaves the sandbox alive.
    pub fn timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.job.timeout = timeout.into();
        self
    }

    /// How long the command has between SIGTERM and SIGKILL.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.job.grace = grace;
        self
    }

    /// Whether dropping a child that is still running kills its process tree.
    pub fn kill_on_drop(&mut self, kill: bool) -> &mut Self {
        self.job.kill_on_drop = kill;
        self
    }

    /// Starts the command. Its output is inherited unless it is set.
    pub fn spawn(&mut self) -> Result<Child, SpawnError> {
        self.start(self.job.clone(), Stdio::Inherit)
    }

    /// Runs the command to its end. Its output is inherited unless it is set.
    pub fn status(&mut self) -> Result<Outcome, SpawnError> {
        Ok(self.start_attended(Stdio::Inherit)?.wait()?)
    }

    /// Runs the command to its end and captures its output. See [`Child::wait_with_output`].
    pub fn output(&mut self) -> Result<Output, SpawnError> {
        Ok(self.start_attended(Stdio::Piped)?.wait_with_output()?)
    }

    /// [`Self::status`] on tokio. Dropping the future kills the command's process tree.
    #[cfg(feature = "tokio")]
    pub async fn status_async(&mut self) -> Result<Outcome, SpawnError> {
        Ok(self.start_attended(Stdio::Inherit)?.into_async()?.wait().await?)
    }

    /// [`Self::output`] on tokio. Dropping the future kills the command's process tree.
    #[cfg(feature = "tokio")]
    pub async fn output_async(&mut self) -> Result<Output, SpawnError> {
        Ok(self.start_attended(Stdio::Piped)?.into_async()?.wait_with_output().await?)
    }

    /// For a command that nobody else has a handle on, and that must not be left running.
    fn start_attended(&self, default_output: Stdio) -> Result<Child, SpawnError> {
        self.start(Job { kill_on_drop: true, ..self.job.clone() }, default_output)
    }

    fn start(&self, mut job: Job, default_output: Stdio) -> Result<Child, SpawnError> {
        if job.terminal.is_none() {
            for output in &mut job.streams[1..] {
                output.get_or_insert_with(|| default_output.clone());
            }
        }
        Ok(Child::new(self.confinement.spawn(&job)?, self.output_cap))
    }
}

impl fmt::Debug for Command {
    /// Leaves out the environment.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Command")
            .field("program", &self.job.program)
            .field("arguments", &self.job.arguments)
            .finish_non_exhaustive()
    }
}
