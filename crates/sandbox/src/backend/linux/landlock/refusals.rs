//! The system calls that namespaces would confine, and that this kernel's Landlock cannot.

use libc::*;
use rustix::process::Pid;

use crate::landlock::Abi;
use crate::seccomp::{Condition, Test};

/// These reach the host's shared memory, semaphores and queues by number.
#[rustfmt::skip]
const SHARED_WITH_THE_HOST: &[c_long] = &[
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
];
const SIGNALS_BY_ID: [c_long; 5] =
    [SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];
const F_SETSIG: u32 = 10;
/// Each call that opens a path, and which argument holds its flags.
#[cfg(target_arch = "x86_64")]
const OPENS: &[(c_long, u8)] = &[(SYS_openat, 2), (SYS_open, 1)];
#[cfg(target_arch = "aarch64")]
const OPENS: &[(c_long, u8)] = &[(SYS_openat, 2)];

/// A pair of any other type is made of datagram sockets, which can be pointed at any path.
const CONNECTED_FOR_GOOD: &[u32] = &{
    let (stream, packets) = (SOCK_STREAM as u32, SOCK_SEQPACKET as u32);
    let (close, poll) = (SOCK_CLOEXEC as u32, SOCK_NONBLOCK as u32);
    [
        stream,
        stream | close,
        stream | poll,
        stream | close | poll,
        packets,
        packets | close,
        packets | poll,
        packets | close | poll,
    ]
};

/// Each call, the tests on its arguments, and the error that it gets when they all hold.
pub(super) fn of_commands(abi: Abi, init: Pid) -> Vec<(c_long, Vec<Condition>, c_int)> {
    let mut refusals: Vec<_> =
        SHARED_WITH_THE_HOST.iter().map(|call| (*call, vec![], ENOSYS)).collect();

    // Landlock's TCP rules do not cover UDP, nor listening on a port that the kernel picks.
    if abi.confines_sockets_by_path() {
        refusals.push((SYS_socket, vec![(0, Test::NoneOf(&[AF_UNIX as u32]))], EACCES));
    } else {
        refusals.push((SYS_socket, vec![], EACCES));
        refusals.push((SYS_socketpair, vec![(1, Test::NoneOf(CONNECTED_FOR_GOOD))], EACCES));
    }

    // Without the init, nothing would end a command's processes. It also leads its own group.
    let init = init.as_raw_nonzero().get();
    for target in [init, -init, -1] {
        let is_target = || vec![(0, Test::Is(target as u32))];
        refusals.extend(SIGNALS_BY_ID.map(|call| (call, is_target(), EPERM)));
    }
    refusals.push((SYS_pidfd_send_signal, vec![], ENOSYS));
    refusals.push((SYS_fcntl, vec![(1, Test::Is(F_SETSIG))], EPERM));

    if !abi.confines_device_requests() {
        // Its flags cannot be inspected.
        refusals.push((SYS_openat2, vec![], ENOSYS));
        // Landlock lets any file be opened for neither reading nor writing, which is enough for `ioctl`.
        let neither = |flags| vec![(flags, Test::AnyBit(1)), (flags, Test::AnyBit(2))];
        refusals.extend(OPENS.iter().map(|(call, flags)| (*call, neither(*flags), EACCES)));
    }
    if !abi.confines_truncation() {
        refusals.push((SYS_truncate, vec![], EACCES));
        let (truncating, reading) = (Test::AnyBit(O_TRUNC as u32), Test::NoBit(O_ACCMODE as u32));
        refusals.extend(
            OPENS.iter().map(|&(call, at)| (call, vec![(at, truncating), (at, reading)], EACCES)),
        );
    }
    refusals
}
