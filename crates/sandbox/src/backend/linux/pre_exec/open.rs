//! Opening a file that a command may have tampered with the way to. Given a C string, none of these
//! allocates, so the child uses them as well as the caller.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use super::step::HostFile;
use crate::plan::{FileKind, Identity};

/// What ESTALE from [`open_same_file`] means.
pub(crate) const REPLACED: &str = "it was replaced while the sandbox was starting; try again";

/// What is at `path`. A symlink there is not followed.
pub(crate) fn identify(path: &Path) -> Result<Identity> {
    fs::lstat(path).map(identity)
}

/// A symlink as the last name is opened itself; one anywhere else is an error.
pub(crate) fn open_without_symlinks(from: BorrowedFd<'_>, path: impl Arg) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat2(from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Like [`open_without_symlinks`], but fails with ESTALE unless `path` still names `expected`.
pub(crate) fn open_same_file(
    from: BorrowedFd<'_>,
    path: impl Arg,
    expected: Identity,
) -> Result<OwnedFd> {
    let file = open_without_symlinks(from, path)?;
    if identity(fs::fstat(&file)?) == expected { Ok(file) } else { Err(Errno::STALE) }
}

pub(super) fn open_on_host(file: &HostFile) -> Result<OwnedFd> {
    open_same_file(CWD, file.path.as_c_str(), file.identity)
}

/// Opens a directory, after making it and those above it if they are absent.
pub(crate) fn make_without_symlinks(path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut directory = fs::open("/", flags | OFlags::PATH, Mode::empty())?;
    for name in path.iter().skip(1) {
        let open = || fs::openat(&directory, name, flags | OFlags::PATH, Mode::empty());
        directory = match open() {
            Ok(inner) => inner,
            Err(_) => match fs::mkdirat(&directory, name, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => open()?,
                Err(errno) => return Err(errno),
            },
        };
    }
    fs::openat(directory, ".", flags, Mode::empty())
}

fn identity(stat: Stat) -> Identity {
    let kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => FileKind::Directory,
        FileType::Symlink => FileKind::Symlink,
        FileType::Socket => FileKind::Socket,
        FileType::Fifo => FileKind::Fifo,
        FileType::CharacterDevice | FileType::BlockDevice => FileKind::Device,
        FileType::RegularFile | FileType::Unknown => FileKind::Regular,
    };
    Identity { device: stat.st_dev, inode: stat.st_ino, kind }
}
