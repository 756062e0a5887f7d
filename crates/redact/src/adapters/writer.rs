use std::fmt;
use std::io::{self, Write};

use super::CHUNK;
use crate::{Redactor, Stream};

/// Redacts all that is written to it.
///
/// `flush` does not give up what might be the start of a secret. [`finish`](Self::finish) does, and
/// so does dropping the writer, which cannot report an error.
///
/// ```
/// use std::io::Write;
/// use fumehood_redact::{Redactor, Secret};
///
/// let redactor = Redactor::new().with_secret(Secret::new("PW", "correct-horse")?);
/// let mut writer = redactor.writer(Vec::new());
/// write!(writer, "{}-{}!", "correct", "horse")?;
/// assert_eq!(writer.finish()?, b"[REDACTED:PW]!");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer<W: Write> {
    /// `None` once it has been handed back.
    inner: Option<W>,
    stream: Stream,
    /// Redacted output that `inner` has not yet taken.
    unsent: Vec<u8>,
}

impl Redactor {
    /// Wraps `inner` so that all that is written to it is redacted.
    pub fn writer<W: Write>(&self, inner: W) -> Writer<W> {
        Writer { inner: Some(inner), stream: self.stream(), unsent: Vec::new() }
    }
}

impl<W: Write> Writer<W> {
    /// Ends the input, writes and flushes the rest, and returns the inner writer.
    pub fn finish(mut self) -> io::Result<W> {
        self.stream.finish(&mut self.unsent);
        let flushed = self.flush();
        let inner = self.inner.take().expect("only this method takes it");
        flushed.map(|()| inner)
    }

    fn send(&mut self) -> io::Result<()> {
        while let Some(inner) = self.inner.as_mut().filter(|_| !self.unsent.is_empty()) {
            match inner.write(&self.unsent) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, input: &[u8]) -> io::Result<usize> {
        self.send()?;
        let taken = input.len().min(CHUNK);
        self.stream.push(&input[..taken], &mut self.unsent);
        // The input has been taken, so an error now would make the caller send it twice. The next
        // call tries again and reports it.
        let _ = self.send();
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send()?;
        self.inner.as_mut().map_or(Ok(()), Write::flush)
    }
}

impl<W: Write> Drop for Writer<W> {
    fn drop(&mut self) {
        self.stream.finish(&mut self.unsent);
        let _ = self.send();
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("stream", &self.stream).finish_non_exhaustive()
    }
}
