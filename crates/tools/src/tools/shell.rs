//! `shell`. Each call is a new process, so a timeout, an `exit` or a stray `read` cannot wedge the
//! next. As it exits, it writes down its directory and variables for the next to start from.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::time::Duration;

use fumehood_hood::{Child, Hood, Outcome, SpawnError, Stdio};
use fumehood_sandbox::Captured;
use rustix::fs::{MemfdFlags, memfd_create};
use schemars::JsonSchema;
use serde::Deserialize;

use super::text::{Decoder, shown, with_note};
use super::{PAGE_BYTES, Result};
use crate::lock;

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
/// Linux takes 128 KiB in one argument or variable.
const MAX_STRING_BYTES: usize = 127 << 10;
/// Far from the descriptors that scripts open themselves.
const STATE_DESCRIPTOR: u8 = 253;
/// Each shell, and how it names that descriptor. POSIX promises only one digit.
const SHELLS: [(&str, &str); 2] = [("/bin/bash", "&253"), ("/bin/sh", "/dev/fd/253")];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Run {
    /// The command line or script.
    command: String,
    /// When to end it and all that it started. The default is 120, and the most is 3600.
    timeout_seconds: Option<u64>,
}

pub(super) struct Shell {
    /// Absent until a command has ended.
    state: Mutex<Option<State>>,
    /// The policy's own limit, which a model must not be able to raise.
    max_time: Duration,
}

#[derive(Clone, PartialEq)]
struct State {
    directory: OsString,
    /// What `export -p` printed. Only a shell in the sandbox ever reads it.
    exports: OsString,
}

impl Shell {
    pub fn new(hood: &Hood) -> Self {
        Self { state: Mutex::default(), max_time: hood.timeout().unwrap_or(Duration::MAX) }
    }

    pub async fn run(
        &self,
        hood: &Hood,
        asked: Run,
        mut on_output: impl FnMut(&str) + Send,
    ) -> Result<String> {
        let seconds = asked.timeout_seconds.unwrap_or(DEFAULT_SECONDS);
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(format!("timeout_seconds is 1 to {MAX_SECONDS}; or use start_job").into());
        }
        let time = Duration::from_secs(seconds).min(self.max_time);
        let before = lock(&self.state).clone();
        let (mut child, written) = self.spawn(hood, &asked.command, Some(time))?;
        let (mut output, mut decoder) = (Captured::with_cap(PAGE_BYTES), Decoder::default());
        let sink = |_, bytes: &[u8]| {
            output.push(bytes);
            on_output(&decoder.push(bytes));
        };
        let outcome = child.wait_with(sink).await?;
        on_output(&decoder.finish());

        let mut text = shown(&output);
        match State::read(&written) {
            // A call that changed nothing must not undo what a parallel one did.
            Some(after) if before.as_ref() == Some(&after) => {}
            Some(after) => *lock(&self.state) = Some(after),
            None if outcome == Outcome::TimedOut => {}
            None => text = with_note(text, "changes to the directory and variables were not kept"),
        }
        Ok(match outcome {
            Outcome::TimedOut => with_note(text, format_args!("timed out after {time:?}")),
            outcome => with_note(text, outcome),
        })
    }

    /// Starts a command with its output merged and piped. It writes its last state to the file.
    pub fn spawn(&self, hood: &Hood, line: &str, time: Option<Duration>) -> Result<(Child, File)> {
        if line.len() > MAX_STRING_BYTES {
            return Err("the command is over 127 KiB; save it with write_file, and run that".into());
        }
        let state = lock(&self.state).clone();
        let written = File::from(memfd_create("shell-state", MemfdFlags::CLOEXEC)?);
        for (program, target) in SHELLS {
            let mut command = hood.command(program);
            command.args(["-c", &script(target), &program["/bin/".len()..], line]);
            command.stdout(Stdio::Piped).merge_output().kill_on_drop(true);
            command.descriptor(STATE_DESCRIPTOR, written.try_clone()?);
            if let Some(time) = time {
                command.timeout(time);
            }
            if let Some(State { directory, exports }) = &state {
                // Clearing keeps `unset`, and still gives the placeholder of a key added since.
                command.env_clear().env("FUMEHOOD_EXPORTS", exports).current_dir(directory);
            }
            match command.spawn() {
                Ok(child) => return Ok((child, written)),
                Err(SpawnError::NotFound { .. }) => {}
                Err(error @ SpawnError::WorkingDirectory { .. }) => {
                    let start = hood.current_dir();
                    if let Some(state) = &mut *lock(&self.state) {
                        state.directory = start.into();
                    }
                    return Err(
                        format!("{error}. Nothing ran; the shell is now in {start:?}").into()
                    );
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err("the sandbox has neither /bin/bash nor /bin/sh".into())
    }
}

impl State {
    /// `None` if the shell was killed or replaced, lost its trap, or has too much to pass on.
    fn read(file: &File) -> Option<Self> {
        let length = usize::try_from(file.metadata().ok()?.len()).ok()?;
        let mut bytes = vec![0; length.min(MAX_STRING_BYTES)];
        file.read_exact_at(&mut bytes, 0).ok()?;
        let parts: Vec<_> = bytes.splitn(3, |byte| *byte == 0).map(OsStr::from_bytes).collect();
        let [directory, exports, _] = parts[..] else { return None };
        Some(Self { directory: directory.into(), exports: exports.into() })
    }
}

/// One line, so that the shell's messages give the command's own line numbers.
fn script(target: &str) -> String {
    let save = format!(r#"{{ printf "%s\0" "$PWD"; export -p; printf "\0"; }} 2>&- >{target}"#);
    format!(
        r#"eval "unset FUMEHOOD_EXPORTS; $FUMEHOOD_EXPORTS" 2>&-; trap '{save}' EXIT; eval "shift; $1""#
    )
}
