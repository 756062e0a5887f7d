//! Git's file formats, read in-process so that git never runs on a repository that is not trusted.
//! The files may be hostile, so every read is capped and none blocks.

pub mod config;
pub(crate) mod index;
pub mod layout;
pub(crate) mod objects;
mod pack;
pub(crate) mod refs;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// The largest config, ignore or other text file that is read.
pub const MAX_TEXT_BYTES: u64 = 4 << 20;

/// The whole of a regular file that is no longer than `max_bytes`. It follows symlinks, as git does.
pub fn read(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    try_read(path, max_bytes).ok()
}

/// Fails with `EINVAL` for what is not a regular file, and `EFBIG` for one that is too long.
fn try_read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > max_bytes {
        return Err(Errno::FBIG.into());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Fails with `EINVAL` for what is not a regular file.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::INVAL.into()) }
}

/// Takes a number in the encoding that indexes, packs and reftables share.
pub(crate) fn take_offset(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
