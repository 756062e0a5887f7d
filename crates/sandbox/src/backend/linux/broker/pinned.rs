//! A file that the broker holds without having opened it, so that it acts on the one that it judged.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, Statx};
use rustix::fs::{PROC_SUPER_MAGIC, StatxAttributes, StatxFlags};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

/// An `O_PATH` descriptor, and what it leads to.
pub(super) struct Pinned {
    descriptor: OwnedFd,
    pub stat: Statx,
}

impl Pinned {
    pub fn new(descriptor: OwnedFd) -> Result<Self> {
        let wanted = StatxFlags::TYPE
            | StatxFlags::MODE
            | StatxFlags::SIZE
            | StatxFlags::INO
            | StatxFlags::NLINK
            | StatxFlags::GID
            | StatxFlags::BTIME
            | StatxFlags::MNT_ID;
        let stat = fs::statx(&descriptor, c"", AtFlags::EMPTY_PATH, wanted)?;
        Ok(Self { descriptor, stat })
    }

    /// A symlink as the last name is pinned itself, and one anywhere else is an error.
    pub fn beneath(top: BorrowedFd<'_>, path: &Path) -> Result<Self> {
        Self::new(open_beneath(top, path, OFlags::NOFOLLOW)?)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.stx_mode.into())
    }

    /// Its device and inode.
    pub fn identity(&self) -> (u64, u64) {
        (fs::makedev(self.stat.stx_dev_major, self.stat.stx_dev_minor), self.stat.stx_ino)
    }

    pub fn is_mount_root(&self) -> bool {
        self.stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
    }

    /// False for a directory that cannot be listed.
    pub fn holds_anything(&self) -> bool {
        std::fs::read_dir(self.magic_link()).is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Whatever the broker opens there, it opens with the caller's own right to the caller's memory.
    pub fn is_of_proc(&self) -> Result<bool> {
        // A file system with a device has a major number.
        Ok(self.stat.stx_dev_major == 0 && fs::fstatfs(self)?.f_type == PROC_SUPER_MAGIC)
    }

    /// A path that leads to this very file, for the calls that take no such descriptor.
    pub fn magic_link(&self) -> String {
        magic_link(self)
    }

    /// Opens it as a command asked, except that it never becomes the caller's terminal.
    pub fn open(&self, flags: OFlags) -> Result<OwnedFd> {
        let about_the_path = OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW;
        let flags = (flags - about_the_path) | OFlags::CLOEXEC | OFlags::NOCTTY;
        fs::open(self.magic_link(), flags, Mode::empty())
    }
}

impl AsFd for Pinned {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

pub(super) fn magic_link(file: impl AsFd) -> String {
    format!("/proc/thread-self/fd/{}", file.as_fd().as_raw_fd())
}

/// An `O_PATH` descriptor. `path` is relative, and may be empty; no symlink is followed.
pub(super) fn open_beneath(top: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    if path == OsStr::new("") {
        return fcntl_dupfd_cloexec(top, 0);
    }
    let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    // Only `..` can make it fail with EAGAIN, and no path here has one.
    fs::openat2(top, path, flags, Mode::empty(), resolve).map_err(|errno| match errno {
        Errno::XDEV => Errno::ACCESS,
        other => other,
    })
}
