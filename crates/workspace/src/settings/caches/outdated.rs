//! Keeps a kept cache from hiding what the host has published since, as `mvn install` does.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fumehood_sandbox::{Access, Origin, Rule};
use rustix::fs::{self, AtFlags, Dir, FileType, FlockOperation, Mode, OFlags};
use rustix::io::Result;

use super::CONTENTS;
use super::table::MAVEN;
use crate::{nofollow, overlay};

/// Far more than the parts of any group's name.
const DEEPEST: usize = 32;
/// The sandbox that has the overlay holds a lock on this directory.
const WORK: &str = "work";

/// Seconds and nanoseconds.
type Time = (i64, i64);

/// Undoes each kept change to a file that the host has published again since. Only Maven's files change
/// under one name. Call it before a sandbox with these rules starts.
pub fn drop_outdated(rules: &[Rule]) {
    for rule in rules.iter().filter(|rule| rule.origin != Origin::User) {
        if let Access::CopyOnWrite { keep_in: Some(kept) } = &rule.access
            && kept.ends_with(MAVEN)
        {
            // What cannot be removed stays as a command left it.
            let _ = drop_unless_in_use(kept, &rule.path);
        }
    }
}

fn drop_unless_in_use(kept: &Path, on_host: &Path) -> Result<()> {
    let kept = nofollow::open_directory(kept)?;
    let (upper, lock) =
        (open(kept.as_fd(), CONTENTS.as_ref())?, open(kept.as_fd(), WORK.as_ref())?);
    fs::flock(&lock, FlockOperation::NonBlockingLockExclusive)?;
    let dropped = drop_beneath(&upper, on_host, DEEPEST);
    // Closing is not enough while a child that another thread has just made shares the lock.
    fs::flock(&lock, FlockOperation::Unlock).and(dropped)
}

/// Commands wrote `upper`, so no symlink in it is followed.
fn drop_beneath(upper: &OwnedFd, on_host: &Path, levels: usize) -> Result<()> {
    for entry in Dir::read_from(upper)?.flatten() {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let hosts = on_host.join(name);
        let Some(host) = hosts.metadata().ok().filter(|_| name != "." && name != "..") else {
            continue;
        };
        let own = fs::statat(upper, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let since = (own.st_ctime, own.st_ctime_nsec as i64);
        if !FileType::from_raw_mode(own.st_mode).is_dir() {
            // Maven gives an installed file the time of the one that it copied, and writes its records
            // beside it. A `chmod` writes nothing.
            let is_outdated = match host.is_dir() {
                true => is_written(&hosts, since, levels),
                false => (host.ctime(), host.ctime_nsec()) > since && is_written(on_host, since, 1),
            };
            if is_outdated {
                fs::unlinkat(upper, name, AtFlags::empty())?;
            }
        } else if host.is_dir() && levels > 0 {
            let Ok(directory) = open(upper.as_fd(), name) else { continue };
            if overlay::is_opaque(&directory) == Ok(true) && is_written(&hosts, since, levels) {
                overlay::make_merged(&directory)?;
            }
            let _ = drop_beneath(&directory, &hosts, levels - 1);
        }
    }
    Ok(())
}

/// Whether the host has written this file, or one at most `levels` beneath it, after that time.
fn is_written(path: &Path, since: Time, levels: usize) -> bool {
    let any_beneath = || {
        let mut entries = path.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| is_written(&entry.path(), since, levels - 1))
    };
    path.symlink_metadata().is_ok_and(|file| {
        (file.mtime(), file.mtime_nsec()) > since || (file.is_dir() && levels > 0 && any_beneath())
    })
}

fn open(parent: BorrowedFd<'_>, name: &OsStr) -> Result<OwnedFd> {
    fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}
