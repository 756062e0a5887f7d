//! The crate's one `clone`.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};

use super::sys;

const STACK_BYTES: usize = 256 * 1024;
/// Two processes that trace each other can block each other's exit for good, and with it the exit of
/// their namespace's init. They run no more code, and must not hang the caller.
const EXIT_PATIENCE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// A child of this process. Dropping it kills and reaps it.
#[derive(Debug)]
pub(crate) struct ChildProcess {
    pub id: Pid,
    pub pidfd: OwnedFd,
}

/// Runs `body` in a new process in new `namespaces`, and returns once that has called `exec` or `body`
/// has returned. Unlike `fork`, the cost does not grow with the caller's memory.
///
/// # Safety
///
/// `body` shares that memory with the caller's other threads, which keep running. It must not
/// allocate, lock, panic or call libc's set-id wrappers.
pub(super) unsafe fn clone_vfork(
    namespaces: c_int,
    mut body: &mut dyn FnMut(),
) -> Result<ChildProcess> {
    extern "C" fn enter(body: *mut c_void) -> c_int {
        // SAFETY: this points at `clone_vfork`'s `body`, whose thread CLONE_VFORK suspends meanwhile.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() };
        0
    }
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let flags = namespaces | libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
    let mut pidfd: c_int = -1;

    // A handler of the caller's must never run on the child's stack.
    let blocked_before = sys::set_blocked_signals(u64::MAX)?;
    // SAFETY: `stack` and `body` outlive the child's use of them, because CLONE_VFORK suspends this
    // thread until then. The kernel writes one int to `pidfd`.
    let id = unsafe { libc::clone(enter, top, flags, (&raw mut body).cast(), &raw mut pidfd) };
    let id = sys::checked(id.into());
    sys::set_blocked_signals(blocked_before)?;
    let id = Pid::from_raw(id? as i32).ok_or(Errno::SRCH)?;
    // SAFETY: CLONE_PIDFD has just opened this descriptor for us.
    Ok(ChildProcess { id, pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) } })
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
        let mut ended = [PollFd::new(&self.pidfd, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut ended, Some(&EXIT_PATIENCE))) == Ok(1) {
            // This fails if the caller's own SIGCHLD handling has reaped it.
            let _ =
                retry_on_intr(|| waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED));
        }
    }
}
