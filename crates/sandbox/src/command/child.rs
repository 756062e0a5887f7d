//! A running command, with blocking calls.

use std::io::{self, PipeReader, PipeWriter, Read};

use super::output::{self, Capture, STREAMS};
use super::process_tree::ProcessTree;
use super::running::Running;
use super::signaller::Signaller;
use crate::backend::{Spawned, pipes};
use crate::capture::Output;
use crate::outcome::Outcome;

/// A running command. It mirrors [`std::process::Child`].
///
/// Processes that the command leaves in the background keep running until the sandbox ends, or until
/// [`Signaller::kill`] or [`Signaller::terminate`].
#[derive(Debug)]
pub struct Child {
    /// Its standard input, if that is piped.
    pub stdin: Option<PipeWriter>,
    /// Its standard output, if that is piped.
    pub stdout: Option<PipeReader>,
    /// Its standard error, if that is piped.
    pub stderr: Option<PipeReader>,
    pub(super) running: Running,
    pub(super) output_cap: usize,
}

impl Child {
    pub(super) fn new(spawned: Spawned, output_cap: usize) -> Self {
        let Spawned { process, stdin, stdout, stderr } = spawned;
        Self { stdin, stdout, stderr, running: Running(process), output_cap }
    }

    /// Its process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.running.0.id()
    }

    /// Signals it, also while another thread waits for it.
    pub fn signaller(&self) -> Signaller {
        self.running.signaller()
    }

    /// A handle on it and its descendants that outlasts this one.
    pub fn tree(&self) -> ProcessTree {
        ProcessTree(std::sync::Arc::clone(&self.running.0))
    }

    /// Kills its whole process tree.
    pub fn kill(&mut self) -> io::Result<()> {
        self.signaller().kill()
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        self.running.try_wait()
    }

    /// Closes its input and waits for it to end.
    pub fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        loop {
            if let Some(outcome) = self.try_wait()? {
                return Ok(outcome);
            }
            pipes::wait(self.running.0.readiness(), [None, None])?;
        }
    }

    /// Closes its input and captures its piped output until it ends. Unlike std's, this does not
    /// wait for processes left in the background; what they print later is dropped.
    pub fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let mut capture = Capture::new(self.output_cap);
        let mut sink = |stream, bytes: &[u8]| capture.push(stream, bytes);
        let mut open = [self.stdout.take(), self.stderr.take()];
        let mut chunk = vec![0; output::CHUNK_BYTES];
        let outcome = loop {
            if let Some(outcome) = self.try_wait()? {
                break outcome;
            }
            let is_readable =
                pipes::wait(self.running.0.readiness(), open.each_ref().map(Option::as_ref))?;
            for stream in STREAMS {
                let slot = &mut open[stream as usize];
                let Some(pipe) = slot.as_mut().filter(|_| is_readable[stream as usize]) else {
                    continue;
                };
                match pipe.read(&mut chunk) {
                    Ok(0) => *slot = None,
                    Ok(length) => sink(stream, &chunk[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
        };
        output::finish(&*self.running.0, open, &mut sink)?;
        Ok(capture.into_output(outcome))
    }
}
