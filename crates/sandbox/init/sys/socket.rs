//! Sockets, and descriptors passed over them.

use super::call::{Result, address, address_mut, call, syscall};
use super::descriptor::{Fd, O_CLOEXEC};
use super::numbers::*;
use crate::wire::{MAX_DESCRIPTORS, Reply};

pub const AF_INET: u64 = 2;
const SOL_SOCKET: i32 = 1;
const SCM_RIGHTS: i32 = 1;
const RIGHTS_HEADER_BYTES: usize = 16;

/// The descriptors that came with a message, in order.
pub type Received = [Option<Fd>; MAX_DESCRIPTORS];

/// `struct cmsghdr` and its data.
#[repr(C)]
struct Rights {
    length: usize,
    level: i32,
    kind: i32,
    descriptors: [i32; MAX_DESCRIPTORS],
}

/// `struct msghdr`, with one buffer.
#[repr(C)]
#[derive(Default)]
struct Message {
    name: [usize; 2],
    buffers: usize,
    buffer_count: usize,
    rights: usize,
    rights_length: usize,
    flags: usize,
}

pub fn tcp_socket(family: u64) -> Result<Fd> {
    const SOCK_STREAM: usize = 1;
    call(SYS_SOCKET, [family as usize, SOCK_STREAM | O_CLOEXEC as usize, 0]).map(Fd)
}

/// Connects to a unix `SOCK_SEQPACKET` socket.
pub fn connect_seqpacket(path: &str) -> Result<Fd> {
    const AF_UNIX: u16 = 1;
    const SOCK_SEQPACKET: usize = 5;
    let kind = SOCK_SEQPACKET | O_CLOEXEC as usize;
    let socket = call(SYS_SOCKET, [AF_UNIX.into(), kind, 0]).map(Fd)?;
    let mut peer = [0; 110];
    let bytes = AF_UNIX.to_ne_bytes().into_iter().chain(path.bytes());
    peer.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
    // SAFETY: a `sockaddr_un` of the stated size.
    unsafe { syscall(SYS_CONNECT, [socket.0, address(&peer), peer.len()]) }?;
    Ok(socket)
}

impl Fd {
    pub fn connect_to_loopback(&self, port: u16) -> Result<()> {
        let ([f0, f1], [p0, p1]) = ((AF_INET as u16).to_ne_bytes(), port.to_be_bytes());
        let peer: [u8; 16] = [f0, f1, p0, p1, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
        // SAFETY: a `sockaddr_in` of the stated size.
        unsafe { syscall(SYS_CONNECT, [self.0, address(&peer), peer.len()]) }.map(drop)
    }

    pub fn shutdown_writing(&self) -> Result<()> {
        const SHUT_WR: usize = 1;
        call(SYS_SHUTDOWN, [self.0, SHUT_WR]).map(drop)
    }

    /// Never blocks, and ignores failure: a caller that has stopped listening needs no reply.
    pub fn reply(&self, reply: Reply, attached: &[Fd]) {
        const MSG_DONTWAIT_NOSIGNAL: usize = 0x4040;
        let header = reply.encode();
        let buffer = [address(&header), header.len()];
        let mut rights = Rights::new(attached.len());
        for (slot, fd) in rights.descriptors.iter_mut().zip(attached) {
            *slot = fd.0 as i32;
        }
        let message = Message {
            buffers: address(&buffer),
            buffer_count: 1,
            rights: address(&rights),
            rights_length: if attached.is_empty() { 0 } else { rights.length },
            ..Message::default()
        };
        // SAFETY: the message points at locals of the stated sizes.
        let _ = unsafe { syscall(SYS_SENDMSG, [self.0, address(&message), MSG_DONTWAIT_NOSIGNAL]) };
    }

    /// An empty message means that the other end has closed.
    pub fn receive<'a>(&self, bytes: &'a mut [u8]) -> Result<(&'a [u8], Received)> {
        const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
        let buffer = [address_mut(bytes), bytes.len()];
        let mut rights = Rights::new(0);
        let mut message = Message {
            buffers: address(&buffer),
            buffer_count: 1,
            rights: address_mut(&mut rights),
            rights_length: size_of::<Rights>(),
            ..Message::default()
        };
        // SAFETY: the message points at `bytes` and `rights`, with their sizes.
        let length =
            unsafe { syscall(SYS_RECVMSG, [self.0, address_mut(&mut message), MSG_CMSG_CLOEXEC]) }?;
        let count = match (rights.level, rights.kind) {
            (SOL_SOCKET, SCM_RIGHTS) => rights.length.saturating_sub(RIGHTS_HEADER_BYTES) / 4,
            _ => 0,
        };
        let received =
            core::array::from_fn(|at| (at < count).then(|| Fd(rights.descriptors[at] as usize)));
        Ok((&bytes[..length], received))
    }
}

impl Rights {
    fn new(count: usize) -> Self {
        let length = RIGHTS_HEADER_BYTES + 4 * count.min(MAX_DESCRIPTORS);
        Self { length, level: SOL_SOCKET, kind: SCM_RIGHTS, descriptors: [0; MAX_DESCRIPTORS] }
    }
}
