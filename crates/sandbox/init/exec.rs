//! Starting one command.

use core::convert::Infallible;
use core::ffi::CStr;

use crate::sys::{self, Errno, Fd, Received, StringArray};
use crate::wire::{CONTROLLING_TERMINAL, Program, Reply};

/// The descriptors that a command gets, each with its number there.
#[derive(Clone, Copy)]
struct Descriptors<'a> {
    targets: &'a [u8],
    received: &'a [Option<Fd>],
}

/// A seccomp filter for commands alone. The init must be able to end them when no broker answers.
#[derive(Clone, Copy)]
pub struct Filter {
    pub program: &'static [u8],
    pub listens: bool,
}

impl From<Errno> for Reply {
    fn from(errno: Errno) -> Self {
        Self::Failed { errno: errno.0 }
    }
}

/// Returns the id of the command's process and group, once that has called `execve` or exited.
///
/// That process itself tells the caller its id, and why it failed if it does. A command can kill its
/// subreaper at once, and the caller must still learn that it ran.
pub fn start(
    targets: &[u8],
    filter: Option<Filter>,
    caller: &Fd,
    received: Received,
) -> sys::Result<i32> {
    let [_, Some(program), received @ ..] = &received else { return Err(sys::EINVAL) };
    if received.iter().flatten().count() != targets.len() {
        return Err(sys::EINVAL);
    }
    let descriptors = Descriptors { targets, received };

    // The subreaper leads the session, as a shell would. If the command did, its group would count
    // as orphaned and the kernel would ignore Ctrl-Z.
    sys::setsid()?;
    if let Some(terminal) = descriptors.terminal() {
        terminal.make_controlling_terminal()?;
    }
    let (wait_for_exec, closed_by_exec) = sys::pipe()?;
    let childs_caller = caller.dup_above(descriptors.first_free_number())?;
    let childs_pipe = closed_by_exec.dup_above(descriptors.first_free_number())?;
    let Some(pid) = sys::fork()? else {
        let Err(failure) = load(filter).and_then(|listener| {
            childs_caller.reply(Reply::Forked { pid: sys::getpid() as u64 }, listener.as_slice());
            drop(listener);
            become_command(program, descriptors)
        });
        childs_caller.reply(failure, &[]);
        sys::exit(127)
    };
    drop((closed_by_exec, childs_pipe));
    wait_for_exec.read(&mut [0])?;
    Ok(pid)
}

/// Returns the filter's listener, if it has one. Nothing from here to `execve` is a trapped call.
fn load(filter: Option<Filter>) -> Result<Option<Fd>, Reply> {
    Ok(match filter {
        Some(Filter { program, listens: true }) => Some(sys::load_listening_filter(program)?),
        Some(Filter { program, listens: false }) => {
            sys::load_seccomp_filter(program).map(|()| None)?
        }
        None => None,
    })
}

fn become_command(program: &Fd, descriptors: Descriptors) -> Result<Infallible, Reply> {
    let (counts, strings) = Program::decode(program.map()?).ok_or(sys::EINVAL)?;
    let mut strings = strings
        .split_inclusive(|byte| *byte == 0)
        .filter_map(|string| CStr::from_bytes_with_nul(string).ok());
    let directory = strings.next().ok_or(sys::EINVAL)?;
    let arguments = StringArray::new(counts.arguments, &mut strings)?;
    let variables = StringArray::new(counts.variables, &mut strings)?;

    sys::start_process_group()?;
    if let Some(terminal) = descriptors.terminal() {
        terminal.set_foreground_group(sys::getpid())?;
    }
    renumber(descriptors.inherited(), descriptors.first_free_number())?;
    sys::chdir(directory).map_err(|errno| Reply::NoDirectory { errno: errno.0 })?;
    sys::set_blocked_signals(0)?;

    let mut failure = Reply::NoProgram { errno: sys::ENOENT.0, candidate: 0 };
    for (candidate, path) in (0..counts.candidates).zip(strings) {
        match sys::execve(path, &arguments, &variables) {
            sys::ENOENT | sys::ENOTDIR => {}
            errno @ sys::EACCES => failure = Reply::NoProgram { errno: errno.0, candidate },
            errno => return Err(Reply::NoProgram { errno: errno.0, candidate }),
        }
    }
    Err(failure)
}

/// A descriptor may have another's target as its number. So all are duplicated to `first_free` or
/// above on the way down this recursion, and given their numbers on the way back.
fn renumber<'a>(mut all: impl Iterator<Item = (u8, &'a Fd)>, first_free: usize) -> sys::Result<()> {
    let Some((target, fd)) = all.next() else { return Ok(()) };
    let duplicate = fd.dup_above(first_free)?;
    renumber(all, first_free)?;
    duplicate.dup3(target.into())
}

impl<'a> Descriptors<'a> {
    fn all(self) -> impl Iterator<Item = (u8, &'a Fd)> {
        self.targets.iter().copied().zip(self.received.iter().flatten())
    }

    fn inherited(self) -> impl Iterator<Item = (u8, &'a Fd)> {
        self.all().filter(|(target, _)| *target != CONTROLLING_TERMINAL)
    }

    fn terminal(self) -> Option<&'a Fd> {
        self.all().find(|(target, _)| *target == CONTROLLING_TERMINAL).map(|(_, fd)| fd)
    }

    /// No higher than it must be, since the limit on descriptors can be low.
    fn first_free_number(self) -> usize {
        self.inherited().map(|(target, _)| usize::from(target) + 1).max().unwrap_or(0)
    }
}
