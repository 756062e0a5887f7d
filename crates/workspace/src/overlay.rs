//! The mark that an overlay puts on a directory of its upper layer.

use std::os::fd::OwnedFd;

use rustix::fs;
use rustix::io::Errno;

const OPAQUE: &str = "user.overlay.opaque";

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
