//! A command in a hood, and how its streams reach the caller.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fumehood_sandbox::{Captured, Intent, Outcome, Output, SpawnError, Stdio, Terminal};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::child::{Child, ChildOutput};
use super::foreground::Signals;
use super::keyboard::Keyboard;
use super::relay::{Relay, Source};
use super::{Shared, withhold};

/// A command to run in a [`Hood`](crate::Hood). It mirrors tokio's `Command`, except that standard
/// input is empty unless it is set.
///
/// # Security
///
/// A secret in an argument or a variable becomes its placeholder. Output is redacted wherever it
/// leads. A command never gets the caller's terminal: it gets its own, which is relayed.
#[derive(Clone)]
pub struct Command {
    shared: Arc<Shared>,
    inner: fumehood_sandbox::Command,
    streams: [Option<Stdio>; 3],
    current_dir: Option<PathBuf>,
    has_own_terminal: bool,
    merge_output: bool,
    output_cap: usize,
    kill_on_drop: bool,
}

impl Command {
    pub(super) fn new(shared: Arc<Shared>, program: &OsStr) -> Self {
        Self {
            inner: shared.sandbox.command(program),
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
            .args(arguments.into_iter().map(|text| withhold(&self.shared.swap, text.as_ref())));
        self
    }

    /// Sets a variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env(name, withhold(&self.shared.swap, value.as_ref()));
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
        for (name, value) in &self.shared.network_env {
            self.inner.env(name, value);
        }
        self
    }

    /// Sets the working folder, from the hood's own if relative. It never changes what is granted.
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
    pub fn descriptor(&mut self, number: u8, fd: impl Into<OwnedFd>) -> &mut Self {
        self.inner.descriptor(number, fd);
        self
    }

    /// Makes a [`Hood::terminal`](crate::Hood::terminal) the controlling terminal, and each standard
    /// stream that is not set.
    pub fn terminal(&mut self, terminal: Arc<Terminal>) -> &mut Self {
        self.inner.terminal(terminal);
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
        self.start([Stdio::Null, Stdio::Inherit, Stdio::Inherit], self.kill_on_drop)
    }

    /// Runs the command with its output inherited. Dropping the future kills its process tree.
    pub async fn status(&mut self) -> Result<Outcome, SpawnError> {
        Ok(self.start([Stdio::Null, Stdio::Inherit, Stdio::Inherit], true)?.wait().await?)
    }

    /// Runs the command and captures its output. Dropping the future kills its process tree.
    pub async fn output(&mut self) -> Result<Output, SpawnError> {
        Ok(self.start([Stdio::Null, Stdio::Piped, Stdio::Piped], true)?.wait_with_output().await?)
    }

    /// Runs the command as `fumehood run` does: with the caller's input and output, its window size,
    /// Ctrl-Z, and the signals that it gets. SIGTERM starts the grace period.
    ///
    /// Tokio never removes a signal handler, so this is for a program that exits afterwards.
    pub async fn foreground(&mut self) -> Result<Outcome, SpawnError> {
        let signals = Signals::catch(callers_terminal().is_some())?;
        let mut child = self.start([Stdio::Inherit, Stdio::Inherit, Stdio::Inherit], true)?;
        Ok(signals.forward_until_end(&mut child).await?)
    }

    fn start(&self, defaults: [Stdio; 3], kill_on_drop: bool) -> Result<Child, SpawnError> {
        // A hidden folder can be entered, but working in an empty stand-in is never what was meant.
        if let Some(path) = self.current_dir.clone() {
            let verdict = self.shared.plan.explain(Intent::Read, &path);
            if verdict.guarded && !verdict.allowed {
                return Err(SpawnError::WorkingFolder {
                    path,
                    cause: io::Error::other(verdict.to_string()),
                });
            }
        }
        let mut inner = self.inner.clone();
        let mut streams = self.streams.clone();
        for (stream, default) in streams.iter_mut().zip(defaults).filter(|_| !self.has_own_terminal)
        {
            stream.get_or_insert(default);
        }
        // Streams that lead to the caller's terminal are left unset, and so lead to the stand-in.
        let callers = [stdin(), stdout(), stderr()];
        let inherits_input = matches!(streams[0], Some(Stdio::Inherit));
        let keys = callers.into_iter().find(|fd| inherits_input && fd.is_terminal());
        let inherits_terminal = [0, 1, 2].map(|number| {
            matches!(streams[number], Some(Stdio::Inherit)) && callers[number].is_terminal()
        });
        let mut on_terminal = inherits_terminal;
        on_terminal[2] &= !self.merge_output;
        let wants_stand_in = on_terminal.contains(&true) && !self.has_own_terminal;
        let terminal = match wants_stand_in.then(|| self.stand_in(on_terminal[0])).transpose() {
            // Such a backend copies each stream, so the command never holds the caller's terminal.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => None,
            terminal => {
                let unset = streams.iter_mut().zip(inherits_terminal).filter(|(_, unset)| *unset);
                unset.for_each(|(stream, _)| *stream = None);
                terminal?
            }
        };
        if let Some(terminal) = &terminal {
            inner.terminal(Arc::clone(terminal));
        }

        let [input, output, errors] = streams;
        let redacted_to = |stream: &Option<Stdio>, callers: BorrowedFd<'_>| match stream {
            _ if self.shared.redactor.is_empty() => Ok(None),
            Some(Stdio::Inherit) => callers.try_clone_to_owned().map(Some),
            Some(Stdio::Descriptor(fd)) => fd.try_clone().map(Some),
            _ => Ok(None),
        };
        let targets = [redacted_to(&output, stdout())?, redacted_to(&errors, stderr())?];
        // Two relays to one file would mix up the order.
        if self.merge_output
            || matches!(&targets, [Some(first), Some(second)] if is_same_file(first, second))
        {
            inner.merge_output();
        }
        let piped_if = |target: &Option<OwnedFd>, stream| {
            if target.is_some() { Some(Stdio::Piped) } else { stream }
        };
        input.map(|stream| inner.stdin(stream));
        piped_if(&targets[0], output).map(|stream| inner.stdout(stream));
        piped_if(&targets[1], errors).map(|stream| inner.stderr(stream));

        let keyboard = terminal
            .clone()
            .zip(keys)
            .map(|(inner, keys)| Keyboard::start(inner, keys, on_terminal[0]))
            .transpose()?;
        let mut child = inner.kill_on_drop(kill_on_drop).spawn()?;
        let signaller = child.signaller();
        let stream = || self.shared.redactor.stream();
        let mut relays = Vec::new();
        for (pipe, target) in [&mut child.stdout, &mut child.stderr].into_iter().zip(targets) {
            if let Some((target, pipe)) = target.and_then(|target| Some((target, pipe.take()?))) {
                relays.push(Relay::start(pipe, Source::Pipe, target, stream()));
            }
        }
        if let (Some(terminal), Some(screen)) = (&terminal, callers_terminal()) {
            relays.push(Relay::start(Arc::clone(terminal), Source::Terminal, screen, stream()));
        }
        let relays = relays
            .into_iter()
            .collect::<io::Result<_>>()
            .inspect_err(|_| drop(signaller.kill()))?;
        let mut inner = child.into_async()?;
        Ok(Child {
            stdin: inner.stdin.take(),
            stdout: inner.stdout.take().map(|pipe| ChildOutput::new(pipe, stream())),
            stderr: inner.stderr.take().map(|pipe| ChildOutput::new(pipe, stream())),
            inner,
            shared: Arc::clone(&self.shared),
            relays,
            terminal,
            keyboard,
            output_cap: self.output_cap,
            swept: false,
        })
    }

    /// A terminal of the sandbox's with the settings and size of the caller's.
    fn stand_in(&self, takes_keys: bool) -> io::Result<Arc<Terminal>> {
        let terminal = self.shared.sandbox.terminal()?;
        if let Some(mut settings) = callers_terminal().and_then(|callers| tcgetattr(callers).ok()) {
            // Without the keys the caller's terminal stays as it is, and converts newlines itself.
            settings.output_modes.set(
                OutputModes::OPOST,
                takes_keys && settings.output_modes.contains(OutputModes::OPOST),
            );
            tcsetattr(&terminal, OptionalActions::Now, &settings)?;
        }
        copy_size(&terminal);
        Ok(Arc::new(terminal))
    }
}

pub(super) fn copy_size(terminal: &Terminal) {
    if let Some(size) = callers_terminal().and_then(|callers| tcgetwinsize(callers).ok()) {
        let _ = tcsetwinsize(terminal, size);
    }
}

fn callers_terminal() -> Option<BorrowedFd<'static>> {
    [stdout(), stderr(), stdin()].into_iter().find(IsTerminal::is_terminal)
}

fn is_same_file(first: impl AsFd, second: impl AsFd) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(first.as_fd()).is_ok_and(|first| identity(second.as_fd()) == Ok(first))
}

impl std::fmt::Debug for Command {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(formatter)
    }
}
