use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use tokio::io::AsyncWrite;

use super::CHUNK;
use crate::{Redactor, Stream};

/// Redacts all that is written to it. Needs the `tokio` feature.
///
/// Call `shutdown` at the end: only that writes what might have been the start of a secret.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
/// use tokio::io::AsyncWriteExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let redactor = Redactor::new().with_secret(Secret::new("PW", "correct-horse")?);
/// let mut writer = redactor.async_writer(Vec::new());
/// writer.write_all(b"it is correct-horse").await?;
/// writer.shutdown().await?;
/// assert_eq!(writer.into_inner(), b"it is [REDACTED:PW]");
/// # Ok(()) }
/// ```
pub struct AsyncWriter<W> {
    inner: W,
    stream: Stream,
    /// Redacted output that `inner` has not yet taken.
    unsent: Vec<u8>,
}

impl Redactor {
    /// Wraps `inner` so that all that is written to it is redacted. Needs the `tokio` feature.
    pub fn async_writer<W: AsyncWrite + Unpin>(&self, inner: W) -> AsyncWriter<W> {
        AsyncWriter { inner, stream: self.stream(), unsent: Vec::new() }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWriter<W> {
    /// Returns the inner writer. Whatever `shutdown` has not written is lost.
    pub fn into_inner(self) -> W {
        self.inner
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.inner).poll_write(cx, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => drop(self.unsent.drain(..count)),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for AsyncWriter<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        input: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        ready!(this.poll_send(cx))?;
        let taken = input.len().min(CHUNK);
        this.stream.push(&input[..taken], &mut this.unsent);
        // The input has been taken. What cannot be sent now is left for the next call.
        let _ = this.poll_send(cx);
        Poll::Ready(Ok(taken))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        ready!(this.poll_send(cx))?;
        Pin::new(&mut this.inner).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.stream.finish(&mut this.unsent);
        ready!(this.poll_send(cx))?;
        Pin::new(&mut this.inner).poll_shutdown(cx)
    }
}

impl<W> fmt::Debug for AsyncWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncWriter").field("stream", &self.stream).finish_non_exhaustive()
    }
}
