//! A new file whose contents the guard must see. The command writes to memory, and a copy gets the name.

use std::fs::File;
use std::io::Read;
use std::mem;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::{self, FlockOperation, MemfdFlags, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::copy;
use super::request::Request;
use super::state::{Files, Held, Pending};
use crate::backend::linux::broker::pinned::magic_link;
use crate::backend::linux::broker::trees::Place;
use crate::backend::linux::kernel::sys::errno;
use crate::guard::{Change, Contents, Denial};

const MOST_HELD: usize = 256;

pub(super) fn hand_out(
    request: &mut Request<'_>,
    place: &Place<'_>,
    flags: OFlags,
    mode: u32,
) -> Result<OwnedFd> {
    if request.pending.held.len() == MOST_HELD {
        return Err(Errno::NFILE);
    }
    let memory = File::from(fs::memfd_create(c"unjudged", MemfdFlags::CLOEXEC)?);
    let flags = (flags & (OFlags::RWMODE | OFlags::APPEND)) | OFlags::CLOEXEC;
    let theirs = fs::open(magic_link(&memory), flags, Mode::empty())?;
    // The lock lasts until the last descriptor to that open file is closed. A command that gives it up
    // sooner only has its file judged sooner.
    fs::flock(&theirs, FlockOperation::NonBlockingLockExclusive)?;
    let held = Held {
        path: place.inside.to_owned(),
        mode: mode & !request.umask()?,
        replaces: place.pin().is_ok(),
        memory,
        writer: request.process().map(|process| process.status()).transpose()?.map(|it| it.id),
        record: Arc::clone(request.record),
    };
    request.check_origin()?;
    request.pending.held.push(held);
    Ok(theirs)
}

/// Judges each file that has been closed. It is called before every trapped call, so a command that
/// goes on to its next change meets the outcome.
pub(in crate::backend::linux::broker) fn settle(
    files: &Files,
    pending: &mut Pending,
    denials: &mut Vec<Denial>,
) {
    for held in mem::take(&mut pending.held) {
        if fs::flock(&held.memory, FlockOperation::NonBlockingLockShared) == Err(Errno::AGAIN) {
            pending.held.push(held);
            continue;
        }
        let Some(place) = files.trees.place(&held.path) else { continue };
        let mut request = Request { files, pending, origin: None, record: &held.record, denials };
        if let Err(cause) = publish(&mut request, &place, &held) {
            // If the guard refused it, that has been reported.
            if !held.record.has_reported(&place.on_host) {
                let denial = Denial::new(&place.on_host, &place.on_host, "it is protected");
                let detail = format!("its new contents could not be saved ({cause})");
                request.refuse(denial.detail(detail));
            }
            held.record.mislead(held.writer);
            put_back(files, &place);
        }
    }
}

fn publish(request: &mut Request<'_>, place: &Place<'_>, held: &Held) -> Result<()> {
    let mut bytes = Vec::new();
    (&held.memory).take(Contents::MOST_BYTES + 1).read_to_end(&mut bytes).map_err(errno)?;
    if bytes.len() as u64 > Contents::MOST_BYTES {
        return Err(Errno::FBIG);
    }
    if !held.replaces && place.pin().is_ok() {
        return Err(Errno::EXIST);
    }
    // Git has noted this time in its index.
    let modified = held.memory.metadata().and_then(|it| it.modified()).map_err(errno)?;
    let contents = Contents::new(bytes, held.mode);
    let cleared = request.clear_one(place, |path| Change::Publish(path, &contents))?;
    cleared.make(|| copy::replace(place, &contents, Some(modified)))
}

/// Git removes a file before it writes the new one.
fn put_back(files: &Files, place: &Place<'_>) {
    if place.pin().is_err()
        && let Some(previous) =
            files.guard.as_ref().and_then(|guard| guard.previous(&place.on_host))
    {
        // The guard allowed the removal, so the user has these contents elsewhere too.
        let _ = copy::replace(place, &previous, None);
    }
}
