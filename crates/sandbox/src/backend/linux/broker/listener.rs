//! The kernel's side of seccomp notification: receiving a call, and answering it.

use std::ffi::c_long;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use crate::backend::linux::kernel::sys;

/// Where the trapped calls of one command, and of all that it starts, arrive.
#[derive(Clone)]
pub(super) struct Listener(Arc<OwnedFd>);

/// A system call that waits for its answer.
#[derive(Clone)]
pub(super) struct Call {
    pub number: c_long,
    pub arguments: [u64; 6],
    /// As the caller's `/proc` knows it.
    pub thread: Pid,
    id: u64,
    listener: Listener,
}

/// How a call that does not fail is answered.
pub(super) enum Answer {
    /// The kernel makes the call, and reads its arguments again. Another thread may have changed what
    /// they point to, so this is only for calls that the sandbox's own rules answer safely.
    Continue,
    /// The call returns 0.
    Done,
    /// The call returns this descriptor.
    Descriptor { file: OwnedFd, close_on_exec: bool },
    /// Another thread will answer.
    Later,
}

impl Answer {
    /// For an `open` with these flags.
    pub fn opened(file: OwnedFd, flags: OFlags) -> Self {
        Self::Descriptor { file, close_on_exec: flags.contains(OFlags::CLOEXEC) }
    }
}

impl Listener {
    pub fn new(listener: OwnedFd) -> Self {
        // Since Linux 6.6 the broker can run on the waiting command's core, which is much faster.
        let _ = sys::notify_on_same_core(listener.as_fd());
        Self(Arc::new(listener))
    }

    /// `None` if a signal has interrupted the call since it was announced.
    pub fn receive(&self) -> Option<Call> {
        let received = sys::notify_receive(self.0.as_fd()).ok()?;
        let thread = Pid::from_raw(received.pid as i32);
        let call = Call {
            number: received.data.nr.into(),
            arguments: received.data.args,
            thread: thread.unwrap_or(Pid::INIT),
            id: received.id,
            listener: self.clone(),
        };
        if thread.is_none() {
            call.answer(Err(Errno::SRCH));
            return None;
        }
        Some(call)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Call {
    /// Fails once the thread has gone. Its id may then be another's, so all that was read through that
    /// id counts only if this holds afterwards.
    pub fn is_waiting(&self) -> Result<()> {
        sys::notify_id_valid(self.listener.as_fd(), self.id)
    }

    pub fn answer(&self, answer: Result<Answer>) {
        const CONTINUE: u32 = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let (returned, flags) = match answer {
            Ok(Answer::Later) => return,
            Ok(Answer::Continue) => (Ok(0), CONTINUE),
            Ok(Answer::Done) => (Ok(0), 0),
            // The broker's copy is closed before the command goes on, or `execve` of a file that it has
            // just written would fail with ETXTBSY.
            Ok(Answer::Descriptor { file, close_on_exec }) => (self.add(file, close_on_exec), 0),
            Err(errno) => (Err(errno), 0),
        };
        let error = returned.err().map_or(0, |errno| -errno.raw_os_error());
        let response =
            libc::seccomp_notif_resp { id: self.id, val: returned.unwrap_or(0), error, flags };
        // It fails only if the thread was killed meanwhile.
        let _ = sys::notify_send(self.listener.as_fd(), response);
    }

    fn add(&self, file: OwnedFd, close_on_exec: bool) -> Result<i64> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        sys::notify_add_descriptor(self.listener.as_fd(), request)
    }
}
