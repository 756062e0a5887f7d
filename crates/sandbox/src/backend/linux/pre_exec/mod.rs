//! All code that runs between `clone` and `exec`.
//!
//! The child shares the caller's memory while the caller's other threads run, so nothing that it
//! calls may allocate, lock or panic. Other modules therefore hand over no code, only [`Step`]s, which
//! are made beforehand. The one `clone` is the `unsafe fn` in `clone.rs`, and [`run`] is its one caller.

mod clone;
mod mount;
mod open;
mod perform;
mod step;
mod sys;

use std::ffi::c_int;

use rustix::io::Errno;

pub(crate) use self::clone::ChildProcess;
pub(crate) use self::open::open_without_symlinks;
pub(crate) use self::open::{REPLACED, identify, make_without_symlinks, open_same_file};
use self::perform::Child;
pub(crate) use self::perform::Shortfalls;
pub(crate) use self::step::*;

pub(crate) enum Failure<'a> {
    Clone(Errno),
    At(&'a Step<'a>, Errno),
    /// A signal ended the child before its last step.
    Killed,
}

/// Performs `steps` in a new process with new `namespaces`. Returns once that has called `exec`, done
/// the last step, or failed.
pub(crate) fn run<'a>(
    namespaces: c_int,
    steps: &'a [Step<'a>],
) -> Result<(ChildProcess, Shortfalls), Failure<'a>> {
    let mut shortfalls = Shortfalls::default();
    let mut failure = Some(Failure::Killed);
    let mut body = || {
        let mut child = Child::new(&mut shortfalls);
        for step in steps {
            // An `exec` that works does not return to say so.
            if matches!(step, Step::Execute(_)) {
                failure = None;
            }
            // SAFETY: this closure runs only in the child.
            if let Err(errno) = unsafe { child.perform(step) } {
                failure = Some(Failure::At(step, errno));
                return;
            }
        }
        failure = None;
    };
    // SAFETY: `body` calls only `Child::perform`, which makes system calls on prepared data.
    let process = unsafe { clone::clone_vfork(namespaces, &mut body) }.map_err(Failure::Clone)?;
    match failure {
        Some(failure) => Err(failure),
        None => Ok((process, shortfalls)),
    }
}

impl Failure<'_> {
    pub fn errno(&self) -> Errno {
        match self {
            Self::Clone(errno) | Self::At(_, errno) => *errno,
            Self::Killed => Errno::INTR,
        }
    }

    /// Completes "the sandbox could not …".
    pub fn step(&self) -> String {
        match self {
            Self::Clone(_) | Self::Killed => "create its first process".to_owned(),
            Self::At(step, _) => step.to_string(),
        }
    }
}
