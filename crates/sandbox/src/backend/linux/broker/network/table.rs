//! The sandbox's sockets that are not in use yet, and its servers.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::epoll;
use rustix::io::{Errno, Result};
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, Resource, getrlimit};

use super::address::Address;
use super::port::{Claim, Port};
use crate::backend::linux::broker::pinned::Pinned;
use crate::backend::linux::kernel::processes;

const FIRST_SWEEP: usize = 64;
const MOST_ENTRIES: u64 = 8192;
/// Longer than the kernel waits before it sends a SYN again.
const LONGEST_RETRY: Duration = Duration::from_secs(130);

/// The caller's listeners that outlived their sandbox. Each would be open to all without its decoy.
static OUTLIVING: Mutex<Vec<Server>> = Mutex::new(Vec::new());

pub(super) struct Table {
    init: Pid,
    /// By inode.
    pub unused: HashMap<u64, Unused>,
    servers: Vec<Server>,
    /// The ports of closed servers that a SYN may still come to, and since when.
    retired: Vec<(Instant, Arc<Endpoint>)>,
    next_sweep: usize,
}

/// A socket that is neither connected nor listening.
#[derive(Clone)]
pub(super) struct Unused {
    pub socket: Arc<OwnedFd>,
    pub binding: Option<Binding>,
}

#[derive(Clone)]
pub(super) struct Binding {
    /// What commands take it to be bound to.
    pub shown: Address,
    pub endpoint: Arc<Endpoint>,
}

/// What the kernel is given to reach a server.
pub(super) enum Endpoint {
    Port(Port),
    /// While it is pinned, its inode cannot pass to a socket of the host's.
    File(Pinned),
    Abstract(SocketAddrUnix),
}

struct Server {
    inode: u64,
    binding: Binding,
    /// An epoll instance lists a socket until that is closed, and does not keep it open.
    watch: OwnedFd,
}

impl Table {
    pub fn new(init: Pid) -> Self {
        let (unused, servers, retired) = Default::default();
        Self { init, unused, servers, retired, next_sweep: FIRST_SWEEP }
    }

    /// Fails if another entry would leave the caller short of descriptors. Each takes two.
    pub fn make_room(&mut self) -> Result<()> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most = MOST_ENTRIES.min(descriptors / 4) as usize;
        if self.len() >= self.next_sweep.min(most) {
            self.forget_closed_servers();
            self.forget_closed_sockets();
            self.next_sweep = FIRST_SWEEP.max(2 * self.len());
        }
        if self.len() < most { Ok(()) } else { Err(Errno::NFILE) }
    }

    fn len(&self) -> usize {
        self.unused.len() + self.servers.len() + self.retired.len()
    }

    pub fn add_server(&mut self, socket: BorrowedFd<'_>, binding: Binding) -> Result<()> {
        let watch = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&watch, socket, epoll::EventData::new_u64(0), epoll::EventFlags::empty())?;
        let inode = rustix::fs::fstat(socket)?.st_ino;
        self.unused.remove(&inode);
        self.servers.push(Server { inode, binding, watch });
        Ok(())
    }

    pub fn binding_of(&self, inode: u64) -> Option<&Binding> {
        let server = || self.servers.iter().find(|it| it.inode == inode).map(|it| &it.binding);
        self.unused.get(&inode).map_or_else(server, |unused| unused.binding.as_ref())
    }

    /// Fails if a server inside listens there.
    pub fn check_free(&self, claim: &Claim) -> Result<()> {
        let taken =
            self.server(|it| it.port().is_some_and(|port| port.claim.conflicts_with(claim)));
        taken.map_or(Ok(()), |_| Err(Errno::ADDRINUSE))
    }

    /// Fails if a socket that is not in use yet is bound there. Programs take a bare `bind` as a lock.
    pub fn check_unbound(&mut self, is_there: impl Fn(&OwnedFd, &Binding) -> bool) -> Result<()> {
        let is_there = |it: &Unused| it.binding.as_ref().is_some_and(|at| is_there(&it.socket, at));
        if self.unused.values().any(is_there) {
            self.forget_closed_sockets();
        }
        if self.unused.values().any(is_there) { Err(Errno::ADDRINUSE) } else { Ok(()) }
    }

    /// The server that a connection to this address is for.
    pub fn server_at(&self, to: SocketAddr) -> Result<Arc<Endpoint>> {
        let ip = match to.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip if ip.is_loopback() => ip,
            _ => return Err(Errno::NETUNREACH),
        };
        let by = |number: fn(&Port) -> u16| {
            let matches = |port: &Port| number(port) == to.port() && port.claim.accepts(ip);
            self.server(|binding| binding.port().is_some_and(matches))
        };
        // A connected socket shows the host's number, and programs pass that on.
        let server = by(|port| port.claim.at.port()).or_else(|| by(|port| port.real.port()));
        server.ok_or(Errno::CONNREFUSED)
    }

    /// The newest that matches and is still open.
    pub fn server(&self, matches: impl Fn(&Binding) -> bool) -> Option<Arc<Endpoint>> {
        let found = self.servers.iter().rfind(|it| matches(&it.binding) && it.is_open())?;
        Some(Arc::clone(&found.binding.endpoint))
    }

    fn forget_closed_sockets(&mut self) {
        // Twice, since one look can miss a socket that is passing from a parent to its child.
        let open = [(), ()].map(|()| open_sockets(self.init));
        self.unused.retain(|inode, _| open.iter().any(|open| open.contains(inode)));
    }

    fn forget_closed_servers(&mut self) {
        self.retired.retain(|(since, _)| since.elapsed() < LONGEST_RETRY);
        for Server { binding, .. } in self.servers.extract_if(.., |server| !server.is_open()) {
            let is_connecting = Arc::strong_count(&binding.endpoint) > 1;
            let is_awaited = |port: &Port| is_connecting || port.is_awaited.load(Ordering::SeqCst);
            if binding.port().is_some_and(is_awaited) {
                self.retired.push((Instant::now(), binding.endpoint));
            }
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let outliving = &mut *OUTLIVING.lock().unwrap_or_else(PoisonError::into_inner);
        outliving.append(&mut self.servers);
        outliving.retain(|it| it.binding.port().is_some_and(|at| at.is_exclusive) && it.is_open());
    }
}

impl Binding {
    pub fn port(&self) -> Option<&Port> {
        match &*self.endpoint {
            Endpoint::Port(port) => Some(port),
            _ => None,
        }
    }
}

impl Server {
    /// In doubt it is, and so stays guarded.
    fn is_open(&self) -> bool {
        let listed =
            fs::read_to_string(format!("/proc/thread-self/fdinfo/{}", self.watch.as_raw_fd()));
        listed.map_or(true, |text| text.contains("tfd:"))
    }
}

/// The inode of the socket that a link in `/proc/PID/fd` leads to.
pub(super) fn socket_inode(link: impl AsRef<Path>) -> Result<u64> {
    let target = fs::read_link(link).map_err(|_| Errno::BADF)?;
    let inode = || target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
    inode().ok_or(Errno::NOTSOCK)
}

/// `close` cannot be trapped, so this is how the broker learns that a socket was never used.
fn open_sockets(init: Pid) -> HashSet<u64> {
    let tables = processes::descendant_ids(init)
        .into_iter()
        .filter_map(|id| fs::read_dir(format!("/proc/{}/fd", id.as_raw_nonzero())).ok());
    tables.flatten().flatten().filter_map(|link| socket_inode(link.path()).ok()).collect()
}
