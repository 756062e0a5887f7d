//! UDP sockets that neither send nor receive.
//!
//! Each datagram can name an address, so the broker cannot judge them. Yet the JVM lists the interfaces
//! through such a socket, and Gradle does not start unless it can bind one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::BorrowedFd;

use rustix::io::{Errno, Result};
use rustix::net::{self, Shutdown, SocketType, sockopt};

use crate::backend::linux::kernel::sys;

/// For a socket that the broker made, since it makes no other kind of datagram socket.
pub(super) fn is_udp(socket: BorrowedFd<'_>) -> Result<bool> {
    Ok(sockopt::socket_type(socket)? == SocketType::DGRAM)
}

/// A send takes a port by itself, and with `SO_REUSEADDR` that may be one of the host's. On no interface,
/// the socket takes no datagram away from it. A send can name another interface, so the shutdown is what
/// stops those. No call takes back that, or the filter.
pub(super) fn disable(socket: BorrowedFd<'_>) -> Result<()> {
    sys::keep_to_no_interface(socket)?;
    match net::shutdown(socket, Shutdown::Write) {
        // Linux gives this error, and shuts the socket down all the same.
        Ok(()) | Err(Errno::NOTCONN) => sys::drop_all_that_arrives(socket),
        Err(errno) => Err(errno),
    }
}

/// The port is the host's, so a command cannot choose it. A server that no datagram reaches should fail.
pub(super) fn bind(socket: BorrowedFd<'_>, at: SocketAddr) -> Result<()> {
    if at.port() != 0 {
        return Err(Errno::ACCESS);
    }
    let any: IpAddr =
        if at.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    net::bind(socket, &SocketAddr::new(any, 0))
}
