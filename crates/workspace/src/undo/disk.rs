//! The host's files, by absolute paths in which no symlink is followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Gid, Mode, OFlags, ResolveFlags, Uid};
use rustix::io::Errno;

use super::journal::{Kind, Stamp, Time, Version};

const OWNER_READS: u32 = 0o400;
const SET_ID: u32 = 0o6000;

/// What is at a path.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub stamp: Stamp,
    /// The device and the inode.
    pub identity: (u64, u64),
    pub links: u64,
    pub owner: (u32, u32),
    pub changed: Time,
}

/// Also `None` beneath what is not a directory.
pub(super) fn look(path: &Path) -> io::Result<Option<Seen>> {
    let metadata = match pin(path) {
        Ok(file) => File::from(file).metadata()?,
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
        Err(errno) => return Err(errno.into()),
    };
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Directory,
        kind if kind.is_symlink() => Kind::Symlink,
        kind if kind.is_fifo() => Kind::Fifo,
        _ => Kind::Other,
    };
    let mut stamp =
        Stamp { kind, mode: metadata.mode() & 0o7777, inode: 0, size: 0, modified: (0, 0) };
    if kind != Kind::Directory {
        stamp.inode = metadata.ino();
    }
    if kind == Kind::File {
        (stamp.size, stamp.modified) =
            (metadata.len(), (metadata.mtime(), metadata.mtime_nsec() as u32));
    }
    Ok(Some(Seen {
        stamp,
        identity: (metadata.dev(), metadata.ino()),
        links: metadata.nlink(),
        owner: (metadata.uid(), metadata.gid()),
        changed: (metadata.ctime(), metadata.ctime_nsec() as u32),
    }))
}

/// A symlink is pinned itself.
pub(super) fn pin(path: &Path) -> Result<OwnedFd, Errno> {
    open(path, OFlags::PATH | OFlags::NOFOLLOW)
}

pub(super) fn magic_link(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Opens a regular file, or a directory, even if its owner has taken away their own right to.
pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    let pinned = pin(path)?;
    let (link, mode) = (magic_link(&pinned), fs::fstat(&pinned)?.st_mode);
    if !matches!(FileType::from_raw_mode(mode), FileType::RegularFile | FileType::Directory) {
        return Err(io::Error::other("it was replaced just now"));
    }
    match File::open(&link) {
        Err(error)
            if error.kind() == io::ErrorKind::PermissionDenied && mode & OWNER_READS == 0 =>
        {
            fs::chmod(&link, Mode::from_raw_mode(mode | OWNER_READS))?;
            let opened = File::open(&link);
            fs::chmod(&link, Mode::from_raw_mode(mode))?;
            opened
        }
        opened => opened,
    }
}

pub(super) fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::readlinkat(pin(path)?, "", Vec::new())?.into_bytes())
}

/// The paths in a directory.
pub(super) fn list(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in Dir::new(open_to_read(directory)?)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            paths.push(directory.join(name));
        }
    }
    Ok(paths)
}

/// Visits all that is beneath `top`. `visit` says whether to enter a directory.
pub(super) fn walk(top: &Path, mut visit: impl FnMut(&Path, &Seen) -> bool) -> io::Result<()> {
    let mut directories = vec![top.to_owned()];
    while let Some(directory) = directories.pop() {
        for path in list(&directory)? {
            if let Some(seen) = look(&path)?
                && visit(&path, &seen)
                && seen.stamp.kind == Kind::Directory
            {
                directories.push(path);
            }
        }
    }
    Ok(())
}

pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let pinned = pin(path)?;
    if FileType::from_raw_mode(fs::fstat(&pinned)?.st_mode).is_symlink() {
        return Err(Errno::LOOP.into());
    }
    Ok(fs::chmod(magic_link(&pinned), Mode::from_raw_mode(mode))?)
}

/// A directory must be empty.
pub(super) fn remove(path: &Path, kind: Kind) -> io::Result<()> {
    let (parent, name) = entry(path)?;
    let flags = if kind == Kind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    Ok(fs::unlinkat(parent, name, flags)?)
}

/// Only its owner can enter it so far.
pub(super) fn make_directory(path: &Path) -> io::Result<()> {
    let (parent, name) = entry(path)?;
    Ok(fs::mkdirat(parent, name, Mode::RWXU)?)
}

pub(super) fn make_symlink(path: &Path, text: &[u8]) -> io::Result<()> {
    let (parent, name) = entry(path)?;
    Ok(fs::symlinkat(text, parent, name)?)
}

pub(super) fn make_fifo(path: &Path) -> io::Result<()> {
    let (parent, name) = entry(path)?;
    Ok(fs::mknodat(parent, name, FileType::Fifo, Mode::empty(), 0)?)
}

/// An empty file at `path`: the one that is there if no other name shares it, and else a new one.
pub(super) fn make_file(path: &Path) -> io::Result<File> {
    if let Some(seen) = look(path)? {
        let flags = OFlags::WRONLY | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        if seen.links == 1
            && let Ok(file) = open(path, flags)
        {
            return Ok(file.into());
        }
        remove(path, Kind::File)?;
    }
    let (parent, name) = entry(path)?;
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

/// Gives a path the owner that it had, if the caller may. Returns the mode that is safe to give it.
pub(super) fn set_owner(path: &Path, version: &Version) -> io::Result<u32> {
    let (user, group) = (Uid::from_raw(version.owner.0), Gid::from_raw(version.owner.1));
    Ok(match fs::chownat(pin(path)?, "", Some(user), Some(group), AtFlags::EMPTY_PATH) {
        Ok(()) => version.stamp.mode,
        Err(_) => version.stamp.mode & !SET_ID,
    })
}

fn entry(path: &Path) -> Result<(OwnedFd, &OsStr), Errno> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    Ok((open(parent, OFlags::PATH | OFlags::DIRECTORY)?, name))
}

fn open(path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}
