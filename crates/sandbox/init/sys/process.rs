//! Processes, signals and time.

use core::ffi::CStr;

use super::call::{EINVAL, Errno, Result, address, address_mut, call, syscall};
use super::descriptor::{Fd, O_CLOEXEC};
use super::memory::StringArray;
use super::numbers::*;

pub const SIGKILL: u64 = 9;
pub const SIGTERM: u64 = 15;
const SIGCHLD: u64 = 17;
pub const SIGCONT: u64 = 18;

#[derive(Clone, Copy)]
pub struct WaitStatus(pub u32);

impl WaitStatus {
    pub fn is_stopped(self) -> bool {
        self.0 & 0xff == 0x7f
    }
}

/// Returns only if it fails.
pub fn execve(path: &CStr, arguments: &StringArray, variables: &StringArray) -> Errno {
    // SAFETY: a C string, and two null-terminated arrays of C strings.
    unsafe { syscall(SYS_EXECVE, [address(path), address(arguments.0), address(variables.0)]) }
        .err()
        .unwrap_or(EINVAL)
}

/// The child's id in the parent, and `None` in the child.
pub fn fork() -> Result<Option<i32>> {
    call(SYS_CLONE, [SIGCHLD as usize]).map(|pid| (pid != 0).then_some(pid as i32))
}

pub fn exit(status: usize) -> ! {
    loop {
        let _ = call(SYS_EXIT_GROUP, [status]);
    }
}

/// A child that has ended or stopped, if there is one. It fails with ECHILD if there is no child.
pub fn try_wait() -> Result<Option<(i32, WaitStatus)>> {
    const WNOHANG: usize = 1;
    const WUNTRACED: usize = 2;
    const WALL: usize = 0x4000_0000;
    let options = WNOHANG | WUNTRACED | WALL;
    let mut status = 0_u32;
    // SAFETY: the kernel writes one int.
    let pid = unsafe { syscall(SYS_WAIT4, [!0, address_mut(&mut status), options, 0]) }?;
    Ok((pid != 0).then_some((pid as i32, WaitStatus(status))))
}

/// Signals a process, or the group `-target`. One that is already gone needs no signal.
pub fn kill(target: i32, signal: u64) {
    let _ = call(SYS_KILL, [target as usize, signal as usize]);
}

pub fn getpid() -> i32 {
    call(SYS_GETPID, []).unwrap_or(0) as i32
}

pub fn getpgid(pid: i32) -> Option<i32> {
    call(SYS_GETPGID, [pid as usize]).ok().map(|group| group as i32)
}

pub fn setsid() -> Result<()> {
    call(SYS_SETSID, []).map(drop)
}

pub fn start_process_group() -> Result<()> {
    call(SYS_SETPGID, [0, 0]).map(drop)
}

/// Makes orphaned descendants this process's children.
pub fn become_subreaper() -> Result<()> {
    const PR_SET_CHILD_SUBREAPER: usize = 36;
    call(SYS_PRCTL, [PR_SET_CHILD_SUBREAPER, 1]).map(drop)
}

pub fn set_blocked_signals(mask: u64) -> Result<()> {
    const SIG_SETMASK: usize = 2;
    // SAFETY: the kernel reads one eight-byte set.
    unsafe { syscall(SYS_RT_SIGPROCMASK, [SIG_SETMASK, address(&mask), 0, 8]) }.map(drop)
}

/// Readable when a child of the process that reads it has changed state.
pub fn child_signals() -> Result<Fd> {
    let mask = 1_u64 << (SIGCHLD - 1);
    // SAFETY: the kernel reads one eight-byte set.
    unsafe { syscall(SYS_SIGNALFD4, [!0, address(&mask), 8, O_CLOEXEC as usize]) }.map(Fd)
}

pub fn now_ms() -> Result<u64> {
    const CLOCK_MONOTONIC: usize = 1;
    let mut time = [0_u64; 2];
    // SAFETY: the kernel writes one `timespec`.
    unsafe { syscall(SYS_CLOCK_GETTIME, [CLOCK_MONOTONIC, address_mut(&mut time)]) }?;
    Ok(time[0] * 1000 + time[1] / 1_000_000)
}
