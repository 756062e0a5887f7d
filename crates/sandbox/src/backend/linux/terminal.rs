//! A terminal of the sandbox's own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use rustix::pty::unlockpt;
use rustix::termios::{Winsize, tcsetwinsize};

/// The caller's side of a pseudo-terminal: reading gives what a command shows, and writing types.
/// Reading ends when no process has the other side open.
#[derive(Debug)]
pub struct Terminal(Arc<File>);

impl Terminal {
    pub(crate) fn new(master: OwnedFd) -> io::Result<Self> {
        unlockpt(&master)?;
        let terminal = Self(Arc::new(master.into()));
        terminal.resize(24, 80)?;
        Ok(terminal)
    }

    /// Sets the size, which is 24 by 80 at first. The command gets SIGWINCH.
    pub fn resize(&self, rows: u16, columns: u16) -> io::Result<()> {
        Ok(tcsetwinsize(
            self,
            Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
        )?)
    }

    pub(crate) fn master(&self) -> Arc<File> {
        Arc::clone(&self.0)
    }
}

impl Read for &Terminal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (&*self.0).read(buffer) {
            Err(error) if error.raw_os_error() == Some(libc::EIO) => Ok(0),
            read => read,
        }
    }
}

impl Write for &Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Terminal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Terminal {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
