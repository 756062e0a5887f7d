//! A running sandbox.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fmt, io};

use rustix::fs::OFlags;
use rustix::net;

use crate::cgroup::Cgroup;
use crate::control::Channel;
use crate::keeper::Keeper;
use crate::sys::Process;
use crate::wire::Request;
use crate::{Command, Enforcement, Event, Limits, Plan, Spec, StartError, Terminal, View, native};

/// How long the init gets to end every process by itself, before it is killed with them.
const ENDING_PATIENCE: Duration = Duration::from_secs(2);
const LISTEN_BACKLOG: i32 = 4096;

/// A confined place in which any number of commands run, sharing its files and its loopback.
///
/// Dropping it ends every process in it, and so does the death of the caller.
pub struct Sandbox {
    shared: Arc<Shared>,
    enforcement: Enforcement,
    keeper_thread: Option<JoinHandle<()>>,
    _locks: Vec<File>,
}

/// What commands and views hold on to. It does not keep the sandbox alive.
pub(crate) struct Shared {
    pub control: Channel,
    pub env: BTreeMap<OsString, OsString>,
    pub current_dir: PathBuf,
    pub limits: Limits,
    pub init: Process,
    pub cgroup: Cgroup,
    pub keeper: Keeper,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
    /// The sandbox's own `/dev/null`, which unlike the host's cannot be chmodded.
    pub null: OwnedFd,
}

/// A sandbox whose namespaces are being made. Nothing can run in it until it has a plan.
#[derive(Debug)]
pub struct Prepared {
    control: Channel,
    launch: native::Launch,
}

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
        Self::prepare()?.start(&Plan::new(spec)?, drop)
    }

    /// Begins to start a sandbox on another thread, so that the caller can make its plan meanwhile.
    pub fn prepare() -> Result<Prepared, StartError> {
        let (control, theirs) =
            Channel::pair().map_err(StartError::during("make its control socket"))?;
        let launch = native::Launch::begin(theirs)
            .map_err(StartError::during("create its first process"))?;
        Ok(Prepared { control, launch })
    }

    fn finish(
        Prepared { control, launch }: Prepared,
        plan: &Plan,
        report: Box<dyn Fn(Event) + Send + Sync>,
    ) -> Result<Self, StartError> {
        let cgroup = Cgroup::create(&plan.limits)?;
        let native::Started { init, mut enforcement, locks } = native::start(launch, plan)?;
        cgroup.admit(init.id)?;
        enforcement.mechanisms.extend(cgroup.mechanisms.iter().cloned());
        let files = [
            (c"/", OFlags::PATH),
            (c"/proc/self/mountinfo", OFlags::RDONLY),
            (c"/dev/null", OFlags::RDWR),
        ];
        // The answers also prove that the init is running.
        let [root, mount_table, null] =
            control.open_all(files).map_err(StartError::during("reach its init"))?;
        let keeper = Keeper::new(plan, root, mount_table);
        let shared = Arc::new(Shared {
            control,
            env: plan.env.clone(),
            current_dir: plan.current_dir.clone(),
            limits: plan.limits.clone(),
            init,
            cgroup,
            keeper,
            report,
            null,
        });
        let keeper_thread =
            Keeper::start(&shared).map_err(StartError::during("watch its mounts"))?;
        Ok(Self { shared, enforcement, keeper_thread, _locks: locks })
    }

    /// Prepares a command. A `program` with no `/` is looked for on the command's own `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(Arc::clone(&self.shared), program.as_ref())
    }

    /// What is in force, and every gap.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// The files, as a command sees them.
    pub fn view(&self) -> View {
        View::new(Arc::clone(&self.shared))
    }

    /// A new terminal of the sandbox's own, for [`Command::terminal`].
    pub fn terminal(&self) -> io::Result<Terminal> {
        Terminal::open(&self.shared.control)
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
        self.shared.end();
    }

    fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        let family =
            if address.is_ipv4() { net::AddressFamily::INET } else { net::AddressFamily::INET6 };
        self.shared.control.borrow(Request::TcpSocket { family: family.as_raw().into() })
    }
}

impl Shared {
    pub fn end(&self) {
        let confirmed = self.control.request(Request::EndEverything, &[]).and_then(|replies| {
            Ok(replies.wait(Some(ENDING_PATIENCE))? && replies.receive()?.is_some())
        });
        if !confirmed.unwrap_or(false) || self.cgroup.is_used() {
            self.init.kill();
            self.init.wait();
            self.cgroup.remove();
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shared.init.kill();
        self.shared.init.wait();
        if let Some(thread) = self.keeper_thread.take() {
            let _ = thread.join();
        }
        self.shared.cgroup.remove();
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
