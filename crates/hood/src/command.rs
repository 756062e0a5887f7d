//! A command in a hood.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fumehood_sandbox::{Captured, Descriptor, Outcome, Output, SpawnError, Stdio};

use crate::hood::Shared;
use crate::{Child, Terminal, os};

/// A command to run in a [`Hood`](crate::Hood). It mirrors tokio's `Command`, except that standard
/// input is empty unless it is set.
///
/// ```
/// use std::time::Duration;
///
/// use fumehood_hood::Outcome;
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let mut command = hood.command("sh");
/// command.args(["-c", "echo $WORD; exit 3"]).env("WORD", "hello");
/// let output = command.timeout(Duration::from_secs(600)).output().await?;
/// assert_eq!((output.outcome, &*output.stdout.to_string()), (Outcome::Exited(3), "hello\n"));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
///
/// # Security
///
/// A secret in an argument or a variable becomes its placeholder. Output is redacted wherever it
/// leads. A command never gets the caller's terminal: it gets its own, which is relayed.
#[derive(Clone)]
pub struct Command {
    pub(crate) shared: Arc<Shared>,
    pub(crate) inner: fumehood_sandbox::Command,
    pub(crate) streams: [Option<Stdio>; 3],
    pub(crate) current_dir: Option<PathBuf>,
    pub(crate) has_own_terminal: bool,
    pub(crate) merge_output: bool,
    pub(crate) output_cap: usize,
    kill_on_drop: bool,
}

impl Command {
    pub(crate) fn new(shared: Arc<Shared>, program: &OsStr) -> Self {
        let mut inner = shared.sandbox.command(program);
        for (name, value) in &shared.late().variables {
            inner.env(name, value);
        }
        Self {
            inner,
            shared,
            streams: [None, None, None],
            current_dir: None,
            has_own_terminal: false,
            merge_output: false,
            output_cap: Captured::DEFAULT_CAP,
            kill_on_drop: false,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.inner
            .args(arguments.into_iter().map(|text| self.shared.masks.withhold(text.as_ref())));
        self
    }

    /// Sets a variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env(name, self.shared.masks.withhold(value.as_ref()));
        self
    }

    /// Leaves out a variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env_remove(name);
        self
    }

    /// Leaves out all the variables so far, but for the proxy's and the placeholders.
    pub fn env_clear(&mut self) -> &mut Self {
        self.inner.env_clear();
        for (name, value) in self.shared.network_env.iter().chain(&self.shared.late().variables) {
            self.inner.env(name, value);
        }
        self
    }

    /// Sets the working directory, from the hood's own if relative. It never changes what is granted.
    pub fn current_dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.inner.current_dir(&path);
        self.current_dir = Some(path.as_ref().to_owned());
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

    /// Gives the command one more descriptor, numbered from 3 to 254. It is not redacted.
    pub fn descriptor(&mut self, number: u8, fd: impl Into<Descriptor>) -> &mut Self {
        self.inner.descriptor(number, fd);
        self
    }

    /// Makes a [`Hood::terminal`](crate::Hood::terminal) the controlling terminal, and each standard
    /// stream that is not set.
    pub fn terminal(&mut self, terminal: &Terminal) -> &mut Self {
        self.inner.terminal(Arc::clone(terminal.master.terminal()));
        self.has_own_terminal = true;
        self
    }

    /// How many bytes of each stream are captured, half from each end; 1 MiB by default.
    pub fn output_cap(&mut self, bytes: usize) -> &mut Self {
        self.output_cap = bytes;
        self
    }

    /// Ends the command's whole process tree after this long, in place of the policy's timeout.
    pub fn timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.inner.timeout(timeout);
        self
    }

    /// How long the command has between SIGTERM and SIGKILL.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.inner.grace(grace);
        self
    }

    /// Whether dropping a child that is still running kills its process tree.
    pub fn kill_on_drop(&mut self, kill: bool) -> &mut Self {
        self.kill_on_drop = kill;
        self
    }

    /// Starts the command. Its output is inherited unless it is set.
    pub fn spawn(&mut self) -> Result<Child, SpawnError> {
        self.shared.guards.before_command();
        self.start([Stdio::Null, Stdio::Inherit, Stdio::Inherit], self.kill_on_drop)
    }

    /// Runs the command with its output inherited. Dropping the future kills its process tree.
    pub async fn status(&mut self) -> Result<Outcome, SpawnError> {
        self.shared.guards.before_command();
        Ok(self.start([Stdio::Null, Stdio::Inherit, Stdio::Inherit], true)?.wait().await?)
    }

    /// Runs the command and captures its output. Dropping the future kills its process tree.
    pub async fn output(&mut self) -> Result<Output, SpawnError> {
        self.shared.guards.before_command();
        Ok(self.start([Stdio::Null, Stdio::Piped, Stdio::Piped], true)?.wait_with_output().await?)
    }

    /// Runs the command as `fumehood run` does: with the caller's input and output, its window size,
    /// Ctrl-Z, and the signals that it gets. SIGTERM starts the grace period.
    ///
    /// It then waits for the last output to be read, however slowly. Only a timeout or a signal to the
    /// caller cuts that short, and the outcome is then never a success.
    ///
    /// Any other signal that would end the caller kills the command, and is the outcome. So the
    /// terminal is always put back. Tokio never removes a signal handler, which makes this a call for
    /// a program that exits afterwards.
    pub async fn foreground(&mut self) -> Result<Outcome, SpawnError> {
        os::foreground(self).await
    }
}

impl std::fmt::Debug for Command {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(formatter)
    }
}
