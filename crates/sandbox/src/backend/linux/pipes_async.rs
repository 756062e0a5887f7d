//! A command's pipes and its subreaper's socket, on tokio.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;

use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

/// The caller's end of a command's output, on tokio.
pub type AsyncReader = pipe::Receiver;
/// The caller's end of a command's input, on tokio.
pub type AsyncWriter = pipe::Sender;

/// A duplicate of a socket, used only to learn when that is readable.
#[derive(Debug)]
pub(crate) struct Readiness(UnixStream);

pub(crate) fn reader(pipe: PipeReader) -> io::Result<AsyncReader> {
    AsyncReader::from_owned_fd(pipe.into())
}

pub(crate) fn writer(pipe: PipeWriter) -> io::Result<AsyncWriter> {
    AsyncWriter::from_owned_fd(pipe.into())
}

/// Takes the pipe off the runtime. A read of more than it holds still fails, and does not block.
pub(crate) fn into_std(pipe: AsyncReader) -> io::Result<PipeReader> {
    Ok(pipe.into_nonblocking_fd()?.into())
}

impl Readiness {
    pub fn new(socket: &OwnedFd) -> io::Result<Self> {
        let socket = std::os::unix::net::UnixStream::from(socket.try_clone()?);
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket).map(Self)
    }

    /// Waits until the other end will write no more. It reads nothing.
    pub async fn peer_finishes(&self) -> io::Result<()> {
        while !self.0.ready(Interest::READABLE).await?.is_read_closed() {
            // This is how tokio is told to wait for the next change.
            let _ = self
                .0
                .try_io(Interest::READABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        Ok(())
    }

    /// Calls `attempt` now and whenever the socket is readable, until it would not block.
    pub async fn retry<T>(&self, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.0.async_io(Interest::READABLE, attempt).await
            }
            done => done,
        }
    }
}
