//! The calls with which the init confines itself and its commands further.

use super::call::{EINVAL, ENOSYS, Result, address, call, syscall};
use super::descriptor::Fd;
use super::numbers::*;

/// `struct sock_filter`: an operation, where to jump if it holds and if not, and its operand.
#[repr(C)]
struct Instruction(u16, u8, u8, u32);

/// Keeps commands from tracing this process or reading its memory and descriptors.
pub fn forbid_tracing() -> Result<()> {
    const PR_SET_DUMPABLE: usize = 4;
    call(SYS_PRCTL, [PR_SET_DUMPABLE, 0]).map(drop)
}

pub fn landlock_restrict_self(ruleset: &Fd) -> Result<()> {
    call(SYS_LANDLOCK_RESTRICT_SELF, [ruleset.0, 0]).map(drop)
}

/// Makes `openat2` fail as on an old kernel. The allow-list has dealt with other architectures.
pub fn refuse_openat2() -> Result<()> {
    const LOAD: u16 = 0x20;
    const JUMP_IF_EQUAL: u16 = 0x15;
    const RETURN: u16 = 0x06;
    const OFFSET_OF_NUMBER: u32 = 0;
    const SECCOMP_RET_ERRNO: u32 = 0x0005_0000;
    const SECCOMP_RET_ALLOW: u32 = 0x7fff_0000;
    load_seccomp_filter(&[
        Instruction(LOAD, 0, 0, OFFSET_OF_NUMBER),
        Instruction(JUMP_IF_EQUAL, 0, 1, SYS_OPENAT2 as u32),
        Instruction(RETURN, 0, 0, SECCOMP_RET_ERRNO | ENOSYS.0 as u32),
        Instruction(RETURN, 0, 0, SECCOMP_RET_ALLOW),
    ])
}

/// `filter` is BPF instructions, or their bytes.
pub fn load_seccomp_filter<T>(filter: &[T]) -> Result<()> {
    const SECCOMP_SET_MODE_FILTER: usize = 1;
    let count = size_of_val(filter) / size_of::<Instruction>();
    let count = u16::try_from(count).map_err(|_| EINVAL)?;
    let program = [usize::from(count), address(filter)];
    // SAFETY: a `sock_fprog`, on a little-endian processor, of that many instructions.
    unsafe { syscall(SYS_SECCOMP, [SECCOMP_SET_MODE_FILTER, 0, address(&program)]) }.map(drop)
}
