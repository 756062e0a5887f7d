//! A command's `bind` and `listen`.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustix::io::{Errno, Result};
use rustix::net::{self, SocketAddrUnix, sockopt};

use super::address::Address;
use super::calls::{SocketCall, check_family};
use super::port::{Claim, Port};
use super::table::{Binding, Endpoint, Unused};
use super::udp;
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::operation::{Name, New, Operation, Socket};

impl SocketCall<'_> {
    pub(super) fn bind(&self) -> Result<Answer> {
        let (inode, unused, address) = self.socket_and_address()?;
        let socket = match (unused, &address) {
            (Some(Unused { socket, binding: None }), _) => socket,
            (None, Address::Netlink) => return Ok(Answer::Done),
            (None, _) if self.network.kernel_confines => return self.bind_theirs(&address),
            _ => return Err(Errno::INVAL),
        };
        check_family(&socket, &address)?;
        let (shown, endpoint) = match address {
            Address::Inet(at) if udp::is_udp(socket.as_fd())? => {
                return udp::bind(socket.as_fd(), at).map(|()| Answer::Done);
            }
            Address::Inet(at) => {
                let port = self.reserve(socket.as_fd(), at)?;
                (Address::Inet((at.ip(), port.claim.at.port()).into()), Endpoint::Port(port))
            }
            Address::Path(path) => {
                let file = Arc::default();
                self.make_file(&path, Socket::Held { socket, file: Arc::clone(&file) })?;
                // There is none if the path is in no tree.
                let file = Arc::into_inner(file).and_then(OnceLock::into_inner);
                let file = file.ok_or_else(|| self.why_not_made(&path))?;
                (Address::Path(path), Endpoint::File(file))
            }
            asked => {
                if self.network.table().server(|binding| binding.shown == asked).is_some() {
                    return Err(Errno::ADDRINUSE);
                }
                self.network.table().check_unbound(|_, binding| binding.shown == asked)?;
                // Abstract names are the whole host's, so the command's own choice is not used.
                let name = format!("fumehood-{inode}").into_bytes();
                let real = SocketAddrUnix::new_abstract_name(&name)?;
                net::bind(&*socket, &real)?;
                let shown = if asked == Address::Unnamed { Address::Abstract(name) } else { asked };
                (shown, Endpoint::Abstract(real))
            }
        };
        if let Some(unused) = self.network.table().unused.get_mut(&inode) {
            unused.binding = Some(Binding { shown, endpoint: Arc::new(endpoint) });
        }
        Ok(Answer::Done)
    }

    /// For a unix socket that the kernel made. The kernel must not go on with this call, which could by
    /// then be for a UDP socket and a port of the host's.
    fn bind_theirs(&self, address: &Address) -> Result<Answer> {
        let name = match address {
            Address::Path(path) => {
                return match self.make_file(path, Socket::Theirs(self.int(0)))? {
                    Answer::Continue => Err(self.why_not_made(path)),
                    answer => Ok(answer),
                };
            }
            Address::Abstract(name) => SocketAddrUnix::new_abstract_name(name)?,
            Address::Unnamed => SocketAddrUnix::new_unnamed(),
            _ => return Err(Errno::INVAL),
        };
        let socket = self.process.duplicate(self.int(0))?;
        self.call.is_waiting()?;
        net::bind(socket, &name).map(|()| Answer::Done)
    }

    /// The kernel may go on with this call: at worst it picks a port of the loopback, as the broker
    /// would have. A unix socket's clients then learn the right process from `SO_PEERCRED`.
    pub(super) fn listen(&self) -> Result<Answer> {
        let inode = self.inode()?;
        let unused = self.network.table().unused.get(&inode).cloned();
        let Some(Unused { socket, binding }) = unused else { return Ok(Answer::Continue) };
        if udp::is_udp(socket.as_fd())? {
            return Err(Errno::OPNOTSUPP);
        }
        let binding = match (binding, SocketAddr::try_from(net::getsockname(&*socket)?)) {
            (Some(binding), _) => binding,
            (None, Ok(wildcard)) => {
                let port = self.reserve(socket.as_fd(), wildcard)?;
                let shown = Address::Inet(port.claim.at);
                Binding { shown, endpoint: Arc::new(Endpoint::Port(port)) }
            }
            (None, Err(_)) => return Err(Errno::INVAL),
        };
        let mut table = self.network.table();
        let mut answer = Answer::Continue;
        if let Some(port) = binding.port() {
            table.check_free(&port.claim)?;
            port.bind(socket.as_fd(), || net::listen(&*socket, self.int(1)))?;
            answer = Answer::Done;
        }
        table.add_server(socket.as_fd(), binding).map(|()| answer)
    }

    fn reserve(&self, socket: BorrowedFd<'_>, at: SocketAddr) -> Result<Port> {
        let mut claim = Claim::new(at)?;
        claim.is_v6_only = at.is_ipv6() && sockopt::ipv6_v6only(socket)?;
        claim.is_shared = sockopt::socket_reuseport(socket)?;
        let mut table = self.network.table();
        table.check_free(&claim)?;
        let reuses = |socket: BorrowedFd<'_>| sockopt::socket_reuseaddr(socket) == Ok(true);
        table.check_unbound(|other, binding| {
            binding.port().is_some_and(|port| port.claim.conflicts_with(&claim))
                && !(reuses(socket) && reuses(other.as_fd()))
        })?;
        // The number that the kernel picks may be one that a server inside has asked for.
        let port = Port::reserve(claim)?;
        table.check_free(&port.claim).map_or_else(|_| Port::reserve(claim), |()| Ok(port))
    }

    fn make_file(&self, path: &Path, socket: Socket) -> Result<Answer> {
        (self.perform)(&Operation::Make { name: Name::new(path, false), new: New::Socket(socket) })
    }

    fn why_not_made(&self, path: &Path) -> Errno {
        let directory = path.parent().filter(|parent| *parent != Path::new(""));
        let missing = directory.and_then(|it| self.find(it).and_then(|found| found.file).err());
        missing.unwrap_or(Errno::ACCESS)
    }
}
