//! A terminal for a command, whose other side the caller holds.

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use fumehood_redact::Stream;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::os::Master;

/// The caller's side of a pseudo-terminal: reading gives what a command shows, redacted, and writing
/// types. Reading ends when no process has the other side open.
///
/// ```
/// use tokio::io::{AsyncReadExt, AsyncWriteExt};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let mut terminal = hood.terminal()?;
/// hood.command("sh").args(["-c", "read name; echo hello $name"]).terminal(&terminal).spawn()?;
/// terminal.write_all(b"you\n").await?;
/// let mut screen = String::new();
/// terminal.read_to_string(&mut screen).await?;
/// assert!(screen.ends_with("hello you\r\n"));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
///
/// # Security
///
/// So that typing echoes, what could be the start of a secret is shown after a short silence.
pub struct Terminal {
    pub(crate) master: Master,
    stream: Stream,
    redacted: Vec<u8>,
    silence: Option<Pin<Box<Sleep>>>,
}

impl Terminal {
    pub(crate) fn new(master: Master, stream: Stream) -> Self {
        Self { master, stream, redacted: Vec::new(), silence: None }
    }

    /// Sets the size, which is 24 by 80 at first. The command gets SIGWINCH.
    pub fn resize(&self, rows: u16, columns: u16) -> io::Result<()> {
        self.master.terminal().resize(rows, columns)
    }

    fn poll_silence(&mut self, context: &mut Context<'_>) -> Poll<()> {
        // A task that has used up its turn is not told of output that is waiting.
        if self.stream.held() == 0 || !tokio::task::coop::has_budget_remaining() {
            return Poll::Pending;
        }
        let silence = self.silence.get_or_insert_with(|| Box::pin(sleep(Stream::TERMINAL_IDLE)));
        silence.as_mut().poll(context)
    }
}

impl AsyncRead for Terminal {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        while this.redacted.is_empty() {
            let mut space = [MaybeUninit::uninit(); 4096];
            let mut chunk = ReadBuf::uninit(&mut space);
            if this.master.poll_read(context, &mut chunk)?.is_pending() {
                if this.poll_silence(context).is_ready() {
                    this.stream.release(&mut this.redacted);
                }
                if this.redacted.is_empty() {
                    return Poll::Pending;
                }
            } else if chunk.filled().is_empty() {
                this.stream.finish(&mut this.redacted);
                break;
            } else {
                this.stream.push(chunk.filled(), &mut this.redacted);
                this.silence = None;
            }
        }
        let length = buffer.remaining().min(this.redacted.len());
        buffer.put_slice(this.redacted.drain(..length).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Terminal {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.master.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Terminal").finish_non_exhaustive()
    }
}
