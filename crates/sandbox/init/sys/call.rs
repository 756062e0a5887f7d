//! Making a system call with no libc.

use core::arch::asm;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub u64);
pub type Result<T> = core::result::Result<T, Errno>;

pub const ENOENT: Errno = Errno(2);
pub const EINTR: Errno = Errno(4);
pub const ECHILD: Errno = Errno(10);
pub const EAGAIN: Errno = Errno(11);
pub const EACCES: Errno = Errno(13);
pub const ENOTDIR: Errno = Errno(20);
pub const EINVAL: Errno = Errno(22);

/// # Safety
///
/// Every pointer among `arguments` must be valid for what that system call does with it.
pub unsafe fn syscall<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the kernel's calling convention; the caller vouches for the arguments.
    unsafe {
        asm!("syscall", inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the kernel's calling convention; the caller vouches for the arguments.
    unsafe {
        asm!("svc 0", in("x8") number, inlateout("x0") argument(0) => result,
            in("x1") argument(1), in("x2") argument(2), in("x3") argument(3),
            in("x4") argument(4), in("x5") argument(5), options(nostack));
    }
    match result {
        -4095..0 => Err(Errno(result.unsigned_abs() as u64)),
        _ => Ok(result as usize),
    }
}

/// For calls whose arguments are all plain numbers.
pub fn call<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize> {
    // SAFETY: `sys` passes only calls that take no pointer and unmap nothing.
    unsafe { syscall(number, arguments) }
}

pub fn address<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

pub fn address_mut<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).cast::<u8>().expose_provenance()
}
