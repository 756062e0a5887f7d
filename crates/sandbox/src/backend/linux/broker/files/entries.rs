//! Making, removing, renaming and linking names. The kernel follows no symlink in the last name of any
//! of these calls, and is left to answer whatever is outside the trees or cannot be resolved.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;

use rustix::fs::{self, Access, AtFlags, CWD, FileType, RenameFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::request::Request;
use super::umask::NewMode;
use super::{socket, temporary};
use crate::backend::linux::broker::listener::Answer;
use crate::backend::linux::broker::operation::{Name, New};
use crate::backend::linux::broker::resolve::Found;
use crate::backend::linux::broker::trees::Place;
use crate::guard::{Change, Node, Ruling};

pub(super) fn make(request: &mut Request<'_>, name: &Name, new: &New) -> Result<Answer> {
    let Ok((found, has_slash)) = request.resolver().entry(name) else {
        return Ok(Answer::Continue);
    };
    temporary::check_make(request, name, &found).map_err(|denial| request.refuse(denial))?;
    let Some(place) = request.place(&found) else { return Ok(Answer::Continue) };
    let node = match new {
        New::Directory { .. } => Node::Directory,
        New::Symlink(text) => Node::Symlink(text),
        New::Socket(_) => Node::Special,
        New::Node { mode } => match FileType::from_raw_mode(*mode) {
            FileType::Fifo | FileType::Socket => Node::Special,
            _ if mode & libc::S_IFMT == 0 => Node::File,
            FileType::RegularFile => Node::File,
            _ => return Err(Errno::PERM),
        },
    };
    match &found.file {
        Ok(_) if matches!(new, New::Socket(_)) => return Err(Errno::ADDRINUSE),
        Ok(_) => return Err(Errno::EXIST),
        Err(Errno::NOENT) if !has_slash || node == Node::Directory => {}
        Err(errno) => return Err(*errno),
    }
    let (directory, last) = place.entry()?;
    let with_mode = |request: &Request<'_>, mode, make: &dyn Fn(fs::Mode) -> Result<()>| {
        let mode = NewMode::new(request, directory.as_fd(), mode)?;
        make(mode.first).inspect(|()| mode.complete_entry(directory.as_fd(), last))
    };
    request.clear_one(&place, |path| Change::Create(path, node))?.make(|| match new {
        New::Directory { mode } => {
            with_mode(request, *mode, &|mode| fs::mkdirat(&directory, last, mode))
        }
        New::Node { mode } => {
            let is_file = node == Node::File;
            let kind = if is_file { FileType::RegularFile } else { FileType::from_raw_mode(*mode) };
            with_mode(request, *mode, &|mode| fs::mknodat(&directory, last, kind, mode, 0))
        }
        New::Symlink(text) => fs::symlinkat(text, &directory, last),
        New::Socket(socket) => socket::bind(request, socket, name, &place),
    })?;
    Ok(Answer::Done)
}

pub(super) fn remove(request: &mut Request<'_>, name: &Name, flags: AtFlags) -> Result<Answer> {
    let Ok((found, has_slash)) = request.resolver().entry(name) else {
        return Ok(Answer::Continue);
    };
    let Some(place) = request.place(&found) else { return Ok(Answer::Continue) };
    let is_directory = found.file.as_ref().map_err(|errno| *errno)?.kind().is_dir();
    let (directory, last) = place.entry()?;
    // Programs try one and then the other, which is no attempt on a protected file.
    let removes_a_directory = flags.contains(AtFlags::REMOVEDIR);
    if is_directory != removes_a_directory {
        if removes_a_directory || !has_slash {
            fs::accessat(&directory, c".", Access::WRITE_OK, AtFlags::EACCESS)?;
        }
        return Err(if is_directory { Errno::ISDIR } else { Errno::NOTDIR });
    }
    // Python's `shutil.move` copies and removes after any error.
    if is_among(request, &request.record.kept_from_moving(&found.path))? {
        return Err(Errno::ACCESS);
    }
    let change = Change::Remove(&place.on_host);
    let ruling = request.judge(&place, Change::Remove(place.inside), change);
    // Git tries to remove each directory above a file, until one is not empty.
    if is_directory && ruling != Ruling::Allow && place.pin().is_ok_and(|it| it.holds_anything()) {
        return Err(Errno::NOTEMPTY);
    }
    let cleared = request.clear(&place, change, ruling)?;
    not_mounted_over(&found)?;
    cleared.make(|| fs::unlinkat(&directory, as_written(last, has_slash), flags))?;
    Ok(Answer::Done)
}

pub(super) fn rename(
    request: &mut Request<'_>,
    from: &Name,
    name: &Name,
    flags: RenameFlags,
) -> Result<Answer> {
    let resolver = request.resolver();
    let (Ok((from, from_slash)), Ok((to, to_slash))) = (resolver.entry(from), resolver.entry(name))
    else {
        return Ok(Answer::Continue);
    };
    // `mv` first tries the directory's own name. After `EXDEV` it would not say where the file goes.
    if flags == RenameFlags::NOREPLACE && from.file.is_ok() && to.file.is_ok() {
        return Err(Errno::EXIST);
    }
    let checked = if flags.contains(RenameFlags::EXCHANGE) {
        temporary::check_exchange(request, &from, &to)
    } else {
        temporary::check_move(request, &from, &to)
            .and_then(|()| temporary::check_make(request, name, &to))
    };
    if let Err(denial) = checked {
        if let Some(process) = request.process() {
            request.record.keep_from_moving(process.status()?.id, &from.path);
        }
        return Err(request.refuse(denial));
    }
    let Some((source, target)) = in_one_tree(request, &from, &to)? else {
        return Ok(Answer::Continue);
    };
    if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
        return Err(Errno::INVAL);
    }
    // Git commits each step by a rename, so this is what stops it with nothing lost.
    if is_among(request, &Vec::from_iter(request.record.misled().into_iter().flatten()))? {
        return Err(Errno::ACCESS);
    }
    let (old_directory, old_name) = source.entry()?;
    let (new_directory, new_name) = target.entry()?;
    from.file.as_ref().map_err(|errno| *errno)?;
    if flags == RenameFlags::EXCHANGE {
        to.file.as_ref().map_err(|errno| *errno)?;
    }

    let change =
        if flags.contains(RenameFlags::EXCHANGE) { Change::Exchange } else { Change::Rename };
    let on_host = change(&source.on_host, &target.on_host);
    let ruling = request.judge(&target, change(source.inside, target.inside), on_host);
    let cleared = request.clear(&target, on_host, ruling)?;
    not_mounted_over(&from)?;
    not_mounted_over(&to)?;
    let (old_name, new_name) = (as_written(old_name, from_slash), as_written(new_name, to_slash));
    cleared
        .make(|| fs::renameat_with(&old_directory, old_name, &new_directory, new_name, flags))?;
    Ok(Answer::Done)
}

pub(super) fn link(request: &mut Request<'_>, from: &Name, name: &Name) -> Result<Answer> {
    let resolver = request.resolver();
    let (Ok(from), Ok((to, has_slash))) = (resolver.file(from), resolver.entry(name)) else {
        return Ok(Answer::Continue);
    };
    temporary::check_make(request, name, &to).map_err(|denial| request.refuse(denial))?;
    if request.place(&from).or_else(|| request.place(&to)).is_none() {
        return Ok(Answer::Continue);
    }
    let seen = from.file.as_ref().map_err(|errno| *errno)?;
    match &to.file {
        Ok(_) => return Err(Errno::EXIST),
        Err(Errno::NOENT) if !has_slash => {}
        Err(errno) => return Err(*errno),
    }
    let link = |file: &str, target: &Place<'_>| {
        let (directory, name) = target.entry()?;
        fs::linkat(CWD, file, directory, name, AtFlags::SYMLINK_FOLLOW)
    };

    // Of the files with no name, the kernel links only one that was made with `O_TMPFILE`.
    if !from.is_at_path && seen.stat.stx_nlink == 0 {
        let target = request.place(&to).ok_or(Errno::XDEV)?;
        let cleared = request.clear_one(&target, |path| Change::Create(path, Node::File))?;
        cleared.make(|| link(&seen.magic_link(), &target))?;
        return Ok(Answer::Done);
    }
    let (source, target) = in_one_tree(request, &from, &to)?.ok_or(Errno::XDEV)?;
    let change = Change::Link(&source.on_host, &target.on_host);
    let ruling = request.judge(&target, Change::Link(source.inside, target.inside), change);
    let cleared = request.clear(&target, change, ruling)?;
    let file = request.pin(&source, seen)?;
    cleared.make(|| link(&file.magic_link(), &target))?;
    Ok(Answer::Done)
}

/// Whether one of these processes has made the call.
fn is_among(request: &Request<'_>, processes: &[Pid]) -> Result<bool> {
    match request.process() {
        Some(process) if !processes.is_empty() => Ok(processes.contains(&process.status()?.id)),
        _ => Ok(false),
    }
}

/// `None` if neither is in one. Nothing crosses the edge of a tree, as it would not a mount's.
fn in_one_tree<'a>(
    request: &Request<'a>,
    from: &'a Found,
    to: &'a Found,
) -> Result<Option<(Place<'a>, Place<'a>)>> {
    match (request.place(from), request.place(to)) {
        (None, None) => Ok(None),
        (Some(from), Some(to)) if from.is_in_same_tree(&to) => Ok(Some((from, to))),
        _ => Err(Errno::XDEV),
    }
}

/// The kernel protects a mount point only from those in its own mount namespace.
fn not_mounted_over(found: &Found) -> Result<()> {
    match &found.file {
        Ok(file) if file.is_mount_root() => Err(Errno::BUSY),
        _ => Ok(()),
    }
}

fn as_written(name: &OsStr, has_slash: bool) -> OsString {
    let mut name = name.to_owned();
    if has_slash {
        name.push("/");
    }
    name
}
