//! Copies a command's output to a stream of the caller's, through the redactor.
//!
//! It has a thread of its own, so that a reader that stalls holds up the command and not the proxy.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;
use std::thread;

use fumehood_redact::Stream;
use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::{Errno, retry_on_intr};
use tokio::sync::oneshot;

/// More than a pipe or a terminal can hold, so that a background process cannot prolong a flush.
const MAX_FLUSH_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Relay {
    wake: std::sync::Arc<std::os::fd::OwnedFd>,
    flushes: mpsc::Sender<oneshot::Sender<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Pipe,
    /// What is held back is shown after a short silence, so that typing echoes.
    Terminal,
}

struct Pump<F, T> {
    from: F,
    to: T,
    stream: Stream,
    redacted: Vec<u8>,
}

impl Relay {
    /// It runs until no process has `from` open, or `to` is closed.
    pub fn start(
        from: impl AsFd + Send + 'static,
        source: Source,
        to: impl AsFd + Send + 'static,
        stream: Stream,
    ) -> io::Result<Self> {
        let wake = std::sync::Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?);
        let (flushes, requests) = mpsc::channel();
        let woken = std::sync::Arc::clone(&wake);
        let mut pump = Pump { from, to, stream, redacted: Vec::new() };
        thread::Builder::new().name("fumehood-output".into()).spawn(move || {
            let _ = pump.run(source, woken.as_fd(), &requests);
        })?;
        Ok(Self { wake, flushes })
    }

    /// Waits until all that has been printed so far has been passed on.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.flushes.send(done).is_ok()
            && rustix::io::write(&self.wake, &1_u64.to_ne_bytes()).is_ok()
        {
            let _ = flushed.await;
        }
    }
}

impl<F: AsFd, T: AsFd> Pump<F, T> {
    fn run(
        &mut self,
        source: Source,
        wake: BorrowedFd<'_>,
        requests: &mpsc::Receiver<oneshot::Sender<()>>,
    ) -> Result<(), Errno> {
        let mut flush: Option<(oneshot::Sender<()>, usize)> = None;
        let mut chunk = Vec::with_capacity(64 * 1024);
        loop {
            let patience = match flush {
                Some(_) => Some(Timespec::default()),
                None if source == Source::Terminal && self.stream.held() > 0 => {
                    Stream::TERMINAL_IDLE.try_into().ok()
                }
                None => None,
            };
            let mut ready =
                [self.from.as_fd(), wake].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut ready, patience.as_ref()))?;
            let [has_output, is_woken] = ready.map(|fd| !fd.revents().is_empty());
            if is_woken {
                rustix::io::read(wake, &mut [0; 8])?;
                flush = requests.try_iter().last().map(|done| (done, MAX_FLUSH_BYTES)).or(flush);
            }
            if has_output {
                // A terminal reports its end as an error.
                chunk.clear();
                let read = || rustix::io::read(&self.from, spare_capacity(&mut chunk));
                let length = retry_on_intr(read).unwrap_or(0);
                if length == 0 {
                    self.stream.finish(&mut self.redacted);
                    return self.pass_on();
                }
                self.stream.push(&chunk, &mut self.redacted);
                flush.iter_mut().for_each(|(_, left)| *left = left.saturating_sub(length));
            }
            let is_silent = !has_output && !is_woken;
            let flushed = flush.take_if(|(_, left)| is_silent || *left == 0);
            if is_silent && self.stream.held() > 0 {
                self.stream.release(&mut self.redacted);
            }
            self.pass_on()?;
            drop(flushed);
        }
    }

    fn pass_on(&mut self) -> Result<(), Errno> {
        write_all(self.to.as_fd(), &self.redacted)?;
        self.redacted.clear();
        Ok(())
    }
}

/// The caller's streams may have been left non-blocking by another program.
pub(super) fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                retry_on_intr(|| poll(&mut [PollFd::new(&to, PollFlags::OUT)], None))?;
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
