//! Binding a command's unix socket to a name in a tree.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::{io, path};

use landlock::{AccessFs, BitFlags};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::SocketAddrUnix;

use super::request::Request;
use crate::backend::linux::broker::operation::{Name, Socket};
use crate::backend::linux::broker::trees::Place;
use crate::backend::linux::kernel::landlock::Ruleset;
use crate::backend::linux::pre_exec::{self, Step};

/// `bind` takes no directory, so a child makes the call from a working directory of its own.
pub(super) fn bind(
    request: &Request<'_>,
    socket: &Socket,
    name: &Name,
    place: &Place<'_>,
) -> Result<()> {
    let process = request.process().ok_or(Errno::BADF)?;
    let (socket, made) = match socket {
        Socket::Theirs(descriptor) => (Arc::new(process.duplicate(*descriptor)?), None),
        Socket::Held { socket, file } => (Arc::clone(socket), Some(file)),
    };
    let (directory, last) = place.entry()?;
    let written = name.path.as_deref().ok_or(Errno::INVAL)?;
    let start = process.directory(name.directory)?;
    request.check_origin()?;

    // Servers ask for their address and pass it on, so it is kept as it was written where that leads to
    // the same place on the host. Landlock makes sure that it still does.
    let is_same = path::absolute(start.join(written)).is_ok_and(|path| path == place.on_host);
    let ruleset = is_same.then(|| only_beneath(&directory).ok()).flatten();
    let mut steps = vec![Step::Umask(request.umask()?), Step::DropPrivileges];
    let (start, address) = match &ruleset {
        Some(ruleset) => {
            steps.push(Step::Landlock(ruleset.as_fd()));
            let start = if written.is_absolute() { Path::new("/") } else { &start };
            (fs::open(start, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?, written)
        }
        None => (directory, Path::new(last)),
    };
    steps.extend([
        Step::Chdir(start.as_fd()),
        Step::Bind(socket.as_fd(), SocketAddrUnix::new(address)?),
    ]);
    pre_exec::run(0, &steps).map_err(|failure| failure.errno())?;
    // By its place, and before any other change. The command's own path may lead elsewhere by now.
    if let Some(made) = made {
        let _ = made.set(place.pin()?);
    }
    Ok(())
}

fn only_beneath(directory: &OwnedFd) -> io::Result<OwnedFd> {
    let mut ruleset = Ruleset::new(AccessFs::MakeSock.into(), BitFlags::EMPTY)?;
    ruleset.allow(directory.as_fd(), AccessFs::MakeSock.into())?;
    ruleset.into_descriptor()
}
