//! A refusal of a system call by its arguments, and the seccompiler filters for a list of them.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Each call that opens a path, and which argument holds its flags. The mode is the next one.
#[cfg(target_arch = "x86_64")]
pub(crate) const OPENS: &[(c_long, u8)] = &[(libc::SYS_openat, 2), (libc::SYS_open, 1)];
#[cfg(target_arch = "aarch64")]
pub(crate) const OPENS: &[(c_long, u8)] = &[(libc::SYS_openat, 2)];

/// The call fails with `errno` when all the conditions hold, and always if there are none.
pub(crate) struct Refusal {
    call: c_long,
    errno: c_int,
    when: Vec<Condition>,
}

/// A test of the argument with this index. All but the last look at its low 32 bits, which is all
/// that the kernel reads of an `int`.
#[derive(Clone, Copy)]
pub(crate) enum Condition {
    Is(u8, u32),
    IsNot(u8, u32),
    HasBits(u8, u32),
    Masked { index: u8, mask: u32, is: u32 },
    NotNull(u8),
}

impl Refusal {
    pub fn new(call: c_long, errno: c_int, when: impl IntoIterator<Item = Condition>) -> Self {
        Self { call, errno, when: when.into_iter().collect() }
    }
}

impl Condition {
    pub fn none_of(index: u8, values: &[c_int]) -> impl Iterator<Item = Self> {
        values.iter().map(move |value| Self::IsNot(index, *value as u32))
    }

    fn compile(self) -> Result<SeccompCondition, BackendError> {
        let (index, length, operation, value) = match self {
            Self::Is(index, value) => (index, Dword, SeccompCmpOp::Eq, value),
            Self::IsNot(index, value) => (index, Dword, SeccompCmpOp::Ne, value),
            Self::HasBits(index, bits) => (index, Dword, SeccompCmpOp::MaskedEq(bits.into()), bits),
            Self::Masked { index, mask, is } => {
                (index, Dword, SeccompCmpOp::MaskedEq(mask.into()), is)
            }
            Self::NotNull(index) => (index, Qword, SeccompCmpOp::Ne, 0),
        };
        SeccompCondition::new(index, length, operation, value.into())
    }
}

/// One filter for each error, since a seccompiler filter has one action.
pub(crate) fn compile(refusals: &[Refusal]) -> Vec<BpfProgram> {
    let mut by_errno = BTreeMap::<c_int, Vec<&Refusal>>::new();
    for refusal in refusals {
        by_errno.entry(refusal.errno).or_default().push(refusal);
    }
    let filters = by_errno.into_iter().map(|(errno, refusals)| compile_one(errno, &refusals));
    filters
        .collect::<Result<_, _>>()
        .expect("the tables of refusals are valid, as their tests show")
}

fn compile_one(errno: c_int, refusals: &[&Refusal]) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::<c_long, Vec<SeccompRule>>::new();
    for Refusal { call, when, .. } in refusals.iter().filter(|refusal| !refusal.when.is_empty()) {
        let conditions = when.iter().map(|condition| condition.compile());
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        rules.entry(*call).or_default().push(rule);
    }
    // To seccompiler, a call with no rules always matches.
    for refusal in refusals.iter().filter(|refusal| refusal.when.is_empty()) {
        rules.insert(refusal.call, Vec::new());
    }
    let refuse = SeccompAction::Errno(errno as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?
        .try_into()
}
