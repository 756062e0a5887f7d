//! Changing a file without opening it, and asking whether it could be changed.

use rustix::fs::{self, Access, AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::{Errno, Result};
use rustix::process::{Resource, getegid, geteuid, getrlimit};

use super::request::Request;
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::operation::{Name, Update};
use crate::backend::linux::broker::pinned::Pinned;
use crate::backend::linux::broker::resolve::Found;
use crate::guard::{Change, Node, Ruling};

const UNCHANGED: u32 = u32::MAX;

pub(super) fn update(request: &mut Request<'_>, name: &Name, update: &Update) -> Result<Answer> {
    let Some(found) = find(request, name)? else { return Ok(Answer::Continue) };
    let (place, is_nameless) = (request.place(&found), is_nameless(request, name, &found));
    if place.is_none() && !is_nameless && request.files.has_mounts {
        return Ok(Answer::Continue);
    }
    let seen = found.file.as_ref().map_err(|errno| *errno)?;
    match place {
        Some(place) => {
            let cleared = request.clear_one(&place, Change::Metadata)?;
            let file = request.pin(&place, seen)?;
            cleared.make(|| apply(request, &file, update))?;
        }
        None if is_nameless => {
            request.check_origin().and_then(|()| apply(request, seen, update))?
        }
        None => return Err(Errno::ACCESS),
    }
    Ok(Answer::Done)
}

/// `None` if the kernel can give the error. A read-only mount stops these calls, and Landlock does not.
fn find(request: &Request<'_>, name: &Name) -> Result<Option<Found>> {
    match request.resolver().file(name) {
        Err(_) if request.files.has_mounts => Ok(None),
        found => found.map(Some),
    }
}

/// Whether there is no name to judge it by, and no need of one.
fn is_nameless(request: &Request<'_>, name: &Name, found: &Found) -> bool {
    let (false, Ok(file)) = (found.is_at_path, &found.file) else { return false };
    let is_pipe = found.path.is_relative();
    // It may have other names, and a protected one among them unless the broker let it be written.
    let was_opened_to_write = || {
        name.path.is_none()
            && request.files.trees.place(&found.path).is_some()
            && request.process().is_some_and(|it| it.writes_through(name.directory, file))
    };
    is_pipe || file.stat.stx_nlink == 0 || was_opened_to_write()
}

fn apply(request: &Request<'_>, file: &Pinned, update: &Update) -> Result<()> {
    match update {
        Update::Mode(_) if file.kind().is_symlink() => Err(Errno::OPNOTSUPP),
        Update::Mode(mode) => fs::chmod(file.magic_link(), Mode::from_raw_mode(*mode)),
        Update::Owner { uid, gid } => change_owner(request, file, *uid, *gid),
        Update::Times(times) => fs::utimensat(file, c"", times, AtFlags::EMPTY_PATH),
        Update::SetAttribute { name, value, flags } => {
            fs::setxattr(file.magic_link(), name, value, *flags)
        }
        Update::RemoveAttribute(name) => fs::removexattr(file.magic_link(), name),
    }
}

fn change_owner(request: &Request<'_>, file: &Pinned, mut uid: u32, mut gid: u32) -> Result<()> {
    if let Some((inside_uid, inside_gid)) = request.files.stand_in {
        uid = if uid == inside_uid { geteuid().as_raw() } else { uid };
        gid = if gid == inside_gid { getegid().as_raw() } else { gid };
    }
    // With the set-group-id bit, a file of one of the caller's other groups would pass that group on.
    if ![UNCHANGED, getegid().as_raw(), file.stat.stx_gid].contains(&gid) {
        return Err(Errno::PERM);
    }
    let uid = (uid != UNCHANGED).then(|| Uid::from_raw(uid));
    let gid = (gid != UNCHANGED).then(|| Gid::from_raw(gid));
    fs::chownat(file, c"", uid, gid, AtFlags::EMPTY_PATH)
}

pub(super) fn truncate(request: &mut Request<'_>, name: &Name, length: i64) -> Result<Answer> {
    let length = u64::try_from(length).map_err(|_| Errno::INVAL)?;
    let Some(found) = find(request, name)? else { return Ok(Answer::Continue) };
    let place = request.place(&found);
    if place.is_none() && request.files.has_mounts {
        return Ok(Answer::Continue);
    }
    let seen = found.file.as_ref().map_err(|errno| *errno)?;
    match seen.kind() {
        FileType::RegularFile => {}
        FileType::Directory => return Err(Errno::ISDIR),
        _ => return Err(Errno::INVAL),
    }
    let place = place.ok_or(Errno::ACCESS)?;
    // The kernel would send the caller SIGXFSZ.
    if getrlimit(Resource::Fsize).current.is_some_and(|most| length > most) {
        return Err(Errno::FBIG);
    }
    let cleared = request.clear_one(&place, Change::Write)?;
    let file = request.pin(&place, seen)?;
    if !file.kind().is_file() {
        return Err(Errno::INVAL);
    }
    cleared.make(|| fs::ftruncate(file.open(OFlags::WRONLY)?, length))?;
    Ok(Answer::Done)
}

/// A question is no attempt, so nothing is reported.
pub(super) fn access(request: &mut Request<'_>, name: &Name, wanted: Access) -> Result<Answer> {
    let Ok(found) = request.resolver().file(name) else { return Ok(Answer::Continue) };
    let (Some(place), Ok(seen)) = (request.place(&found), &found.file) else {
        return Ok(Answer::Continue);
    };
    let ruling = match seen.kind() {
        FileType::RegularFile => {
            request.judge(&place, Change::Write(place.inside), Change::Write(&place.on_host))
        }
        // A guard judges each name by itself.
        FileType::Directory => {
            let change = Change::Create(place.inside, Node::Directory);
            request.files.trees.rules.refusal(change).map_or(Ruling::Allow, Ruling::Refuse)
        }
        _ => return Ok(Answer::Continue),
    };
    if matches!(ruling, Ruling::Refuse(_)) {
        return Err(Errno::ACCESS);
    }
    fs::access(place.pin()?.magic_link(), wanted).map(|()| Answer::Done)
}
