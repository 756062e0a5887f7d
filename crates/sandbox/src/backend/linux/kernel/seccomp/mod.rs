//! The seccomp filters: an allow-list of system calls, and on top of it, refusals by argument.

mod allow_list;
mod range_tree;
mod refusal;
mod refused_arguments;
#[cfg(test)]
mod tests;

use rustix::process::{getegid, geteuid};
use seccompiler::BpfProgram;

pub(crate) use self::refusal::{Condition, OPENS, Refusal, compile};
pub(crate) use self::refused_arguments::F_SETSIG;

/// What every sandbox loads. The strictest answer applies, and of two errors the later filter's.
pub(crate) fn filters() -> Vec<BpfProgram> {
    let is_root = geteuid().is_root() || getegid().is_root();
    let mut filters = compile(&refused_arguments::all(is_root));
    filters.insert(0, range_tree::compile(allow_list::calls()));
    filters
}
