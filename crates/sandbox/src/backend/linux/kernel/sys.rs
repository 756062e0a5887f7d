//! The caller's system calls that no crate has a safe form of.

use std::{io, ptr};

use rustix::io::{Errno, Result};

/// The `landlock` crate keeps the version, and the reason for having none, to itself.
pub(crate) fn landlock_abi() -> Result<u32> {
    const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
    let (call, flags) = (libc::SYS_landlock_create_ruleset, LANDLOCK_CREATE_RULESET_VERSION);
    // SAFETY: with this flag the kernel reads no attributes.
    let version = unsafe { libc::syscall(call, ptr::null::<u8>(), 0_usize, flags) };
    u32::try_from(version).map_err(|_| last_errno())
}

/// The user at the other end of a unix socket, and its process if this one can see it. rustix's form
/// has no room for a process that it cannot.
#[cfg(feature = "docker")]
pub(crate) fn peer(
    socket: impl std::os::fd::AsRawFd,
) -> Result<(u32, Option<rustix::process::Pid>)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (level, option, value) = (libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast());
    // SAFETY: the kernel writes one `ucred`, of the stated size.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), level, option, value, &raw mut size) } {
        0 => Ok((peer.uid, rustix::process::Pid::from_raw(peer.pid))),
        _ => Err(last_errno()),
    }
}

fn last_errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}
