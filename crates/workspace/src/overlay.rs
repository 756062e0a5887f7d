//! The marks that an overlay puts on the files of its upper layer.

use std::fs::File;
use std::os::fd::OwnedFd;

use rustix::fs;
use rustix::io::Errno;

const OPAQUE: &str = "user.overlay.opaque";
const COPIED_UP: &str = "user.overlay.origin";

/// Fails where an overlay could not mark a directory, which it would find out only in mid-run.
pub(crate) fn check_xattrs(directory: &OwnedFd) -> Result<(), Errno> {
    fs::fsetxattr(directory, OPAQUE, b"y", fs::XattrFlags::empty())?;
    fs::fremovexattr(directory, OPAQUE)
}

/// Lets the host's own names show through an opaque directory.
pub(crate) fn make_merged(directory: &OwnedFd) -> Result<(), Errno> {
    fs::fremovexattr(directory, OPAQUE)
}

/// Whether it was made where another had been removed, and so shows none of the host's names.
pub(crate) fn is_opaque(directory: &OwnedFd) -> Result<bool, Errno> {
    let mut value = [0; 1];
    match fs::fgetxattr(directory, OPAQUE, &mut value) {
        Ok(_) => Ok(value == *b"y"),
        Err(Errno::NODATA) => Ok(false),
        Err(errno) => Err(errno),
    }
}

/// Whether a command made it, and it did not start as a copy of one of the host's.
pub(crate) fn is_new(file: &File) -> bool {
    fs::fgetxattr(file, COPIED_UP, &mut [0; 0]) == Err(Errno::NODATA)
}
