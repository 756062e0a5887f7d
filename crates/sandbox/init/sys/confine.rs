//! The calls with which the init confines itself and its commands further.

use super::call::{EINVAL, Result, address, call, syscall};
use super::descriptor::Fd;
use super::numbers::*;

/// Keeps commands from tracing this process or reading its memory and descriptors.
pub fn forbid_tracing() -> Result<()> {
    const PR_SET_DUMPABLE: usize = 4;
    call(SYS_PRCTL, [PR_SET_DUMPABLE, 0]).map(drop)
}

pub fn landlock_restrict_self(ruleset: &Fd) -> Result<()> {
    call(SYS_LANDLOCK_RESTRICT_SELF, [ruleset.0, 0]).map(drop)
}

/// `filter` is the bytes of BPF instructions.
pub fn load_seccomp_filter(filter: &[u8]) -> Result<()> {
    seccomp(filter, 0).map(drop)
}

/// Loads a filter that traps calls, and returns the close-on-exec descriptor on which they arrive.
pub fn load_listening_filter(filter: &[u8]) -> Result<Fd> {
    const NEW_LISTENER: usize = 1 << 3;
    /// No signal interrupts a call that the broker has received, and so may have made.
    const WAIT_KILLABLE_RECV: usize = 1 << 5;
    seccomp(filter, NEW_LISTENER | WAIT_KILLABLE_RECV).map(Fd)
}

fn seccomp(filter: &[u8], flags: usize) -> Result<usize> {
    const SECCOMP_SET_MODE_FILTER: usize = 1;
    const INSTRUCTION_BYTES: usize = 8;
    let count = u16::try_from(filter.len() / INSTRUCTION_BYTES).map_err(|_| EINVAL)?;
    let program = [usize::from(count), address(filter)];
    // SAFETY: a `sock_fprog`, on a little-endian processor, of that many instructions.
    unsafe { syscall(SYS_SECCOMP, [SECCOMP_SET_MODE_FILTER, flags, address(&program)]) }
}
