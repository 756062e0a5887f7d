//! A running command, with blocking calls.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::pipes::{self, STREAMS, Stream};
use super::running::{Running, Signaller};
use crate::{Captured, Outcome, Output};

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
    pub(super) fn new(
        running: Running,
        [stdin, stdout, stderr]: [Option<OwnedFd>; 3],
        output_cap: usize,
    ) -> Self {
        let (stdout, stderr) = (stdout.map(Into::into), stderr.map(Into::into));
        Self { stdin: stdin.map(Into::into), stdout, stderr, running, output_cap }
    }

    /// Its process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.running.id
    }

    /// Signals it, also while another thread waits for it.
    pub fn signaller(&self) -> Signaller {
        self.running.signaller()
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
            self.running.channel.wait(None)?;
        }
    }

    /// Closes its input and captures its piped output until it ends. Unlike std's, this does not
    /// wait for processes left in the background; what they print later is dropped.
    pub fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let mut captured = STREAMS.map(|_| Captured::with_cap(self.output_cap));
        let mut sink = |stream: Stream, bytes: &[u8]| captured[stream as usize].push(bytes);
        let mut open = [self.stdout.take(), self.stderr.take()];
        let outcome = loop {
            if let Some(outcome) = self.try_wait()? {
                break outcome;
            }
            let watched =
                open.iter().flatten().map(AsFd::as_fd).chain([self.running.channel.as_fd()]);
            let mut polled: Vec<_> =
                watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            retry_on_intr(|| poll(&mut polled, None))?;
            let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
            let pipes = STREAMS.into_iter().zip(&mut open).filter(|(_, pipe)| pipe.is_some());
            for ((stream, slot), _) in pipes.zip(ready).filter(|(_, ready)| *ready) {
                if let Some(pipe) = slot
                    && pipes::read_once(pipe, |bytes| sink(stream, bytes))? == 0
                {
                    *slot = None;
                }
            }
        };
        let open = open.each_ref().map(|pipe| pipe.as_ref().map(AsFd::as_fd));
        pipes::finish(open, &self.running.channel, &mut sink)?;
        let [stdout, stderr] = captured;
        Ok(Output { outcome, stdout, stderr })
    }
}
