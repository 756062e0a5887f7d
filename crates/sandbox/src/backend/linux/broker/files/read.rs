//! Opening a file to read it, where no mount can hide anything.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, FileType, MemfdFlags, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::fifos::as_asked;
use super::request::Request;
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::pinned::{Pinned, magic_link};
use crate::backend::linux::broker::resolve::Found;
use crate::backend::linux::kernel::sys::errno;
use crate::plan::Reading;

/// The major and minor number of `/dev/tty`.
const CONTROLLING_TERMINAL: (u32, u32) = (5, 0);

pub(super) fn open(request: &mut Request<'_>, found: Found, flags: OFlags) -> Result<Answer> {
    let reading = reading(request, &found)?;
    let file = found.file?;
    request.check_origin()?;
    let opened = match (reading, file.kind()) {
        (_, kind) if flags.contains(OFlags::DIRECTORY) && !kind.is_dir() => Err(Errno::NOTDIR),
        (_, FileType::Symlink) => Err(Errno::LOOP),
        (Reading::Denied, _) | (Reading::Instead(_), FileType::Directory) => Err(Errno::ACCESS),
        (Reading::Instead(contents), _) => in_memory(&contents),
        (Reading::Itself, FileType::Fifo) if found.path.is_absolute() => {
            return open_fifo(request, file, flags);
        }
        (Reading::Itself, FileType::CharacterDevice) => open_device(request, &file, flags),
        (Reading::Itself, _) => file.open(flags),
    };
    Ok(Answer::opened(opened?, flags))
}

fn reading(request: &Request<'_>, found: &Found) -> Result<Reading> {
    let (files, path) = (request.files, found.path.as_path());
    let file = found.file.as_ref().map_err(|errno| *errno)?;
    if !found.is_at_path {
        let is_pipe = path.is_relative() && file.kind().is_fifo();
        let is_memfd = path.as_os_str().as_bytes().starts_with(b"/memfd:");
        if is_pipe || (is_memfd && file.stat.stx_nlink == 0) {
            return Ok(Reading::Itself);
        }
    }
    // Only beneath `/proc`, and only at its path, has it been checked whose entry this is.
    if file.is_of_proc()? && !(found.is_at_path && path.starts_with("/proc")) {
        return Ok(Reading::Denied);
    }
    if !files.has_mounts {
        match files.trees.rules.reading(path, file.kind().is_dir()) {
            Reading::Itself => {}
            Reading::Denied if own_terminal(request).is_ok_and(|own| own == path) => {}
            Reading::Denied if files.trees.shared_place(path, Some(file)).is_some() => {}
            // It has been removed, and a command has it open.
            Reading::Denied if !found.is_at_path && files.trees.shared.holds(path) => {}
            Reading::Denied if files.was_granted_late(path) => {}
            other => return Ok(other),
        }
    }
    let place = files.trees.place(path).filter(|place| !place.is_private());
    let mask =
        place.zip(files.guard.as_ref()).and_then(|(place, guard)| guard.mask(&place.on_host));
    Ok(mask.map_or(Reading::Itself, |contents| Reading::Instead(contents.into())))
}

/// Such an open waits for the other end, and the broker must not.
pub(super) fn open_fifo(request: &mut Request<'_>, fifo: Pinned, flags: OFlags) -> Result<Answer> {
    let waits = !flags.contains(OFlags::NONBLOCK) && flags & OFlags::RWMODE != OFlags::RDWR;
    match request.origin {
        Some((call, _)) if waits => request.pending.fifos.open_later(call, fifo, flags),
        _ => Ok(Answer::opened(
            fifo.open(flags | OFlags::NONBLOCK).and_then(as_asked(flags))?,
            flags,
        )),
    }
}

fn open_device(request: &Request<'_>, device: &Pinned, flags: OFlags) -> Result<OwnedFd> {
    // A serial line would wait for its carrier.
    let at_once = flags | OFlags::NONBLOCK;
    let opened = match (device.stat.stx_rdev_major, device.stat.stx_rdev_minor) {
        // To the broker that is the caller's terminal.
        CONTROLLING_TERMINAL => request.resolver().pin(&own_terminal(request)?)?.open(at_once),
        _ => device.open(at_once),
    };
    opened.and_then(as_asked(flags))
}

fn own_terminal(request: &Request<'_>) -> Result<std::path::PathBuf> {
    let number = request.process().ok_or(Errno::NXIO)?.pseudo_terminal().ok_or(Errno::NXIO)?;
    Ok(format!("/dev/pts/{number}").into())
}

fn in_memory(contents: &[u8]) -> Result<OwnedFd> {
    let mut file = File::from(fs::memfd_create(c"hidden", MemfdFlags::CLOEXEC)?);
    file.write_all(contents).map_err(errno)?;
    fs::fchmod(&file, Mode::from_raw_mode(0o444))?;
    fs::open(magic_link(&file), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}
