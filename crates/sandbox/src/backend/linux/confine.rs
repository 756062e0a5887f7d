//! The last steps of every start.

use std::os::fd::BorrowedFd;

use super::kernel::seccomp;
use super::pre_exec::{Program, Step};

/// Gives up everything, and executes the init with `control` as its one descriptor.
pub(super) fn and_execute<'a>(
    ruleset: BorrowedFd<'a>,
    control: BorrowedFd<'a>,
    init: Program<'a>,
) -> Vec<Step<'a>> {
    let mut steps = vec![Step::ChdirToRoot, Step::DropPrivileges, Step::Landlock(ruleset)];
    steps.extend(seccomp::filters().into_iter().map(Step::Seccomp));
    steps.extend([Step::ResetSignals, Step::KeepOnly(control), Step::Execute(init)]);
    steps
}
