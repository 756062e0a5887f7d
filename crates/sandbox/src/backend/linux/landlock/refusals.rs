//! The system calls that namespaces would confine, and that this kernel's Landlock cannot.

use libc::*;
use rustix::process::Pid;

use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::kernel::seccomp::Condition::{self, HasBits, Is, IsNot, Masked};
use crate::backend::linux::kernel::seccomp::{
    F_SETSIG, OPENS, Refusal, SIGNALS_BY_ID, SOCKET_TYPE_MASK,
};
use crate::plan::Plan;

/// These reach the host's shared memory, semaphores and queues by number.
#[rustfmt::skip]
const SHARED_WITH_THE_HOST: &[c_long] = &[
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
];
/// These change a file or a directory through a descriptor that is open only for reading. Elsewhere a
/// read-only mount stops them. Landlock's right to `ioctl` is only for devices.
#[rustfmt::skip]
const CHANGING_IOCTLS: &[u32] = &[
    // FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION and ext4's own.
    0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4008_6604,
    // FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY.
    0x4080_6685, 0x800c_6613,
    // Btrfs: SNAP_CREATE, SUBVOL_CREATE and SNAP_DESTROY, each also as _V2; SUBVOL_SETFLAGS.
    0x5000_9401, 0x5000_940e, 0x5000_940f, 0x5000_9417, 0x5000_9418, 0x5000_943f, 0x4008_941a,
];
/// The kernel would tell the host's network which group was joined, for a TCP socket too.
const MULTICAST_JOINS: [(c_int, c_int); 7] = [
    (IPPROTO_IP, IP_ADD_MEMBERSHIP),
    (IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP),
    (IPPROTO_IP, MCAST_JOIN_GROUP),
    (IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP),
    (IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP),
    (IPPROTO_IPV6, MCAST_JOIN_GROUP),
    (IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP),
];
const SOCK_PACKET: c_int = 10;
const F_SETOWN_EX: u32 = 15;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;

pub(super) fn all(plan: &Plan, abi: Abi, init: Pid) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut refuse = |call, errno, when: &[Condition]| {
        refusals.push(Refusal::new(call, errno, when.to_vec()));
    };
    for &call in SHARED_WITH_THE_HOST {
        refuse(call, ENOSYS, &[]);
    }

    if plan.is_brokered() {
        // The broker makes the others. These could send with no `connect` for it to judge.
        let is_kind = |kind| Masked { index: 1, mask: SOCKET_TYPE_MASK, is: kind as u32 };
        for family in [AF_INET, AF_INET6].map(|family| Is(0, family as u32)) {
            for kind in [SOCK_RAW, SOCK_RDM, SOCK_PACKET] {
                refuse(SYS_socket, EACCES, &[family, is_kind(kind)]);
            }
            let is_not_udp = [IsNot(2, 0), IsNot(2, IPPROTO_UDP as u32)];
            refuse(SYS_socket, EACCES, &[[family, is_kind(SOCK_DGRAM)], is_not_udp].concat());
        }
        if !abi.confines_sockets_by_path() {
            for kind in [SOCK_DGRAM, SOCK_RAW, SOCK_RDM, SOCK_PACKET] {
                refuse(SYS_socket, EACCES, &[Is(0, AF_UNIX as u32), is_kind(kind)]);
            }
        }
        for (level, option) in MULTICAST_JOINS {
            refuse(SYS_setsockopt, EACCES, &[Is(1, level as u32), Is(2, option as u32)]);
        }
        for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
            refuse(call, EACCES, &[HasBits(flags, MSG_FASTOPEN as u32)]);
        }
        refuse(
            SYS_setsockopt,
            EACCES,
            &[Is(1, IPPROTO_TCP as u32), Is(2, TCP_FASTOPEN_CONNECT as u32)],
        );
        // Servers list the interfaces as they start. The other protocol lists the host's sockets.
        refuse(SYS_socket, EACCES, &[Is(0, AF_NETLINK as u32), IsNot(2, NETLINK_ROUTE as u32)]);
        // With this error, programs open the terminal by its name, which the broker can do for them.
        refuse(SYS_ioctl, EPERM, &[Is(1, TIOCGPTPEER as u32)]);
        for &request in CHANGING_IOCTLS {
            refuse(SYS_ioctl, EROFS, &[Is(1, request)]);
        }
    } else if abi.confines_sockets_by_path() {
        // Landlock's TCP rules apply neither to UDP, nor to listening on a port that the kernel picks.
        refuse(SYS_socket, EACCES, &[IsNot(0, AF_UNIX as u32)]);
    } else {
        refuse(SYS_socket, EACCES, &[]);
    }
    if !abi.confines_sockets_by_path() {
        // A pair of any other type is made of datagram sockets, which can be pointed at any path.
        let mut connected_for_good = Vec::new();
        for flags in [0, SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_CLOEXEC | SOCK_NONBLOCK] {
            connected_for_good.extend([SOCK_STREAM | flags, SOCK_SEQPACKET | flags]);
        }
        refuse(SYS_socketpair, EACCES, &Vec::from_iter(Condition::none_of(1, &connected_for_good)));
    }

    // Without the init, nothing would end a command's processes. It also leads its own group.
    let init = init.as_raw_nonzero().get();
    for call in SIGNALS_BY_ID {
        for target in [init, -init, -1] {
            refuse(call, EPERM, &[Is(0, target as u32)]);
        }
    }
    refuse(SYS_pidfd_send_signal, ENOSYS, &[]);
    refuse(SYS_fcntl, EPERM, &[Is(1, F_SETSIG)]);
    if !abi.confines_signals() {
        // These name who gets SIGIO in memory, where it can change once it has been judged.
        refuse(SYS_fcntl, EPERM, &[Is(1, F_SETOWN_EX)]);
        refuse(SYS_ioctl, EPERM, &[Is(1, FIOSETOWN)]);
        refuse(SYS_ioctl, EPERM, &[Is(1, SIOCSPGRP)]);
    }

    // musl's `O_ACCMODE` has `O_PATH` in it too.
    let access_mode = (O_WRONLY | O_RDWR) as u32;
    // A broker leaves neither kind of call to the kernel.
    let confines_truncation = plan.is_brokered() || abi.confines_truncation();
    for &(call, flags) in OPENS {
        if plan.is_brokered() || !abi.confines_device_ioctls() {
            // Landlock lets any file be opened for neither reading nor writing, which is enough for `ioctl`.
            refuse(call, EACCES, &[HasBits(flags, access_mode)]);
        }
        if !confines_truncation {
            let reads_only = Masked { index: flags, mask: access_mode, is: O_RDONLY as u32 };
            refuse(call, EACCES, &[reads_only, HasBits(flags, O_TRUNC as u32)]);
        }
    }
    if !confines_truncation {
        refuse(SYS_truncate, EACCES, &[]);
    }
    refusals
}

/// Whether any of those depends on the flags of an `open`.
pub(super) fn inspects_opens(abi: Abi) -> bool {
    !abi.confines_device_ioctls() || !abi.confines_truncation()
}
