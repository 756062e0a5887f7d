//! Starting one command.

use core::convert::Infallible;
use core::ffi::CStr;

use crate::sys::{self, Errno, Fd, Received, StringArray};
use crate::wire::{CONTROLLING_TERMINAL, Program, Reply};

/// Above every number that a command's descriptor can be given.
const OUT_OF_THE_WAY: usize = 256;

impl From<Errno> for Reply {
    fn from(errno: Errno) -> Self {
        Self::Failed { errno: errno.0 }
    }
}

/// Returns once the program is running, with its process id, which is also its group's.
pub fn start(targets: &[u8], filter: &[u8], received: Received) -> Result<i32, Reply> {
    let [_, Some(program), descriptors @ ..] = &received else { return Err(sys::EINVAL.into()) };
    if descriptors.iter().flatten().count() != targets.len() {
        return Err(sys::EINVAL.into());
    }
    let placed = || targets.iter().copied().zip(descriptors.iter().flatten());
    let terminal = placed().find(|(target, _)| *target == CONTROLLING_TERMINAL).map(|(_, fd)| fd);

    // The shepherd leads the session, as a shell would. If the command did, its group would count
    // as orphaned and the kernel would ignore Ctrl-Z.
    sys::new_session()?;
    if let Some(terminal) = terminal {
        terminal.make_controlling_terminal()?;
    }
    let mut failure = None;
    let pid =
        sys::spawn(&mut || failure = become_command(program, filter, terminal, placed()).err())?;
    let Some(failure) = failure else { return Ok(pid) };
    let _ = sys::wait(sys::Wait::ForEnd);
    Err(failure)
}

fn become_command<'a>(
    program: &Fd,
    filter: &[u8],
    terminal: Option<&Fd>,
    placed: impl Iterator<Item = (u8, &'a Fd)>,
) -> Result<Infallible, Reply> {
    let (counts, strings) = Program::decode(program.map()?).ok_or(sys::EINVAL)?;
    let mut strings = strings
        .split_inclusive(|byte| *byte == 0)
        .filter_map(|string| CStr::from_bytes_with_nul(string).ok());
    let folder = strings.next().ok_or(sys::EINVAL)?;
    let arguments = StringArray::new(counts.arguments, &mut strings)?;
    let variables = StringArray::new(counts.variables, &mut strings)?;

    program.write_all(&Reply::Started { pid: sys::own_id() as u64 }.encode())?;
    sys::new_group()?;
    if let Some(terminal) = terminal {
        terminal.set_foreground_group(sys::own_id())?;
    }
    place(placed.filter(|(target, _)| *target != CONTROLLING_TERMINAL))?;
    sys::change_folder(folder).map_err(|errno| Reply::NoFolder { errno: errno.0 })?;
    if !filter.is_empty() {
        sys::load_filter(filter)?;
    }
    sys::set_blocked_signals(0)?;

    let mut failure = Reply::NoProgram { errno: sys::ENOENT.0, candidate: 0 };
    for (candidate, path) in (0..counts.candidates).zip(strings) {
        match sys::execute(path, &arguments, &variables) {
            sys::ENOENT | sys::ENOTDIR => {}
            errno @ sys::EACCES => failure = Reply::NoProgram { errno: errno.0, candidate },
            errno => return Err(Reply::NoProgram { errno: errno.0, candidate }),
        }
    }
    Err(failure)
}

/// Moves every descriptor out of the way before any is placed, since one may sit on another's target.
fn place<'a>(mut placed: impl Iterator<Item = (u8, &'a Fd)>) -> sys::Result<()> {
    let Some((target, fd)) = placed.next() else { return Ok(()) };
    let moved = fd.copy_above(OUT_OF_THE_WAY)?;
    place(placed)?;
    moved.copy_to(target.into())
}
