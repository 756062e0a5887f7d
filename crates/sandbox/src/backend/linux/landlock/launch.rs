//! Starts the init, confined, from memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;

use crate::backend::INIT_PROGRAM;
use crate::sys::{self, Process};
use crate::{StartError, privileges, seccomp};

/// `control` becomes the init's control socket.
pub(super) fn init(control: OwnedFd, ruleset: BorrowedFd<'_>) -> Result<Process, StartError> {
    let program = program().map_err(StartError::during("load its init"))?;
    let (filter, mut failure) = (seccomp::filter(), None);
    let confine = || {
        let during = |step: &'static str| move |errno: Errno| (step, errno);
        let [_, ruleset, program] = sys::keep_only([control.as_fd(), ruleset, program.as_fd()])
            .map_err(during("close the caller's descriptors"))?;
        sys::reset_signal_actions();
        rustix::process::chdir(c"/").map_err(during("leave the working folder"))?;
        // Only root can do this, and with `no_new_privs` nobody gains anything from that set.
        let _ = privileges::empty_bounding_set();
        privileges::drop_all().map_err(during("drop its capabilities"))?;
        sys::landlock_restrict(ruleset).map_err(during("apply its Landlock rules"))?;
        sys::load_seccomp_filter(&filter).map_err(during("load its seccomp filter"))?;
        Err(during("start its init")(sys::execute_file(program)))
    };
    let init = Process::spawn(0, &mut || failure = Result::<(), _>::err(confine()))
        .map_err(StartError::during("create its first process"))?;
    failure.map_or(Ok(init), |(step, errno)| Err(StartError::during(step)(errno)))
}

fn program() -> io::Result<File> {
    let create = |flags| memfd_create(c"fumehood-init", MemfdFlags::CLOEXEC | flags);
    let mut file = File::from(match create(MemfdFlags::EXEC) {
        // Before Linux 6.3 there is no such flag, and every such file can be executed.
        Err(Errno::INVAL) => create(MemfdFlags::empty()),
        created => created,
    }?);
    file.write_all(INIT_PROGRAM)?;
    Ok(file)
}
