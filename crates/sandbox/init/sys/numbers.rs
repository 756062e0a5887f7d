//! The numbers of the system calls that the init makes. A test checks them against the `libc` crate.

macro_rules! numbers {
    ($($name:ident = $x86_64:literal, $aarch64:literal;)*) => {
        $(pub const $name: usize = if cfg!(target_arch = "x86_64") { $x86_64 } else { $aarch64 };)*
    };
}

// On x86-64, and on arm64.
numbers! {
    SYS_CHDIR = 80, 49;
    SYS_CLOCK_GETTIME = 228, 113;
    SYS_CLONE = 56, 220;
    SYS_CLOSE = 3, 57;
    SYS_CONNECT = 42, 203;
    SYS_DUP3 = 292, 24;
    SYS_EXECVE = 59, 221;
    SYS_EXIT_GROUP = 231, 94;
    SYS_FCNTL = 72, 25;
    SYS_GETDENTS64 = 217, 61;
    SYS_GETPGID = 121, 155;
    SYS_GETPID = 39, 172;
    SYS_IOCTL = 16, 29;
    SYS_KILL = 62, 129;
    SYS_LANDLOCK_RESTRICT_SELF = 446, 446;
    SYS_LSEEK = 8, 62;
    SYS_MKDIRAT = 258, 34;
    SYS_MMAP = 9, 222;
    SYS_MUNMAP = 11, 215;
    SYS_OPENAT2 = 437, 437;
    SYS_PIPE2 = 293, 59;
    SYS_PPOLL = 271, 73;
    SYS_PRCTL = 157, 167;
    SYS_READ = 0, 63;
    SYS_RECVMSG = 47, 212;
    SYS_RENAMEAT2 = 316, 276;
    SYS_RT_SIGPROCMASK = 14, 135;
    SYS_SECCOMP = 317, 277;
    SYS_SENDMSG = 46, 211;
    SYS_SETPGID = 109, 154;
    SYS_SETSID = 112, 157;
    SYS_SHUTDOWN = 48, 210;
    SYS_SIGNALFD4 = 289, 74;
    SYS_SOCKET = 41, 198;
    SYS_UNLINKAT = 263, 35;
    SYS_WAIT4 = 61, 260;
    SYS_WRITE = 1, 64;
}
