//! The host's port behind one of the sandbox's.
//!
//! The kernel always picks it, so a sandbox can take no port that the host uses, or will. The broker
//! holds it for as long as it leads anyone there, so no server of the host's can take it either.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use libc::{BPF_B, BPF_H, BPF_IND, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET};
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use crate::backend::linux::kernel::sys;

const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const LOCALHOST_V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// What a socket asked to be bound to.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// An IPv4 address is never in its IPv6 form.
    pub at: SocketAddr,
    pub is_v6_only: bool,
    /// `SO_REUSEPORT`.
    pub is_shared: bool,
}

pub(super) struct Port {
    pub claim: Claim,
    pub real: SocketAddr,
    holder: OwnedFd,
    /// Whether only connections from the [`SourcePort`] reach its server.
    pub is_exclusive: bool,
    /// Whether the kernel may still be trying to connect a socket to it.
    pub is_awaited: AtomicBool,
}

/// A port that no other user can bind, so that a connection from it is known to be the broker's.
#[derive(Default)]
pub(super) struct SourcePort(Mutex<Option<Source>>);

struct Source {
    _holder: OwnedFd,
    port: u16,
    connections: u32,
}

impl Claim {
    pub fn new(at: SocketAddr) -> Result<Self> {
        let ip = at.ip().to_canonical();
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::ADDRNOTAVAIL);
        }
        Ok(Self { at: (ip, at.port()).into(), is_v6_only: false, is_shared: false })
    }

    pub fn accepts(&self, ip: IpAddr) -> bool {
        let own = self.at.ip();
        let has_family = own.is_ipv4() == ip.is_ipv4() || (own.is_ipv6() && !self.is_v6_only);
        own == ip || (own.is_unspecified() && has_family)
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.at.port() == other.at.port()
            && (self.accepts(other.at.ip()) || other.accepts(self.at.ip()))
            && !(self.is_shared && other.is_shared)
    }
}

impl Port {
    pub fn reserve(claim: Claim) -> Result<Self> {
        let hold = |ip: IpAddr| {
            let holder = tcp_socket(ip)?;
            net::bind(&holder, &SocketAddr::new(ip, 0))?;
            Self::new(claim, holder, false)
        };
        match hold(if claim.accepts(LOCALHOST) || claim.at.is_ipv4() {
            LOCALHOST
        } else {
            LOCALHOST_V6
        }) {
            // Containers often have no `::1`, and still let a server listen on `::`.
            Err(Errno::ADDRNOTAVAIL) if claim.at.ip().is_unspecified() => hold(LOCALHOST),
            port => port,
        }
    }

    /// With its listener. A decoy shares the port, and gets every connection but the broker's.
    /// A socket filter would do, but on newer kernels that takes a capability.
    pub fn listen_exclusively(claim: Claim, source: u16, backlog: i32) -> Result<(Self, OwnedFd)> {
        let listen = |at: SocketAddr, backlog| {
            let socket = tcp_socket(LOCALHOST)?;
            sockopt::set_socket_reuseport(&socket, true)?;
            net::bind(&socket, &at)?;
            net::listen(&socket, backlog).map(|()| socket)
        };
        let decoy = listen((LOCALHOST, 0).into(), 0)?;
        sys::choose_listener_by(decoy.as_fd(), &second_listener_if_from(source))?;
        let port = Self::new(claim, decoy, true)?;
        let listener = listen(port.real, backlog)?;
        Ok((port, listener))
    }

    fn new(mut claim: Claim, holder: OwnedFd, is_exclusive: bool) -> Result<Self> {
        let real: SocketAddr = net::getsockname(&holder)?.try_into()?;
        if claim.at.port() == 0 {
            claim.at.set_port(real.port());
        }
        Ok(Self { claim, real, holder, is_exclusive, is_awaited: AtomicBool::new(false) })
    }

    /// Binds a command's socket to it, and does `then` before the port is closed to others again.
    pub fn bind(&self, socket: BorrowedFd<'_>, then: impl FnOnce() -> Result<()>) -> Result<()> {
        let real = in_family_of(socket, self.real)?;
        sockopt::set_socket_reuseport(socket, false)?;
        sockopt::set_socket_reuseaddr(socket, true)?;
        sockopt::set_socket_reuseaddr(&self.holder, true)?;
        let bound = net::bind(socket, &real).and_then(|()| then());
        sockopt::set_socket_reuseaddr(&self.holder, false).and(bound)
    }

    /// It waits if the socket is a blocking one and the server's queue is full.
    pub fn connect(&self, socket: BorrowedFd<'_>, source: &SourcePort) -> Result<()> {
        let real = in_family_of(socket, self.real)?;
        if self.is_exclusive {
            sockopt::set_socket_reuseport(socket, true)?;
            net::bind(socket, &in_family_of(socket, source.next_address()?)?)?;
        }
        let connected = rustix::io::retry_on_intr(|| net::connect(socket, &real));
        if connected == Err(Errno::INPROGRESS) && net::getpeername(socket).is_err() {
            self.is_awaited.store(true, Ordering::SeqCst);
        }
        connected
    }
}

impl SourcePort {
    /// Connections share the port, so each has a loopback address of its own.
    pub fn next_address(&self) -> Result<SocketAddr> {
        const FIRST: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 0);
        const ADDRESSES: u32 = 1 << 23;
        let slot = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let source = match slot {
            Some(source) => source,
            None => {
                // Only the same user can share such a port, and commands bind nothing themselves.
                let holder = tcp_socket(LOCALHOST)?;
                sockopt::set_socket_reuseport(&holder, true)?;
                net::bind(&holder, &SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)))?;
                let port = SocketAddr::try_from(net::getsockname(&holder)?)?.port();
                slot.insert(Source { _holder: holder, port, connections: 0 })
            }
        };
        source.connections = (source.connections + 1) % ADDRESSES;
        Ok((Ipv4Addr::from_bits(FIRST.to_bits() + source.connections), source.port).into())
    }
}

pub(super) fn tcp_socket(ip: IpAddr) -> Result<OwnedFd> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

/// `address` as this socket must be given it.
fn in_family_of(socket: BorrowedFd<'_>, address: SocketAddr) -> Result<SocketAddr> {
    match address.ip() {
        IpAddr::V4(ip) if sockopt::socket_domain(socket)? == AddressFamily::INET6 => {
            if sockopt::ipv6_v6only(socket)? {
                sockopt::set_ipv6_v6only(socket, false)?;
            }
            Ok((ip.to_ipv6_mapped(), address.port()).into())
        }
        _ => Ok(address),
    }
}

/// A program for `SO_ATTACH_REUSEPORT_CBPF`. It returns the index of a listener.
fn second_listener_if_from(port: u16) -> [libc::sock_filter; 5] {
    const IP_HEADER: u32 = libc::SKF_NET_OFF as u32;
    let step = |code: u32, k| libc::sock_filter { code: code as u16, jt: 0, jf: 0, k };
    [
        // The header's length, and the source port that follows it.
        step(BPF_LDX | BPF_B | BPF_MSH, IP_HEADER),
        step(BPF_LD | BPF_H | BPF_IND, IP_HEADER),
        libc::sock_filter { jf: 1, ..step(BPF_JMP | BPF_JEQ | BPF_K, port.into()) },
        step(BPF_RET | BPF_K, 1),
        step(BPF_RET | BPF_K, 0),
    ]
}
