//! What a trapped call asks for, copied out of the process once.

use std::ffi::OsString;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use libc::*;
use rustix::fs::{self, AtFlags, OFlags, RenameFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::{Errno, Result};

use super::listener::Call;
use super::pinned::Pinned;
use super::process::Process;
use super::traps::SYS_RENAMEAT;
use crate::backend::linux::kernel::seccomp::SYS_FCHMODAT2;

const XATTR_SIZE_MAX: u64 = 1 << 16;

/// A file, as a call names it.
pub(super) struct Name {
    pub directory: RawFd,
    /// `None` for the descriptor's own file.
    pub path: Option<PathBuf>,
    /// Whether a symlink as the last name is followed.
    pub follows: bool,
}

pub(super) enum Operation {
    Open { name: Name, flags: OFlags, mode: u32 },
    Access { name: Name, wanted: fs::Access },
    Truncate { name: Name, length: i64 },
    Make { name: Name, new: New },
    Remove { name: Name, flags: AtFlags },
    Rename { from: Name, to: Name, flags: RenameFlags },
    Link { from: Name, to: Name },
    Metadata { name: Name, update: Update },
}

pub(super) enum New {
    Directory {
        mode: u32,
    },
    /// The mode has the type in it.
    Node {
        mode: u32,
    },
    Symlink(PathBuf),
    Socket(Socket),
}

pub(super) enum Socket {
    /// A descriptor of the command's.
    Theirs(RawFd),
    /// The broker's copy of one that it made. `file` is set to what the bind makes.
    Held { socket: Arc<OwnedFd>, file: Arc<OnceLock<Pinned>> },
}

pub(super) enum Update {
    Mode(u32),
    /// `u32::MAX` leaves one as it is.
    Owner {
        uid: u32,
        gid: u32,
    },
    Times(Timestamps),
    SetAttribute {
        name: OsString,
        value: Vec<u8>,
        flags: XattrFlags,
    },
    RemoveAttribute(OsString),
}

struct Arguments<'a> {
    words: [u64; 6],
    process: &'a Process,
}

impl Name {
    /// For the caller's own requests, whose paths are absolute.
    pub fn new(path: &Path, follows: bool) -> Self {
        Self { directory: AT_FDCWD, path: Some(path.to_owned()), follows }
    }
}

impl Operation {
    /// `None` if the call names no file after all.
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub fn decode(call: &Call, process: &Process) -> Result<Option<Self>> {
        let arguments = Arguments { words: call.arguments, process };
        let (word, int) = (|at: usize| call.arguments[at], |at| arguments.int(at));
        let bits = |at| int(at) as u32;
        let entry = |at: usize| arguments.name(int(at), at + 1, AT_SYMLINK_NOFOLLOW);
        let with_flags = |flags| arguments.name(int(0), 1, flags);
        let path = |flags| arguments.name(AT_FDCWD, 0, flags);
        let descriptor = || arguments.descriptor();
        let make = |name, new| Self::Make { name, new };
        let update = |name, update| Self::Metadata { name, update };
        let owner = |at| Update::Owner { uid: bits(at), gid: bits(at + 1) };
        let access =
            |name, at| Self::Access { name, wanted: fs::Access::from_bits_retain(bits(at)) };
        let rename = |from, to, flags| Self::Rename { from, to, flags };
        let removal = || process.string(word(1)).map(Update::RemoveAttribute);
        Ok(Some(match call.number {
            SYS_openat => arguments.open(int(0), 1, int(2), bits(3))?,
            SYS_faccessat => access(with_flags(0)?, 2),
            SYS_faccessat2 => access(with_flags(int(3) & !AT_EACCESS)?, 2),
            SYS_truncate => Self::Truncate { name: path(0)?, length: word(1) as i64 },
            SYS_mkdirat => make(entry(0)?, New::Directory { mode: bits(2) }),
            SYS_mknodat => make(entry(0)?, New::Node { mode: bits(2) }),
            SYS_symlinkat => make(entry(1)?, arguments.symlink()?),
            SYS_bind => return arguments.bind(),
            SYS_unlinkat => {
                Self::Remove { name: entry(0)?, flags: AtFlags::from_bits_retain(bits(2)) }
            }
            SYS_RENAMEAT => rename(entry(0)?, entry(2)?, RenameFlags::empty()),
            SYS_renameat2 => rename(entry(0)?, entry(2)?, RenameFlags::from_bits_retain(bits(4))),
            SYS_linkat if int(4) & AT_SYMLINK_NOFOLLOW != 0 => return Err(Errno::INVAL),
            SYS_linkat => {
                let follows = int(4) & AT_SYMLINK_FOLLOW != 0;
                let flags = int(4) & !AT_SYMLINK_FOLLOW;
                Self::Link { from: Name { follows, ..with_flags(flags)? }, to: entry(2)? }
            }
            SYS_fchmod => update(descriptor()?, Update::Mode(bits(1))),
            SYS_fchmodat => update(with_flags(0)?, Update::Mode(bits(2))),
            SYS_FCHMODAT2 => update(with_flags(int(3))?, Update::Mode(bits(2))),
            SYS_fchown => update(descriptor()?, owner(1)),
            SYS_fchownat => update(with_flags(int(4))?, owner(2)),
            SYS_utimensat if word(1) == 0 => update(descriptor()?, arguments.times(2, 1)?),
            SYS_utimensat => update(with_flags(int(3))?, arguments.times(2, 1)?),
            SYS_setxattr => update(path(0)?, arguments.attribute()?),
            SYS_lsetxattr => update(path(AT_SYMLINK_NOFOLLOW)?, arguments.attribute()?),
            SYS_fsetxattr => update(descriptor()?, arguments.attribute()?),
            SYS_removexattr => update(path(0)?, removal()?),
            SYS_lremovexattr => update(path(AT_SYMLINK_NOFOLLOW)?, removal()?),
            SYS_fremovexattr => update(descriptor()?, removal()?),
            other => arguments.older_form(other)?,
        }))
    }
}

impl Arguments<'_> {
    #[cfg(target_arch = "aarch64")]
    fn older_form(&self, _: c_long) -> Result<Operation> {
        Err(Errno::NOSYS)
    }

    #[cfg(target_arch = "x86_64")]
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    fn older_form(&self, number: c_long) -> Result<Operation> {
        use Operation::{Access, Link, Make, Metadata, Remove, Rename};
        const NANOSECONDS_PER_MICROSECOND: i64 = 1000;
        let bits = |at| self.int(at) as u32;
        let entry = |at| self.name(AT_FDCWD, at, AT_SYMLINK_NOFOLLOW);
        let file = || self.name(AT_FDCWD, 0, 0);
        let owner = Update::Owner { uid: bits(1), gid: bits(2) };
        let times = |at| self.times(at, NANOSECONDS_PER_MICROSECOND);
        Ok(match number {
            SYS_open => self.open(AT_FDCWD, 0, self.int(1), bits(2))?,
            SYS_creat => self.open(AT_FDCWD, 0, O_WRONLY | O_CREAT | O_TRUNC, bits(1))?,
            SYS_access => Access { name: file()?, wanted: fs::Access::from_bits_retain(bits(1)) },
            SYS_mkdir => Make { name: entry(0)?, new: New::Directory { mode: bits(1) } },
            SYS_mknod => Make { name: entry(0)?, new: New::Node { mode: bits(1) } },
            SYS_symlink => Make { name: entry(1)?, new: self.symlink()? },
            SYS_link => Link { from: entry(0)?, to: entry(1)? },
            SYS_unlink => Remove { name: entry(0)?, flags: AtFlags::empty() },
            SYS_rmdir => Remove { name: entry(0)?, flags: AtFlags::REMOVEDIR },
            SYS_rename => Rename { from: entry(0)?, to: entry(1)?, flags: RenameFlags::empty() },
            SYS_chmod => Metadata { name: file()?, update: Update::Mode(bits(1)) },
            SYS_chown => Metadata { name: file()?, update: owner },
            SYS_lchown => Metadata { name: entry(0)?, update: owner },
            SYS_utime if self.words[1] != 0 => {
                let [accessed, modified] = self.numbers(1)?;
                Metadata { name: file()?, update: timestamps([accessed, 0, modified, 0]) }
            }
            SYS_utime | SYS_utimes => Metadata { name: file()?, update: times(1)? },
            SYS_futimesat if self.words[1] == 0 => {
                Metadata { name: self.descriptor()?, update: times(2)? }
            }
            SYS_futimesat => Metadata { name: self.name(self.int(0), 1, 0)?, update: times(2)? },
            _ => return Err(Errno::NOSYS),
        })
    }

    fn int(&self, at: usize) -> c_int {
        self.words[at] as c_int
    }

    fn name(&self, directory: RawFd, at: usize, flags: c_int) -> Result<Name> {
        if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL);
        }
        let path = Some(self.process.string(self.words[at])?).filter(|path| !path.is_empty());
        if path.is_none() && flags & AT_EMPTY_PATH == 0 {
            return Err(Errno::NOENT);
        }
        let follows = flags & AT_SYMLINK_NOFOLLOW == 0;
        Ok(Name { directory, path: path.map(PathBuf::from), follows })
    }

    fn descriptor(&self) -> Result<Name> {
        match self.int(0) {
            ..0 => Err(Errno::BADF),
            directory => Ok(Name { directory, path: None, follows: true }),
        }
    }

    fn open(&self, directory: RawFd, at: usize, flags: c_int, mode: u32) -> Result<Operation> {
        let flags = OFlags::from_bits_retain(flags as u32);
        let follows =
            !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        Ok(Operation::Open { name: Name { follows, ..self.name(directory, at, 0)? }, flags, mode })
    }

    fn symlink(&self) -> Result<New> {
        Ok(New::Symlink(self.process.string(self.words[0])?.into()))
    }

    fn bind(&self) -> Result<Option<Operation>> {
        let length = usize::try_from(self.int(2)).unwrap_or(usize::MAX);
        if length > size_of::<sockaddr_un>() {
            return Ok(None);
        }
        let address = self.process.bytes(self.words[1], length)?;
        let family = (AF_UNIX as sa_family_t).to_ne_bytes();
        let path = address.strip_prefix(&family).and_then(|path| path.split(|b| *b == 0).next());
        // An abstract name starts with a NUL.
        Ok(path.filter(|path| !path.is_empty()).map(|path| Operation::Make {
            name: Name::new(OsString::from_vec(path.to_vec()).as_ref(), false),
            new: New::Socket(Socket::Theirs(self.int(0))),
        }))
    }

    /// Two times, each in seconds and a fraction with this many nanoseconds to its unit.
    fn times(&self, at: usize, unit: i64) -> Result<Update> {
        if self.words[at] == 0 {
            return Ok(timestamps([0, fs::UTIME_NOW, 0, fs::UTIME_NOW]));
        }
        let [accessed, fraction, modified, other] = self.numbers(at)?;
        Ok(timestamps([
            accessed,
            unit.saturating_mul(fraction),
            modified,
            unit.saturating_mul(other),
        ]))
    }

    fn numbers<const COUNT: usize>(&self, at: usize) -> Result<[i64; COUNT]> {
        let bytes = self.process.bytes(self.words[at], COUNT * size_of::<i64>())?;
        Ok(std::array::from_fn(|index| i64::from_ne_bytes(bytes.as_chunks().0[index])))
    }

    fn attribute(&self) -> Result<Update> {
        if self.words[3] > XATTR_SIZE_MAX {
            return Err(Errno::TOOBIG);
        }
        Ok(Update::SetAttribute {
            name: self.process.string(self.words[1])?,
            value: self.process.bytes(self.words[2], self.words[3] as usize)?,
            flags: XattrFlags::from_bits_retain(self.int(4) as u32),
        })
    }
}

fn timestamps([accessed, accessed_ns, modified, modified_ns]: [i64; 4]) -> Update {
    Update::Times(Timestamps {
        last_access: Timespec { tv_sec: accessed, tv_nsec: accessed_ns },
        last_modification: Timespec { tv_sec: modified, tv_nsec: modified_ns },
    })
}
