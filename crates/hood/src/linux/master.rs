//! The master side of a pseudo-terminal, on tokio, which can wait on it as on a pipe.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use fumehood_sandbox::Terminal;
use rustix::io::Errno;
use tokio::io::ReadBuf;
use tokio::net::unix::pipe::{Receiver, Sender};

pub(crate) struct Master {
    terminal: Arc<Terminal>,
    screen: Receiver,
    keys: Sender,
}

impl Master {
    pub fn new(terminal: Terminal) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&terminal, true)?;
        Ok(Self {
            screen: screen(&terminal)?,
            keys: keys(&terminal)?,
            terminal: Arc::new(terminal),
        })
    }

    pub fn terminal(&self) -> &Arc<Terminal> {
        &self.terminal
    }

    pub fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.screen.poll_read_ready(context))?;
            match self.screen.try_read(buffer.initialize_unfilled()) {
                Ok(length) => buffer.advance(length),
                // This is how a terminal reports its end.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    // Tokio never forgets a hang-up, though a later command may have opened it again.
                    ready!(self.screen.poll_read_ready(context))?;
                    self.screen = screen(&self.terminal)?;
                    continue;
                }
                Err(error) => return Poll::Ready(Err(error)),
            }
            return Poll::Ready(Ok(()));
        }
    }

    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.keys.poll_write_ready(context))?;
        match self.keys.try_write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                ready!(self.keys.poll_write_ready(context))?;
                self.keys = keys(&self.terminal)?;
                context.waker().wake_by_ref();
                Poll::Pending
            }
            written => Poll::Ready(written),
        }
    }
}

fn screen(terminal: &Terminal) -> io::Result<Receiver> {
    Receiver::from_owned_fd_unchecked(terminal.as_fd().try_clone_to_owned()?)
}

fn keys(terminal: &Terminal) -> io::Result<Sender> {
    Sender::from_owned_fd_unchecked(terminal.as_fd().try_clone_to_owned()?)
}
