//! Reads a file that a command may be replacing with a symlink.

use std::io;
use std::path::Path;

use fumehood_contain::RelPath;

use crate::nofollow;

/// The whole of the regular file at a real path, if it is no longer than `max_bytes`.
pub fn read_without_symlinks(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    let directory = nofollow::open_directory(parent)?;
    RelPath::new(name).and_then(|name| directory.read(&name, max_bytes)).map_err(io::Error::other)
}
