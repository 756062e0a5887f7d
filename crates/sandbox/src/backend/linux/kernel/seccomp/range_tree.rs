//! Compiles a table of system calls to BPF, as a binary search over ranges of call numbers.
//!
//! seccompiler's linear filter for the allow-list takes over 2 ms to build and load, which would be a
//! third of a start, and it cannot trap a call. A test checks the two against each other for every
//! number.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_USER_NOTIF, c_int, c_long,
};
use seccompiler::{BpfProgram, sock_filter};

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

const AUDIT_ARCH_X86_64: u32 = 0xC000_003E;
const AUDIT_ARCH_AARCH64: u32 = 0xC000_00B7;
pub(super) const THIS_ARCHITECTURE: u32 =
    if cfg!(target_arch = "x86_64") { AUDIT_ARCH_X86_64 } else { AUDIT_ARCH_AARCH64 };

/// Above every call that a table names.
const NUMBERS: usize = 512;

/// What happens to a call. A test looks at the low 32 bits of the argument with that index, and a call
/// that does not pass it is allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Allow,
    Fail(c_int),
    /// It fails with the last number, if the argument has any of these bits.
    FailIfAny(u8, c_int, c_int),
    /// It returns 0 and does nothing, if the argument has this value.
    SkipIf(u8, c_int),
    /// It goes to the broker.
    Trap,
    /// The same, if the argument has this value.
    TrapIf(u8, c_int),
    /// The same, if the argument has any of these bits.
    TrapIfAny(u8, c_int),
    /// The same, if it has none of them.
    TrapUnless(u8, c_int),
}

/// It runs until the next one starts.
struct Range {
    start: u32,
    action: Action,
}

pub(crate) fn compile(table: impl Iterator<Item = (c_long, Action)>, others: Action) -> BpfProgram {
    // Another architecture numbers its calls differently, so none of them can be judged.
    let mut program = vec![
        statement(BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE),
        skip_if(BPF_JEQ, THIS_ARCHITECTURE, 1),
        statement(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        statement(BPF_LD | BPF_W | BPF_ABS, NUMBER),
    ];
    program.extend(search(&ranges(table, others)));
    program
}

/// The last range has no end, so it holds x32's calls.
fn ranges(table: impl Iterator<Item = (c_long, Action)>, others: Action) -> Vec<Range> {
    let mut actions = [others; NUMBERS];
    for (call, action) in table {
        actions[call as usize] = action;
    }
    let mut ranges: Vec<_> =
        (0..).zip(actions).map(|(start, action)| Range { start, action }).collect();
    ranges.dedup_by_key(|range| range.action);
    ranges
}

fn search(ranges: &[Range]) -> BpfProgram {
    if let [only] = ranges {
        return leaf(only.action);
    }
    let (low, high) = ranges.split_at(ranges.len() / 2);
    let below = search(low);
    let distance = u8::try_from(below.len()).expect("half a table has under 256 instructions");
    [vec![skip_if(BPF_JGE, high[0].start, distance)], below, search(high)].concat()
}

fn leaf(action: Action) -> BpfProgram {
    const ALLOW: u32 = SECCOMP_RET_ALLOW;
    const TRAP: u32 = SECCOMP_RET_USER_NOTIF;
    let answer = |verdict| statement(BPF_RET | BPF_K, verdict);
    let choose = |index: u8, test, operand: c_int, if_so, if_not| {
        // Both architectures are little-endian.
        let load = statement(BPF_LD | BPF_W | BPF_ABS, ARGUMENTS + 8 * u32::from(index));
        vec![load, skip_if(test, operand as u32, 1), answer(if_not), answer(if_so)]
    };
    match action {
        Action::Allow => vec![answer(ALLOW)],
        Action::Fail(errno) => vec![answer(SECCOMP_RET_ERRNO | errno as u32)],
        Action::FailIfAny(index, bits, errno) => {
            choose(index, BPF_JSET, bits, SECCOMP_RET_ERRNO | errno as u32, ALLOW)
        }
        Action::SkipIf(index, value) => choose(index, BPF_JEQ, value, SECCOMP_RET_ERRNO, ALLOW),
        Action::Trap => vec![answer(TRAP)],
        Action::TrapIf(index, value) => choose(index, BPF_JEQ, value, TRAP, ALLOW),
        Action::TrapIfAny(index, bits) => choose(index, BPF_JSET, bits, TRAP, ALLOW),
        Action::TrapUnless(index, bits) => choose(index, BPF_JSET, bits, ALLOW, TRAP),
    }
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn skip_if(comparison: u32, operand: u32, instructions: u8) -> sock_filter {
    sock_filter { jt: instructions, ..statement(BPF_JMP | comparison | BPF_K, operand) }
}
