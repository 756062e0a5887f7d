//! A running command, on tokio.

use std::io;
use std::os::fd::AsFd;

use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::Child;
use super::pipes::{self, STREAMS, Stream};
use super::running::{Running, Signaller};
use crate::{Captured, Outcome, Output};

/// A [`Child`] on tokio. Its futures can be dropped and made again without losing anything.
#[derive(Debug)]
pub struct AsyncChild {
    /// Its standard input, if that is piped.
    pub stdin: Option<Sender>,
    /// Its standard output, if that is piped.
    pub stdout: Option<Receiver>,
    /// Its standard error, if that is piped.
    pub stderr: Option<Receiver>,
    /// A copy of the shepherd's socket, used only to learn when it is readable.
    replies: UnixStream,
    running: Running,
    output_cap: usize,
}

impl Child {
    /// Moves the child to the current tokio runtime.
    pub fn into_async(self) -> io::Result<AsyncChild> {
        let receiver = |pipe: io::PipeReader| Receiver::from_owned_fd(pipe.into());
        let replies = std::os::unix::net::UnixStream::from(
            self.running.channel.as_fd().try_clone_to_owned()?,
        );
        replies.set_nonblocking(true)?;
        Ok(AsyncChild {
            stdin: self.stdin.map(|pipe| Sender::from_owned_fd(pipe.into())).transpose()?,
            stdout: self.stdout.map(receiver).transpose()?,
            stderr: self.stderr.map(receiver).transpose()?,
            replies: UnixStream::from_std(replies)?,
            running: self.running,
            output_cap: self.output_cap,
        })
    }
}

impl AsyncChild {
    /// Its process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.running.id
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
        if self.running.outcome.is_some() {
            return Ok(self.running.outcome);
        }
        self.replies.async_io(Interest::READABLE, || self.running.receive()).await
    }

    /// See [`Child::wait_with_output`].
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        let mut captured = STREAMS.map(|_| Captured::with_cap(self.output_cap));
        let outcome = self.wait_with(|stream, bytes| captured[stream as usize].push(bytes)).await?;
        let [stdout, stderr] = captured;
        Ok(Output { outcome, stdout, stderr })
    }

    /// Like [`Self::wait_with_output`], but hands each piece of output to `sink` as it comes.
    pub async fn wait_with(&mut self, mut sink: impl FnMut(Stream, &[u8])) -> io::Result<Outcome> {
        self.stdin = None;
        let outcome = loop {
            if let Some(outcome) = self.running.outcome {
                break outcome;
            }
            let (stream, slot) = tokio::select! {
                received = self.replies.async_io(Interest::READABLE, || self.running.receive()) => {
                    received?;
                    continue;
                }
                ready = readable(&self.stdout) => (ready.map(|()| Stream::Stdout)?, &mut self.stdout),
                ready = readable(&self.stderr) => (ready.map(|()| Stream::Stderr)?, &mut self.stderr),
            };
            let Some(pipe) = slot else { continue };
            match pipe.try_io(|| pipes::read_once(&*pipe, |bytes| sink(stream, bytes))) {
                Ok(0) => *slot = None,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                // A command that prints without pause must not starve the runtime's other tasks.
                _ => tokio::task::coop::consume_budget().await,
            }
        };
        let open = [self.stdout.take(), self.stderr.take()];
        let open = open.each_ref().map(|pipe| pipe.as_ref().map(AsFd::as_fd));
        pipes::finish(open, &self.running.channel, &mut sink)?;
        Ok(outcome)
    }
}

async fn readable(pipe: &Option<Receiver>) -> io::Result<()> {
    match pipe {
        Some(pipe) => pipe.readable().await,
        None => std::future::pending().await,
    }
}
