//! A running command.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use fumehood_redact::Stream;
use fumehood_sandbox::{
    AsyncChild, AsyncReader, AsyncWriter, Captured, Outcome, Output, ProcessTree, Signaller,
    Stream as Source,
};
use tokio::io::{AsyncRead, ReadBuf};

use crate::hood::{Shared, blocking};
use crate::jobs::Attended;
use crate::{Job, os};

/// A running command. It mirrors tokio's `Child`.
///
/// Processes that it leaves in the background run until the hood ends, or until its [`Job`] is killed.
///
/// ```
/// use fumehood_hood::Stdio;
/// use tokio::io::AsyncWriteExt;
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let mut child = hood.command("sort").stdin(Stdio::Piped).stdout(Stdio::Piped).spawn()?;
/// child.stdin.as_mut().unwrap().write_all(b"b\na\n").await?;
/// assert_eq!(child.wait_with_output().await?.stdout.to_string(), "a\nb\n");
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
pub struct Child {
    /// Its standard input, if that is piped.
    pub stdin: Option<AsyncWriter>,
    /// Its standard output, if that is piped.
    pub stdout: Option<ChildOutput>,
    /// Its standard error, if that is piped.
    pub stderr: Option<ChildOutput>,
    pub(crate) inner: AsyncChild,
    pub(crate) attended: Attended,
    pub(crate) shared: Arc<Shared>,
    pub(crate) connections: os::Connections,
    pub(crate) output_cap: usize,
    /// Whether the quarantine has run since it ended.
    pub(crate) is_checked: bool,
}

/// A piped stream of a [`Child`], redacted.
///
/// What could be the start of a secret is held back until more comes, or the command has ended. The
/// stream itself ends when no process has it open, which a background process can delay.
///
/// ```
/// use fumehood_hood::Stdio;
/// use tokio::io::{AsyncBufReadExt, BufReader};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let mut server = hood.command("sh").args(["-c", "echo ready; sleep 600"]).stdout(Stdio::Piped).spawn()?;
/// let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
/// assert_eq!(lines.next_line().await?.as_deref(), Some("ready"));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
pub struct ChildOutput {
    /// Absent once it has ended.
    pipe: Option<AsyncReader>,
    stream: Stream,
    redacted: Vec<u8>,
    /// How much of `redacted` has been read.
    taken: usize,
    /// Absent once what was held back at the command's end has been given out.
    command_ends: Option<Pin<Box<dyn Future<Output = io::Result<()>> + Send + Sync>>>,
    has_command_ended: bool,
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

    /// It and all that it starts, which can be killed after this handle is gone.
    pub fn job(&self) -> Job {
        self.attended.job.clone()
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
        let outcome = self.attended.job.outcome()?;
        if outcome.is_some() && !self.is_checked {
            self.shared.quarantine_new_names();
            self.is_checked = true;
        }
        Ok(outcome)
    }

    /// Closes its input and waits for it to end. Protected names that it created are then quarantined.
    ///
    /// # Errors
    ///
    /// Also if redacted output could not be written, as to a full disk.
    pub async fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        let outcome = self.inner.wait().await?;
        self.attended.job.log(outcome);
        // First, since a reader that stalls can hold up the flush.
        self.quarantine_new_names().await;
        self.connections.finish().await?;
        Ok(outcome)
    }

    /// Waits like [`Self::wait`], capturing the piped output. That is redacted before it is capped,
    /// so no cut can leave half a secret. What background processes print later is dropped.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        let mut captured = [(); 2].map(|()| Captured::with_cap(self.output_cap));
        let outcome = self.wait_with(|from, bytes| captured[from as usize].push(bytes)).await?;
        let [stdout, stderr] = captured;
        Ok(Output::new(outcome, stdout, stderr))
    }

    /// Like [`Self::wait_with_output`], but hands each piece of redacted output to `sink` as it comes.
    pub async fn wait_with(&mut self, mut sink: impl FnMut(Source, &[u8])) -> io::Result<Outcome> {
        self.stdin = None;
        let mut outputs = [self.stdout.take(), self.stderr.take()];
        [self.inner.stdout, self.inner.stderr] =
            outputs.each_mut().map(|it| it.as_mut()?.pipe.take());
        let mut feed = |from: Source, bytes: &[u8]| {
            if let Some(output) = &mut outputs[from as usize] {
                output.feed(bytes);
                if !output.unread().is_empty() {
                    sink(from, output.unread());
                }
                output.taken = output.redacted.len();
            }
        };
        let pass_on = |from, bytes: &[u8]| {
            if !bytes.is_empty() {
                feed(from, bytes);
            }
        };
        self.inner.wait_with(pass_on).await?;
        feed(Source::Stdout, &[]);
        feed(Source::Stderr, &[]);
        self.wait().await
    }

    pub(crate) async fn quarantine_new_names(&mut self) {
        if !self.is_checked {
            let shared = Arc::clone(&self.shared);
            blocking(move || shared.quarantine_new_names()).await;
            self.is_checked = true;
        }
    }
}

impl ChildOutput {
    pub(crate) fn new(pipe: AsyncReader, stream: Stream, command: ProcessTree) -> Self {
        Self {
            pipe: Some(pipe),
            stream,
            redacted: Vec::new(),
            taken: 0,
            command_ends: Some(Box::pin(command.command_ends())),
            has_command_ended: false,
        }
    }

    /// The pipe is empty. It is ready when the pipe is worth another look, or there is more to give out.
    fn poll_command(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // A task that has used up its turn is not told of output that is waiting.
        let has_turn = tokio::task::coop::has_budget_remaining();
        let Some(ends) = self.command_ends.as_mut().filter(|_| has_turn) else {
            return Poll::Pending;
        };
        if self.has_command_ended {
            self.command_ends = None;
            self.stream.release(&mut self.redacted);
            return Poll::Ready(Ok(()));
        }
        let ended = ends.as_mut().poll(context);
        self.has_command_ended = ended.is_ready();
        ended
    }

    fn unread(&self) -> &[u8] {
        &self.redacted[self.taken..]
    }

    /// Redacts the pipe's next bytes. No bytes means its end.
    fn feed(&mut self, bytes: &[u8]) {
        self.redacted.drain(..self.taken);
        self.taken = 0;
        if bytes.is_empty() {
            (self.pipe, self.command_ends) = (None, None);
            self.stream.finish(&mut self.redacted);
        } else {
            self.stream.push(bytes, &mut self.redacted);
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
        while this.unread().is_empty()
            && let Some(pipe) = &mut this.pipe
        {
            let mut space = [std::mem::MaybeUninit::uninit(); 16 * 1024];
            let mut chunk = ReadBuf::uninit(&mut space);
            if Pin::new(pipe).poll_read(context, &mut chunk)?.is_ready() {
                this.feed(chunk.filled());
            } else if this.poll_command(context)?.is_pending() {
                return Poll::Pending;
            }
        }
        let length = buffer.remaining().min(this.unread().len());
        buffer.put_slice(&this.unread()[..length]);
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
