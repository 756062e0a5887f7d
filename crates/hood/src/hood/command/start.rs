//! Starts a command, and joins its streams to the caller's through the redactor.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use fumehood_sandbox::{Intent, SpawnError, Stdio, Terminal};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::Command;
use crate::hood::child::{Child, ChildOutput};
use crate::hood::keyboard::Keyboard;
use crate::hood::relay::{Relay, Source};

impl Command {
    pub(super) fn start(
        &self,
        defaults: [Stdio; 3],
        kill_on_drop: bool,
    ) -> Result<Child, SpawnError> {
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

pub(in crate::hood) fn copy_size(terminal: &Terminal) {
    if let Some(size) = callers_terminal().and_then(|callers| tcgetwinsize(callers).ok()) {
        let _ = tcsetwinsize(terminal, size);
    }
}

pub(super) fn callers_terminal() -> Option<BorrowedFd<'static>> {
    [stdout(), stderr(), stdin()].into_iter().find(IsTerminal::is_terminal)
}

fn is_same_file(first: impl AsFd, second: impl AsFd) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(first.as_fd()).is_ok_and(|first| identity(second.as_fd()) == Ok(first))
}
