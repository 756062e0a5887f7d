//! Answers a command's socket calls.
//!
//! Another thread can put a different socket behind a descriptor, or change an address, once the
//! broker has looked. So the kernel goes on with a call only where any socket and address are safe.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use libc::{SYS_bind, SYS_connect, SYS_getsockname, SYS_listen, SYS_socket, c_int};
use rustix::io::{Errno, Result};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::address::Address;
use super::state::Network;
use super::table::{Unused, socket_inode};
use super::udp;
use crate::backend::linux::broker::files::Files;
use crate::backend::linux::broker::listener::{Answer, Call};
use crate::backend::linux::broker::operation::{Name, Operation};
use crate::backend::linux::broker::process::Process;
use crate::backend::linux::broker::resolve::Found;
use crate::backend::linux::kernel::sys;

pub(in crate::backend::linux::broker) struct SocketCall<'a> {
    pub network: &'a Arc<Network>,
    pub files: &'a Files,
    pub call: &'a Call,
    pub process: &'a Process,
    /// Judges and makes a socket's file.
    pub perform: &'a dyn Fn(&Operation) -> Result<Answer>,
}

impl SocketCall<'_> {
    /// `None` if it is no socket call.
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub fn answer(&self) -> Option<Result<Answer>> {
        Some(match self.call.number {
            SYS_socket => self.make(),
            SYS_bind => self.bind(),
            SYS_listen => self.listen(),
            SYS_connect => self.connect(),
            SYS_getsockname => self.show_address(),
            _ => return None,
        })
    }

    /// The init's filter has refused every other family, type and protocol.
    fn make(&self) -> Result<Answer> {
        let family = AddressFamily::from_raw(self.int(0) as _);
        let flags = SocketFlags::from_bits_retain(self.int(1) as u32)
            & (SocketFlags::CLOEXEC | SocketFlags::NONBLOCK);
        let kind = SocketType::from_raw(self.int(1) as u32 & !flags.bits());
        if family == AddressFamily::UNIX
            && ![SocketType::STREAM, SocketType::SEQPACKET].contains(&kind)
        {
            // Each datagram can name an address, which only Landlock can judge.
            return Ok(Answer::Continue);
        }
        let file = net::socket_with(family, kind, flags | SocketFlags::CLOEXEC, None)?;
        if family == AddressFamily::NETLINK {
            net::bind(&file, &SocketAddrNetlink::new(0, 0))?;
        } else {
            if kind == SocketType::DGRAM {
                udp::disable(file.as_fd())?;
            } else if family != AddressFamily::UNIX {
                sys::keep_to_loopback(file.as_fd())?;
            }
            let socket = Arc::new(rustix::io::fcntl_dupfd_cloexec(&file, 0)?);
            let mut table = self.network.table();
            table.make_room()?;
            table.unused.insert(rustix::fs::fstat(&file)?.st_ino, Unused { socket, binding: None });
        }
        Ok(Answer::Descriptor { file, close_on_exec: flags.contains(SocketFlags::CLOEXEC) })
    }

    fn show_address(&self) -> Result<Answer> {
        let shown = |inode| Some(self.network.table().binding_of(inode)?.shown.to_bytes());
        let Some(bytes) = self.inode().ok().and_then(shown) else { return Ok(Answer::Continue) };
        let [_, address, length, ..] = self.call.arguments;
        let room = self.process.bytes(length, size_of::<c_int>())?;
        let room = usize::try_from(c_int::from_ne_bytes(room.as_chunks().0[0]));
        let fitting = &bytes[..bytes.len().min(room.map_err(|_| Errno::INVAL)?)];
        let whole = (bytes.len() as c_int).to_ne_bytes();
        self.process.write(self.call, &[(address, fitting), (length, &whole)])?;
        Ok(Answer::Done)
    }

    pub(super) fn find(&self, path: &Path) -> Result<Found> {
        let found = self.files.resolver(Some(self.process)).file(&Name::new(path, true))?;
        self.call.is_waiting().map(|()| found)
    }

    /// For `bind` and `connect`.
    pub(super) fn socket_and_address(&self) -> Result<(u64, Option<Unused>, Address)> {
        let length = usize::try_from(self.int(2)).ok();
        let length = length.filter(|it| *it <= size_of::<libc::sockaddr_storage>());
        let bytes = self.process.bytes(self.call.arguments[1], length.ok_or(Errno::INVAL)?)?;
        let inode = self.inode()?;
        Ok((inode, self.network.table().unused.get(&inode).cloned(), Address::parse(&bytes)?))
    }

    pub(super) fn inode(&self) -> Result<u64> {
        let inode = socket_inode(self.process.entry(&format!("fd/{}", self.int(0))))?;
        self.call.is_waiting().map(|()| inode)
    }

    pub(super) fn int(&self, at: usize) -> c_int {
        self.call.arguments[at] as c_int
    }
}

pub(super) fn check_family(socket: &OwnedFd, address: &Address) -> Result<()> {
    let family = match address {
        Address::Inet(SocketAddr::V4(_)) => AddressFamily::INET,
        Address::Inet(SocketAddr::V6(_)) => AddressFamily::INET6,
        Address::Netlink => AddressFamily::NETLINK,
        _ => AddressFamily::UNIX,
    };
    if sockopt::socket_domain(socket)? == family { Ok(()) } else { Err(Errno::AFNOSUPPORT) }
}
