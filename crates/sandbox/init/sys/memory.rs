//! The init has no heap. What does not fit on its stack is mapped.

use core::ffi::CStr;

use super::call::{EINVAL, Result, address, call, syscall};
use super::descriptor::Fd;
use super::numbers::*;

const PROT_READ: usize = 1;
const PROT_WRITE: usize = 2;
const MAP_PRIVATE: usize = 2;
const MAP_ANONYMOUS: usize = 0x20;
const MAP_NORESERVE: usize = 0x4000;
/// The kernel has no more process ids than this.
const PID_MAX_LIMIT: usize = 1 << 22;

/// A null-terminated array of C strings, as `execve` takes.
pub struct StringArray(pub(super) &'static [usize]);

/// A stack with room for every process id. Only the pages that are used take memory.
pub struct PidStack {
    slots: *mut i32,
    length: usize,
}

impl Fd {
    /// Maps the whole file for the rest of the process's life.
    pub fn map(&self) -> Result<&'static [u8]> {
        const SEEK_END: usize = 2;
        let length = call(SYS_LSEEK, [self.0, 0, SEEK_END])?;
        let start = call(SYS_MMAP, [0, length, PROT_READ, MAP_PRIVATE, self.0, 0])?;
        // SAFETY: the mapping has that length and is never removed, and nothing changes those bytes
        // once the caller has sent the file.
        Ok(unsafe { core::slice::from_raw_parts(start as *const u8, length) })
    }
}

impl StringArray {
    /// Takes `count` strings. The memory goes at `execve`.
    pub fn new(count: u64, strings: &mut impl Iterator<Item = &'static CStr>) -> Result<Self> {
        let slots = count as usize + 1;
        let start = map_zeroed(slots * size_of::<usize>())?;
        // SAFETY: a fresh, zeroed, page-aligned mapping of that size, which is never removed.
        let pointers = unsafe { core::slice::from_raw_parts_mut(start as *mut usize, slots) };
        for pointer in &mut pointers[..slots - 1] {
            *pointer = address(strings.next().ok_or(EINVAL)?);
        }
        Ok(Self(pointers))
    }
}

impl PidStack {
    const BYTES: usize = PID_MAX_LIMIT * size_of::<i32>();

    pub fn new() -> Result<Self> {
        Ok(Self { slots: map_zeroed(Self::BYTES)? as *mut i32, length: 0 })
    }

    pub fn push(&mut self, pid: i32) {
        if self.length < PID_MAX_LIMIT {
            // SAFETY: the mapping has that many slots.
            unsafe { self.slots.add(self.length).write(pid) };
            self.length += 1;
        }
    }

    pub fn pop(&mut self) -> Option<i32> {
        self.length = self.length.checked_sub(1)?;
        // SAFETY: `push` has written this slot.
        Some(unsafe { self.slots.add(self.length).read() })
    }
}

impl Drop for PidStack {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and nothing else points into it.
        let _ = unsafe { syscall(SYS_MUNMAP, [self.slots as usize, Self::BYTES]) };
    }
}

fn map_zeroed(bytes: usize) -> Result<usize> {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    call(SYS_MMAP, [0, bytes, PROT_READ | PROT_WRITE, flags, !0, 0])
}
