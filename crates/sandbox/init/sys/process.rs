//! Processes, signals and time.

use core::arch::asm;
use core::ffi::CStr;

use super::{
    EINVAL, Errno, Fd, O_CLOEXEC, Result, address, address_mut, call, checked, number, syscall,
};

pub const SIGKILL: u64 = 9;
pub const SIGTERM: u64 = 15;
const SIGCHLD: u64 = 17;
pub const SIGCONT: u64 = 18;

#[derive(Clone, Copy)]
pub enum Wait {
    /// Block until a child ends.
    ForEnd,
    /// Report a child that has ended or been suspended, if there is one.
    Check,
}

#[derive(Clone, Copy)]
pub struct WaitStatus(pub u32);

/// A null-terminated array of C strings, as `execve` takes.
pub struct StringArray(&'static [usize]);

impl WaitStatus {
    pub fn is_suspended(self) -> bool {
        self.0 & 0xff == 0x7f
    }
}

impl StringArray {
    /// Takes `count` strings. The memory goes with the shepherd, which starts only one command.
    pub fn new(count: u64, strings: &mut impl Iterator<Item = &'static CStr>) -> Result<Self> {
        const READ_WRITE: usize = 3;
        const PRIVATE_ANONYMOUS: usize = 0x22;
        let slots = count as usize + 1;
        let start = call(number(9, 222), [0, slots * 8, READ_WRITE, PRIVATE_ANONYMOUS, !0, 0])?;
        // SAFETY: a fresh, zeroed, page-aligned mapping of that size, which is never removed.
        let pointers = unsafe { core::slice::from_raw_parts_mut(start as *mut usize, slots) };
        for pointer in &mut pointers[..slots - 1] {
            *pointer = address(strings.next().ok_or(EINVAL)?);
        }
        Ok(Self(pointers))
    }
}

/// Returns only if it fails.
pub fn execute(path: &CStr, arguments: &StringArray, variables: &StringArray) -> Errno {
    // SAFETY: a C string, and two null-terminated arrays of C strings.
    unsafe { syscall(number(59, 221), [address(path), address(arguments.0), address(variables.0)]) }
        .err()
        .unwrap_or(EINVAL)
}

/// The child's id in the parent, and `None` in the child.
pub fn fork() -> Result<Option<i32>> {
    call(number(56, 220), [SIGCHLD as usize]).map(|pid| (pid != 0).then_some(pid as i32))
}

/// Runs `body` in a new process that shares this one's memory, which saves copying it, and returns
/// once that has called `exec` or ended. It exits with 127 if `body` returns.
pub fn spawn(mut body: &mut dyn FnMut()) -> Result<i32> {
    const CLONE_VM_VFORK: usize = 0x4100;
    extern "C" fn enter(body: &mut &mut dyn FnMut()) -> ! {
        body();
        exit(127)
    }
    let (clone, flags, body) = (number(56, 220), CLONE_VM_VFORK | SIGCHLD as usize, &raw mut body);
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this process is suspended while the child uses the stack below its own, and the child
    // never leaves this block.
    unsafe {
        asm!("syscall", "test rax, rax", "jnz 2f", "mov rdi, r12", "call {}", "2:", sym enter,
            inlateout("rax") clone => result, in("rdi") flags, in("rsi") 0_usize, in("r12") body,
            lateout("rcx") _, lateout("r11") _);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        asm!("svc 0", "cbnz x0, 2f", "mov x0, x9", "bl {}", "2:", sym enter,
            in("x8") clone, inlateout("x0") flags => result, in("x1") 0_usize, in("x9") body);
    }
    checked(result).map(|pid| pid as i32)
}

pub fn exit(status: usize) -> ! {
    loop {
        let _ = call(number(231, 94), [status]);
    }
}

pub fn wait(how: Wait) -> Result<Option<(i32, WaitStatus)>> {
    const WNOHANG_WUNTRACED: usize = 3;
    const EVERY_KIND_OF_CHILD: usize = 0x4000_0000;
    let options = match how {
        Wait::ForEnd => EVERY_KIND_OF_CHILD,
        Wait::Check => EVERY_KIND_OF_CHILD | WNOHANG_WUNTRACED,
    };
    let mut status = 0_u32;
    // SAFETY: the kernel writes one int.
    let pid = unsafe { syscall(number(61, 260), [!0, address_mut(&mut status), options, 0]) }?;
    Ok((pid != 0).then_some((pid as i32, WaitStatus(status))))
}

/// Signals a process, or the group `-target`. One that is already gone needs no signal.
pub fn kill(target: i32, signal: u64) {
    let _ = call(number(62, 129), [target as usize, signal as usize]);
}

pub fn own_id() -> i32 {
    call(number(39, 172), []).unwrap_or(0) as i32
}

pub fn group_of(pid: i32) -> Option<i32> {
    call(number(121, 155), [pid as usize]).ok().map(|group| group as i32)
}

pub fn new_session() -> Result<()> {
    call(number(112, 157), []).map(drop)
}

pub fn new_group() -> Result<()> {
    call(number(109, 154), [0, 0]).map(drop)
}

/// Makes orphaned descendants this process's children.
pub fn adopt_orphans() -> Result<()> {
    const PR_SET_CHILD_SUBREAPER: usize = 36;
    call(number(157, 167), [PR_SET_CHILD_SUBREAPER, 1]).map(drop)
}

/// Keeps commands from tracing this process or reading its memory and descriptors.
pub fn forbid_tracing() -> Result<()> {
    const PR_SET_DUMPABLE: usize = 4;
    call(number(157, 167), [PR_SET_DUMPABLE, 0]).map(drop)
}

pub fn load_filter(instructions: &[u8]) -> Result<()> {
    const SECCOMP_SET_MODE_FILTER: usize = 1;
    let count = u16::try_from(instructions.len() / 8).map_err(|_| EINVAL)?;
    let program = [usize::from(count), address(instructions)];
    // SAFETY: a `sock_fprog`, on a little-endian processor, of that many eight-byte instructions.
    unsafe { syscall(number(317, 277), [SECCOMP_SET_MODE_FILTER, 0, address(&program)]) }.map(drop)
}

/// Takes on a Landlock ruleset.
pub fn restrict(ruleset: Fd) -> Result<()> {
    call(446, [ruleset.0, 0]).map(drop)
}

pub fn set_blocked_signals(mask: u64) -> Result<()> {
    const SIG_SETMASK: usize = 2;
    // SAFETY: the kernel reads one eight-byte set.
    unsafe { syscall(number(14, 135), [SIG_SETMASK, address(&mask), 0, 8]) }.map(drop)
}

/// Readable when a child of the process that reads it has changed state.
pub fn child_signals() -> Result<Fd> {
    let mask = 1_u64 << (SIGCHLD - 1);
    // SAFETY: the kernel reads one eight-byte set.
    unsafe { syscall(number(289, 74), [!0, address(&mask), 8, O_CLOEXEC as usize]) }.map(Fd)
}

pub fn now_ms() -> Result<u64> {
    const CLOCK_MONOTONIC: usize = 1;
    let mut time = [0_u64; 2];
    // SAFETY: the kernel writes one `timespec`.
    unsafe { syscall(number(228, 113), [CLOCK_MONOTONIC, address_mut(&mut time)]) }?;
    Ok(time[0] * 1000 + time[1] / 1_000_000)
}
