//! The caller's own listeners and connections on the sandbox's loopback.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::net::sockopt::{self, Timeout};

use super::address::Address;
use super::port::{Claim, Port, tcp_socket};
use super::state::Network;
use super::table::{Binding, Endpoint};

impl Network {
    /// Only the sandbox's commands can connect to it.
    pub fn listen(&self, address: SocketAddr, backlog: i32) -> Result<OwnedFd> {
        let (claim, mut table) = (Claim::new(address)?, self.table());
        table.make_room()?;
        table.check_free(&claim)?;
        let source = self.source.next_address()?.port();
        let (port, listener) = Port::listen_exclusively(claim, source, backlog)?;
        let shown = Address::Inet(port.claim.at);
        let endpoint = Arc::new(Endpoint::Port(port));
        table.add_server(listener.as_fd(), Binding { shown, endpoint })?;
        Ok(listener)
    }

    pub fn connect(&self, address: SocketAddr, patience: Duration) -> Result<OwnedFd> {
        let endpoint = self.table().server_at(address)?;
        let Endpoint::Port(port) = &*endpoint else { return Err(Errno::CONNREFUSED) };
        let socket = tcp_socket(port.real.ip())?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, Some(patience))?;
        port.connect(socket.as_fd(), &self.source)?;
        sockopt::set_socket_timeout(&socket, Timeout::Send, None)?;
        Ok(socket)
    }
}
