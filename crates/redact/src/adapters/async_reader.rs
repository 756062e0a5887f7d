use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::{Redactor, Stream};

/// Redacts all that is read through it. Needs the `tokio` feature.
///
/// An error ends the input as the end of a file does, since that is how a closed terminal reads:
/// what was held comes first, and then the error.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
/// use tokio::io::AsyncReadExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let redactor = Redactor::new().with_secret(Secret::new("PW", "correct-horse")?);
/// let mut text = String::new();
/// redactor.async_reader(&b"it is correct-horse"[..]).read_to_string(&mut text).await?;
/// assert_eq!(text, "it is [REDACTED:PW]");
/// # Ok(()) }
/// ```
pub struct AsyncReader<R> {
    inner: R,
    stream: Stream,
    /// Redacted output, of which the caller has had the first `delivered` bytes.
    output: Vec<u8>,
    delivered: usize,
    /// How the input ended, until the caller has been told.
    ending: Option<io::Result<()>>,
    is_terminal: bool,
    idle: Option<Pin<Box<Sleep>>>,
}

impl Redactor {
    /// Wraps `inner` so that all that is read from it is redacted. Needs the `tokio` feature.
    pub fn async_reader<R: AsyncRead + Unpin>(&self, inner: R) -> AsyncReader<R> {
        AsyncReader {
            inner,
            stream: self.stream(),
            output: Vec::new(),
            delivered: 0,
            ending: None,
            is_terminal: false,
            idle: None,
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncReader<R> {
    /// Terminal mode: [releases](Stream::release) what is held whenever the input has been idle
    /// for [`Stream::TERMINAL_IDLE`]. The runtime must have its timer enabled.
    #[must_use]
    pub fn terminal(mut self) -> Self {
        self.is_terminal = true;
        self
    }

    /// Takes one step towards more output. `scratch` is the caller's buffer.
    fn poll_step(&mut self, cx: &mut Context<'_>, scratch: &mut [u8]) -> Poll<()> {
        let mut input = ReadBuf::new(scratch);
        match Pin::new(&mut self.inner).poll_read(cx, &mut input) {
            Poll::Ready(Ok(())) if !input.filled().is_empty() => {
                self.stream.push(input.filled(), &mut self.output);
                input.filled_mut().fill(0);
            }
            Poll::Ready(ending) => {
                self.stream.finish(&mut self.output);
                self.ending = Some(ending);
            }
            Poll::Pending if self.is_terminal && self.stream.held() > 0 => {
                let idle = self.idle.get_or_insert_with(|| Box::pin(sleep(Stream::TERMINAL_IDLE)));
                ready!(idle.as_mut().poll(cx));
                self.stream.release(&mut self.output);
            }
            Poll::Pending => return Poll::Pending,
        }
        self.idle = None;
        Poll::Ready(())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for AsyncReader<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.delivered == this.output.len() && buf.remaining() > 0 {
            if let Some(ending) = this.ending.take() {
                return Poll::Ready(ending);
            }
            this.output.clear();
            this.delivered = 0;
            let room = buf.remaining().min(super::CHUNK);
            ready!(this.poll_step(cx, buf.initialize_unfilled_to(room)));
        }
        let count = buf.remaining().min(this.output.len() - this.delivered);
        buf.put_slice(&this.output[this.delivered..][..count]);
        this.delivered += count;
        Poll::Ready(Ok(()))
    }
}

impl<R> fmt::Debug for AsyncReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncReader").field("stream", &self.stream).finish_non_exhaustive()
    }
}
