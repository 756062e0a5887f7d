//! The init has no libc, and so its own table of system call numbers.

#[path = "../../init/sys/numbers.rs"]
mod numbers;

#[test]
#[rustfmt::skip]
fn init_numbers_its_calls_as_libc_does() {
    use libc::*;
    use numbers::*;
    // A number that is missing here is an unused constant, which the lints refuse.
    let pairs = [
        (SYS_CHDIR, SYS_chdir), (SYS_CLOCK_GETTIME, SYS_clock_gettime), (SYS_CLONE, SYS_clone),
        (SYS_CLOSE, SYS_close), (SYS_CONNECT, SYS_connect), (SYS_DUP3, SYS_dup3),
        (SYS_EXECVE, SYS_execve), (SYS_EXIT_GROUP, SYS_exit_group), (SYS_FCNTL, SYS_fcntl),
        (SYS_GETDENTS64, SYS_getdents64), (SYS_GETPGID, SYS_getpgid), (SYS_GETPID, SYS_getpid),
        (SYS_IOCTL, SYS_ioctl), (SYS_KILL, SYS_kill),
        (SYS_LANDLOCK_RESTRICT_SELF, SYS_landlock_restrict_self), (SYS_LSEEK, SYS_lseek),
        (SYS_MKDIRAT, SYS_mkdirat), (SYS_MMAP, SYS_mmap), (SYS_MUNMAP, SYS_munmap),
        (SYS_OPENAT2, SYS_openat2), (SYS_PIPE2, SYS_pipe2), (SYS_PPOLL, SYS_ppoll),
        (SYS_PRCTL, SYS_prctl), (SYS_READ, SYS_read), (SYS_RECVMSG, SYS_recvmsg),
        (SYS_RENAMEAT2, SYS_renameat2), (SYS_RT_SIGPROCMASK, SYS_rt_sigprocmask),
        (SYS_SECCOMP, SYS_seccomp), (SYS_SENDMSG, SYS_sendmsg), (SYS_SETPGID, SYS_setpgid),
        (SYS_SETSID, SYS_setsid), (SYS_SHUTDOWN, SYS_shutdown), (SYS_SIGNALFD4, SYS_signalfd4),
        (SYS_SOCKET, SYS_socket), (SYS_UNLINKAT, SYS_unlinkat), (SYS_WAIT4, SYS_wait4),
        (SYS_WRITE, SYS_write),
    ];
    for (ours, theirs) in pairs {
        assert_eq!(ours, theirs as usize);
    }
}
