//! Descriptors, files and terminals.

use core::ffi::CStr;

use super::{EINTR, Result, address, address_mut, call, number, syscall};

pub const O_RDONLY: u64 = 0;
pub const O_CLOEXEC: u64 = 0o2_000_000;
const AT_FDCWD: usize = -100_isize as usize;

/// An open descriptor, closed on drop.
pub struct Fd(pub(super) usize);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Poll {
    fd: i32,
    wanted: i16,
    seen: i16,
}

impl Fd {
    /// One of the descriptors that the process was started with.
    pub const fn inherited(number: usize) -> Self {
        Self(number)
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        // SAFETY: the kernel writes at most the buffer's length.
        unsafe { syscall(number(0, 63), [self.0, address_mut(buffer), buffer.len()]) }
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            // SAFETY: the kernel reads at most the slice's length.
            let written = unsafe { syscall(number(1, 64), [self.0, address(bytes), bytes.len()]) }?;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    /// A close-on-exec copy numbered `lowest` or more.
    pub fn copy_above(&self, lowest: usize) -> Result<Self> {
        const F_DUPFD_CLOEXEC: usize = 1030;
        call(number(72, 25), [self.0, F_DUPFD_CLOEXEC, lowest]).map(Self)
    }

    /// Makes `target` a copy that survives `exec`.
    pub fn copy_to(&self, target: usize) -> Result<()> {
        call(number(292, 24), [self.0, target, 0]).map(drop)
    }

    /// Maps the whole file for the rest of the process's life.
    pub fn map(&self) -> Result<&'static [u8]> {
        const SEEK_END: usize = 2;
        const PROT_READ: usize = 1;
        const MAP_PRIVATE: usize = 2;
        let length = call(number(8, 62), [self.0, 0, SEEK_END])?;
        let start = call(number(9, 222), [0, length, PROT_READ, MAP_PRIVATE, self.0, 0])?;
        // SAFETY: the mapping has that length and is never removed, and nothing changes those bytes
        // once the caller has sent the file.
        Ok(unsafe { core::slice::from_raw_parts(start as *const u8, length) })
    }

    pub fn make_controlling_terminal(&self) -> Result<()> {
        const TIOCSCTTY: usize = 0x540E;
        call(number(16, 29), [self.0, TIOCSCTTY, 0]).map(drop)
    }

    pub fn set_foreground_group(&self, group: i32) -> Result<()> {
        const TIOCSPGRP: usize = 0x5410;
        // SAFETY: the request reads one int.
        unsafe { syscall(number(16, 29), [self.0, TIOCSPGRP, address(&group)]) }.map(drop)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        let _ = call(number(3, 57), [self.0]);
    }
}

impl Poll {
    /// Waits for input on `fd`; an absent one is never ready.
    pub fn input(fd: Option<&Fd>) -> Self {
        const POLLIN: i16 = 1;
        Self { fd: fd.map_or(-1, |fd| fd.0 as i32), wanted: POLLIN, seen: 0 }
    }

    pub fn is_ready(self) -> bool {
        self.seen != 0
    }
}

pub fn poll(set: &mut [Poll], timeout_ms: Option<u64>) -> Result<()> {
    let mut timeout = timeout_ms.map(|ms| [ms / 1000, ms % 1000 * 1_000_000]);
    let timeout = timeout.as_mut().map_or(0, address_mut);
    // SAFETY: `set` has the layout of a `pollfd` array, and the timeout is null or a `timespec`.
    match unsafe { syscall(number(271, 73), [address_mut(set), set.len(), timeout, 0, 8]) } {
        Ok(_) | Err(EINTR) => Ok(()),
        Err(errno) => Err(errno),
    }
}

/// Opens a path, but never through a link of `/proc`, which would lead to the init's own files.
pub fn open(path: &CStr, flags: u64, mode: u64) -> Result<Fd> {
    const RESOLVE_NO_MAGICLINKS: u64 = 2;
    let how = [flags | O_CLOEXEC, mode, RESOLVE_NO_MAGICLINKS];
    // SAFETY: a C string, and an `open_how` of the stated size.
    unsafe { syscall(437, [AT_FDCWD, address(path), address(&how), size_of_val(&how)]) }.map(Fd)
}

pub fn change_folder(path: &CStr) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(number(80, 49), [address(path)]) }.map(drop)
}

pub fn make_folder(path: &CStr) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(number(258, 34), [AT_FDCWD, address(path), 0o777]) }.map(drop)
}

pub fn remove(path: &CStr, flags: u64) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(number(263, 35), [AT_FDCWD, address(path), flags as usize]) }.map(drop)
}

pub fn rename(from: &CStr, to: &CStr) -> Result<()> {
    // SAFETY: two C strings.
    unsafe { syscall(number(316, 276), [AT_FDCWD, address(from), AT_FDCWD, address(to), 0]) }
        .map(drop)
}
