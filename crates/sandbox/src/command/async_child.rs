//! A running command, on tokio.

use std::io;

use tokio::io::AsyncReadExt;

use super::child::Child;
use super::output::{self, Capture, Stream};
use super::running::Running;
use super::signaller::Signaller;
use crate::backend::pipes_async::{self, Readiness};
use crate::backend::{AsyncReader, AsyncWriter, State};
use crate::capture::Output;
use crate::outcome::Outcome;

/// A [`Child`] on tokio. Its futures can be dropped and made again without losing anything.
#[derive(Debug)]
pub struct AsyncChild {
    /// Its standard input, if that is piped.
    pub stdin: Option<AsyncWriter>,
    /// Its standard output, if that is piped.
    pub stdout: Option<AsyncReader>,
    /// Its standard error, if that is piped.
    pub stderr: Option<AsyncReader>,
    readiness: Readiness,
    running: Running,
    output_cap: usize,
}

impl Child {
    /// Moves the child to the current tokio runtime.
    pub fn into_async(self) -> io::Result<AsyncChild> {
        Ok(AsyncChild {
            stdin: self.stdin.map(pipes_async::writer).transpose()?,
            stdout: self.stdout.map(pipes_async::reader).transpose()?,
            stderr: self.stderr.map(pipes_async::reader).transpose()?,
            readiness: Readiness::new(self.running.0.readiness())?,
            running: self.running,
            output_cap: self.output_cap,
        })
    }
}

impl AsyncChild {
    /// Its process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.running.0.id()
    }

    /// Signals it, also while another task waits for it.
    pub fn signaller(&self) -> Signaller {
        self.running.signaller()
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        self.running.try_wait()
    }

    /// Closes its input and waits for it to end.
    pub async fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        loop {
            if let Some(outcome) = self.wait_or_suspended().await? {
                return Ok(outcome);
            }
        }
    }

    /// Waits for it to end, or gives `None` when it is suspended, as by Ctrl-Z.
    pub async fn wait_or_suspended(&mut self) -> io::Result<Option<Outcome>> {
        match self.readiness.retry(|| self.running.0.next_state()).await? {
            State::Stopped => Ok(None),
            State::Ended(outcome) => Ok(Some(outcome)),
        }
    }

    /// See [`Child::wait_with_output`].
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        let mut capture = Capture::new(self.output_cap);
        let outcome = self.wait_with(|stream, bytes| capture.push(stream, bytes)).await?;
        Ok(capture.into_output(outcome))
    }

    /// Like [`Self::wait_with_output`], but hands each piece of output to `sink` as it comes.
    pub async fn wait_with(&mut self, mut sink: impl FnMut(Stream, &[u8])) -> io::Result<Outcome> {
        self.stdin = None;
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let outcome = loop {
            tokio::select! {
                state = self.readiness.retry(|| self.running.0.next_state()) => {
                    if let State::Ended(outcome) = state? {
                        break outcome;
                    }
                }
                read = read_some(&mut self.stdout, &mut output) => sink(Stream::Stdout, read?),
                read = read_some(&mut self.stderr, &mut errors) => sink(Stream::Stderr, read?),
            }
        };
        let open = [
            self.stdout.take().map(pipes_async::into_std).transpose()?,
            self.stderr.take().map(pipes_async::into_std).transpose()?,
        ];
        output::finish(&*self.running.0, open, &mut sink)?;
        Ok(outcome)
    }
}

/// The pipe's next bytes. At its end the pipe is closed, and this never returns.
async fn read_some<'a>(
    pipe: &mut Option<AsyncReader>,
    chunk: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    if let Some(reader) = pipe {
        chunk.resize(output::CHUNK_BYTES, 0);
        let length = reader.read(chunk).await?;
        if length > 0 {
            return Ok(&chunk[..length]);
        }
        *pipe = None;
    }
    std::future::pending().await
}
