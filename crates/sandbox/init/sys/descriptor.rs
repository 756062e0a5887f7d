//! Descriptors, files and terminals.

use core::ffi::CStr;

use super::call::{EINTR, EINVAL, Result, address, address_mut, call, syscall};
use super::numbers::*;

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
        unsafe { syscall(SYS_READ, [self.0, address_mut(buffer), buffer.len()]) }
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            // SAFETY: the kernel reads at most the slice's length.
            let written = unsafe { syscall(SYS_WRITE, [self.0, address(bytes), bytes.len()]) }?;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    /// A close-on-exec copy numbered `lowest` or more.
    pub fn dup_above(&self, lowest: usize) -> Result<Self> {
        const F_DUPFD_CLOEXEC: usize = 1030;
        call(SYS_FCNTL, [self.0, F_DUPFD_CLOEXEC, lowest]).map(Self)
    }

    /// Makes `target` a copy that survives `exec`.
    pub fn dup3(&self, target: usize) -> Result<()> {
        call(SYS_DUP3, [self.0, target, 0]).map(drop)
    }

    /// Visits the names in this directory.
    pub fn for_each_name(&self, mut visit: impl FnMut(&CStr)) -> Result<()> {
        // Offsets in `struct linux_dirent64`.
        const RECORD_LENGTH: usize = 16;
        const NAME: usize = 19;
        let mut buffer = [0_u8; 1024];
        loop {
            let arguments = [self.0, address_mut(&mut buffer), buffer.len()];
            // SAFETY: the kernel writes at most the buffer's length.
            let length = unsafe { syscall(SYS_GETDENTS64, arguments) }?;
            if length == 0 {
                return Ok(());
            }
            let mut records = &buffer[..length];
            while !records.is_empty() {
                let size = u16::from_ne_bytes([records[RECORD_LENGTH], records[RECORD_LENGTH + 1]]);
                visit(CStr::from_bytes_until_nul(&records[NAME..]).map_err(|_| EINVAL)?);
                records = &records[size.into()..];
            }
        }
    }

    pub fn make_controlling_terminal(&self) -> Result<()> {
        const TIOCSCTTY: usize = 0x540E;
        call(SYS_IOCTL, [self.0, TIOCSCTTY, 0]).map(drop)
    }

    pub fn set_foreground_group(&self, group: i32) -> Result<()> {
        const TIOCSPGRP: usize = 0x5410;
        // SAFETY: the request reads one int.
        unsafe { syscall(SYS_IOCTL, [self.0, TIOCSPGRP, address(&group)]) }.map(drop)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        let _ = call(SYS_CLOSE, [self.0]);
    }
}

impl Poll {
    /// Waits for input on `fd`; an absent one is never ready.
    pub fn input(fd: Option<&Fd>) -> Self {
        const POLLIN: i16 = 1;
        Self { fd: fd.map_or(-1, |fd| fd.0 as i32), wanted: POLLIN, seen: 0 }
    }

    /// Waits for the other end of a socket to close, or to shut down its writing.
    pub fn hang_up(socket: &Fd) -> Self {
        const POLLRDHUP: i16 = 0x2000;
        Self { fd: socket.0 as i32, wanted: POLLRDHUP, seen: 0 }
    }

    pub fn is_ready(self) -> bool {
        self.seen != 0
    }
}

pub fn poll(set: &mut [Poll], timeout_ms: Option<u64>) -> Result<()> {
    let mut timeout = timeout_ms.map(|ms| [ms / 1000, ms % 1000 * 1_000_000]);
    let timeout = timeout.as_mut().map_or(0, address_mut);
    // SAFETY: `set` has the layout of a `pollfd` array, and the timeout is null or a `timespec`.
    match unsafe { syscall(SYS_PPOLL, [address_mut(set), set.len(), timeout, 0, 8]) } {
        Ok(_) | Err(EINTR) => Ok(()),
        Err(errno) => Err(errno),
    }
}

/// The reading end and the writing end, both close-on-exec.
pub fn pipe() -> Result<(Fd, Fd)> {
    let mut ends = [0_i32; 2];
    // SAFETY: the kernel writes two ints.
    unsafe { syscall(SYS_PIPE2, [address_mut(&mut ends), O_CLOEXEC as usize]) }?;
    Ok((Fd(ends[0] as usize), Fd(ends[1] as usize)))
}

/// Opens a path, but never through a magic link of `/proc`, which would lead to the init's own files.
pub fn open(path: &CStr, flags: u64, mode: u64) -> Result<Fd> {
    const RESOLVE_NO_MAGICLINKS: u64 = 2;
    let how = [flags | O_CLOEXEC, mode, RESOLVE_NO_MAGICLINKS];
    // SAFETY: a C string, and an `open_how` of the stated size.
    unsafe { syscall(SYS_OPENAT2, [AT_FDCWD, address(path), address(&how), size_of_val(&how)]) }
        .map(Fd)
}

pub fn chdir(path: &CStr) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(SYS_CHDIR, [address(path)]) }.map(drop)
}

pub fn mkdir(path: &CStr) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(SYS_MKDIRAT, [AT_FDCWD, address(path), 0o777]) }.map(drop)
}

pub fn unlink(path: &CStr, flags: u64) -> Result<()> {
    // SAFETY: a C string.
    unsafe { syscall(SYS_UNLINKAT, [AT_FDCWD, address(path), flags as usize]) }.map(drop)
}

pub fn rename(from: &CStr, to: &CStr) -> Result<()> {
    // SAFETY: two C strings.
    unsafe { syscall(SYS_RENAMEAT2, [AT_FDCWD, address(from), AT_FDCWD, address(to), 0]) }.map(drop)
}
