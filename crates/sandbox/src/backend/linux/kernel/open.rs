//! Opening a file that a command may have tampered with the way to.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, open, openat, openat2};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use crate::plan::Identity;

/// What it means when [`same_file`] fails.
pub(crate) const REPLACED: &str = "it was replaced while the sandbox was starting; try again";

/// A link as the last name is opened itself; one anywhere else is an error. Given a C string, this
/// does not allocate.
pub(crate) fn open_without_links(from: BorrowedFd<'_>, path: impl Arg) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat2(from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub(crate) fn same_file(file: OwnedFd, identity: Identity) -> Result<OwnedFd> {
    let stat = fstat(&file)?;
    let found = (stat.st_dev, stat.st_ino, FileType::from_raw_mode(stat.st_mode));
    let expected = (identity.device, identity.inode, identity.kind);
    if found == expected { Ok(file) } else { Err(Errno::STALE) }
}

/// Opens a folder, after making it and those above it if they are absent.
pub(crate) fn make_without_links(path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = open("/", flags | OFlags::PATH, Mode::empty())?;
    for name in path.iter().skip(1) {
        folder =
            openat(&folder, name, flags | OFlags::PATH, Mode::empty()).or_else(
                |_| match mkdirat(&folder, name, Mode::RWXU) {
                    Ok(()) | Err(Errno::EXIST) => {
                        openat(&folder, name, flags | OFlags::PATH, Mode::empty())
                    }
                    Err(errno) => Err(errno),
                },
            )?;
    }
    openat(folder, ".", flags, Mode::empty())
}
