//! Compiles the allow-list to BPF, as a binary search over ranges of call numbers.
//!
//! seccompiler's linear filter for the same list takes over 2 ms to build and load, which would be a
//! third of a start. A test checks the two against each other for every number.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, ENOSYS, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, c_long,
};
use seccompiler::{BpfProgram, sock_filter};

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;

const AUDIT_ARCH_X86_64: u32 = 0xC000_003E;
const AUDIT_ARCH_AARCH64: u32 = 0xC000_00B7;
pub(super) const THIS_ARCHITECTURE: u32 =
    if cfg!(target_arch = "x86_64") { AUDIT_ARCH_X86_64 } else { AUDIT_ARCH_AARCH64 };

/// Above every call that is allowed.
const NUMBERS: usize = 512;

/// It runs until the next one starts.
struct Range {
    start: u32,
    is_allowed: bool,
}

pub(super) fn compile(allowed: impl Iterator<Item = c_long>) -> BpfProgram {
    // Another architecture numbers its calls differently, so none of them can be judged.
    let mut program = vec![
        statement(BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE),
        skip_if(BPF_JEQ, THIS_ARCHITECTURE, 1),
        statement(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        statement(BPF_LD | BPF_W | BPF_ABS, NUMBER),
    ];
    program.extend(search(&ranges(allowed)));
    program
}

/// The last range is not allowed and has no end, so it holds x32's calls.
fn ranges(allowed: impl Iterator<Item = c_long>) -> Vec<Range> {
    let mut table = [false; NUMBERS];
    for call in allowed {
        table[call as usize] = true;
    }
    let mut ranges: Vec<_> =
        (0..).zip(table).map(|(start, is_allowed)| Range { start, is_allowed }).collect();
    ranges.dedup_by_key(|range| range.is_allowed);
    ranges
}

fn search(ranges: &[Range]) -> BpfProgram {
    if let [only] = ranges {
        let absent = SECCOMP_RET_ERRNO | ENOSYS as u32;
        let action = if only.is_allowed { SECCOMP_RET_ALLOW } else { absent };
        return vec![statement(BPF_RET | BPF_K, action)];
    }
    let (low, high) = ranges.split_at(ranges.len() / 2);
    let below = search(low);
    let distance = u8::try_from(below.len()).expect("the allow-list has under 256 ranges");
    [vec![skip_if(BPF_JGE, high[0].start, distance)], below, search(high)].concat()
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn skip_if(comparison: u32, operand: u32, instructions: u8) -> sock_filter {
    sock_filter { jt: instructions, ..statement(BPF_JMP | comparison | BPF_K, operand) }
}
