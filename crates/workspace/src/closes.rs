//! Counting the closes of a file that is open more than once.

use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::inotify::{self, WatchFlags};

/// inotify merges an event into an equal one that is just before it, as when a process exits with two
/// descriptors to one file. A watch on the directory puts an event of its own between them, which the
/// reader must ignore.
pub(crate) fn keep_apart(inotify: impl AsFd, file: &Path) {
    if let Some(directory) = file.parent() {
        let events = WatchFlags::CLOSE_WRITE | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let _ = inotify::add_watch(inotify, directory, events);
    }
}
