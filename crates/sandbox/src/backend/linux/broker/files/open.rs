//! Opening a file to write it, and making one.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, FileType, OFlags};
use rustix::io::{Errno, Result};

use super::request::Request;
use super::umask::NewMode;
use super::{held, read, temporary};
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::operation::Name;
use crate::backend::linux::broker::pinned::Pinned;
use crate::backend::linux::broker::resolve::{Found, Purpose};
use crate::backend::linux::broker::trees::Place;
use crate::guard::{Change, Node, Ruling};

const EXCLUSIVE: OFlags = OFlags::CREATE.union(OFlags::EXCL);
/// The host may make or remove the file between the look and the open.
const ATTEMPTS: usize = 8;

pub(super) fn open(
    request: &mut Request<'_>,
    name: &Name,
    flags: OFlags,
    mode: u32,
) -> Result<Answer> {
    if flags.contains(OFlags::PATH) {
        return Ok(Answer::Continue);
    }
    if flags.contains(OFlags::CREATE | OFlags::DIRECTORY) {
        return Err(Errno::INVAL);
    }
    let may_create = flags & EXCLUSIVE == OFlags::CREATE;
    for _ in 1..ATTEMPTS {
        match attempt(request, name, flags, mode) {
            Err(Errno::EXIST) if may_create => {}
            settled => return settled,
        }
    }
    attempt(request, name, flags, mode)
}

fn attempt(request: &mut Request<'_>, name: &Name, flags: OFlags, mode: u32) -> Result<Answer> {
    let must_perform = request.files.must_perform(flags);
    let purpose = if flags.contains(OFlags::CREATE) { Purpose::Create } else { Purpose::Find };
    let found = match request.resolver().file_to(purpose, name) {
        Err(_) if !must_perform => return Ok(Answer::Continue),
        found => found?,
    };
    if purpose == Purpose::Create {
        temporary::check_make(request, name, &found).map_err(|denial| request.refuse(denial))?;
    }
    let writes = flags & OFlags::RWMODE != OFlags::RDONLY || flags.contains(OFlags::TRUNC);
    if !request.files.has_mounts
        && let Some(answer) = request.pending.terminals.open(&found, flags)
    {
        return answer;
    }
    let place = request.place(&found);
    match (&found.file, place) {
        (Ok(seen), None)
            if writes
                && !flags.contains(EXCLUSIVE)
                && is_own_and_unlinked(request, &found, seen) =>
        {
            request.check_origin().and_then(|()| seen.open(flags)).map(descriptor(flags))
        }
        (_, None) if !must_perform => Ok(Answer::Continue),
        (Ok(_), _) if flags.contains(EXCLUSIVE) => Err(Errno::EXIST),
        (Ok(seen), Some(place)) if flags.contains(OFlags::TMPFILE) => {
            let directory = request.pin(&place, seen)?;
            // It has no name to judge. Giving it one is judged then.
            create(request, directory.as_fd(), ".".as_ref(), flags, mode).map(descriptor(flags))
        }
        (Ok(seen), _) if flags.contains(OFlags::CREATE) && seen.kind().is_dir() => {
            Err(Errno::ISDIR)
        }
        (Ok(seen), Some(place)) if writes => write(request, &place, seen, flags),
        (Ok(_), None) if writes => Err(Errno::ACCESS),
        (Ok(_), _) if must_perform => read::open(request, found, flags),
        (Ok(_), _) => Ok(Answer::Continue),
        (Err(Errno::NOENT), Some(place)) if flags.contains(OFlags::CREATE) => {
            create_in_tree(request, &place, flags, mode)
        }
        (Err(Errno::NOENT), None) if flags.contains(OFlags::CREATE) => {
            create_elsewhere(request, &found, flags, mode).map(descriptor(flags))
        }
        (Err(errno), _) => Err(*errno),
    }
}

/// As for `> /dev/stdout` when that is a temporary file. Landlock would go by where it once was.
fn is_own_and_unlinked(request: &Request<'_>, found: &Found, file: &Pinned) -> bool {
    let trees = &request.files.trees;
    found.is_open_to_write
        && file.kind().is_file()
        && file.stat.stx_nlink == 0
        && (trees.place(&found.path).is_some() || trees.shared.holds(&found.path))
}

fn write(
    request: &mut Request<'_>,
    place: &Place<'_>,
    seen: &Pinned,
    flags: OFlags,
) -> Result<Answer> {
    match seen.kind() {
        _ if flags.contains(OFlags::DIRECTORY) && !seen.kind().is_dir() => {
            return Err(Errno::NOTDIR);
        }
        FileType::Directory => return Err(Errno::ISDIR),
        FileType::Symlink => return Err(Errno::LOOP),
        FileType::Socket => return Err(Errno::NXIO),
        _ => {}
    }
    let change = Change::Write(&place.on_host);
    let ruling = request.judge(place, Change::Write(place.inside), change);
    let keeps_nothing = flags.contains(OFlags::TRUNC) || seen.stat.stx_size == 0;
    if ruling == Ruling::Inspect && keeps_nothing && seen.kind().is_file() {
        let mode = seen.stat.stx_mode.into();
        return held::hand_out(request, place, flags, mode).map(descriptor(flags));
    }
    let cleared = request.clear(place, change, ruling)?;
    let file = request.pin(place, seen)?;
    match file.kind() {
        FileType::RegularFile => cleared.make(|| file.open(flags)).map(descriptor(flags)),
        // A read-only mount does not stop that.
        FileType::Fifo if !request.files.must_perform(flags) && request.files.has_mounts => {
            Ok(Answer::Continue)
        }
        FileType::Fifo => read::open_fifo(request, file, flags),
        // The host's mount may not be `nodev`, as the sandbox's is.
        _ => Err(Errno::ACCESS),
    }
}

fn create_in_tree(
    request: &mut Request<'_>,
    place: &Place<'_>,
    flags: OFlags,
    mode: u32,
) -> Result<Answer> {
    let (directory, name) = place.entry()?;
    let node = if flags.contains(OFlags::EXCL) { Node::ExclusiveFile } else { Node::File };
    let change = Change::Create(&place.on_host, node);
    let file = match request.judge(place, Change::Create(place.inside, node), change) {
        Ruling::Inspect => held::hand_out(request, place, flags, mode),
        ruling => {
            let cleared = request.clear(place, change, ruling)?;
            cleared.make(|| create(request, directory.as_fd(), name, flags | OFlags::EXCL, mode))
        }
    };
    file.map(descriptor(flags))
}

/// For a lock file that is opened only to read. The sandbox's own mounts say where one can be made.
fn create_elsewhere(
    request: &Request<'_>,
    found: &Found,
    flags: OFlags,
    mode: u32,
) -> Result<OwnedFd> {
    let (parent, name) = found.path.parent().zip(found.path.file_name()).ok_or(Errno::ISDIR)?;
    let directory = request.resolver().pin(parent)?;
    if !request.files.has_mounts {
        return Err(Errno::ACCESS);
    }
    request.check_origin()?;
    create(request, directory.as_fd(), name, flags | OFlags::EXCL, mode)
}

fn create(
    request: &Request<'_>,
    directory: BorrowedFd<'_>,
    name: &OsStr,
    flags: OFlags,
    mode: u32,
) -> Result<OwnedFd> {
    let mode = NewMode::new(request, directory, mode)?;
    let file = fs::openat(directory, name, flags | OFlags::CLOEXEC, mode.first)?;
    mode.complete(|| Ok(&file));
    Ok(file)
}

fn descriptor(flags: OFlags) -> impl FnOnce(OwnedFd) -> Answer {
    move |file| Answer::opened(file, flags)
}
