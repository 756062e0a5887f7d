//! Keeps a kept cache from hiding what the host has published since, as `mvn install` does.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fumehood_sandbox::{Access, Origin, Rule};
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Result;

use super::CONTENTS;
use super::table::MAVEN;
use crate::nofollow;

/// Far more than the parts of any group's name.
const DEEPEST: usize = 32;

/// Removes each kept file that the host has a newer one of. Only Maven's files change under one name.
/// Call it before a sandbox with these rules starts.
pub fn drop_outdated(rules: &[Rule]) {
    for rule in rules.iter().filter(|rule| rule.origin != Origin::User) {
        if let Access::CopyOnWrite { keep_in: Some(kept) } = &rule.access
            && kept.ends_with(MAVEN)
            && let Ok(upper) = nofollow::open_directory(&kept.join(CONTENTS))
        {
            // What cannot be removed stays as a command left it.
            let _ = drop_beneath(upper.as_fd(), &rule.path, DEEPEST);
        }
    }
}

/// Commands wrote `upper`, so no symlink in it is followed.
fn drop_beneath(upper: BorrowedFd<'_>, on_host: &Path, levels: usize) -> Result<()> {
    let upper = open(upper, ".".as_ref())?;
    for entry in Dir::read_from(&upper)?.flatten() {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let hosts = on_host.join(name);
        let Some(host) = hosts.metadata().ok().filter(|_| name != "." && name != "..") else {
            continue;
        };
        let own = fs::statat(&upper, name, AtFlags::SYMLINK_NOFOLLOW)?;
        if !FileType::from_raw_mode(own.st_mode).is_dir() {
            // Maven gives an installed file the time of the one that it copied, so this goes by the change.
            if (host.ctime(), host.ctime_nsec() as u64) > (own.st_ctime, own.st_ctime_nsec) {
                fs::unlinkat(&upper, name, AtFlags::empty())?;
            }
        } else if host.is_dir() && levels > 0 {
            let _ =
                open(upper.as_fd(), name).map(|it| drop_beneath(it.as_fd(), &hosts, levels - 1));
            // Even an empty one can hide the host's.
            let _ = fs::unlinkat(&upper, name, AtFlags::REMOVEDIR);
        }
    }
    Ok(())
}

fn open(parent: BorrowedFd<'_>, name: &OsStr) -> Result<OwnedFd> {
    fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}
