//! Keeps signals inside the sandbox, where Landlock is too old to.
//!
//! The target is in a register, which no other thread can change. So the kernel can go on with a call
//! that has been judged.

use libc::{SYS_fcntl, SYS_kill, c_long};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::listener::{Answer, Call};
use crate::backend::linux::kernel::processes;
use crate::backend::linux::kernel::seccomp::SIGNALS_BY_ID;

const PGRP: usize = 5;

/// `None` if the call sends no signal.
pub(super) fn answer(call: &Call, init: Pid) -> Option<Result<Answer>> {
    const NAMES_GROUPS: [c_long; 2] = [SYS_kill, SYS_fcntl];
    // Only `F_SETOWN` is trapped, which says who gets SIGIO.
    let at = if call.number == SYS_fcntl { 2 } else { 0 };
    if call.number != SYS_fcntl && !SIGNALS_BY_ID.contains(&call.number) {
        return None;
    }
    let target = call.arguments[at] as i32;
    let is_group = target < 0 && NAMES_GROUPS.contains(&call.number);
    let id = if is_group { target.checked_neg() } else { Some(target) };
    // Zero is the command's own group, and the kernel refuses the rest.
    let Some(id) = id.filter(|id| *id > 0).and_then(Pid::from_raw) else {
        return Some(Ok(Answer::Continue));
    };
    // A look can miss a process whose parent exits meanwhile.
    let is_inside = (0..2).any(|_| match is_group {
        // A group lies within one session, and each command has a session of its own.
        true => processes::descendant_ids(init).into_iter().any(|it| group_of(it) == Some(id)),
        false => processes::descends_from(id, init),
    });
    Some(match is_inside {
        true => Ok(Answer::Continue),
        false if !is_group && processes::stat_field(id, PGRP).is_some() => Err(Errno::PERM),
        false => Err(Errno::SRCH),
    })
}

fn group_of(id: Pid) -> Option<Pid> {
    Pid::from_raw(processes::stat_field(id, PGRP)?.try_into().ok().filter(|id| *id > 0)?)
}
