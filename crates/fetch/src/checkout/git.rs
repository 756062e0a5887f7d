//! One git command, with none of the user's settings, and caps on its time and output.

use std::env;
use std::ffi::OsStr;
use std::process::Stdio;

use fumehood_redact::{Redactor, Secret};
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::source::Protocol;
use super::{CheckoutError, Limits, Source};

const MAX_STDERR_BYTES: u64 = 64 << 10;
const MAX_ERROR_CHARS: usize = 500;
/// Git's own tables need this much, however small the repository.
const MIN_ALLOCATION_CAP: u64 = 64 << 20;

const VARIABLES: &[(&str, &str)] = &[
    ("GIT_ATTR_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // A partial clone would fetch what it lacks, with the commands that its configuration names.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    // Without a home, curl would look the user's up, and read `.netrc` there.
    ("HOME", "/dev/null"),
    ("LC_ALL", "C"),
];

const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.symlinks=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.version=2",
    "http.followRedirects=false",
    // These end a git whose caller was killed.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
    // One pack is quick to measure while it grows.
    "fetch.unpackLimit=1",
    // A tree with one name twice could show a reviewer one file and deliver another.
    "fetch.fsckObjects=true",
    "fetch.fsck.badTimezone=ignore",
    "fetch.fsck.missingSpaceBeforeDate=ignore",
    "fetch.fsck.zeroPaddedFilemode=ignore",
];

const HTTPS_VARIABLES: &[&str] = &[
    "ALL_PROXY",
    "GIT_SSL_CAINFO",
    "HTTPS_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "no_proxy",
];
const SSH: &str = "ssh -o BatchMode=yes -o ForwardAgent=no -o ClearAllForwardings=yes";

pub(super) struct Git {
    pub command: Command,
    limits: Limits,
    redactor: Redactor,
}

/// Git's helpers, such as `git-remote-https`, are in its process group and end with it.
struct Running(Child);

impl Git {
    /// A git that can reach no other repository.
    pub fn new(limits: Limits) -> Self {
        let mut command = Command::new("git");
        // A relative directory on `PATH` could lead into the checkout.
        let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path =
            env::join_paths(env::split_paths(&path).filter(|directory| directory.is_absolute()));
        command.env_clear().env("PATH", path.unwrap_or_default()).envs(VARIABLES.iter().copied());
        // A small pack can describe an enormous object.
        command.env("GIT_ALLOC_LIMIT", limits.bytes.max(MIN_ALLOCATION_CAP).to_string());
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.current_dir("/").process_group(0).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, limits, redactor: Redactor::new() }
    }

    /// Lets it use `source`'s protocol and token.
    pub fn reaching(mut self, source: &Source) -> Self {
        let (protocol, passed) = match source.protocol {
            Protocol::Https => ("https", HTTPS_VARIABLES),
            Protocol::LoopbackHttp => ("http", &[][..]),
            Protocol::Ssh => ("ssh", &["SSH_AUTH_SOCK"][..]),
            Protocol::File => ("file", &[][..]),
        };
        self.command.env("GIT_ALLOW_PROTOCOL", protocol).env("GIT_SSH_COMMAND", SSH);
        self.command.envs(passed.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        let credentials = source.credentials().filter(|_| protocol.starts_with("http"));
        if let Some(credentials) = credentials {
            let header = format!("Authorization: Basic {}", credentials.expose_secret());
            self.command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "http.extraHeader");
            self.command.env("GIT_CONFIG_VALUE_0", header);
            let secrets = source.token.clone().into_iter().chain([credentials]);
            let secrets = secrets.filter_map(|value| Secret::new("TOKEN", value).ok());
            self.redactor = self.redactor.with_secrets(secrets);
        }
        self
    }

    /// What a command that prints little printed, less the line's end.
    pub async fn line(self, arguments: &[impl AsRef<OsStr>]) -> Result<String, CheckoutError> {
        let printed = self.output(arguments, "git's output", 64 << 10).await?;
        Ok(String::from_utf8_lossy(&printed).trim_end().to_owned())
    }

    /// What it printed. Dropping the future kills it.
    pub async fn output(
        mut self,
        arguments: &[impl AsRef<OsStr>],
        what: &'static str,
        limit: u64,
    ) -> Result<Vec<u8>, CheckoutError> {
        let mut git = Running(self.command.args(arguments).spawn().map_err(CheckoutError::NoGit)?);
        let (stdout, stderr) = (git.0.stdout.take(), git.0.stderr.take());
        let finished = async {
            let (printed, complaint) = tokio::try_join!(
                read_capped(stdout, what, limit),
                read_capped(stderr, "git's error output", MAX_STDERR_BYTES)
            )?;
            if git.0.wait().await?.success() {
                return Ok(printed);
            }
            let complaint = String::from_utf8_lossy(&complaint);
            let complaint = self.redactor.redact(complaint.trim());
            Err(CheckoutError::Git(complaint.chars().take(MAX_ERROR_CHARS).collect()))
        };
        let time = self.limits.time;
        tokio::time::timeout(time, finished).await.map_err(|_| CheckoutError::TimedOut(time))?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The id is gone once git has been waited for, so it cannot be another's by now.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn read_capped(
    pipe: Option<impl AsyncRead + Unpin>,
    what: &'static str,
    limit: u64,
) -> Result<Vec<u8>, CheckoutError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit.saturating_add(1)).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > limit {
        Err(CheckoutError::TooLarge { what, limit })
    } else {
        Ok(bytes)
    }
}
