use libc::{EAFNOSUPPORT, ENOSYS, EPERM, EPROTONOSUPPORT, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;

fn run(program: &[Instruction], architecture: u32, number: u32, arguments: [u64; 3]) -> u32 {
    let mut words = vec![number, architecture, 0, 0];
    words.extend(arguments.iter().flat_map(|value| [*value as u32, (value >> 32) as u32]));
    let (mut at, mut loaded) = (0, 0);
    loop {
        let Instruction { code, if_true, if_false, operand } = program[at];
        let jump = |holds| usize::from(if holds { if_true } else { if_false });
        at += 1 + match code {
            RETURN => return operand,
            LOAD => {
                loaded = words[operand as usize / 4];
                0
            }
            JUMP => operand as usize,
            JUMP_IF_EQUAL => jump(loaded == operand),
            JUMP_IF_AT_LEAST => jump(loaded >= operand),
            JUMP_IF_ANY_BIT => jump(loaded & operand != 0),
            _ => panic!("unknown instruction {code:#x}"),
        };
    }
}

#[test]
fn range_tree_agrees_with_seccompiler_for_every_number() {
    let calls = EVERYWHERE.iter().chain(THIS_PROCESSOR).map(|&call| (call, vec![])).collect();
    let target = std::env::consts::ARCH.try_into().unwrap();
    let absent = SeccompAction::Errno(ENOSYS as u32);
    let peer = SeccompFilter::new(calls, absent, SeccompAction::Allow, target).unwrap();
    let peer: Vec<_> = BpfProgram::try_from(peer)
        .unwrap()
        .iter()
        .map(|instruction| branch(instruction.code, instruction.k, instruction.jt, instruction.jf))
        .collect();
    let ours = filter();
    let x32 = 0x4000_0000..0x4000_0400;
    for number in (0..1024).chain(x32).chain([u32::MAX]) {
        for architecture in [THIS_ARCHITECTURE, 0x4000_0003] {
            let verdict = |program| run(program, architecture, number, [1, 0, 0]);
            assert_eq!(verdict(&ours), verdict(&peer), "call {number}");
        }
    }
}

#[test]
fn arguments_are_judged_as_the_kernel_reads_them() {
    let (upper, netlink) = (0xdead_beef_0000_0000, libc::AF_NETLINK as u64);
    let cases = [
        (libc::SYS_ioctl, [0, 0x5412, 0], Some(EPERM)),
        (libc::SYS_ioctl, [0, upper | 0x5412, 0], Some(EPERM)),
        (libc::SYS_ioctl, [0, upper | 0x541C, 0], Some(EPERM)),
        (libc::SYS_ioctl, [0, 0x5423, 0], Some(EPERM)),
        (libc::SYS_ioctl, [0, 0x5413, 0], None),
        (libc::SYS_clone, [libc::CLONE_NEWUSER as u64 | 17, 0, 0], Some(EPERM)),
        (libc::SYS_clone, [libc::CLONE_VM as u64 | 17, 0, 0], None),
        (libc::SYS_unshare, [0x80, 0, 0], Some(EPERM)),
        (libc::SYS_unshare, [libc::CLONE_FS as u64, 0, 0], None),
        (libc::SYS_socket, [upper | libc::AF_VSOCK as u64, 1, 0], Some(EAFNOSUPPORT)),
        (libc::SYS_socket, [libc::AF_INET6 as u64, 1, 6], None),
        (libc::SYS_socket, [netlink, 3, libc::NETLINK_ROUTE as u64], None),
        (libc::SYS_socket, [netlink, 3, libc::NETLINK_NETFILTER as u64], Some(EPROTONOSUPPORT)),
        (libc::SYS_prlimit64, [0, 7, 8], None),
        (libc::SYS_prlimit64, [1, 7, 0], None),
        (libc::SYS_prlimit64, [1, 7, 8], Some(EPERM)),
        (libc::SYS_prlimit64, [1, 7, upper], Some(EPERM)),
    ];
    for (call, arguments, errno) in cases {
        let expected = errno.map_or(SECCOMP_RET_ALLOW, |errno| SECCOMP_RET_ERRNO | errno as u32);
        let verdict = run(&filter(), THIS_ARCHITECTURE, call as u32, arguments);
        assert_eq!(verdict, expected, "call {call} with {arguments:x?}");
    }
}
