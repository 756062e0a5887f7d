//! Gives a new file the mode that it would have under the command's umask.
//!
//! The broker cannot take that umask: a thread shares the caller's, and containers refuse `unshare`.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{self, Mode};
use rustix::io::Result;

use super::request::Request;
use crate::backend::linux::broker::pinned::{Pinned, magic_link};

pub(super) struct NewMode {
    /// To make the file with.
    pub first: Mode,
    /// The permissions that the caller's umask takes, and the command's would not.
    missing: u32,
}

impl NewMode {
    pub fn new(request: &Request<'_>, directory: BorrowedFd<'_>, mode: u32) -> Result<Self> {
        let (own, umask) = (request.files.own_umask, request.umask()?);
        // A directory's default ACL takes the place of any umask.
        let has_default_acl = || {
            fs::getxattr(magic_link(directory), "system.posix_acl_default", &mut [0_u8; 0]).is_ok()
        };
        if mode & umask == mode & own || has_default_acl() {
            return Ok(Self { first: Mode::from_raw_mode(mode), missing: 0 });
        }
        Ok(Self { first: Mode::from_raw_mode(mode & !umask), missing: mode & !umask & own })
    }

    /// `made` gives the new file, and is called only if that needs more permissions.
    pub fn complete<File: AsFd>(&self, made: impl FnOnce() -> Result<File>) {
        if self.missing == 0 {
            return;
        }
        // The file is made, so the call has worked, even on a file system that has no modes.
        let _ = made().and_then(|file| {
            let mode = fs::fstat(&file)?.st_mode | self.missing;
            fs::chmod(magic_link(&file), Mode::from_raw_mode(mode))
        });
    }

    pub fn complete_entry(&self, directory: BorrowedFd<'_>, name: &std::ffi::OsStr) {
        self.complete(|| Pinned::beneath(directory, name.as_ref()));
    }
}
