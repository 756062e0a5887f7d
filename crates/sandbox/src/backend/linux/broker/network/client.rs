//! A command's `connect`.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{self, SocketAddrUnix};

use super::address::Address;
use super::calls::{SocketCall, check_family};
use super::state::Network;
use super::table::{Binding, Endpoint, Unused};
use super::udp;
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::resolve::Found;
use crate::plan::Kind;

const MOST_CONNECTING: usize = 1024;

impl SocketCall<'_> {
    pub(super) fn connect(&self) -> Result<Answer> {
        let (inode, unused, address) = self.socket_and_address()?;
        let Unused { socket, binding } = match (unused, &address) {
            (Some(unused), _) => unused,
            (None, Address::Netlink) => return Ok(Answer::Done),
            // Programs connect again to learn whether the first attempt has ended.
            (None, Address::Inet(_)) => return Err(Errno::ISCONN),
            (None, _) if self.network.kernel_confines => return Ok(Answer::Continue),
            (None, _) => return Err(Errno::ISCONN),
        };
        check_family(&socket, &address)?;
        let endpoint = match address {
            Address::Inet(_) if udp::is_udp(socket.as_fd())? => return Err(Errno::NETUNREACH),
            Address::Inet(to) => self.network.table().server_at(to)?,
            Address::Path(path) => self.server_at_path(&path)?,
            name => self.network.table().server(|it| it.shown == name).ok_or(Errno::CONNREFUSED)?,
        };
        if let (Some(from), Endpoint::Port(to)) =
            (binding.as_ref().and_then(Binding::port), &*endpoint)
            && !to.is_exclusive
            && from.real.ip() == to.real.ip()
        {
            from.bind(socket.as_fd(), || Ok(()))?;
        }

        // The command decides whether the socket blocks, and the broker must not wait.
        if Arc::strong_count(&self.network.connecting) > MOST_CONNECTING {
            return Err(Errno::AGAIN);
        }
        let (network, call) = (Arc::clone(self.network), self.call.clone());
        let counted = Arc::clone(&network.connecting);
        let connect = move || {
            let connected = connect(&network, socket.as_fd(), &endpoint);
            if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
                network.table().unused.remove(&inode);
            }
            // First, so that the command's `close` ends the connection.
            drop((socket, endpoint, counted));
            call.answer(connected.map(|()| Answer::Done));
        };
        thread::Builder::new().spawn(connect).map_err(|_| Errno::AGAIN)?;
        Ok(Answer::Later)
    }

    /// One of the sandbox's own, or one that the plan grants.
    fn server_at_path(&self, path: &Path) -> Result<Arc<Endpoint>> {
        let (trees, found) = (&self.files.trees, self.find(path)?);
        let is_in_a_tree = trees.place_of(&found).is_some();
        let Found { path, file, is_at_path, .. } = found;
        let file = file?;
        let is_this = |binding: &Binding| matches!(&*binding.endpoint, Endpoint::File(own) if own.identity() == file.identity());
        if let Some(own) = self.network.table().server(is_this) {
            return Ok(own);
        }
        match trees.rules.matching(&path) {
            Some((_, Kind::Socket(granted)))
                if is_at_path
                    && (granted.is_directory()
                        || (granted.device, granted.inode) == file.identity()) =>
            {
                Ok(Arc::new(Endpoint::File(file)))
            }
            // Servers take this to mean that the file is stale, as it is if one inside made it.
            _ if is_in_a_tree => Err(Errno::CONNREFUSED),
            _ => Err(Errno::ACCESS),
        }
    }
}

fn connect(network: &Network, socket: BorrowedFd<'_>, to: &Endpoint) -> Result<()> {
    let address = match to {
        Endpoint::Port(port) => return port.connect(socket, &network.source),
        Endpoint::File(file) => SocketAddrUnix::new(file.magic_link())?,
        Endpoint::Abstract(name) => name.clone(),
    };
    retry_on_intr(|| net::connect(socket, &address))
}
