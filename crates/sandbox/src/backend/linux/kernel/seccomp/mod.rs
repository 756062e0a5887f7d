//! The seccomp filters: an allow-list of system calls, and on top of it, refusals by argument.

mod allow_list;
mod range_tree;
mod refusal;
mod refused_arguments;
#[cfg(test)]
mod tests;

use rustix::process::{getegid, geteuid};
use seccompiler::BpfProgram;

pub(crate) use self::range_tree::{Action, compile as compile_table};
pub(crate) use self::refusal::{Condition, OPENS, Refusal, compile};
pub(crate) use self::refused_arguments::{
    F_SETSIG, SIGNALS_BY_ID, SOCKET_TYPE_MASK, SYS_FCHMODAT2,
};

/// What every sandbox loads. The strictest answer applies, and of two errors the later filter's.
pub(crate) fn filters() -> Vec<BpfProgram> {
    let mut filters = compile(&refused_arguments::all(refuses_set_id_bits()));
    filters.insert(0, allow_list::filter());
    filters
}

/// For commands whose opens are inspected. No filter can read this call's flags or mode, and the init
/// itself needs it.
pub(crate) fn without_openat2() -> BpfProgram {
    compile_table([(libc::SYS_openat2, Action::Fail(libc::ENOSYS))].into_iter(), Action::Allow)
}

/// Whether the files that commands make belong to user or group 0. Commands must then lose `openat2`
/// too, whose mode no filter can read.
pub(crate) fn refuses_set_id_bits() -> bool {
    geteuid().is_root() || getegid().is_root()
}
