//! Copying a sparse file, which can be far larger than the disk or memory that holds it.

use std::fs::File;
use std::io::{self, Read};

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

/// Copies as much as `from` has at the start, and leaves a hole for each of its holes.
pub fn copy_with_holes(from: &File, to: &mut File) -> io::Result<()> {
    let (length, mut end) = (from.metadata()?.len(), 0);
    while end < length {
        let start = match seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => break,
            start => start?.min(length),
        };
        end = seek(from, SeekFrom::Hole(start))?.min(length);
        seek(from, SeekFrom::Start(start))?;
        seek(&*to, SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), to)?;
    }
    to.set_len(length)
}
