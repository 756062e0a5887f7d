//! A running sandbox.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rustix::net;

use crate::backend::{FIRST_FILES, Started, Supervisor};
use crate::control::Channel;
use crate::keeper::Keeper;
use crate::worker::Worker;
use crate::{Backend, Command, Enforcement, Event, Limits, Plan, Spec, StartError, Terminal, View};
use crate::{landlock_only, native};

const LISTEN_BACKLOG: i32 = 4096;

/// A confined place in which any number of commands run, sharing its files and its loopback.
///
/// Dropping it ends every process in it, and so does the death of the caller.
pub struct Sandbox {
    shared: Arc<Shared>,
    enforcement: Enforcement,
    _keeper_thread: Option<Worker>,
}

/// What commands and views hold on to. It does not keep the sandbox alive.
pub(crate) struct Shared {
    pub supervisor: Box<dyn Supervisor>,
    pub env: BTreeMap<OsString, OsString>,
    pub current_dir: PathBuf,
    pub limits: Limits,
    pub keeper: Option<Keeper>,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
    /// The sandbox's own `/dev/null`, which unlike the host's cannot be chmodded.
    pub null: OwnedFd,
}

/// A sandbox whose start has begun. Nothing can run in it until it has a plan.
#[derive(Debug)]
pub struct Prepared(Option<native::Launch>);

impl Prepared {
    /// Starts the sandbox. `report` is called, on any thread, with each [`Event`].
    pub fn start(
        self,
        plan: &Plan,
        report: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Sandbox, StartError> {
        Sandbox::finish(self, plan, Box::new(report))
    }
}

impl Sandbox {
    /// Starts a sandbox. It can be called from any thread of a process of any size.
    pub fn start(spec: Spec) -> Result<Self, StartError> {
        Self::prepare(spec.backend)?.start(&Plan::new(spec)?, drop)
    }

    /// Begins on another thread what `backend` can do with no plan, so that the caller can make one
    /// meanwhile. The plan says which backend is used.
    ///
    /// The sandbox gets the user, cgroup, limits, mounts and standard streams that this process has
    /// now, so change those first. `setuid` and `setgid` block until it has started or is dropped.
    pub fn prepare(backend: Backend) -> Result<Prepared, StartError> {
        Ok(Prepared((backend.resolve() == Backend::Native).then(launch).transpose()?))
    }

    fn finish(
        Prepared(launched): Prepared,
        plan: &Plan,
        report: Box<dyn Fn(Event) + Send + Sync>,
    ) -> Result<Self, StartError> {
        let launched = launched.filter(|_| matches!(plan.backend, Backend::Native | Backend::Auto));
        let Started { supervisor, enforcement, watch, opening, worker, env, current_dir } =
            match plan.backend {
                Backend::Landlock => landlock_only::start(plan)?,
                #[cfg(feature = "docker")]
                Backend::Docker => crate::docker::start(plan)?,
                #[cfg(not(feature = "docker"))]
                Backend::Docker => {
                    let (cause, fix) =
                        ("it is not built in".into(), "Enable the Cargo feature `docker`.".into());
                    return Err(StartError::Docker { cause, fix });
                }
                Backend::Native | Backend::Auto => {
                    native::start(launched.map_or_else(launch, Ok)?, plan)?
                }
            };
        let ask = |control: &Channel| opening.unwrap_or_else(|| control.begin_opening(FIRST_FILES));
        let opened = match supervisor.control().map(ask) {
            // The answers also prove that the init is running.
            Ok(opening) => opening.wait().map(|[root, mount_table, null]| {
                ((watch.len() > 0).then(|| Keeper::new(watch, root, mount_table)), null)
            }),
            Err(_) => File::options()
                .read(true)
                .write(true)
                .open("/dev/null")
                .map(|null| (None, null.into())),
        };
        let (keeper, null) = opened.map_err(StartError::during("reach its init"))?;
        let limits = plan.limits.clone();
        let shared =
            Arc::new(Shared { supervisor, env, current_dir, limits, keeper, report, null });
        let keeper_thread =
            Keeper::start(&shared, worker).map_err(StartError::during("watch its mounts"))?;
        Ok(Self { shared, enforcement, _keeper_thread: keeper_thread })
    }

    /// Prepares a command. A `program` with no `/` is looked for on the command's own `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(Arc::clone(&self.shared), program.as_ref())
    }

    /// What is in force, and every gap.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// A variable as commands get it. It differs from the plan's where an image sets it, and where
    /// the Landlock backend points it at a private folder.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.shared.env.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// Where commands start.
    pub fn current_dir(&self) -> &Path {
        &self.shared.current_dir
    }

    /// The files, as a command sees them.
    pub fn view(&self) -> View {
        View::new(Arc::clone(&self.shared))
    }

    /// A new terminal of the sandbox's own, for [`Command::terminal`].
    pub fn terminal(&self) -> io::Result<Terminal> {
        Terminal::new(self.shared.supervisor.open_terminal()?)
    }

    /// Listens on the sandbox's own loopback. Commands connect to the caller there with no relay,
    /// because a socket belongs to the namespace that made it.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        net::sockopt::set_socket_reuseaddr(&socket, true)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, LISTEN_BACKLOG)?;
        Ok(socket.into())
    }

    /// Connects to a server on the sandbox's own loopback.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(address)?;
        // A server whose backlog is full would otherwise hold the caller for minutes.
        let set_timeout =
            |time| net::sockopt::set_socket_timeout(&socket, net::sockopt::Timeout::Send, time);
        set_timeout(Some(Duration::from_secs(10)))?;
        net::connect(&socket, &address)?;
        set_timeout(None)?;
        Ok(socket.into())
    }

    /// Ends every process in the sandbox, and returns once none of them can act any more. Dropping
    /// the sandbox does this too, and then waits for the kernel to take the namespaces apart.
    pub fn end(&self) {
        self.shared.supervisor.end();
    }

    fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        let family =
            if address.is_ipv4() { net::AddressFamily::INET } else { net::AddressFamily::INET6 };
        self.shared.supervisor.socket(family)
    }
}

fn launch() -> Result<native::Launch, StartError> {
    native::Launch::begin().map_err(StartError::during("create its first process"))
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shared.supervisor.destroy();
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Sandbox")
            .field("enforcement", &self.enforcement)
            .finish_non_exhaustive()
    }
}
