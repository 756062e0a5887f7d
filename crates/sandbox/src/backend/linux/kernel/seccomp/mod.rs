//! Compiles the allow-list to BPF, as a search tree over ranges of call numbers.
//!
//! seccompiler's linear filter for the same list takes over 2 ms to build and load, which is half
//! of a sandbox's start. A test checks the two against each other for every number.

mod allowed;
#[cfg(test)]
mod tests;

pub(crate) use allowed::{Condition, Test};
use allowed::{EVERYWHERE, REFUSALS, THIS_PROCESSOR};

/// `struct sock_filter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Instruction {
    code: u16,
    if_true: u8,
    if_false: u8,
    operand: u32,
}

const LOAD: u16 = 0x20;
const JUMP: u16 = 0x05;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_AT_LEAST: u16 = 0x35;
const JUMP_IF_ANY_BIT: u16 = 0x45;
const RETURN: u16 = 0x06;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

const THIS_ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Absent,
    Allowed,
    Inspected(u32),
}

pub(crate) fn filter() -> Vec<Instruction> {
    // Another architecture numbers its calls differently, so none of them can be judged.
    let mut program = vec![
        plain(LOAD, ARCHITECTURE),
        branch(JUMP_IF_EQUAL, THIS_ARCHITECTURE, 1, 0),
        plain(RETURN, libc::SECCOMP_RET_KILL_PROCESS),
        plain(LOAD, NUMBER),
    ];
    program.extend(search(&ranges()));
    program
}

/// A filter to load on top of [`filter`], which has dealt with other architectures. Each call fails
/// with its error when all its conditions hold.
pub(crate) fn refusing(refusals: &[(libc::c_long, Vec<Condition>, i32)]) -> Vec<Instruction> {
    let each = refusals.iter().flat_map(|(call, when, errno)| {
        let rest = refuse(when, *errno);
        let is_call = branch(JUMP_IF_EQUAL, *call as u32, 0, rest.len() as u8);
        [plain(LOAD, NUMBER), is_call].into_iter().chain(rest)
    });
    each.chain([plain(RETURN, libc::SECCOMP_RET_ALLOW)]).collect()
}

impl Instruction {
    pub fn to_bytes(self) -> [u8; 8] {
        let ([c0, c1], [k0, k1, k2, k3]) = (self.code.to_ne_bytes(), self.operand.to_ne_bytes());
        [c0, c1, self.if_true, self.if_false, k0, k1, k2, k3]
    }
}

/// Where each treatment starts. The last range is `Absent` and has no end, so it holds x32's calls.
fn ranges() -> Vec<(u32, Treatment)> {
    let mut table = [Treatment::Absent; 512];
    for &call in EVERYWHERE.iter().chain(THIS_PROCESSOR) {
        let inspected = REFUSALS.iter().any(|refusal| refusal.call == call);
        table[call as usize] =
            if inspected { Treatment::Inspected(call as u32) } else { Treatment::Allowed };
    }
    let mut ranges: Vec<_> = (0..).zip(table).collect();
    ranges.dedup_by_key(|(_, treatment)| *treatment);
    ranges
}

fn search(ranges: &[(u32, Treatment)]) -> Vec<Instruction> {
    let (low, high) = match ranges {
        [(_, treatment)] => return treat(*treatment),
        _ => ranges.split_at(ranges.len() / 2),
    };
    let (boundary, below) = (high[0].0, search(low));
    let over_below = match u8::try_from(below.len()) {
        Ok(length) => vec![branch(JUMP_IF_AT_LEAST, boundary, length, 0)],
        Err(_) => vec![branch(JUMP_IF_AT_LEAST, boundary, 0, 1), plain(JUMP, below.len() as u32)],
    };
    [over_below, below, search(high)].concat()
}

fn treat(treatment: Treatment) -> Vec<Instruction> {
    let allow = plain(RETURN, libc::SECCOMP_RET_ALLOW);
    match treatment {
        Treatment::Absent => vec![fail(libc::ENOSYS)],
        Treatment::Allowed => vec![allow],
        Treatment::Inspected(call) => {
            let refusals =
                REFUSALS.iter().filter(|refusal| refusal.call == libc::c_long::from(call));
            refusals
                .flat_map(|refusal| refuse(refusal.when, refusal.errno))
                .chain([allow])
                .collect()
        }
    }
}

/// Built from the end: a test that does not hold jumps over the `rest`, to the next refusal.
fn refuse(when: &[Condition], errno: i32) -> Vec<Instruction> {
    when.iter().rev().fold(vec![fail(errno)], |rest, &(argument, test)| {
        let (low_half, skip) = (ARGUMENTS + 8 * u32::from(argument), rest.len() as u8);
        let countdown = |values: &'static [u32]| values.iter().zip((0..values.len() as u8).rev());
        let mut code = vec![plain(LOAD, low_half)];
        match test {
            Test::AnyBit(bits) => code.push(branch(JUMP_IF_ANY_BIT, bits, 0, skip)),
            Test::NoBit(bits) => code.push(branch(JUMP_IF_ANY_BIT, bits, skip, 0)),
            Test::Is(value) => code.push(branch(JUMP_IF_EQUAL, value, 0, skip)),
            Test::OneOf(values) => code.extend(countdown(values).map(|(&value, left)| {
                branch(JUMP_IF_EQUAL, value, left, if left == 0 { skip } else { 0 })
            })),
            Test::NoneOf(values) => code.extend(
                countdown(values)
                    .map(|(&value, left)| branch(JUMP_IF_EQUAL, value, left + skip, 0)),
            ),
            Test::NotNull => code.extend([
                branch(JUMP_IF_EQUAL, 0, 0, 2),
                plain(LOAD, low_half + 4),
                branch(JUMP_IF_EQUAL, 0, skip, 0),
            ]),
        }
        [code, rest].concat()
    })
}

fn fail(errno: i32) -> Instruction {
    plain(RETURN, libc::SECCOMP_RET_ERRNO | errno as u32)
}

fn plain(code: u16, operand: u32) -> Instruction {
    branch(code, operand, 0, 0)
}

fn branch(code: u16, operand: u32, if_true: u8, if_false: u8) -> Instruction {
    Instruction { code, if_true, if_false, operand }
}
