//! Runs the filters as the kernel would.

use libc::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, sock_filter};

use super::range_tree::THIS_ARCHITECTURE;
use super::{allow_list, refusal, refused_arguments};

/// Every allowed number. A change to the allow-list must be made here too, and so is made on purpose.
#[cfg(target_arch = "x86_64")]
const ALLOWED: &str = "\
    0-102 104-133 135 137-138 140-152 157-158 160 162 186-204 206-210 213 217-226 228-235 \
    237-245 247 251-255 257-278 280-297 299 302 306-307 309-311 314-319 322 324-332 334 424 434 \
    436-437 439 441 444-446 449 452-456 462";
#[cfg(target_arch = "aarch64")]
const ALLOWED: &str = "\
    0-17 19-38 43-50 52-57 59 61-88 90-103 107-111 113-115 117-141 143-160 163-169 172-216 \
    220-223 226-233 235-237 240 242-243 260-261 267 269-271 274-279 281 283-291 293 424 434 \
    436-437 439 441 444-446 449 452-456 462";

const AUDIT_ARCH_I386: u32 = 0x4000_0003;

fn run(program: &[sock_filter], architecture: u32, number: u32, arguments: [u64; 4]) -> u32 {
    let mut words = vec![number, architecture, 0, 0];
    words.extend(arguments.iter().flat_map(|value| [*value as u32, (value >> 32) as u32]));
    let (mut at, mut loaded) = (0, 0);
    loop {
        let sock_filter { code, jt, jf, k } = program[at];
        let jump = |holds| usize::from(if holds { jt } else { jf });
        at += 1;
        match u32::from(code) {
            code if code == BPF_RET | BPF_K => return k,
            code if code == BPF_LD | BPF_W | BPF_ABS => loaded = words[k as usize / 4],
            code if code == BPF_ALU | BPF_AND | BPF_K => loaded &= k,
            code if code == BPF_JMP | BPF_JA => at += k as usize,
            code if code == BPF_JMP | BPF_JEQ | BPF_K => at += jump(loaded == k),
            code if code == BPF_JMP | BPF_JGE | BPF_K => at += jump(loaded >= k),
            code => panic!("unknown instruction {code:#x}"),
        }
    }
}

/// The error that the call gets, if any. The last filter to be loaded decides between two.
fn refusal_of(is_root: bool, call: c_long, arguments: [u64; 4]) -> Option<c_int> {
    let filters = refusal::compile(&refused_arguments::all(is_root));
    let mut verdicts =
        filters.iter().rev().map(|filter| run(filter, THIS_ARCHITECTURE, call as u32, arguments));
    verdicts
        .find(|verdict| *verdict != SECCOMP_RET_ALLOW)
        .map(|verdict| (verdict & SECCOMP_RET_DATA) as c_int)
}

#[test]
fn allow_list_is_exactly_the_reviewed_one() {
    let mut reviewed = Vec::new();
    for range in ALLOWED.split(' ') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        reviewed.extend(first.parse::<u32>().unwrap()..=last.parse().unwrap());
    }
    let filter = &super::filters()[0];
    let is_allowed =
        |call: &u32| run(filter, THIS_ARCHITECTURE, *call, [0; 4]) == SECCOMP_RET_ALLOW;
    assert_eq!((0..1024).filter(is_allowed).collect::<Vec<_>>(), reviewed);
}

#[test]
fn range_tree_agrees_with_seccompiler_for_every_number() {
    let calls = allow_list::calls().map(|call| (call, vec![])).collect();
    let target = std::env::consts::ARCH.try_into().unwrap();
    let absent = SeccompAction::Errno(ENOSYS as u32);
    let peer = SeccompFilter::new(calls, absent, SeccompAction::Allow, target).unwrap();
    let peer = BpfProgram::try_from(peer).unwrap();
    let ours = allow_list::filter();
    let x32 = 0x4000_0000..0x4000_0400;
    for number in (0..1024).chain(x32).chain([u32::MAX]) {
        for architecture in [THIS_ARCHITECTURE, AUDIT_ARCH_I386] {
            let verdict = |program| run(program, architecture, number, [0; 4]);
            assert_eq!(verdict(&ours), verdict(&peer), "call {number}");
        }
    }
}

#[test]
fn arguments_are_judged_as_the_kernel_reads_them() {
    let upper = 0xdead_beef_0000_0000;
    let int = |value: c_int| value as u64;
    let (inet, netlink, stream) = (int(AF_INET), int(AF_NETLINK), int(SOCK_STREAM));
    let cases = [
        (SYS_ioctl, [0, 0x5412, 0], Some(EPERM)),
        (SYS_ioctl, [0, upper | 0x5412, 0], Some(EPERM)),
        (SYS_ioctl, [0, upper | 0x541C, 0], Some(EPERM)),
        (SYS_ioctl, [0, 0x5423, 0], Some(EPERM)),
        (SYS_ioctl, [0, 0x5413, 0], None),
        (SYS_clone, [int(CLONE_NEWUSER | SIGCHLD), 0, 0], Some(EPERM)),
        (SYS_clone, [int(CLONE_VM | SIGCHLD), 0, 0], None),
        (SYS_unshare, [0x80, 0, 0], Some(EPERM)),
        (SYS_unshare, [int(CLONE_FS), 0, 0], None),
        (SYS_socket, [upper | int(AF_VSOCK), stream, 0], Some(EAFNOSUPPORT)),
        (SYS_socket, [int(AF_INET6), stream, int(IPPROTO_TCP)], None),
        (SYS_socket, [inet, int(SOCK_DGRAM | SOCK_CLOEXEC), int(IPPROTO_ICMP)], None),
        (SYS_socket, [inet, stream, int(IPPROTO_SCTP)], Some(EPROTONOSUPPORT)),
        (SYS_socket, [int(AF_INET6), stream, int(IPPROTO_MPTCP)], Some(EPROTONOSUPPORT)),
        (SYS_socket, [inet, int(SOCK_SEQPACKET | SOCK_CLOEXEC), 0], Some(EPROTONOSUPPORT)),
        (SYS_socketpair, [inet, int(SOCK_DCCP), 0], Some(EPROTONOSUPPORT)),
        (SYS_socketpair, [int(AF_UNIX), int(SOCK_SEQPACKET), 0], None),
        (SYS_socket, [netlink, 3, int(NETLINK_ROUTE)], None),
        (SYS_socket, [netlink, 3, int(NETLINK_NETFILTER)], Some(EPROTONOSUPPORT)),
        (SYS_prlimit64, [0, 7, 8], None),
        (SYS_prlimit64, [1, 7, 0], None),
        (SYS_prlimit64, [1, 7, 8], Some(EPERM)),
        (SYS_prlimit64, [1, 7, upper], Some(EPERM)),
        (SYS_personality, [0xffff_ffff, 0, 0], None),
        (SYS_personality, [8, 0, 0], None),
        (SYS_personality, [int(ADDR_NO_RANDOMIZE), 0, 0], Some(EPERM)),
        (SYS_fcntl, [0, 10, int(SIGCONT)], Some(EPERM)),
        (SYS_fcntl, [0, 10, int(SIGUSR1)], None),
    ];
    for (call, [first, second, third], errno) in cases {
        let arguments = [first, second, third, 0];
        assert_eq!(refusal_of(false, call, arguments), errno, "call {call} with {arguments:x?}");
    }
}

#[test]
fn no_call_of_roots_sets_a_set_id_bit() {
    let (create, unnamed) = ((O_CREAT | O_WRONLY) as u64, (O_TMPFILE | O_WRONLY) as u64);
    for (mode, for_root) in [(0o1755, None), (0o2755, Some(EPERM)), (0o4755, Some(EPERM))] {
        let calls = [
            (SYS_fchmod, [0, mode, 0, 0]),
            (SYS_fchmodat, [0, 0, mode, 0]),
            (452, [0, 0, mode, 0]),
            (SYS_mknodat, [0, 0, u64::from(S_IFREG) | mode, 0]),
            (SYS_openat, [0, 0, create, mode]),
            (SYS_openat, [0, 0, unnamed, mode]),
            #[cfg(target_arch = "x86_64")]
            (SYS_chmod, [0, mode, 0, 0]),
            #[cfg(target_arch = "x86_64")]
            (SYS_creat, [0, mode, 0, 0]),
            #[cfg(target_arch = "x86_64")]
            (SYS_mknod, [0, mode, 0, 0]),
            #[cfg(target_arch = "x86_64")]
            (SYS_open, [0, create, mode, 0]),
        ];
        for (call, arguments) in calls {
            assert_eq!(refusal_of(true, call, arguments), for_root, "{call} {mode:o}");
            assert_eq!(refusal_of(false, call, arguments), None, "{call} {mode:o}");
        }
        // Without those flags the kernel ignores the mode, which may then be anything.
        assert_eq!(refusal_of(true, SYS_openat, [0, 0, O_DIRECTORY as u64, mode]), None);
    }
}
