//! Starts a command, and joins its streams to the caller's through the redactor.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use fumehood_sandbox::{Intent, SpawnError, Stdio, Terminal};
use rustix::fs::FileType;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};
use serde_json::json;

use super::keyboard::Keyboard;
use super::relay::{Relay, Source};
use crate::hood::Shared;
use crate::jobs::Attended;
use crate::{Child, ChildOutput, Command};

/// Standard input, output and error. One that is unset leads to the command's terminal.
type Streams = [Option<Stdio>; 3];

/// What joins a running command to the caller's streams.
pub(crate) struct Connections {
    pub(super) relays: Vec<Relay>,
    /// The terminal that stands in for the caller's.
    pub(super) terminal: Option<Arc<Terminal>>,
    pub(super) keyboard: Option<Keyboard>,
}

impl Connections {
    /// Passes on the last output, and gives the caller's terminal back.
    pub async fn finish(&mut self) -> io::Result<()> {
        let flushed = self.flush().await;
        self.keyboard = None;
        flushed
    }

    /// Flushes every relay, even after one has failed.
    pub(super) async fn flush(&self) -> io::Result<()> {
        let mut result = Ok(());
        for relay in &self.relays {
            result = result.and(relay.flush().await);
        }
        result
    }
}

impl Command {
    pub(crate) fn start(
        &self,
        defaults: [Stdio; 3],
        kill_on_drop: bool,
    ) -> Result<Child, SpawnError> {
        self.check_current_dir()?;
        let mut command = self.inner.clone();
        // Again, since a secret may have been added after the command was prepared.
        let withheld = self.shared.masks.incoming();
        if !withheld.is_empty() {
            command.rewrite(|text| super::withhold(withheld, text));
        }
        let mut streams = self.streams.clone();
        if !self.has_own_terminal {
            for (stream, default) in streams.iter_mut().zip(defaults) {
                stream.get_or_insert(default);
            }
        }

        let inherits_input = matches!(streams[0], Some(Stdio::Inherit));
        let terminal = self.replace_callers_terminal(&mut streams)?;
        let mut keyboard = None;
        if let Some(terminal) = &terminal {
            command.terminal(Arc::clone(terminal));
            // With input redirected, the keys can still reach the command's `/dev/tty`.
            let keys = [stdin(), stdout(), stderr()].into_iter().find(IsTerminal::is_terminal);
            if inherits_input && let Some(keys) = keys {
                keyboard =
                    Some(Keyboard::start(Arc::clone(terminal), keys, stdin().is_terminal())?);
            }
        }
        let targets = self.set_streams(&mut command, streams)?;

        let Shared { jobs, journal, redactor, .. } = &*self.shared;
        let words =
            command.words().map(|word| redactor.redact(&word.to_string_lossy()).into_owned());
        let words: Vec<_> = words.collect();
        let mut child = command.spawn().inspect_err(|error| {
            journal.audit(
                || json!({"event": "not_started", "program": words[0], "cause": error.to_string()}),
            );
        })?;
        let tree = child.tree();
        let attended = Attended { job: jobs.add(words, tree.clone(), journal), kill_on_drop };
        let relays = match self.start_relays(&mut child, targets, terminal.as_ref()) {
            Ok(relays) => relays,
            Err(error) => {
                let _ = child.signaller().kill();
                return Err(error.into());
            }
        };
        let mut inner = child.into_async()?;
        let redacted = |pipe| ChildOutput::new(pipe, redactor.stream(), tree.clone());
        Ok(Child {
            stdin: inner.stdin.take(),
            stdout: inner.stdout.take().map(redacted),
            stderr: inner.stderr.take().map(redacted),
            inner,
            attended,
            shared: Arc::clone(&self.shared),
            connections: Connections { relays, terminal, keyboard },
            output_cap: self.output_cap,
            is_checked: false,
        })
    }

    /// A hidden directory can be entered, but working in an empty stand-in is never what was meant.
    fn check_current_dir(&self) -> Result<(), SpawnError> {
        let Some(path) = self.current_dir.clone() else { return Ok(()) };
        let verdict = self.shared.plan.explain(Intent::Read, &path);
        if verdict.guarded && !verdict.allowed {
            return Err(SpawnError::WorkingDirectory {
                path,
                cause: io::Error::other(verdict.to_string()),
            });
        }
        Ok(())
    }

    /// Unsets each stream that would be the caller's terminal, and returns a stand-in if one is needed.
    fn replace_callers_terminal(&self, streams: &mut Streams) -> io::Result<Option<Arc<Terminal>>> {
        let callers = [stdin(), stdout(), stderr()];
        let on_terminal = [0, 1, 2]
            .map(|fd| matches!(streams[fd], Some(Stdio::Inherit)) && callers[fd].is_terminal());
        let [input, output, errors] = on_terminal;
        let mut stand_in = None;
        if (input || output || (errors && !self.merge_output)) && !self.has_own_terminal {
            match self.stand_in(input) {
                // Such a backend copies each stream, so the command never holds the caller's terminal.
                Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(None),
                terminal => stand_in = Some(terminal?),
            }
        }
        for (stream, on_terminal) in streams.iter_mut().zip(on_terminal) {
            if on_terminal {
                *stream = None;
            }
        }
        Ok(stand_in)
    }

    /// Pipes the output and the errors where they need a relay, and returns where each then goes.
    fn set_streams(
        &self,
        command: &mut fumehood_sandbox::Command,
        [input, output, errors]: Streams,
    ) -> io::Result<[Option<OwnedFd>; 2]> {
        let output_target = self.relay_target(&output, stdout())?;
        let errors_target = self.relay_target(&errors, stderr())?;
        // Two relays to one file would mix up the order.
        let share_a_file =
            matches!((&output_target, &errors_target), (Some(a), Some(b)) if is_same_file(a, b));
        if self.merge_output || share_a_file {
            command.merge_output();
        }
        if let Some(input) = input {
            command.stdin(input);
        }
        if let Some(output) = output {
            command.stdout(if output_target.is_some() { Stdio::Piped } else { output });
        }
        if let Some(errors) = errors {
            command.stderr(if errors_target.is_some() { Stdio::Piped } else { errors });
        }
        Ok([output_target, errors_target])
    }

    /// The descriptor that a stream leads to, if the command must be given a pipe in its place.
    fn relay_target(
        &self,
        stream: &Option<Stdio>,
        callers: BorrowedFd<'_>,
    ) -> io::Result<Option<OwnedFd>> {
        match stream {
            // A command can open a pipe again as `/dev/stdout`, with no right to the caller's file.
            Some(Stdio::Inherit)
                if !self.shared.capabilities.reopens_streams && is_file(callers) =>
            {
                callers.try_clone_to_owned().map(Some)
            }
            _ if self.shared.redactor.is_empty() && !self.shared.expects_grants => Ok(None),
            Some(Stdio::Inherit) => callers.try_clone_to_owned().map(Some),
            Some(Stdio::Descriptor(fd)) => fd.try_clone().map(Some),
            _ => Ok(None),
        }
    }

    fn start_relays(
        &self,
        child: &mut fumehood_sandbox::Child,
        targets: [Option<OwnedFd>; 2],
        terminal: Option<&Arc<Terminal>>,
    ) -> io::Result<Vec<Relay>> {
        let redactor = &self.shared.redactor;
        let mut relays = Vec::new();
        for (pipe, target) in [&mut child.stdout, &mut child.stderr].into_iter().zip(targets) {
            if let Some(target) = target
                && let Some(pipe) = pipe.take()
            {
                relays.push(Relay::start(pipe, Source::Pipe, target, redactor.stream())?);
            }
        }
        if let Some(terminal) = terminal
            && let Some(screen) = callers_terminal()
        {
            let screen = screen.try_clone_to_owned()?;
            relays.push(Relay::start(
                Arc::clone(terminal),
                Source::Terminal,
                screen,
                redactor.stream(),
            )?);
        }
        Ok(relays)
    }

    /// A terminal of the sandbox's with the settings and size of the caller's.
    fn stand_in(&self, takes_keys: bool) -> io::Result<Arc<Terminal>> {
        let terminal = self.shared.sandbox.terminal()?;
        if let Some(mut settings) = callers_terminal().and_then(|callers| tcgetattr(callers).ok()) {
            // Without the keys the caller's terminal stays as it is, and converts newlines itself.
            if !takes_keys {
                settings.output_modes.remove(OutputModes::OPOST);
            }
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

pub(super) fn callers_terminal() -> Option<BorrowedFd<'static>> {
    [stdout(), stderr(), stdin()].into_iter().find(IsTerminal::is_terminal)
}

fn is_file(fd: BorrowedFd<'_>) -> bool {
    rustix::fs::fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

fn is_same_file(first: impl AsFd, second: impl AsFd) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(first.as_fd()).is_ok_and(|first| identity(second.as_fd()) == Ok(first))
}
