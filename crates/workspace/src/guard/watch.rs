//! Finds the key files that the host makes during a run, where reads are not brokered.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fumehood_sandbox::Guard;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{WorkspaceGuard, keys};
use crate::classify::Kind;
use crate::disk;
use crate::git::layout;

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::MOVED_TO)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// A watch on each directory that the search for key files goes into, and on each git directory.
#[derive(Debug)]
pub struct KeyWatch {
    guard: Arc<WorkspaceGuard>,
    trees: Vec<PathBuf>,
    inotify: Option<OwnedFd>,
    /// Each with whether its subdirectories are watched too.
    directories: HashMap<i32, (PathBuf, bool)>,
    is_whole: bool,
}

impl KeyWatch {
    /// The first call of [`Self::new_keys`] searches the workspace.
    pub fn new(guard: Arc<WorkspaceGuard>) -> Self {
        let trees = guard.lock().scope.trees.clone();
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { guard, trees, inotify, directories: HashMap::new(), is_whole: false }
    }

    /// It becomes readable when something has changed. `None` if the host had too few watches to give,
    /// so that each call of [`Self::new_keys`] is a search.
    pub fn changes(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().filter(|_| self.is_whole).map(AsFd::as_fd)
    }

    /// The paths to hide, each with what it is to show. They may be hidden already.
    pub fn new_keys(&mut self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut pending = self.read_events();
        if !self.is_whole {
            self.is_whole = self.inotify.is_some();
            pending = vec![(self.trees[0].clone(), Kind::Directory)];
            self.trees[1..].to_vec().iter().for_each(|it| self.add_git_dir(it, &mut pending));
        }
        let mut found = Vec::new();
        while let Some((path, kind)) = pending.pop() {
            // What a symlink leads to has been readable all along, or is hidden by its own name.
            if keys::may_hide(&self.trees[0], &path)
                && !path.is_symlink()
                && let Some(shown) = self.guard.mask(&path)
            {
                found.push((path, shown));
            } else if kind == Kind::Directory {
                if path == self.trees[0] || path.file_name().is_some_and(keys::is_entered) {
                    self.add(&path, true, &mut pending);
                } else if path.ends_with(".git") {
                    self.add_git_dir(&path, &mut pending);
                }
            }
        }
        found
    }

    fn read_events(&mut self) -> Vec<(PathBuf, Kind)> {
        let mut changed = Vec::new();
        let Some(inotify) = &self.inotify else { return changed };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let is = |flag| event.events().contains(flag);
            self.is_whole &= !is(ReadFlags::QUEUE_OVERFLOW);
            if is(ReadFlags::IGNORED) {
                self.directories.remove(&event.wd());
            }
            if let Some((directory, is_deep)) = self.directories.get(&event.wd())
                && let Some(name) = event.file_name()
                && (*is_deep || !is(ReadFlags::ISDIR))
            {
                let kind = if is(ReadFlags::ISDIR) { Kind::Directory } else { Kind::File };
                changed.push((directory.join(OsStr::from_bytes(name.to_bytes())), kind));
            }
        }
        changed
    }

    fn add_git_dir(&mut self, git_dir: &Path, pending: &mut Vec<(PathBuf, Kind)>) {
        self.add(git_dir, false, pending);
        for nested in layout::nested_git_dirs(git_dir) {
            self.add(&nested, false, pending);
        }
    }

    /// The watch comes before the listing, so that no name falls between them.
    fn add(&mut self, directory: &Path, is_deep: bool, pending: &mut Vec<(PathBuf, Kind)>) {
        match self.inotify.as_ref().map(|inotify| inotify::add_watch(inotify, directory, EVENTS)) {
            Some(Ok(watch)) => {
                drop(self.directories.insert(watch, (directory.to_owned(), is_deep)))
            }
            Some(Err(Errno::NOSPC | Errno::NOMEM)) | None => {
                // Give the user's other programs their share back.
                (self.inotify, self.is_whole) = (None, false);
            }
            Some(Err(_)) => return,
        }
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let kind = entry.file_type().map_or(Kind::File, disk::kind_of);
            if is_deep || kind != Kind::Directory {
                pending.push((entry.path(), kind));
            }
        }
    }
}
