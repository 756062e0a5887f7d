//! The system calls that rustix has no safe form of. All but [`Process::spawn`] can be made between
//! `clone` and `exec`: they neither allocate nor lock.

use std::ffi::{CStr, c_int, c_long, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::thread::JoinHandleExt;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::JoinHandle;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};
use rustix::thread::{CpuSet, futex};

use crate::seccomp::Instruction;

const CHILD_STACK_BYTES: usize = 256 * 1024;

/// A child of this process. Dropping it kills and reaps it.
#[derive(Debug)]
pub(crate) struct Process {
    pub id: Pid,
    pub handle: OwnedFd,
}

impl Process {
    /// Runs `body` in a new process in new `namespaces`, and returns once that has called `exec` or
    /// `body` has returned. Unlike `fork`, the cost does not grow with the caller's memory.
    ///
    /// `body` shares that memory with the caller's other threads, which keep running. It must not
    /// allocate, lock, panic or call libc's set-id wrappers. Every signal is blocked in it.
    pub fn spawn(namespaces: c_int, body: &mut dyn FnMut()) -> Result<Self> {
        Self::clone_and_wait(namespaces | libc::CLONE_VFORK, body)
    }

    /// Like [`Self::spawn`], for a `body` that waits for another of the caller's threads. A thread in
    /// `vfork` cannot be stopped, so Ctrl-Z or a debugger would wait for it, and it for them.
    pub fn spawn_stoppably(namespaces: c_int, body: &mut dyn FnMut()) -> Result<Self> {
        // musl's `clone` refuses this flag.
        let wait =
            if cfg!(target_env = "gnu") { libc::CLONE_CHILD_CLEARTID } else { libc::CLONE_VFORK };
        Self::clone_and_wait(namespaces | wait, body)
    }

    /// `flags` has `CLONE_VFORK` or `CLONE_CHILD_CLEARTID`.
    fn clone_and_wait(flags: c_int, mut body: &mut dyn FnMut()) -> Result<Self> {
        extern "C" fn enter(body: *mut c_void) -> c_int {
            // SAFETY: `clone_and_wait` passes a pointer to its own `body`, and does nothing but wait
            // for as long as this process uses the caller's memory.
            unsafe { (*body.cast::<&mut dyn FnMut()>())() };
            0
        }
        let mut stack = Vec::<u128>::with_capacity(CHILD_STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
        let flags = flags | libc::CLONE_VM | libc::CLONE_PIDFD | libc::SIGCHLD;
        let mut handle: c_int = -1;
        // The kernel clears this, and wakes its waiter, when the child lets go of the memory.
        let is_shared = AtomicU32::new((flags & libc::CLONE_CHILD_CLEARTID != 0).into());

        // A handler of the caller's must never run on the child's stack.
        let blocked_before = set_blocked_signals(u64::MAX)?;
        // SAFETY: `stack` and `body` outlive the child's use of them, as above, and the kernel writes
        // one int to `handle` and one to `is_shared`.
        let id = unsafe {
            let (body, no_storage) = ((&raw mut body).cast(), ptr::null_mut::<c_void>());
            libc::clone(enter, top, flags, body, &raw mut handle, no_storage, is_shared.as_ptr())
        };
        let id = checked(id.into());
        while id.is_ok() && is_shared.load(Ordering::Acquire) != 0 {
            let _ = futex::wait(&is_shared, futex::Flags::empty(), 1, None);
        }
        set_blocked_signals(blocked_before)?;
        let id = Pid::from_raw(id? as i32).ok_or(Errno::SRCH)?;
        // SAFETY: CLONE_PIDFD has just opened this descriptor for us.
        Ok(Self { id, handle: unsafe { OwnedFd::from_raw_fd(handle) } })
    }

    pub fn kill(&self) {
        let _ = pidfd_send_signal(&self.handle, Signal::KILL);
    }

    /// Also returns if the caller's own SIGCHLD handling has reaped it.
    pub fn wait(&self) {
        let wait = || waitid(WaitId::PidFd(self.handle.as_fd()), WaitIdOptions::EXITED);
        let _ = rustix::io::retry_on_intr(wait);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}

fn checked(result: c_long) -> Result<c_long> {
    if result >= 0 {
        return Ok(result);
    }
    Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

/// The raw call, because libc's leaves its own signals unblocked.
fn set_blocked_signals(mask: u64) -> Result<u64> {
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

/// For the child alone: a signal that the caller ignores would stay ignored across `exec`.
pub(crate) fn reset_signal_actions() {
    let default_action = [0_usize; 4];
    for signal in 1..=64 {
        // SAFETY: a zeroed `sigaction`, in the child's own table. SIGKILL and SIGSTOP fail, and need
        // no reset.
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

/// Returns whether the thread now keeps to these processors.
pub(crate) fn set_processors<T>(thread: &JoinHandle<T>, processors: &CpuSet) -> bool {
    let (id, set) = (thread.as_pthread_t() as libc::pthread_t, ptr::from_ref(processors).cast());
    // SAFETY: the handle keeps the thread's id valid, and `CpuSet` is a `cpu_set_t` of this size.
    unsafe { libc::pthread_setaffinity_np(id, size_of::<CpuSet>(), set) == 0 }
}

/// For the child alone: leaves it `descriptors`, numbered from zero, and no others. Only the first
/// survives `exec`.
pub(crate) fn keep_only<const N: usize>(
    descriptors: [BorrowedFd<'_>; N],
) -> Result<[BorrowedFd<'static>; N]> {
    let mut copies = [0; N];
    for (copy, fd) in copies.iter_mut().zip(descriptors) {
        *copy =
            std::os::fd::IntoRawFd::into_raw_fd(rustix::io::fcntl_dupfd_cloexec(fd, N as RawFd)?);
    }
    for (number, copy) in (0..).zip(copies) {
        let flags = if number == 0 { 0 } else { libc::O_CLOEXEC };
        // SAFETY: the child has its own descriptor table, and uses nothing else in it after this.
        checked(unsafe { libc::dup3(copy, number, flags) }.into())?;
    }
    // SAFETY: as above.
    checked(unsafe { libc::syscall(libc::SYS_close_range, N, u32::MAX, 0) })?;
    // SAFETY: these numbers were just opened, and the child never closes them.
    Ok(std::array::from_fn(|number| unsafe { BorrowedFd::borrow_raw(number as RawFd) }))
}

/// Adds `MOUNT_ATTR_*` flags to a mount. Flags are never cleared, so the host's `noexec` stays.
pub(crate) fn restrict_mount(mount: BorrowedFd<'_>, flags: u64, recursive: bool) -> Result<()> {
    change_mount(mount, c"", [flags, 0, 0, 0], recursive)
}

/// Like [`restrict_mount`], for the mount at `path` and all beneath it.
pub(crate) fn restrict_mounts_at(path: &CStr, flags: u64) -> Result<()> {
    change_mount(rustix::fs::CWD, path, [flags, 0, 0, 0], true)
}

/// Makes a detached mount show its files' owners as the user namespace `ids` maps them.
#[cfg(feature = "docker")]
pub(crate) fn map_mount_owners(mount: BorrowedFd<'_>, ids: BorrowedFd<'_>) -> Result<()> {
    change_mount(mount, c"", [libc::MOUNT_ATTR_IDMAP, 0, 0, ids.as_raw_fd() as u64], false)
}

fn change_mount(
    from: BorrowedFd<'_>,
    path: &CStr,
    attributes: [u64; 4],
    recursive: bool,
) -> Result<()> {
    let at = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (from.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: a C string, and a `mount_attr` of the stated size.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, path.as_ptr(), at, &raw const attributes, size)
    })
    .map(drop)
}

/// The user at the other end of a unix socket, and its process if this one can see it. rustix's form
/// has no room for a process that it cannot.
#[cfg(feature = "docker")]
pub(crate) fn peer(socket: BorrowedFd<'_>) -> Result<(u32, Option<Pid>)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (fd, mut size) = (socket.as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: the kernel writes one `ucred`, of the stated size.
    let result = unsafe {
        libc::getsockopt(
            fd,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &raw mut size,
        )
    };
    checked(result.into()).map(|_| (peer.uid, Pid::from_raw(peer.pid)))
}

pub(crate) fn bring_up_loopback(socket: BorrowedFd<'_>) -> Result<()> {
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
pub(crate) fn drop_from_bounding_set(capability: u32) -> Result<()> {
    // SAFETY: plain numbers.
    checked(unsafe {
        libc::syscall(libc::SYS_prctl, libc::PR_CAPBSET_DROP, capability as c_long, 0, 0, 0)
    })
    .map(drop)
}

pub(crate) fn landlock_abi() -> Result<u32> {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no attributes.
    checked(unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            ptr::null::<u8>(),
            0_usize,
            ASK_FOR_VERSION,
        )
    })
    .map(|abi| abi as u32)
}

/// Kernels that know fewer fields accept these three while the unknown ones are zero.
pub(crate) fn landlock_ruleset(files: u64, network: u64, scopes: u64) -> Result<OwnedFd> {
    let attributes = [files, network, scopes];
    let size = size_of_val(&attributes);
    // SAFETY: a `landlock_ruleset_attr` of the stated size.
    let fd = checked(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, &raw const attributes, size, 0)
    })?;
    // SAFETY: the kernel has just opened this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

pub(crate) fn landlock_allow(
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

pub(crate) fn landlock_restrict(ruleset: BorrowedFd<'_>) -> Result<()> {
    // SAFETY: plain numbers.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

pub(crate) fn load_seccomp_filter(filter: &[Instruction]) -> Result<()> {
    let length = u16::try_from(filter.len()).map_err(|_| Errno::TOOBIG)?;
    let program = libc::sock_fprog { len: length, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: `Instruction` has the layout of `sock_filter`, and the kernel only reads them.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program)
    })
    .map(drop)
}

/// Runs `program` with no arguments and an empty environment. Returns only if that fails.
pub(crate) fn execute(program: &CStr) -> Errno {
    let arguments = [program.as_ptr(), ptr::null()];
    // SAFETY: a C string, and two null-terminated arrays of C strings.
    checked(
        unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), arguments[1..].as_ptr()) }
            .into(),
    )
    .err()
    .unwrap_or(Errno::IO)
}

/// Like [`execute`], for an open file.
pub(crate) fn execute_file(program: BorrowedFd<'_>) -> Errno {
    let arguments = [c"fumehood-init".as_ptr(), ptr::null()];
    let (fd, none) = (program.as_raw_fd(), arguments[1..].as_ptr());
    // SAFETY: an empty C string, and two null-terminated arrays of C strings.
    checked(unsafe {
        libc::syscall(
            libc::SYS_execveat,
            fd,
            c"".as_ptr(),
            arguments.as_ptr(),
            none,
            libc::AT_EMPTY_PATH,
        )
    })
    .err()
    .unwrap_or(Errno::IO)
}
