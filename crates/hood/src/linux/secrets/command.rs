//! Running a secret command. It runs on the host, outside the sandbox and when the sandbox provokes
//! it, so nothing that the sandbox can write may decide what it does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use fumehood_redact::Redactor;
use rustix::fs::{Access, MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::SecretString;

use super::writable::Writable;

pub(super) struct SecretCommand {
    program: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(OsString, OsString)>,
    /// Where its empty working directory is made. Tools search above theirs for settings and modules.
    temporary_root: PathBuf,
    timeout: Duration,
}

const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
const MAX_MESSAGE_CHARS: usize = 400;
/// The kernel reads no more of a `#!` line.
const MAX_SHEBANG_BYTES: u64 = 256;

impl SecretCommand {
    /// Splits `line` into words as a shell does, but expands only the home directory.
    pub fn new(line: &str, writable: &Writable) -> Result<Self, String> {
        let words = shlex::split(line).ok_or("it has an unclosed quote")?;
        let expand = |word: String| {
            if word.starts_with("~/") { writable.with_home_expanded(&word) } else { word }
        };
        let mut words = words.into_iter().map(expand);
        let name = words.next().ok_or("it is empty")?;
        let arguments: Vec<_> = words.collect();
        let variables = writable.safe_variables();
        let program = find_program(&name, &variables)?;

        const FIX: &str =
            "which the sandbox can write; keep it outside the workspace and every write grant";
        if writable.is_on_the_way_to(&program) {
            return Err(format!("its program is {program:?}, {FIX}"));
        }
        if shebang(&program).is_some_and(|line| writable.is_named_in(&line)) {
            return Err(format!("{program:?} is run by an interpreter {FIX}"));
        }
        // By number, since an argument may be a password.
        if let Some(index) = arguments.iter().position(|text| writable.is_named_in(text)) {
            return Err(format!("its argument {} names a path {FIX}", index + 1));
        }
        let temporary_root = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()]
            .into_iter()
            .find(|root| root.is_absolute() && root.is_dir() && !writable.is_on_the_way_to(root))
            .ok_or("the sandbox can write every temporary directory; set TMPDIR to another")?;
        Ok(Self { program, arguments, variables, temporary_root, timeout: TIMEOUT })
    }

    /// Returns its standard output. An error quotes its standard error, redacted.
    pub fn run(&self, redactor: &Redactor) -> Result<SecretString, String> {
        let Self { program, .. } = self;
        let (status, [stdout, stderr]) =
            self.output().map_err(|cause| format!("{program:?} failed: {cause}"))?;
        if !status.success() {
            let said = String::from_utf8_lossy(&stderr);
            let said = fumehood_sanitize::terminal(&said).into_string();
            let said = redactor.with_token_kinds().redact(&said).replace('\n', " ");
            let said: String = said.trim().chars().take(MAX_MESSAGE_CHARS).collect();
            return Err(format!("{program:?} failed ({status}): {said}"));
        }
        let text = String::from_utf8(stdout).map_err(|_| "its output is not UTF-8")?;
        Ok(text.trim_start_matches('\u{feff}').trim().into())
    }

    fn output(&self) -> io::Result<(ExitStatus, [Vec<u8>; 2])> {
        let directory = tempfile::tempdir_in(&self.temporary_root)?;
        // Not pipes: a helper that it leaves running, such as gpg-agent, would keep those open.
        let capture = || memfd_create("secret-command", MemfdFlags::CLOEXEC).map(File::from);
        let files = [capture()?, capture()?];
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .env_clear()
            .envs(self.variables.iter().cloned())
            .env("PWD", directory.path())
            .current_dir(&directory)
            .stdin(Stdio::null())
            .stdout(files[0].try_clone()?)
            .stderr(files[1].try_clone()?)
            .process_group(0)
            .spawn()?;
        let status = self.wait(&mut child, &files);
        if status.is_err() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.kill();
            let _ = child.wait();
        }
        Ok((status?, [contents(&files[0])?, contents(&files[1])?]))
    }

    fn wait(&self, child: &mut Child, outputs: &[File; 2]) -> io::Result<ExitStatus> {
        let start = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for file in outputs {
                checked_size(file)?;
            }
            if start.elapsed() >= self.timeout {
                return Err(io::Error::other(format!("it did not end within {:?}", self.timeout)));
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

fn find_program(name: &str, variables: &[(OsString, OsString)]) -> Result<PathBuf, String> {
    if name.starts_with('/') {
        return Ok(name.into());
    }
    if name.contains('/') {
        return Err(format!("{name:?} is a relative path, and it runs in an empty directory"));
    }
    let path = variables.iter().find(|(variable, _)| variable == "PATH");
    let directories = path.into_iter().flat_map(|(_, value)| env::split_paths(value));
    directories
        .map(|directory| directory.join(name))
        .find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok())
        .ok_or_else(|| format!("{name:?} is not on PATH, outside what the sandbox can write"))
}

fn shebang(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned())
}

fn checked_size(file: &File) -> io::Result<usize> {
    match file.metadata()?.len() {
        size @ ..=MAX_OUTPUT_BYTES => Ok(size as usize),
        _ => Err(io::Error::other("it printed more than 64 KiB")),
    }
}

fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; checked_size(file)?];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

#[cfg(test)]
#[test]
fn a_secret_command_that_hangs_or_floods_is_stopped() {
    let writable = Writable::new(Vec::new(), Path::new("/nonexistent"));
    for (line, timeout, cause) in [
        ("sh -c 'sleep 600; :'", Duration::from_millis(50), "did not end within"),
        ("yes", Duration::MAX, "more than 64 KiB"),
    ] {
        let command = SecretCommand { timeout, ..SecretCommand::new(line, &writable).unwrap() };
        let error = command.run(&Redactor::empty()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
