//! The child's system calls that rustix has no safe form of. None allocates or locks.

use std::ffi::{CStr, c_long};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr;

use rustix::io::{Errno, Result};
use rustix::mount::MountAttrFlags;
use seccompiler::sock_filter;

pub(super) fn checked(result: c_long) -> Result<c_long> {
    if result >= 0 {
        return Ok(result);
    }
    Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

/// The raw call, because libc's leaves its own signals unblocked.
pub(super) fn set_blocked_signals(mask: u64) -> Result<u64> {
    let mut before = 0_u64;
    // SAFETY: two eight-byte signal sets.
    checked(unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            &raw const mask,
            &raw mut before,
            8,
        )
    })?;
    Ok(before)
}

/// # Safety
///
/// Only the child may call this: it removes the caller's handlers.
pub(super) unsafe fn reset_signal_actions() {
    let default_action = [0_usize; 4];
    for signal in 1..=64 {
        // SAFETY: a zeroed `sigaction`. SIGKILL and SIGSTOP fail, and need no reset.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                &raw const default_action,
                0_usize,
                8_usize,
            )
        };
    }
}

/// Makes `control` descriptor 0, and has every other closed at `exec`.
///
/// # Safety
///
/// Only the child may call this, and it must not use what was descriptor 0 afterwards.
pub(super) unsafe fn keep_only(control: BorrowedFd<'_>) -> Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: plain numbers, and with that flag nothing is closed yet.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, flags) })?;
    // SAFETY: the child has its own descriptor table.
    checked(unsafe { libc::dup3(control.as_raw_fd(), 0, 0) }.into()).map(drop)
}

pub(super) fn unshare_mounts() -> Result<()> {
    // SAFETY: a plain number, and the descriptor table stays as it is.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }.into()).map(drop)
}

/// Only for a detached mount, which no command can reach.
pub(super) fn make_writable(mount: BorrowedFd<'_>) -> Result<()> {
    mount_setattr(mount, 0, [0, MountAttrFlags::MOUNT_ATTR_RDONLY.bits().into(), 0, 0])
}

/// Adds flags to a mount, and clears none.
pub(super) fn restrict_one_mount(mount: BorrowedFd<'_>, flags: MountAttrFlags) -> Result<()> {
    mount_setattr(mount, 0, [flags.bits().into(), 0, 0, 0])
}

/// Like [`restrict_one_mount`], and for every mount beneath it.
pub(super) fn restrict_mount_tree(mount: BorrowedFd<'_>, flags: MountAttrFlags) -> Result<()> {
    mount_setattr(mount, libc::AT_RECURSIVE, [flags.bits().into(), 0, 0, 0])
}

/// Makes a detached mount show its files' owners as the user namespace `ids` maps them.
pub(super) fn map_mount_owners(mount: BorrowedFd<'_>, ids: BorrowedFd<'_>) -> Result<()> {
    mount_setattr(mount, 0, [libc::MOUNT_ATTR_IDMAP, 0, 0, ids.as_raw_fd() as u64])
}

/// `attributes` are the flags to set, those to clear, the propagation, and a user namespace.
fn mount_setattr(mount: BorrowedFd<'_>, flags: i32, attributes: [u64; 4]) -> Result<()> {
    let (fd, flags) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    let (attributes, size) = (&raw const attributes, size_of_val(&attributes));
    // SAFETY: a C string, and a `mount_attr` of the stated size.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, attributes, size)
    })
    .map(drop)
}

pub(super) fn bring_up_loopback(socket: BorrowedFd<'_>) -> Result<()> {
    // SAFETY: `ifreq` is plain data, for which zero is valid.
    let mut request: libc::ifreq = unsafe { MaybeUninit::zeroed().assume_init() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
    // SAFETY: this request reads one `ifreq`.
    checked(
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) }
            .into(),
    )
    .map(drop)
}

/// Fails with EINVAL past the last capability that this kernel knows.
pub(super) fn drop_from_bounding_set(capability: u32) -> Result<()> {
    // SAFETY: plain numbers.
    checked(unsafe {
        libc::syscall(libc::SYS_prctl, libc::PR_CAPBSET_DROP, capability as c_long, 0, 0, 0)
    })
    .map(drop)
}

pub(super) fn landlock_add_rule(
    ruleset: BorrowedFd<'_>,
    tree: BorrowedFd<'_>,
    rights: u64,
) -> Result<()> {
    const PATH_BENEATH: u32 = 1;
    #[repr(C, packed)]
    struct PathBeneath(u64, RawFd);
    let rule = PathBeneath(rights, tree.as_raw_fd());
    // SAFETY: a `landlock_path_beneath_attr`, as the rule's type says.
    checked(unsafe {
        libc::syscall(
            libc::SYS_landlock_add_rule,
            ruleset.as_raw_fd(),
            PATH_BENEATH,
            &raw const rule,
            0,
        )
    })
    .map(drop)
}

pub(super) fn landlock_restrict_self(ruleset: BorrowedFd<'_>) -> Result<()> {
    // SAFETY: plain numbers.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

pub(super) fn load_seccomp_filter(filter: &[sock_filter]) -> Result<()> {
    let length = u16::try_from(filter.len()).map_err(|_| Errno::TOOBIG)?;
    let program = libc::sock_fprog { len: length, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: seccompiler's `sock_filter` has the layout of the kernel's, and the kernel only reads them.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program)
    })
    .map(drop)
}

/// Runs a program with no arguments and an empty environment. With an empty `path`, `from` is the
/// program itself. Returns only if that fails.
pub(super) fn execveat(from: BorrowedFd<'_>, path: &CStr) -> Errno {
    let arguments = [c"fumehood-init".as_ptr(), ptr::null()];
    let variables = [ptr::null::<u8>()];
    // SAFETY: a C string, and two null-terminated arrays of C strings.
    let result = unsafe {
        libc::syscall(
            libc::SYS_execveat,
            from.as_raw_fd(),
            path.as_ptr(),
            arguments.as_ptr(),
            variables.as_ptr(),
            libc::AT_EMPTY_PATH,
        )
    };
    checked(result).err().unwrap_or(Errno::IO)
}
