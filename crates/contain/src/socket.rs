//! Reconnecting to a private socket only while the same process still listens on it.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::error::IoContext;
use crate::process::process_mark;
use crate::{Error, Metadata, Refusal, RelPath, Root};

/// A socket and the process that listens on it, as they were once seen. Linux only.
///
/// To keep it between runs, store its `Display` form and give that to [`parse`](Self::parse).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SocketPin {
    pid: u32,
    process: String,
    socket: String,
}

impl Root {
    /// Notes which [private socket](Self::check_private_socket) is at `path`, and which process has
    /// the id `pid`. It does not connect.
    pub fn pin_socket(&self, path: &RelPath, pid: u32) -> Result<SocketPin, Error> {
        let socket = socket_mark(&self.check_private_socket(path)?);
        let process = process_mark(pid).ok_or(Error::refused(path, Refusal::OtherProcess))?;
        Ok(SocketPin { pid, process, socket })
    }

    /// Connects if the socket is still the pinned one, the pinned process still runs, and the kernel
    /// names that process as the listener. The stream is non-blocking, and a full queue is an error.
    pub fn connect_pinned(&self, path: &RelPath, pin: &SocketPin) -> Result<UnixStream, Error> {
        if process_mark(pin.pid).as_ref() != Some(&pin.process) {
            return Err(Error::refused(path, Refusal::OtherProcess));
        }
        if socket_mark(&self.check_private_socket(path)?) != pin.socket {
            return Err(Error::refused(path, Refusal::OtherSocket));
        }
        let (parent, name) = self.parent_of(path)?;
        let directory = format!("/proc/self/fd/{}", parent.as_fd().as_raw_fd());
        let (stream, listener) =
            connect(&std::path::Path::new(&directory).join(name)).context("connect to", path)?;
        if listener != pin.pid {
            return Err(Error::refused(path, Refusal::OtherProcess));
        }
        Ok(stream)
    }
}

impl SocketPin {
    /// Reads the `Display` form back; `None` if it is damaged or from a later version.
    pub fn parse(text: &str) -> Option<Self> {
        let ["v1", pid, process, socket] = text.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { pid: pid.parse().ok()?, process: process.into(), socket: socket.into() })
    }
}

impl fmt::Display for SocketPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v1 {} {} {}", self.pid, self.process, self.socket)
    }
}

fn connect(path: &std::path::Path) -> io::Result<(UnixStream, u32)> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    let listener = net::sockopt::socket_peercred(&socket)?.pid.as_raw_pid().cast_unsigned();
    Ok((socket.into(), listener))
}

/// Inode numbers are used again, so the time of binding is part of the mark.
fn socket_mark(found: &Metadata) -> String {
    let bound = found.modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    format!("{}:{}:{}", found.id.device, found.id.inode, bound.unwrap_or_default().as_nanos())
}
