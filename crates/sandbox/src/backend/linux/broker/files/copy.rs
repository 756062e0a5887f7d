//! Puts contents that were judged at a name, in a new file that no command has ever held.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Result;

use crate::backend::linux::broker::trees::Place;
use crate::backend::linux::kernel::sys::errno;
use crate::guard::Contents;

/// The name holds all of the old contents or all of the new, whenever the caller is killed.
pub(super) fn replace(
    place: &Place<'_>,
    contents: &Contents,
    modified: Option<SystemTime>,
) -> Result<()> {
    let (directory, name) = place.entry()?;
    let temporary = format!(".fumehood-{:016x}", RandomState::new().hash_one(name));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    // With no permissions, no other sandbox's broker can open it meanwhile.
    let mut file = File::from(fs::openat(&directory, &temporary, flags, Mode::empty())?);
    let mut finish = || {
        file.write_all(&contents.bytes).map_err(errno)?;
        if let Some(time) = modified {
            file.set_modified(time).map_err(errno)?;
        }
        // Some file systems have no modes.
        let _ = fs::fchmod(&file, Mode::from_raw_mode(contents.mode));
        fs::renameat(&directory, &temporary, &directory, name)
    };
    finish().inspect_err(|_| {
        let _ = fs::unlinkat(&directory, &temporary, AtFlags::empty());
    })
}
