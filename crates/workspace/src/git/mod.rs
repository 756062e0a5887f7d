//! Reads git's files in-process, since running git would take a third of a sandbox's start. They
//! may be hostile, so every read is capped and none blocks.

pub mod config;
pub mod index;
pub mod layout;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

pub const MAX_TEXT_BYTES: u64 = 4 << 20;

/// The whole of a regular file that is no longer than `max_bytes`.
pub fn read(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let length = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let mut bytes = Vec::with_capacity((length <= max_bytes).then_some(length as usize)?);
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
