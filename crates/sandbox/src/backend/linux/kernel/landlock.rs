//! Landlock's rights, and a ruleset for the ABI in use.
//!
//! Rules are added between `clone` and `exec`, where nothing may allocate, so this uses the system
//! calls and not the `landlock` crate.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use rustix::io::Errno;

use crate::{StartError, sys};

const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
pub(crate) const READ_FOLDER: u64 = 1 << 3;
const MAKE_DEVICES: u64 = 1 << 6 | 1 << 11;
/// Moving or linking a file into another folder, which any ruleset forbids unless it grants it.
#[cfg(feature = "docker")]
pub(crate) const MOVE: u64 = 1 << 13;
const TRUNCATE: u64 = 1 << 14;
const DEVICE_IOCTL: u64 = 1 << 15;
const CONNECT_BY_PATH: u64 = 1 << 16;

pub(crate) const READ: u64 = EXECUTE | READ_FILE | READ_FOLDER;
pub(crate) const READ_DEVICE: u64 = READ_FILE | DEVICE_IOCTL;
pub(crate) const WRITE_ONE_FILE: u64 = WRITE_FILE | TRUNCATE | DEVICE_IOCTL;
pub(crate) const WRITE_TREE: u64 = !(MAKE_DEVICES | CONNECT_BY_PATH);
/// Those that a rule on anything but a folder can have.
pub(crate) const OF_A_FILE: u64 = EXECUTE | READ_FILE | WRITE_ONE_FILE | CONNECT_BY_PATH;
/// Needed only for a server outside the sandbox.
pub(crate) const CONNECT: u64 = CONNECT_BY_PATH;

/// The newest ABI whose rights are all listed here.
const NEWEST_KNOWN: u32 = 9;
const ABSTRACT_SOCKET_AND_SIGNAL_SCOPES: u64 = 0b11;

/// A Landlock version that this kernel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Abi(pub u32);

impl Abi {
    pub fn detect(cap: Option<u32>) -> Result<Self, StartError> {
        let (cause, fix) = match sys::landlock_abi().map(|abi| abi.min(cap.unwrap_or(abi))) {
            Ok(abi @ 1..) => return Ok(Self(abi.min(NEWEST_KNOWN))),
            Err(Errno::OPNOTSUPP) => (
                "this kernel has it, but it is switched off",
                "Add `landlock` to the `lsm=` list on the kernel's command line, and reboot.",
            ),
            Err(Errno::PERM) => (
                "a seccomp profile refuses it",
                "Use a container runtime whose profile allows the `landlock_*` calls (Docker 23 or later).",
            ),
            Ok(0) | Err(_) => (
                "this kernel lacks it",
                "Use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK=y.",
            ),
        };
        Err(StartError::NoLandlock { cause, fix })
    }

    /// Every file right that this ABI can withhold.
    pub fn rights(self) -> u64 {
        let count = match self.0 {
            ..=1 => 13,
            2 => 14,
            3 | 4 => 15,
            5..=8 => 16,
            _ => 17,
        };
        (1 << count) - 1
    }

    pub fn confines_sockets_by_path(self) -> bool {
        self.rights() & CONNECT_BY_PATH != 0
    }

    pub fn confines_truncation(self) -> bool {
        self.rights() & TRUNCATE != 0
    }

    pub fn confines_device_requests(self) -> bool {
        self.rights() & DEVICE_IOCTL != 0
    }

    pub fn confines_signals(self) -> bool {
        self.0 >= 6
    }

    pub fn allows_moves_between_folders(self) -> bool {
        self.0 >= 2
    }

    /// A ruleset that allows nothing but what the caller's own standard streams are open for, so
    /// that a command that inherits a redirected one can open `/dev/stdout`.
    pub fn ruleset(self, streams: &[BorrowedFd<'_>]) -> Result<OwnedFd, Errno> {
        let scopes = if self.confines_signals() { ABSTRACT_SOCKET_AND_SIGNAL_SCOPES } else { 0 };
        let ruleset = sys::landlock_ruleset(self.rights(), 0, scopes)?;
        for stream in streams.iter().copied() {
            let kind = fstat(stream).map(|stat| FileType::from_raw_mode(stat.st_mode));
            let rights = match fcntl_getfl(stream) {
                Ok(flags) if kind == Ok(FileType::RegularFile) => match flags & OFlags::RWMODE {
                    OFlags::RDONLY => READ_FILE,
                    _ => WRITE_FILE | TRUNCATE,
                },
                _ => continue,
            };
            // It fails for a file with no path, such as a memfd, which Landlock does not restrict.
            let _ = sys::landlock_allow(ruleset.as_fd(), stream, rights & self.rights());
        }
        Ok(ruleset)
    }
}
