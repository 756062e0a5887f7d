//! Opens a command's descriptors.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{FileType, fstat, makedev};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer};
use rustix::stdio::{stderr, stdin, stdout};

use crate::backend::job::{Job, Process, Spawned, Stdio};
use crate::backend::linux::wire::{CONTROLLING_TERMINAL, MAX_DESCRIPTORS};
use crate::error::SpawnError;

/// A request also carries the socket for its replies and the program's file.
const MOST_FOR_A_COMMAND: usize = MAX_DESCRIPTORS - 2;

#[derive(Default)]
pub(crate) struct Streams {
    /// The command's ends, each with the number that it gets there.
    pub theirs: Vec<(u8, OwnedFd)>,
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
}

impl Streams {
    /// `null` stands in for the host's `/dev/null`, which a command could otherwise `fchmod`.
    pub fn open(job: &Job, null: BorrowedFd<'_>) -> Result<Self, SpawnError> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = job.terminal.as_ref().map(|master| ioctl_tiocgptpeer(master, flags));
        let terminal = terminal.transpose().map_err(io::Error::from)?;
        let unless_null = |fd: BorrowedFd<'_>| {
            if is_null(fd) { null.try_clone_to_owned() } else { fd.try_clone_to_owned() }
        };

        let mut streams = Self::default();
        for (number, stream) in (0..).zip(&job.streams) {
            let theirs = match stream {
                _ if number == 2 && job.merge_output => streams.theirs[1].1.try_clone()?,
                Some(Stdio::Piped) => streams.pipe(number)?,
                Some(Stdio::Inherit) => {
                    unless_null([stdin(), stdout(), stderr()][usize::from(number)])?
                }
                Some(Stdio::Descriptor(fd)) => unless_null(fd.as_fd())?,
                Some(Stdio::Null) => null.try_clone_to_owned()?,
                None => terminal.as_ref().map_or(null, AsFd::as_fd).try_clone_to_owned()?,
            };
            streams.theirs.push((number, theirs));
        }
        for (&number, fd) in &job.more_descriptors {
            if !(3..CONTROLLING_TERMINAL).contains(&number) {
                return Err(SpawnError::Invalid("a descriptor's number must be from 3 to 254"));
            }
            streams.theirs.push((number, fd.try_clone()?));
        }
        if let Some(terminal) = terminal {
            streams.theirs.push((CONTROLLING_TERMINAL, terminal));
        }
        if streams.theirs.len() > MOST_FOR_A_COMMAND {
            return Err(SpawnError::Invalid("it can be given at most 26 more descriptors"));
        }
        Ok(streams)
    }

    pub fn into_spawned(self, process: impl Process + 'static) -> Spawned {
        let Self { stdin, stdout, stderr, .. } = self;
        Spawned { process: Arc::new(process), stdin, stdout, stderr }
    }

    /// Keeps the caller's end, and returns the command's.
    fn pipe(&mut self, number: u8) -> io::Result<OwnedFd> {
        let (reader, writer) = io::pipe()?;
        if number == 0 {
            self.stdin = Some(writer);
            return Ok(reader.into());
        }
        let ours = if number == 1 { &mut self.stdout } else { &mut self.stderr };
        *ours = Some(reader);
        Ok(writer.into())
    }
}

fn is_null(fd: BorrowedFd<'_>) -> bool {
    fstat(fd).is_ok_and(|stat| {
        FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice
            && stat.st_rdev == makedev(1, 3)
    })
}
