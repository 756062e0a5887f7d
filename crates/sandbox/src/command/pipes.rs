//! Reading a command's output until the command, and not its last descendant, has ended.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::{Errno, ioctl_fionread};

use crate::control::Channel;
use crate::wire::Order;

/// One of a command's output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "there is no third")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

pub(super) const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];
pub(super) const CHUNK_BYTES: usize = 32 * 1024;

/// Reads once from a pipe that is ready, and returns how much it held.
pub(super) fn read_once(pipe: impl AsFd, sink: impl FnOnce(&[u8])) -> io::Result<usize> {
    let mut chunk = [std::mem::MaybeUninit::uninit(); CHUNK_BYTES];
    let bytes = loop {
        match rustix::io::read(&pipe, &mut chunk) {
            Err(Errno::INTR) => {}
            read => break read?.0,
        }
    };
    if !bytes.is_empty() {
        sink(bytes);
    }
    Ok(bytes.len())
}

/// Takes what the command left in the pipes. A server that it started in the background may still
/// write to them, and would die of SIGPIPE if they were closed, so the shepherd takes them over.
pub(super) fn finish(
    pipes: [Option<BorrowedFd<'_>>; 2],
    shepherd: &Channel,
    sink: &mut impl FnMut(Stream, &[u8]),
) -> io::Result<()> {
    for (stream, pipe) in STREAMS.into_iter().zip(pipes) {
        let Some(pipe) = pipe else { continue };
        let mut left = ioctl_fionread(pipe)? as usize;
        while left > 0 {
            left = match read_once(pipe, |bytes| sink(stream, bytes))? {
                0 => 0,
                length => left.saturating_sub(length),
            };
        }
    }
    let open: Vec<_> = pipes.into_iter().flatten().collect();
    if open.is_empty() { Ok(()) } else { shepherd.order(Order::Discard, &open) }
}
