//! The socket through which `fumehood allow` and `fumehood undo` reach a run from another terminal.
//!
//! It lies in the state directory, which only its user can enter and no sandbox can see or be granted.
//! A connection carries one request and one reply, as JSON.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fumehood::{Hood, Policy, UserDirectories};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

const VERSION: u32 = 1;
const MAX_REQUEST_BYTES: u64 = 1 << 20;
/// A grant searches the workspace again.
const PATIENCE: Duration = Duration::from_secs(60);

/// A process has one run.
static TAKES_GRANTS: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Grant {
        hosts: Vec<String>,
        read: Vec<PathBuf>,
    },
    /// Ends the run's commands.
    Stop,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Done,
    /// The run is meant to have no more than it started with.
    TakesNoGrants,
    Failed(Vec<String>),
}

/// Whether `fumehood allow` reaches a run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grants {
    Taken,
    Refused,
}

/// It listens until it is dropped.
pub(super) struct Listening {
    socket: PathBuf,
    task: JoinHandle<()>,
    stopped: Arc<Notify>,
}

/// A run with no workspace, or with no state directory that can be written, does without.
pub(super) fn listen(hood: &Hood, policy: &Policy, grants: Grants) -> Option<Listening> {
    let workspace = policy.find_workspace().ok()??;
    let (directory, prefix) = UserDirectories::current().control_sockets(&workspace);
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    // Whoever finds a socket that does not answer removes it, so it gets its name once it listens.
    let (draft, socket) = (directory.join(hood.id()), directory.join(prefix + hood.id()));
    let listener = by_short_path(&draft, UnixListener::bind).ok()?;
    fs::rename(draft, &socket).ok()?;
    TAKES_GRANTS.store(grants == Grants::Taken, Ordering::Relaxed);
    let (hood, stopped) = (hood.clone(), Arc::<Notify>::default());
    let on_stop = Arc::clone(&stopped);
    let task = tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let _ = tokio::time::timeout(PATIENCE, serve(client, &hood, grants, &on_stop)).await;
        }
    });
    Some(Listening { socket, task, stopped })
}

/// Waits until `fumehood undo` has ended the run's commands. A run that outlives its commands must then end.
pub(super) async fn stopped(listening: Option<&Listening>) {
    match listening {
        Some(listening) => listening.stopped.notified().await,
        None => std::future::pending().await,
    }
}

/// Whether `fumehood allow` reaches this process's run.
pub(super) fn takes_grants() -> bool {
    TAKES_GRANTS.load(Ordering::Relaxed)
}

/// The ids of the project's runs that have a socket.
pub(super) fn runs(workspace: &Path) -> Vec<String> {
    let (directory, prefix) = UserDirectories::current().control_sockets(workspace);
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter_map(|it| Some(it.file_name().to_str()?.strip_prefix(&prefix)?.to_owned()))
        .collect()
}

/// `None` if that run is gone.
pub(super) fn send(workspace: &Path, run: &str, request: &Request) -> Result<Option<Reply>> {
    let (directory, prefix) = UserDirectories::current().control_sockets(workspace);
    let socket = directory.join(prefix + run);
    let mut server = match by_short_path(&socket, std::os::unix::net::UnixStream::connect) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
            let _ = fs::remove_file(socket);
            return Ok(None);
        }
        server => server.with_context(|| format!("cannot reach the run {run}"))?,
    };
    server.set_read_timeout(Some(PATIENCE))?;
    server.write_all(&serde_json::to_vec(&(VERSION, request))?)?;
    server.shutdown(Shutdown::Write)?;
    match serde_json::from_reader(server) {
        Ok(reply) => Ok(Some(reply)),
        Err(error) if error.io_error_kind() == Some(io::ErrorKind::WouldBlock) => {
            bail!("the run {run} does not answer; if it is suspended, continue it")
        }
        // It ended first.
        Err(error) if error.is_eof() || error.is_io() => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read the reply of the run {run}")),
    }
}

async fn serve(
    mut client: UnixStream,
    hood: &Hood,
    grants: Grants,
    stopped: &Notify,
) -> io::Result<()> {
    if client.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    let mut request = Vec::new();
    (&mut client).take(MAX_REQUEST_BYTES).read_to_end(&mut request).await?;
    let reply = match serde_json::from_slice(&request) {
        Ok((VERSION, Request::Grant { .. })) if grants == Grants::Refused => Reply::TakesNoGrants,
        Ok((VERSION, Request::Grant { hosts, read })) => grant(hood, hosts, read).await,
        Ok((VERSION, Request::Stop)) => {
            for job in hood.jobs() {
                job.kill().await?;
            }
            stopped.notify_one();
            Reply::Done
        }
        _ => Reply::Failed(vec!["it was started by another version of fumehood".into()]),
    };
    client.write_all(&serde_json::to_vec(&reply)?).await
}

async fn grant(hood: &Hood, hosts: Vec<String>, read: Vec<PathBuf>) -> Reply {
    let mut errors = Vec::from_iter(hosts.iter().filter_map(|hosts| hood.allow(hosts).err()));
    for path in read {
        errors.extend(hood.allow_read(path).await.err());
    }
    let describe = |error| match error {
        fumehood::Error::ExpectsNoGrants(why) => format!("{why}; start it again with --allow"),
        error => crate::advice::describe(&error.into()),
    };
    if errors.is_empty() {
        Reply::Done
    } else {
        Reply::Failed(errors.into_iter().map(describe).collect())
    }
}

/// A socket's path holds only 107 bytes.
fn by_short_path<T>(socket: &Path, call: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (directory, name) =
        socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::NotFound)?;
    let directory = File::open(directory)?;
    call(Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name))
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
        let _ = fs::remove_file(&self.socket);
    }
}
