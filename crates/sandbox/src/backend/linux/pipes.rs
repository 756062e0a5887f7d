//! Waiting for descriptors.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};

/// Waits until `readiness` or one of the pipes can be read, and says which pipes can.
pub(crate) fn wait(readiness: &OwnedFd, pipes: [Option<&PipeReader>; 2]) -> io::Result<[bool; 2]> {
    let mut polled = vec![PollFd::new(readiness, PollFlags::IN)];
    polled.extend(pipes.into_iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
    retry_on_intr(|| poll(&mut polled, None))?;
    let mut results = polled[1..].iter().map(|pipe| !pipe.revents().is_empty());
    Ok(pipes.map(|pipe| pipe.is_some() && results.next() == Some(true)))
}

pub(crate) fn unread_bytes(pipe: &PipeReader) -> io::Result<u64> {
    Ok(ioctl_fionread(pipe)?)
}

/// Returns whether one of `events`, an error or a hang-up came in time.
pub(crate) fn poll_one(fd: impl AsFd, events: PollFlags, at_most: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(at_most).ok();
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(&fd, events)], timeout.as_ref()))? > 0)
}
