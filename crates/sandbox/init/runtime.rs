//! What libc would provide: the entry point, and the memory functions that the compiler calls.

use core::arch::global_asm;
use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

use crate::sys;

const MAX_ARGUMENTS: usize = 6;

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "and rsp, -16", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

unsafe extern "C" fn start(stack: *const usize) -> ! {
    let mut arguments = [c""; MAX_ARGUMENTS];
    // SAFETY: the kernel starts a process with the argument count at the top of its stack.
    let count = unsafe { *stack }.min(MAX_ARGUMENTS);
    for (index, argument) in arguments.iter_mut().enumerate().take(count) {
        // SAFETY: that many pointers to NUL-terminated strings follow it, and nothing frees them.
        *argument = unsafe { CStr::from_ptr(*stack.add(1 + index) as *const c_char) };
    }
    let Err(_) = crate::main(&arguments[..count]);
    sys::exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::exit(101)
}

#[repr(C, packed)]
struct Unaligned(u128);

// The accesses below are volatile so that the optimiser cannot turn a loop into a call to itself.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    for index in 0..length {
        // SAFETY: the caller passes two regions of `length` bytes.
        unsafe { to.add(index).write_volatile(from.add(index).read_volatile()) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    // SAFETY: the caller passes a region of `length` bytes.
    let region = unsafe { core::slice::from_raw_parts_mut(to.cast::<MaybeUninit<u8>>(), length) };
    let (blocks, rest) = region.as_chunks_mut::<16>();
    let block = u128::MAX / 255 * u128::from(byte as u8);
    for start in blocks {
        // SAFETY: sixteen bytes of that region, written with no need of alignment.
        unsafe { start.as_mut_ptr().cast::<Unaligned>().write_volatile(Unaligned(block)) };
    }
    for last in rest {
        // SAFETY: one byte of that region.
        unsafe { last.as_mut_ptr().write_volatile(byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    for index in 0..length {
        // SAFETY: the caller passes two regions of `length` bytes.
        let (a, b) = unsafe { (left.add(index).read_volatile(), right.add(index).read_volatile()) };
        if a != b {
            return i32::from(a) - i32::from(b);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the same contract as `memcmp`.
    unsafe { memcmp(left, right, length) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut length = 0;
    // SAFETY: the caller passes a NUL-terminated string.
    while unsafe { text.add(length).read_volatile() } != 0 {
        length += 1;
    }
    length
}
