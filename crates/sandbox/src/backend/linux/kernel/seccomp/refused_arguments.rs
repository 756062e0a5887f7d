//! The arguments with which an allowed system call is refused, in every sandbox.

use libc::*;

use super::refusal::Condition::{self, HasBits, Is, IsNot, Masked, NotNull};
use super::refusal::{OPENS, Refusal};

pub(crate) const F_SETSIG: u32 = 10;
pub(crate) const SYS_FCHMODAT2: c_long = 452;
const CLONE_NEWTIME: c_int = 0x80;
/// The bit that `O_TMPFILE` adds to `O_DIRECTORY`.
const UNNAMED_FILE: c_int = O_TMPFILE & !O_DIRECTORY;
pub(crate) const SOCKET_TYPE_MASK: u32 = 0xf;
pub(crate) const SIGNALS_BY_ID: [c_long; 5] =
    [SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

const NAMESPACES: [c_int; 7] = [
    CLONE_NEWUSER,
    CLONE_NEWNS,
    CLONE_NEWPID,
    CLONE_NEWNET,
    CLONE_NEWIPC,
    CLONE_NEWUTS,
    CLONE_NEWCGROUP,
];

/// Those of Docker's default profile: Linux, its 32-bit form, each with an old release number, and
/// the value that only asks.
const PERSONALITIES: [c_int; 5] = [0, 0x8, 0x2_0000, 0x2_0008, -1];

/// Each call that sets a mode, other than [`OPENS`], and which argument holds it.
const SETS_A_MODE: &[(c_long, u8)] = &[
    (SYS_fchmod, 1),
    (SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
    (SYS_mknodat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")]
    (SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (SYS_mknod, 1),
];

pub(super) fn all(refuses_set_id_bits: bool) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut refuse =
        |call, when: &[Condition]| refusals.push(Refusal::new(call, EPERM, when.to_vec()));

    // A new user namespace brings capabilities, and with them much more of the kernel.
    for namespace in NAMESPACES {
        refuse(SYS_clone, &[HasBits(0, namespace as u32)]);
        refuse(SYS_unshare, &[HasBits(0, namespace as u32)]);
    }
    refuse(SYS_unshare, &[HasBits(0, CLONE_NEWTIME as u32)]);

    // These type into a terminal, or change the kernel code that serves it.
    for request in [TIOCSTI, TIOCLINUX, TIOCSETD] {
        refuse(SYS_ioctl, &[Is(1, request as u32)]);
    }

    // A command could otherwise starve its subreaper of descriptors.
    refuse(SYS_prlimit64, &[IsNot(0, 0), NotNull(2)]);

    // Only these signals wake a stopped process, and none may arrive while a sandbox is suspended.
    for signal in [SIGCONT, SIGKILL] {
        refuse(SYS_fcntl, &[Is(1, F_SETSIG), Is(2, signal as u32)]);
    }

    // The others switch off mitigations, such as address randomisation.
    refuse(SYS_personality, &Vec::from_iter(Condition::none_of(0, &PERSONALITIES)));

    refusals.extend(sockets());
    if refuses_set_id_bits {
        refusals.extend(set_id_bits());
    }
    refusals
}

/// On the host, such a file of root's gives root's rights to whoever runs it. A filter cannot tell a file
/// from a directory, so the set-group-id bit is refused for both.
fn set_id_bits() -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for bit in [S_ISUID, S_ISGID] {
        for &(call, mode) in SETS_A_MODE {
            refusals.push(Refusal::new(call, EPERM, [HasBits(mode, bit)]));
        }
        for &(call, flags) in OPENS {
            for creates in [O_CREAT, UNNAMED_FILE] {
                let when = [HasBits(flags, creates as u32), HasBits(flags + 1, bit)];
                refusals.push(Refusal::new(call, EPERM, when));
            }
        }
    }
    refusals
}

/// Each family and protocol is kernel code that a mere `socket` loads, and some, such as vsock, are
/// not confined by a network namespace.
fn sockets() -> Vec<Refusal> {
    let other_family = || Condition::none_of(0, &[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK]);
    let mut refusals = Vec::new();
    for call in [SYS_socket, SYS_socketpair] {
        refusals.push(Refusal::new(call, EAFNOSUPPORT, other_family()));
        let mut refuse = |family: c_int, when: &mut dyn Iterator<Item = Condition>| {
            refusals.push(Refusal::new(call, EPROTONOSUPPORT, when.chain([Is(0, family as u32)])));
        };
        refuse(AF_NETLINK, &mut Condition::none_of(2, &[NETLINK_ROUTE, NETLINK_SOCK_DIAG]));
        for family in [AF_INET, AF_INET6] {
            let protocols = [0, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_ICMPV6];
            refuse(family, &mut Condition::none_of(2, &protocols));
            // With protocol 0, these types mean SCTP and DCCP.
            for kind in [SOCK_SEQPACKET, SOCK_DCCP] {
                let is_kind = Masked { index: 1, mask: SOCKET_TYPE_MASK, is: kind as u32 };
                refuse(family, &mut [is_kind].into_iter());
            }
        }
    }
    refusals
}
