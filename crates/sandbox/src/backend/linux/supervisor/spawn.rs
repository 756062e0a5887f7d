//! Asks the init to start a command.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use super::channel::{Channel, nonsense, os_error};
use super::init::{Init, memory_file};
use super::process::RunningCommand;
use crate::backend::job::Job;
use crate::backend::linux::broker::Broker;
use crate::backend::linux::wire::{Program, Reply, Request, Spawn};
use crate::error::SpawnError;

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What to pass to `execve`.
struct Invocation {
    /// The paths to try in turn.
    candidates: Vec<PathBuf>,
    /// The arguments before the job's own.
    first_arguments: Vec<OsString>,
}

/// `descriptors` are the command's, with their numbers. `follow` takes the subreaper's socket.
pub(super) fn spawn(
    init: &Arc<Init>,
    broker: Option<&Arc<Broker>>,
    job: &Job,
    descriptors: &[(u8, OwnedFd)],
    follow: impl Fn(Channel) -> RunningCommand,
) -> Result<RunningCommand, SpawnError> {
    let attempt = |invocation: &Invocation| -> Result<_, SpawnError> {
        let mut command = follow(request(init, job, invocation, descriptors)?);
        command.watch(init, job.timeout)?;
        Ok(wait_for_exec(&mut command, broker)?.map(|()| command))
    };
    let invocation = Invocation::of(job);
    let started = match attempt(&invocation)? {
        // As in a shell, a file with no `#!` line is a script for `sh`.
        Err(Reply::NoProgram { errno, candidate }) if errno == libc::ENOEXEC as u64 => {
            let script = invocation.candidates.get(candidate as usize).ok_or_else(nonsense)?;
            attempt(&Invocation {
                candidates: vec!["/bin/sh".into()],
                first_arguments: vec!["sh".into(), script.into()],
            })?
        }
        started => started,
    };
    started.map_err(|failure| explain(job, failure))
}

fn request(
    init: &Init,
    job: &Job,
    invocation: &Invocation,
    descriptors: &[(u8, OwnedFd)],
) -> Result<Channel, SpawnError> {
    let milliseconds = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
    let targets: Vec<_> = descriptors.iter().map(|(number, _)| *number).collect();
    let spawn = Spawn {
        timeout_ms: job.timeout.map_or(u64::MAX, milliseconds),
        grace_ms: milliseconds(job.grace),
        kill_on_close: job.kill_on_drop,
        targets: &targets,
    };
    // Arguments can be megabytes long, so they travel in a file and not in the message.
    let program = memory_file(&invocation.encode(job)?)?;
    let mut attached = vec![program.as_fd()];
    attached.extend(descriptors.iter().map(|(_, fd)| fd.as_fd()));
    Ok(init.control.request(Request::Spawn(spawn), &attached)?)
}

/// The inner error is the reply that says why the command did not start.
fn wait_for_exec(
    command: &mut RunningCommand,
    broker: Option<&Arc<Broker>>,
) -> Result<Result<(), Reply>, SpawnError> {
    match command.channel.next_reply()?.ok_or(SpawnError::Ended)? {
        (Reply::Forked { pid }, listener) => {
            command.id = pid as u32;
            if let Some(broker) = broker {
                // The kernel drops a descriptor that the caller has no room for.
                command.brokered =
                    Some(broker.adopt(listener.ok_or(io::Error::from(Errno::MFILE))?));
            }
        }
        (failure, _) => return Ok(Err(failure)),
    }
    Ok(match command.channel.next_reply()? {
        // With no reply, the subreaper was killed. The command may have run, so it gets an outcome.
        Some((Reply::Done, _)) | None => Ok(()),
        Some((failure, _)) => Err(failure),
    })
}

fn explain(job: &Job, failure: Reply) -> SpawnError {
    let program = job.program.clone();
    match failure {
        Reply::NoProgram { errno, .. } => match os_error(errno) {
            cause if cause.kind() == io::ErrorKind::NotFound => SpawnError::NotFound { program },
            cause => SpawnError::NotExecutable { program, cause },
        },
        Reply::NoDirectory { errno } => {
            SpawnError::WorkingDirectory { path: job.current_dir.clone(), cause: os_error(errno) }
        }
        Reply::Failed { errno } => os_error(errno).into(),
        _ => nonsense().into(),
    }
}

impl Invocation {
    /// An empty entry of `PATH` is skipped: it would run whatever the working directory holds.
    fn of(Job { program, env, .. }: &Job) -> Self {
        let first_arguments = vec![program.clone()];
        if program.is_empty() || program.as_bytes().contains(&b'/') {
            return Self { candidates: vec![program.into()], first_arguments };
        }
        let path = env.get(OsStr::new("PATH")).filter(|path| !path.is_empty());
        let candidates =
            std::env::split_paths(path.map_or(DEFAULT_PATH.as_ref(), OsString::as_os_str))
                .filter(|directory| !directory.as_os_str().is_empty())
                .map(|directory| directory.join(program));
        Self { candidates: candidates.collect(), first_arguments }
    }

    /// The file that [`Program`] describes.
    fn encode(&self, job: &Job) -> Result<Vec<u8>, SpawnError> {
        let counts = Program {
            candidates: self.candidates.len() as u64,
            arguments: (self.first_arguments.len() + job.arguments.len()) as u64,
            variables: job.env.len() as u64,
        };
        let mut bytes = counts.encode().to_vec();
        let mut push = |parts: &[&OsStr]| {
            for part in parts {
                if part.as_bytes().contains(&0) {
                    return Err(SpawnError::Invalid("an argument, variable or path holds a NUL"));
                }
                bytes.extend_from_slice(part.as_bytes());
            }
            bytes.push(0);
            Ok(())
        };
        push(&[job.current_dir.as_ref()])?;
        for argument in self.first_arguments.iter().chain(&job.arguments) {
            push(&[argument])?;
        }
        for (name, value) in &job.env {
            if name.is_empty() || name.as_bytes().contains(&b'=') {
                return Err(SpawnError::Invalid("a variable's name is empty or holds `=`"));
            }
            push(&[name, "=".as_ref(), value])?;
        }
        for candidate in &self.candidates {
            push(&[candidate.as_ref()])?;
        }
        Ok(bytes)
    }
}
