//! [`Confinement`] for every backend that runs the init.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use rustix::fs::{AtFlags, Dir, FileType, FsWord, Mode, OFlags, PROC_SUPER_MAGIC, fchmod, fstatfs};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily};
use rustix::pty::{OpenptFlags, openpt};

use super::channel::ended;
use super::init::Init;
use super::monitor::Monitor;
use super::process::RunningCommand;
use super::streams::Streams;
use super::watched::{Namespaces, Watched};
use super::{spawn, suspend};
use crate::backend::confinement::{Confinement, Edit, Names, OpenFor, StrandedPaths};
use crate::backend::job::{Job, Spawned};
use crate::backend::linux::broker::{self, Broker, Network, Surroundings};
use crate::backend::linux::kernel::cgroup::LimitEvents;
use crate::backend::linux::kernel::seccomp;
use crate::backend::linux::wire::Request;
use crate::error::{SpawnError, StartError};
use crate::event::Event;
use crate::guard::Brokering;
use crate::plan::{LateGrant, Plan};

const LISTEN_BACKLOG: i32 = 4096;
/// A server whose backlog is full would otherwise hold the caller for minutes.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// How long the init gets to end the other processes, before the backend takes the sandbox apart.
const ENDING_PATIENCE: Duration = Duration::from_secs(10);
const PIPEFS_MAGIC: FsWord = 0x5049_5045;

/// What a backend has once its init is running.
pub(crate) struct Parts {
    pub init: Init,
    pub namespaces: Option<Namespaces>,
    pub limits: LimitEvents,
    pub terminals: Terminals,
    pub surroundings: Surroundings,
    /// Without it, a late grant is left to the broker.
    pub mount_later: Option<MountLater>,
    /// Whether the backend's own filters look at the flags of an `open`.
    pub inspects_opens: bool,
    /// The init's process, cgroups, locks and the like. Dropping them removes them.
    pub resources: Box<dyn Send>,
}

/// Mounts a late grant in the namespaces of the process with this pidfd.
pub(crate) type MountLater = fn(BorrowedFd<'_>, &LateGrant) -> io::Result<()>;

/// Where a new pseudo-terminal comes from.
pub(crate) enum Terminals {
    /// The sandbox's own `/dev/pts`.
    Own,
    /// The host's. Commands can open only the first again by name, as `/dev/stdout` does, since a grant
    /// of all of `/dev/pts` would include the user's own.
    Hosts { granted: Mutex<Option<OwnedFd>> },
}

pub(crate) struct Supervised {
    init: Arc<Init>,
    monitor: Option<Arc<Monitor>>,
    broker: Option<Arc<Broker>>,
    limits: Arc<LimitEvents>,
    terminals: Terminals,
    mount_later: Option<MountLater>,
    has_loopback: bool,
    is_other_user: bool,
    /// The sandbox's own `/dev/null`.
    null: OwnedFd,
    /// Taken when the sandbox ends.
    running: Mutex<Option<Running>>,
}

struct Running {
    /// The monitor's and the broker's.
    threads: Vec<thread::JoinHandle<()>>,
    resources: Box<dyn Send>,
}

impl Supervised {
    pub fn new(plan: &Plan, parts: Parts) -> Result<Self, StartError> {
        let Parts {
            init,
            namespaces,
            limits,
            terminals,
            surroundings,
            mount_later,
            inspects_opens,
            resources,
        } = parts;
        let null = open_null(&init)?;
        let mut this = Self {
            init: Arc::new(init),
            monitor: None,
            broker: None,
            limits: Arc::new(limits),
            terminals,
            mount_later,
            has_loopback: plan.capabilities.loopback,
            is_other_user: surroundings.stand_in.is_some(),
            null,
            running: Mutex::new(Some(Running { threads: Vec::new(), resources })),
        };
        if plan.is_brokered() {
            this.start_broker(plan, surroundings)
                .map_err(StartError::during("start its broker"))?;
        } else if inspects_opens || seccomp::refuses_set_id_bits() {
            this.init
                .set_command_filter(&seccomp::without_openat2(), false)
                .map_err(StartError::during("reach its init"))?;
        }
        let watched = Watched::all_of(plan);
        let may_hide_later = namespaces.is_some() && plan.brokering != Brokering::ChangesAndReads;
        if !watched.is_empty() || may_hide_later {
            this.start_monitor(plan, watched, namespaces)
                .map_err(StartError::during("watch its mounts"))?;
        }
        Ok(this)
    }

    fn start_broker(&mut self, plan: &Plan, surroundings: Surroundings) -> io::Result<()> {
        self.init.set_command_filter(&broker::filter(plan), true)?;
        let (root, report) =
            (self.init.open(c"/", OFlags::PATH, 0)?, Arc::clone(&self.init.reporter));
        let (broker, thread) = Broker::start(plan, surroundings, root, self.init.id, report)?;
        self.broker = Some(broker);
        self.join_at_the_end(thread);
        Ok(())
    }

    fn start_monitor(
        &mut self,
        plan: &Plan,
        watched: Vec<Watched>,
        namespaces: Option<Namespaces>,
    ) -> io::Result<()> {
        let monitor = Arc::new(Monitor::new(&self.init, watched, namespaces, plan)?);
        self.monitor = Some(Arc::clone(&monitor));
        let thread =
            thread::Builder::new().name("fumehood-mounts".into()).spawn(move || monitor.run())?;
        self.join_at_the_end(thread);
        Ok(())
    }

    fn join_at_the_end(&mut self, thread: thread::JoinHandle<()>) {
        if let Ok(Some(running)) = self.running.get_mut() {
            running.threads.push(thread);
        }
    }

    /// The broker, for a request of the caller's own. It must not outlast the sandbox.
    fn broker(&self) -> io::Result<Option<&Broker>> {
        if self.init.is_ending() { Err(ended()) } else { Ok(self.broker.as_deref()) }
    }

    fn check_mounts(&self) {
        if let Some(monitor) = &self.monitor {
            monitor.check_before_command();
        }
    }

    fn open_with(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<OwnedFd> {
        self.check_mounts();
        let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY;
        let c_path = c_path(path)?;
        if let Some(broker) = self.broker()?
            && let Some(file) = broker.open(path, flags, mode)?
        {
            return Ok(file);
        }
        let file = self.init.open(&c_path, flags, mode.into())?;
        // The init opened it, so `/proc/self` would be the init's, which no command may read.
        if fstatfs(&file)?.f_type == PROC_SUPER_MAGIC {
            let why = "only commands can read /proc";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        Ok(file)
    }

    /// The broker's, where no namespace gives the sandbox one.
    fn network(&self) -> io::Result<Option<&Network>> {
        Ok(self.broker()?.and_then(|broker| broker.network.as_deref()))
    }

    /// A TCP socket on the sandbox's own loopback.
    fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        if !self.has_loopback {
            let why =
                "with no broker, this backend has no loopback of its own; use the native backend";
            return Err(io::Error::new(io::ErrorKind::Unsupported, why));
        }
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        self.init.ask_for_descriptor(Request::TcpSocket { family: family.as_raw().into() })
    }
}

impl Confinement for Supervised {
    fn spawn(&self, job: &Job) -> Result<Spawned, SpawnError> {
        let streams = Streams::open(job, self.null.as_fd())?;
        if self.is_other_user {
            // Opening `/dev/stdout` checks a pipe's owner. A pipe has no name for anyone else to open.
            for (_, fd) in &streams.theirs {
                if fstatfs(fd).is_ok_and(|system| system.f_type == PIPEFS_MAGIC) {
                    let _ = fchmod(fd, Mode::from_raw_mode(0o666));
                }
            }
        }
        self.check_mounts();
        let counts = self.limits.counts();
        let follow =
            |channel| RunningCommand::new(channel, job, &self.limits, counts, &self.init.reporter);
        let command = spawn::spawn(&self.init, self.broker.as_ref(), job, &streams.theirs, follow)?;
        Ok(streams.into_spawned(command))
    }

    fn open(&self, path: &Path, purpose: OpenFor) -> io::Result<File> {
        let file = match purpose {
            OpenFor::Reading => self.open_with(path, OFlags::RDONLY, 0)?,
            OpenFor::Updating => self.open_with(path, OFlags::RDWR | OFlags::CREATE, 0o666)?,
        };
        Ok(file.into())
    }

    fn list(&self, path: &Path) -> io::Result<Names> {
        let directory = Dir::new(self.open_with(path, OFlags::RDONLY | OFlags::DIRECTORY, 0)?)?;
        let names = directory.map(|entry| {
            let entry = entry?;
            let name = OsString::from_vec(entry.file_name().to_bytes().to_vec());
            Ok((name, entry.file_type() == FileType::Directory))
        });
        let is_dot = |name: &OsString| name == "." || name == "..";
        Ok(Box::new(names.filter(move |entry| !matches!(entry, Ok((name, _)) if is_dot(name)))))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let (parent, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let directory = self.open_with(parent, OFlags::RDONLY | OFlags::DIRECTORY, 0)?;
        let text = rustix::fs::readlinkat(directory, name, Vec::new())?;
        Ok(OsString::from_vec(text.into_bytes()).into())
    }

    fn edit(&self, edit: Edit<'_>) -> io::Result<()> {
        self.check_mounts();
        if let Some(broker) = self.broker()?
            && broker.edit(edit)?
        {
            return Ok(());
        }
        let ask = |request: Request<'_>| self.init.control.ask(request, &[]).map(drop);
        match edit {
            Edit::MakeDirectory(path) => ask(Request::MakeDirectory { path: &c_path(path)? }),
            Edit::RemoveFile(path) => ask(Request::Remove { flags: 0, path: &c_path(path)? }),
            Edit::RemoveDirectory(path) => ask(Request::Remove {
                flags: AtFlags::REMOVEDIR.bits().into(),
                path: &c_path(path)?,
            }),
            Edit::Rename { from, to } => {
                ask(Request::Rename { from: &c_path(from)?, to: &c_path(to)? })
            }
        }
    }

    fn hide(&self, path: &Path, shown: Option<Vec<u8>>) -> io::Result<bool> {
        self.monitor.as_ref().ok_or(io::ErrorKind::Unsupported)?.hide(path, shown)
    }

    fn grant(&self, grant: &LateGrant) -> io::Result<()> {
        if let Some((mount, init)) = self.mount_later.zip(self.init.leads_namespace.as_ref()) {
            return mount(init.as_fd(), grant);
        }
        self.broker()?.ok_or(io::ErrorKind::Unsupported)?.allow_reading(&grant.path);
        Ok(())
    }

    fn stranded(&self) -> StrandedPaths {
        self.broker.as_deref().map(Broker::stranded).unwrap_or_default()
    }

    fn open_terminal(&self) -> io::Result<OwnedFd> {
        match &self.terminals {
            Terminals::Own => self.init.open(c"/dev/pts/ptmx", OFlags::RDWR | OFlags::NOCTTY, 0),
            Terminals::Hosts { granted } => {
                match granted.lock().unwrap_or_else(PoisonError::into_inner).take() {
                    Some(master) => Ok(master),
                    None => {
                        Ok(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?)
                    }
                }
            }
        }
    }

    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        if let Some(network) = self.network()? {
            return Ok(network.listen(address, LISTEN_BACKLOG)?.into());
        }
        let socket = self.socket(address)?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, LISTEN_BACKLOG)?;
        Ok(socket.into())
    }

    fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        if let Some(network) = self.network()? {
            return Ok(network.connect(address, CONNECT_PATIENCE)?.into());
        }
        let socket = self.socket(address)?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, Some(CONNECT_PATIENCE))?;
        net::connect(&socket, &address)?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, None)?;
        Ok(socket.into())
    }

    fn while_suspended(&self, meanwhile: &mut dyn FnMut()) -> io::Result<()> {
        let suspended = suspend::while_suspended(&self.init, self.monitor.is_some(), || {
            meanwhile();
            if let Some(monitor) = &self.monitor {
                monitor.check();
            }
        });
        suspended.inspect_err(|why| self.init.report(Event::NotSuspended(why.to_string())))
    }

    fn end(&self) {
        // Held until nothing is left, so that a second caller waits for that too.
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Running { threads, resources }) = running.take() else { return };
        self.init.kill();
        self.init.control.peer_finishes(ENDING_PATIENCE);
        self.init.control.hang_up();
        // The last counts are read while the cgroup still exists.
        self.limits.counts();
        drop(resources);
        drop(running);
        if let Some(broker) = &self.broker {
            broker.end();
        }
        // An event's callback runs on those threads, and may itself end the sandbox.
        for other in threads.into_iter().filter(|it| it.thread().id() != thread::current().id()) {
            let _ = other.join();
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.end();
    }
}

/// Opens the sandbox's own `/dev/null`, once the init has shown that it runs and can do its job.
fn open_null(init: &Init) -> Result<OwnedFd, StartError> {
    if let Err(cause) = init.open(c"/proc/thread-self/children", OFlags::RDONLY, 0) {
        return Err(match cause.kind() {
            io::ErrorKind::NotFound => StartError::during("list its processes")(io::Error::other(
                "that takes /proc, and a kernel built with CONFIG_PROC_CHILDREN=y",
            )),
            _ => StartError::during("reach its init")(cause),
        });
    }
    init.open(c"/dev/null", OFlags::RDWR, 0).map_err(StartError::during("open /dev/null"))
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
