//! The caller's system calls that no crate has a safe form of.

use std::ffi::{c_int, c_long};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::process::Pid;
use seccompiler::BpfProgram;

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
pub(crate) fn peer(socket: impl AsRawFd) -> Result<(u32, Option<Pid>)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (level, option, value) = (libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast());
    // SAFETY: the kernel writes one `ucred`, of the stated size.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), level, option, value, &raw mut size) } {
        0 => Ok((peer.uid, Pid::from_raw(peer.pid))),
        _ => Err(last_errno()),
    }
}

/// Loads a filter for this thread as the init does for a command, and returns its listener.
pub(crate) fn load_listening_filter(filter: &BpfProgram) -> Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr() as *mut _ };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel only reads the program, whose instructions have the layout of its own.
    let listener = checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })?;
    // SAFETY: the call has just opened this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

pub(crate) fn notify_receive(listener: BorrowedFd<'_>) -> Result<libc::seccomp_notif> {
    // SAFETY: it is all integers, and the kernel wants it zeroed.
    let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
    // SAFETY: this request writes one `seccomp_notif`.
    unsafe { ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }.map(|_| call)
}

pub(crate) fn notify_id_valid(listener: BorrowedFd<'_>, mut id: u64) -> Result<()> {
    // SAFETY: this request reads one `u64`.
    unsafe { ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw mut id) }.map(drop)
}

pub(crate) fn notify_send(
    listener: BorrowedFd<'_>,
    mut response: libc::seccomp_notif_resp,
) -> Result<()> {
    // SAFETY: this request reads one `seccomp_notif_resp`.
    unsafe { ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) }.map(drop)
}

/// Returns the number that the descriptor has in the command.
pub(crate) fn notify_add_descriptor(
    listener: BorrowedFd<'_>,
    mut request: libc::seccomp_notif_addfd,
) -> Result<c_long> {
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    unsafe { ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut request) }
}

pub(crate) fn notify_on_same_core(listener: BorrowedFd<'_>) -> Result<()> {
    const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: usize = 1;
    let flags = ptr::without_provenance_mut::<u8>(SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    // SAFETY: this request takes its flags in place of a pointer.
    unsafe { ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags) }.map(drop)
}

/// Returns how many bytes there were before the first page that is not mapped.
pub(crate) fn read_memory(process: Pid, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: ptr::without_provenance_mut(address as usize), ..local };
    let id = process.as_raw_nonzero().get();
    // SAFETY: the kernel writes at most the buffer's length, and checks the other address itself.
    let read = unsafe { libc::process_vm_readv(id, &local, 1, &remote, 1, 0) };
    checked(read as c_long).map(|length| length as usize)
}

/// The socket can then send through no other interface, and only a capability can undo that.
pub(crate) fn keep_to_loopback(socket: BorrowedFd<'_>) -> Result<()> {
    // SAFETY: this option reads a name.
    unsafe { set_socket_option(socket, libc::SO_BINDTODEVICE, b"lo\0") }
}

/// No packet then matches the socket, and it has no route. Only a capability can choose an interface again.
pub(crate) fn keep_to_no_interface(socket: BorrowedFd<'_>) -> Result<()> {
    const SO_BINDTOIFINDEX: c_int = 62;
    // SAFETY: this option reads one `int`.
    unsafe { set_socket_option(socket, SO_BINDTOIFINDEX, &c_int::MAX) }
}

/// The socket then receives nothing, and nobody can undo that.
pub(crate) fn drop_all_that_arrives(socket: BorrowedFd<'_>) -> Result<()> {
    const SO_ATTACH_FILTER: c_int = 26;
    const SO_LOCK_FILTER: c_int = 44;
    let code = (libc::BPF_RET | libc::BPF_K) as u16;
    let mut keep_no_bytes = libc::sock_filter { code, jt: 0, jf: 0, k: 0 };
    let program = libc::sock_fprog { len: 1, filter: &raw mut keep_no_bytes };
    // SAFETY: this option reads one `sock_fprog`, and as many instructions as that says.
    unsafe { set_socket_option(socket, SO_ATTACH_FILTER, &program) }?;
    // SAFETY: this option reads one `int`.
    unsafe { set_socket_option(socket, SO_LOCK_FILTER, &c_int::from(true)) }
}

/// Has `program` choose among the listeners that share this one's port.
pub(crate) fn choose_listener_by(
    socket: BorrowedFd<'_>,
    program: &[libc::sock_filter],
) -> Result<()> {
    const SO_ATTACH_REUSEPORT_CBPF: c_int = 51;
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: this option reads one `sock_fprog`, and as many instructions as that says.
    unsafe { set_socket_option(socket, SO_ATTACH_REUSEPORT_CBPF, &program) }
}

/// # Safety
///
/// `value` must be what the kernel expects for `option`.
unsafe fn set_socket_option<T>(socket: BorrowedFd<'_>, option: c_int, value: &T) -> Result<()> {
    let (value, size) = (ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: our caller vouches for the value, which is of that size.
    let set =
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, option, value, size) };
    checked(set.into()).map(drop)
}

pub(crate) fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

/// # Safety
///
/// `argument` must be what the kernel expects for `request`.
unsafe fn ioctl<T>(file: BorrowedFd<'_>, request: libc::Ioctl, argument: *mut T) -> Result<c_long> {
    // SAFETY: our caller vouches for the argument.
    retry_on_intr(|| checked(unsafe { libc::ioctl(file.as_raw_fd(), request, argument) }.into()))
}

fn checked(returned: c_long) -> Result<c_long> {
    if returned < 0 { Err(last_errno()) } else { Ok(returned) }
}

fn last_errno() -> Errno {
    errno(io::Error::last_os_error())
}
