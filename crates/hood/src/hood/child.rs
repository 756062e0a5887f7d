//! A running command.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use fumehood_redact::Stream;
use fumehood_sandbox::{AsyncChild, Captured, Outcome, Output, Signaller, Terminal};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::Shared;
use super::keyboard::Keyboard;
use super::relay::Relay;

/// A running command. It mirrors tokio's `Child`.
///
/// Processes that it leaves in the background run until the hood ends, or until [`Child::kill`].
pub struct Child {
    /// Its standard input, if that is piped.
    pub stdin: Option<Sender>,
    /// Its standard output, if that is piped.
    pub stdout: Option<ChildOutput>,
    /// Its standard error, if that is piped.
    pub stderr: Option<ChildOutput>,
    pub(super) inner: AsyncChild,
    pub(super) shared: Arc<Shared>,
    pub(super) relays: Vec<Relay>,
    /// The terminal that stands in for the caller's.
    pub(super) terminal: Option<Arc<Terminal>>,
    pub(super) keyboard: Option<Keyboard>,
    pub(super) output_cap: usize,
    pub(super) swept: bool,
}

/// A piped stream of a [`Child`], redacted.
pub struct ChildOutput {
    /// Absent once it has ended.
    pipe: Option<Receiver>,
    stream: Stream,
    redacted: Vec<u8>,
    taken: usize,
}

impl Child {
    /// Its process id inside the sandbox.
    pub fn id(&self) -> u32 {
        self.inner.id()
    }

    /// Signals it, also while another task waits for it.
    pub fn signaller(&self) -> Signaller {
        self.inner.signaller()
    }

    /// Kills its whole process tree, and waits for that.
    pub async fn kill(&mut self) -> io::Result<Outcome> {
        self.signaller().kill()?;
        self.wait().await
    }

    /// Sends its process tree SIGTERM, and SIGKILL after the grace period, and waits for it to end.
    pub async fn terminate(&mut self) -> io::Result<Outcome> {
        self.signaller().terminate()?;
        self.wait().await
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        let outcome = self.inner.try_wait()?;
        if outcome.is_some() && !std::mem::replace(&mut self.swept, true) {
            self.shared.sweep();
        }
        Ok(outcome)
    }

    /// Closes its input and waits for it to end. Protected names that it made are then moved aside.
    pub async fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        let outcome = self.inner.wait().await?;
        // First, since a reader that stalls can hold up the flush.
        if !self.swept {
            self.shared.sweep_async().await;
            self.swept = true;
        }
        self.flush().await;
        self.keyboard = None;
        Ok(outcome)
    }

    /// Waits like [`Self::wait`], capturing the piped output. That is redacted before it is capped,
    /// so no cut can leave half a secret. What background processes print later is dropped.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let mut outputs = [self.stdout.take(), self.stderr.take()];
        [self.inner.stdout, self.inner.stderr] =
            outputs.each_mut().map(|output| output.as_mut()?.pipe.take());
        let mut captured = [(); 2].map(|()| Captured::with_cap(self.output_cap));
        let mut capture = |number: usize, bytes: Option<&[u8]>| {
            if let Some(output) = &mut outputs[number] {
                output.feed(bytes);
                captured[number].push(&output.redacted[output.taken..]);
                output.taken = output.redacted.len();
            }
        };
        self.inner.wait_with(|stream, bytes| capture(stream as usize, Some(bytes))).await?;
        (0..2).for_each(|number| capture(number, None));
        let [stdout, stderr] = captured;
        Ok(Output::new(self.wait().await?, stdout, stderr))
    }

    pub(super) async fn flush(&self) {
        for relay in &self.relays {
            relay.flush().await;
        }
    }
}

impl ChildOutput {
    pub(super) fn new(pipe: Receiver, stream: Stream) -> Self {
        Self { pipe: Some(pipe), stream, redacted: Vec::new(), taken: 0 }
    }

    /// `None` is the end.
    fn feed(&mut self, bytes: Option<&[u8]>) {
        self.redacted.drain(..std::mem::take(&mut self.taken));
        match bytes {
            Some(bytes) => self.stream.push(bytes, &mut self.redacted),
            None => self.stream.finish(&mut self.redacted),
        }
    }
}

impl AsyncRead for ChildOutput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        while let (true, Some(pipe)) = (this.taken == this.redacted.len(), &mut this.pipe) {
            let mut space = [std::mem::MaybeUninit::uninit(); 16 * 1024];
            let mut chunk = ReadBuf::uninit(&mut space);
            ready!(Pin::new(pipe).poll_read(context, &mut chunk))?;
            let bytes = Some(chunk.filled()).filter(|bytes| !bytes.is_empty());
            this.pipe.take_if(|_| bytes.is_none());
            this.feed(bytes);
        }
        let length = buffer.remaining().min(this.redacted.len() - this.taken);
        buffer.put_slice(&this.redacted[this.taken..][..length]);
        this.taken += length;
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Child").field("id", &self.id()).finish_non_exhaustive()
    }
}

impl fmt::Debug for ChildOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ChildOutput").finish_non_exhaustive()
    }
}
