//! Copies a command's output to a stream of the caller's, through the redactor.
//!
//! It has a thread of its own, so that a reader that stalls holds up the command and not the proxy.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::thread;

use fumehood_redact::Stream;
use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
use tokio::sync::oneshot;

/// More than a pipe or a terminal can hold, so that a background process cannot prolong a flush.
const MAX_FLUSH_BYTES: usize = 1 << 20;
/// The most that Linux lets an ordinary user ask for, by default.
const LARGEST_PIPE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Relay {
    /// Dropping one of these tells the waiter that its flush is over.
    flushes: mpsc::Sender<oneshot::Sender<()>>,
    shared: Arc<Shared>,
    /// Weak, so that the reader sees the end as soon as the thread is done.
    target: Weak<OwnedFd>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Pipe,
    /// What the redactor holds back is shown after a short silence, so that typing echoes.
    Terminal,
}

#[derive(Debug)]
struct Shared {
    /// An eventfd that says that a flush has been asked for.
    wake: OwnedFd,
    failure: OnceLock<Errno>,
}

/// The thread's side.
struct Copier<F> {
    from: F,
    source: Source,
    to: Arc<OwnedFd>,
    stream: Stream,
    shared: Arc<Shared>,
    requests: mpsc::Receiver<oneshot::Sender<()>>,
    /// The flushes under way.
    flushes: Vec<oneshot::Sender<()>>,
    bytes_since_request: usize,
}

impl Relay {
    /// It runs until no process has `from` open, or `to` cannot be written.
    pub fn start(
        from: impl AsFd + Send + 'static,
        source: Source,
        to: OwnedFd,
        stream: Stream,
    ) -> io::Result<Self> {
        let shared =
            Arc::new(Shared { wake: eventfd(0, EventfdFlags::CLOEXEC)?, failure: OnceLock::new() });
        let (flushes, requests) = mpsc::channel();
        let to = Arc::new(to);
        let relay = Self { flushes, shared: Arc::clone(&shared), target: Arc::downgrade(&to) };
        let copier = Copier {
            from,
            source,
            to,
            stream,
            shared,
            requests,
            flushes: Vec::new(),
            bytes_since_request: 0,
        };
        thread::Builder::new().name("fumehood-output".into()).spawn(move || copier.run())?;
        Ok(relay)
    }

    /// Waits until all that has been printed so far has been passed on, and fails if any was lost.
    pub async fn flush(&self) -> io::Result<()> {
        let (done, flushed) = oneshot::channel();
        if self.flushes.send(done).is_ok() {
            rustix::io::write(&self.shared.wake, &1_u64.to_ne_bytes())?;
            let _ = flushed.await;
        }
        let Some(&errno) = self.shared.failure.get() else { return Ok(()) };
        let cause = io::Error::from(errno);
        Err(io::Error::new(cause.kind(), format!("some of the command's output was lost: {cause}")))
    }

    /// If the target is a pipe, enlarges it so that the last output fits without a reader.
    pub fn make_room(&self) {
        if let Some(target) = self.target.upgrade()
            && fcntl_getpipe_size(&target).is_ok_and(|size| size < LARGEST_PIPE_BYTES)
        {
            let _ = fcntl_setpipe_size(&target, LARGEST_PIPE_BYTES);
        }
    }
}

impl<F: AsFd> Copier<F> {
    /// The failure is recorded before `self` is dropped, which ends every flush.
    fn run(mut self) {
        match self.copy() {
            Ok(()) => {}
            // The reader has gone, as `head` does, and the command finds that out as it would outside.
            Err(Errno::PIPE) => {}
            // The terminal has been hung up.
            Err(Errno::IO) if self.source == Source::Terminal => {}
            Err(errno) => _ = self.shared.failure.set(errno),
        }
    }

    fn copy(&mut self) -> Result<(), Errno> {
        let mut chunk = Vec::with_capacity(64 * 1024);
        let mut redacted = Vec::new();
        loop {
            let [has_output, has_request] = self.wait()?;
            if has_request {
                rustix::io::read(&self.shared.wake, &mut [0; 8])?;
                self.flushes.extend(self.requests.try_iter());
                self.bytes_since_request = 0;
            }
            redacted.clear();
            if has_output {
                self.read(&mut chunk)?;
                if chunk.is_empty() {
                    self.stream.finish(&mut redacted);
                    return write_all(self.to.as_fd(), &redacted);
                }
                self.stream.push(&chunk, &mut redacted);
                self.bytes_since_request += chunk.len();
            }
            let is_silent = !has_output && !has_request;
            if is_silent && self.stream.held() > 0 {
                self.stream.release(&mut redacted);
            }
            write_all(self.to.as_fd(), &redacted)?;
            if is_silent || self.bytes_since_request >= MAX_FLUSH_BYTES {
                self.flushes.clear();
            }
        }
    }

    /// Returns whether there is output, and whether a flush has been asked for. Neither means silence.
    fn wait(&self) -> Result<[bool; 2], Errno> {
        let timeout = if !self.flushes.is_empty() {
            Some(Timespec::default())
        } else if self.source == Source::Terminal && self.stream.held() > 0 {
            Stream::TERMINAL_IDLE.try_into().ok()
        } else {
            None
        };
        let mut watched =
            [PollFd::new(&self.from, PollFlags::IN), PollFd::new(&self.shared.wake, PollFlags::IN)];
        retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        Ok(watched.map(|fd| !fd.revents().is_empty()))
    }

    /// Leaves `chunk` empty at the end.
    fn read(&self, chunk: &mut Vec<u8>) -> Result<(), Errno> {
        chunk.clear();
        match retry_on_intr(|| rustix::io::read(&self.from, spare_capacity(chunk))) {
            // This is how a terminal reports its end.
            Err(Errno::IO) if self.source == Source::Terminal => Ok(()),
            read => read.map(drop),
        }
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
