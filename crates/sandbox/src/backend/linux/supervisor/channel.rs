//! The caller's end of the sockets to the init. What arrives on them is untrusted: it is decoded
//! strictly, and any descriptors that come with it are closed unless one was asked for.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, OFlags, memfd_create};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::seccomp::Instruction;
use crate::wire::{HEADER_BYTES, MAX_DESCRIPTORS, MAX_MESSAGE_BYTES, Order, Reply, Request};

/// The init answers at once unless a file system hangs or its CPU limit is used up.
const PATIENCE: Duration = Duration::from_secs(60);

/// One end of a packet socket.
#[derive(Debug)]
pub(crate) struct Channel(OwnedFd);

/// Files that the init has been asked to open.
pub(crate) struct Opening<const N: usize>([io::Result<Channel>; N]);

impl Channel {
    /// This end, and the other.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (unix, packets) = (net::AddressFamily::UNIX, net::SocketType::SEQPACKET);
        let (ours, theirs) = net::socketpair(unix, packets, net::SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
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
    pub fn ask(&self, request: Request<'_>) -> io::Result<Option<OwnedFd>> {
        self.ask_with(request, &[])
    }

    pub fn ask_with(
        &self,
        request: Request<'_>,
        attached: &[BorrowedFd<'_>],
    ) -> io::Result<Option<OwnedFd>> {
        match self.request(request, attached)?.first_reply()? {
            (Reply::Done, lent) => Ok(lent),
            (Reply::Failed { errno }, _) => Err(os_error(errno)),
            _ => Err(nonsense()),
        }
    }

    /// Does not wait, and works before the init has started.
    pub fn begin_opening<const N: usize>(&self, files: [(&CStr, OFlags); N]) -> Opening<N> {
        Opening(files.map(|(path, flags)| {
            self.request(Request::Open { flags: flags.bits().into(), mode: 0, path }, &[])
        }))
    }

    /// Has every later command load this seccomp filter.
    pub fn filter_commands(&self, filter: &[Instruction]) -> io::Result<()> {
        let mut file = File::from(memfd_create(c"filter", MemfdFlags::CLOEXEC)?);
        file.write_all(
            &filter.iter().copied().flat_map(Instruction::to_bytes).collect::<Vec<_>>(),
        )?;
        self.ask_with(Request::FilterCommands, &[file.as_fd()]).map(drop)
    }

    /// Returns whether the init confirmed in time that no process is left.
    pub fn end_everything(&self, patience: Duration) -> bool {
        let confirmed = self
            .request(Request::EndEverything, &[])
            .and_then(|replies| Ok(replies.wait(Some(patience))? && replies.receive()?.is_some()));
        confirmed.unwrap_or(false)
    }

    /// The init takes this as the caller's death: it ends every process, and exits.
    pub fn hang_up(&self) {
        let _ = net::shutdown(self, net::Shutdown::Both);
    }

    pub fn borrow(&self, request: Request<'_>) -> io::Result<OwnedFd> {
        self.ask(request)?.ok_or_else(nonsense)
    }

    /// A shepherd that has gone has nothing left to act on, so that is no error.
    pub fn order(&self, order: Order, attached: &[BorrowedFd<'_>]) -> io::Result<()> {
        match self.send(&[IoSlice::new(&order.encode())], attached) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }

    pub fn first_reply(&self) -> io::Result<(Reply, Option<OwnedFd>)> {
        self.next_reply()?.ok_or_else(ended)
    }

    /// `None` means that the other end has closed.
    pub fn next_reply(&self) -> io::Result<Option<(Reply, Option<OwnedFd>)>> {
        if !self.wait(Some(PATIENCE))? {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the sandbox did not answer"));
        }
        self.receive()
    }

    /// Returns whether there is something to receive.
    pub fn wait(&self, at_most: Option<Duration>) -> io::Result<bool> {
        let timeout = at_most.and_then(|time| Timespec::try_from(time).ok());
        Ok(retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::IN)], timeout.as_ref()))? > 0)
    }

    /// Never blocks. `None` means that the other end has closed.
    pub fn receive(&self) -> io::Result<Option<(Reply, Option<OwnedFd>)>> {
        let mut message = [0; HEADER_BYTES + 1];
        let mut receive = || receive_packet(self.as_fd(), &mut message, RecvFlags::DONTWAIT);
        let (length, lent) = match receive() {
            // A peer that left an order unread reports this once, ahead of what it had sent.
            Err(Errno::CONNRESET) => receive()?,
            received => received?,
        };
        match length {
            0 => Ok(None),
            _ => Ok(Some((Reply::decode(&message[..length]).ok_or_else(nonsense)?, lent))),
        }
    }

    fn send(&self, message: &[IoSlice<'_>], attached: &[BorrowedFd<'_>]) -> io::Result<()> {
        match send_packet(self.as_fd(), message, attached) {
            Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN) => Err(ended()),
            sent => Ok(sent?),
        }
    }
}

impl<const N: usize> Opening<N> {
    pub fn wait(self) -> io::Result<[OwnedFd; N]> {
        // The last answer comes last, so this sleeps once.
        let lent =
            self.0.into_iter().rev().map(|replies| replies?.first_reply()?.1.ok_or_else(nonsense));
        let mut lent = lent.collect::<io::Result<Vec<_>>>()?;
        lent.reverse();
        lent.try_into().map_err(|_| nonsense())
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

/// This allocates nothing, so it can be called between `clone` and `exec`.
pub(crate) fn send_packet(
    socket: BorrowedFd<'_>,
    message: &[IoSlice<'_>],
    attached: &[BorrowedFd<'_>],
) -> Result<(), Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !attached.is_empty() && !ancillary.push(SendAncillaryMessage::ScmRights(attached)) {
        return Err(Errno::TOOBIG);
    }
    retry_on_intr(|| net::sendmsg(socket, message, &mut ancillary, SendFlags::NOSIGNAL)).map(drop)
}

/// The packet's length, and the first descriptor that came with it.
pub(crate) fn receive_packet(
    socket: BorrowedFd<'_>,
    message: &mut [u8],
    flags: RecvFlags,
) -> Result<(usize, Option<OwnedFd>), Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(message)], &mut ancillary, flags)?;
    let lent = ancillary.drain().find_map(|part| match part {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok((received.bytes, lent))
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

fn ended() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the sandbox has ended")
}
