//! The caller's end of the sockets to the init. What arrives on them is untrusted: it is decoded
//! strictly, and any descriptors that come with it are closed unless one was asked for.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::backend::linux::pipes::poll_one;
use crate::backend::linux::wire::{
    HEADER_BYTES, MAX_DESCRIPTORS, MAX_MESSAGE_BYTES, Order, Reply, Request,
};

/// The init answers at once unless a file system hangs or its CPU limit is used up.
const PATIENCE: Duration = Duration::from_secs(60);

/// One end of a `SOCK_SEQPACKET` socket.
#[derive(Debug)]
pub(crate) struct Channel(OwnedFd);

/// A reply, and the descriptor that came with it.
type Answer = (Reply, Option<OwnedFd>);

impl Channel {
    /// This end, and the other.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (unix, packets) = (net::AddressFamily::UNIX, net::SocketType::SEQPACKET);
        let (ours, theirs) = net::socketpair(unix, packets, net::SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
    }

    /// Like [`Self::pair`], for a child that moves the other end to descriptor 0, where it must not be
    /// already.
    pub fn pair_for_child() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = Self::pair()?;
        Ok((ours, fcntl_dupfd_cloexec(theirs, 3)?))
    }

    pub fn socket(&self) -> &OwnedFd {
        &self.0
    }

    /// Sends a request, and returns the socket that its replies come on. Each request has its own,
    /// so threads need no lock.
    pub fn request(&self, request: Request<'_>, attached: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let (replies, theirs) = Self::pair()?;
        let (header, [first, second]) = request.encode();
        if header.len() + first.len() + second.len() > MAX_MESSAGE_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        self.send(
            &[&header[..], first, second].map(IoSlice::new),
            &[&[theirs.as_fd()], attached].concat(),
        )?;
        Ok(replies)
    }

    /// Makes a request that has one reply, and returns the descriptor that came with it.
    pub fn ask(
        &self,
        request: Request<'_>,
        attached: &[BorrowedFd<'_>],
    ) -> io::Result<Option<OwnedFd>> {
        self.request(request, attached)?.expect_done()
    }

    pub fn expect_done(&self) -> io::Result<Option<OwnedFd>> {
        match self.next_reply()?.ok_or_else(ended)? {
            (Reply::Done, passed) => Ok(passed),
            (Reply::Failed { errno }, _) => Err(os_error(errno)),
            _ => Err(nonsense()),
        }
    }

    /// A subreaper that has gone has nothing left to act on, so that is no error.
    pub fn order(&self, order: Order, attached: &[BorrowedFd<'_>]) -> io::Result<()> {
        match self.send(&[IoSlice::new(&order.encode())], attached) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }

    /// `None` means that the other end has closed.
    pub fn next_reply(&self) -> io::Result<Option<Answer>> {
        if !poll_one(self, PollFlags::IN, PATIENCE)? {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the sandbox did not answer"));
        }
        self.receive()
    }

    /// Never blocks. `None` means that the other end has closed.
    pub fn receive(&self) -> io::Result<Option<Answer>> {
        let mut message = [0; HEADER_BYTES + 1];
        let (length, passed) = match self.receive_packet(&mut message) {
            // A peer that left an order unread reports this once, ahead of what it had sent.
            Err(Errno::CONNRESET) => self.receive_packet(&mut message)?,
            received => received?,
        };
        match length {
            0 => Ok(None),
            _ => Ok(Some((Reply::decode(&message[..length]).ok_or_else(nonsense)?, passed))),
        }
    }

    /// Waits for the other end to close or to shut down its writing, and returns whether it has.
    pub fn peer_finishes(&self, at_most: Duration) -> bool {
        poll_one(self, PollFlags::RDHUP, at_most).unwrap_or(false)
    }

    /// Whether the other end has closed, and not only finished writing.
    pub fn peer_closes(&self, at_most: Duration) -> bool {
        poll_one(self, PollFlags::empty(), at_most).unwrap_or(true)
    }

    /// The other end takes this as our closing, and can still reply.
    pub fn shutdown_writing(&self) {
        let _ = net::shutdown(self, net::Shutdown::Write);
    }

    /// Also wakes whoever waits on this end.
    pub fn hang_up(&self) {
        let _ = net::shutdown(self, net::Shutdown::Both);
    }

    fn send(&self, message: &[IoSlice<'_>], attached: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !attached.is_empty() && !ancillary.push(SendAncillaryMessage::ScmRights(attached)) {
            return Err(Errno::TOOBIG.into());
        }
        match retry_on_intr(|| net::sendmsg(self, message, &mut ancillary, SendFlags::NOSIGNAL)) {
            Ok(_) => Ok(()),
            Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN) => Err(ended()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// The packet's length, and the first descriptor that came with it.
    fn receive_packet(&self, message: &mut [u8]) -> Result<(usize, Option<OwnedFd>), Errno> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let received = net::recvmsg(self, &mut [IoSliceMut::new(message)], &mut ancillary, flags)?;
        let passed = ancillary.drain().find_map(|part| match part {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        Ok((received.bytes, passed))
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn os_error(errno: u64) -> io::Error {
    match errno {
        1..4096 => io::Error::from_raw_os_error(errno as i32),
        _ => nonsense(),
    }
}

pub(crate) fn nonsense() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "the sandbox's init sent a reply that makes no sense",
    )
}

pub(super) fn ended() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the sandbox has ended")
}
