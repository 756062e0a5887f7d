//! Asks the init to start a command.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use super::running::Running;
use super::stdio::End;
use super::{Child, Command, Stdio};
use crate::SpawnError;
use crate::control::{Channel, nonsense, os_error};
use crate::keeper::Keeper;
use crate::wire::{
    CONTROLLING_TERMINAL, HEADER_BYTES, MAX_DESCRIPTORS, Program, Reply, Request, Spawn,
};

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A command with its streams open.
pub(crate) struct Job<'a> {
    pub command: &'a Command,
    /// The number that each descriptor gets.
    pub placed: &'a [(u8, BorrowedFd<'a>)],
    pub kill_on_close: bool,
}

impl Job<'_> {
    /// The socket to the command's shepherd, and its process id.
    pub fn start_under(&self, init: &Channel) -> Result<(Channel, u32), SpawnError> {
        self.command.execute(init, self.placed, self.kill_on_close)
    }
}

impl Command {
    pub(super) fn start(
        &self,
        default_output: Stdio,
        kill_on_close: bool,
    ) -> Result<Child, SpawnError> {
        let terminal =
            self.terminal.as_ref().map(|terminal| terminal.open_other_side()).transpose()?;
        let defaults = [Stdio::Null, default_output.clone(), default_output];
        let (mut theirs, mut ours) = (Vec::new(), [None, None, None]);
        for number in 0..if self.merge_output { 2 } else { 3 } {
            let (end, our_end) = match (&self.streams[number], &terminal) {
                (None, Some(terminal)) => (End::Borrowed(terminal.as_fd()), None),
                (stream, _) => {
                    stream.as_ref().unwrap_or(&defaults[number]).open(number, &self.shared)?
                }
            };
            theirs.push(end);
            ours[number] = our_end;
        }
        let mut placed: Vec<_> = (0..).zip(theirs.iter().map(AsFd::as_fd)).collect();
        if self.merge_output {
            placed.push((2, theirs[1].as_fd()));
        }
        if self.more_descriptors.keys().any(|number| !(3..CONTROLLING_TERMINAL).contains(number)) {
            return Err(SpawnError::Invalid("a descriptor's number must be from 3 to 254"));
        }
        placed.extend(self.more_descriptors.iter().map(|(number, fd)| (*number, fd.as_fd())));
        placed.extend(terminal.as_ref().map(|terminal| (CONTROLLING_TERMINAL, terminal.as_fd())));
        if placed.len() + 2 > MAX_DESCRIPTORS {
            return Err(SpawnError::Invalid("it can be given at most 26 more descriptors"));
        }
        Keeper::check_before_command(&self.shared);
        let strikes = self.shared.supervisor.strikes();
        let job = Job { command: self, placed: &placed, kill_on_close };
        let (channel, id) = self.shared.supervisor.spawn(&job)?;
        let running = Running::new(Arc::clone(&self.shared), channel, id, strikes);
        Ok(Child::new(running, ours, self.output_cap))
    }

    fn execute(
        &self,
        init: &Channel,
        placed: &[(u8, BorrowedFd<'_>)],
        kill_on_close: bool,
    ) -> Result<(Channel, u32), SpawnError> {
        let milliseconds = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
        let (targets, descriptors): (Vec<_>, Vec<_>) = placed.iter().copied().unzip();
        let request = Request::Spawn(Spawn {
            timeout_ms: self.timeout.map_or(u64::MAX, milliseconds),
            grace_ms: milliseconds(self.grace),
            kill_on_close,
            targets: &targets,
        });
        let (mut candidates, mut first_arguments) = (self.candidates(), vec![self.program.clone()]);
        loop {
            let (program, length) = self.program_file(&first_arguments, &candidates)?;
            let channel =
                init.request(request, &[&[program.as_fd()], &descriptors[..]].concat())?;
            let reply = match channel.next_reply()? {
                Some((reply, _)) => reply,
                // The shepherd was killed. If the command may have run, it must get an outcome.
                None => appended_reply(&program, length).ok_or(SpawnError::Ended)?,
            };
            let program = self.program.clone();
            return Err(match reply {
                Reply::Started { pid } => return Ok((channel, pid as u32)),
                // As in a shell, a file with no `#!` line is a script for `sh`.
                Reply::NoProgram { errno, candidate }
                    if errno == libc::ENOEXEC as u64 && first_arguments.len() == 1 =>
                {
                    let script = candidates.get(candidate as usize).ok_or_else(nonsense)?;
                    first_arguments = vec!["sh".into(), script.into()];
                    candidates = vec!["/bin/sh".into()];
                    continue;
                }
                Reply::NoProgram { errno, .. } => match os_error(errno) {
                    cause if cause.kind() == io::ErrorKind::NotFound => {
                        SpawnError::NotFound { program }
                    }
                    cause => SpawnError::NotExecutable { program, cause },
                },
                Reply::NoFolder { errno } => SpawnError::WorkingFolder {
                    path: self.current_dir.clone(),
                    cause: os_error(errno),
                },
                Reply::Failed { errno } => os_error(errno).into(),
                _ => nonsense().into(),
            });
        }
    }

    /// An empty entry of `PATH` is skipped: it would run whatever the working folder holds.
    fn candidates(&self) -> Vec<PathBuf> {
        if self.program.is_empty() || self.program.as_bytes().contains(&b'/') {
            return vec![self.program.clone().into()];
        }
        let path = self.env.get(OsStr::new("PATH")).filter(|path| !path.is_empty());
        let folders =
            std::env::split_paths(path.map_or(DEFAULT_PATH.as_ref(), OsString::as_os_str));
        folders
            .filter(|folder| !folder.as_os_str().is_empty())
            .map(|folder| folder.join(&self.program))
            .collect()
    }

    /// Arguments can be megabytes long, so they travel in a file and not in the message.
    fn program_file(
        &self,
        first_arguments: &[OsString],
        candidates: &[PathBuf],
    ) -> Result<(File, u64), SpawnError> {
        let counts = Program {
            candidates: candidates.len() as u64,
            arguments: (first_arguments.len() + self.arguments.len()) as u64,
            variables: self.env.len() as u64,
        };
        let mut bytes = counts.encode().to_vec();
        let mut push = |parts: &[&OsStr]| {
            if parts.iter().any(|part| part.as_bytes().contains(&0)) {
                return Err(SpawnError::Invalid("an argument, variable or path holds a NUL"));
            }
            parts.iter().for_each(|part| bytes.extend_from_slice(part.as_bytes()));
            bytes.push(0);
            Ok(())
        };
        push(&[self.current_dir.as_ref()])?;
        first_arguments.iter().chain(&self.arguments).try_for_each(|argument| push(&[argument]))?;
        for (name, value) in &self.env {
            if name.is_empty() || name.as_bytes().contains(&b'=') {
                return Err(SpawnError::Invalid("a variable's name is empty or holds `=`"));
            }
            push(&[name, "=".as_ref(), value])?;
        }
        candidates.iter().try_for_each(|candidate| push(&[candidate.as_ref()]))?;
        let mut file =
            File::from(memfd_create(c"command", MemfdFlags::CLOEXEC).map_err(io::Error::from)?);
        file.write_all(&bytes)?;
        Ok((file, bytes.len() as u64))
    }
}

fn appended_reply(program: &File, at: u64) -> Option<Reply> {
    let mut message = [0; HEADER_BYTES];
    program.read_exact_at(&mut message, at).ok()?;
    Reply::decode(&message)
}
