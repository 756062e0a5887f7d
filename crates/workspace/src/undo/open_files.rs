//! The files that commands have open for writing.
//!
//! The broker sees an open, but no write and no close. Only after the close can a later change to the
//! file be told from the command's own, so inotify reports it. Without a watch, a file counts as open
//! until the run ends.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::disk;
use crate::closes;

type Identity = (u64, u64);

#[derive(Default)]
pub(super) struct OpenFiles {
    /// Made at the first open, since a user can have only so many.
    pub inotify: Option<Arc<OwnedFd>>,
    files: HashMap<Identity, Open>,
    watches: HashMap<i32, Identity>,
}

#[derive(Default)]
struct Open {
    count: usize,
    watch: Option<i32>,
    /// The names that it has had meanwhile.
    paths: BTreeSet<PathBuf>,
}

impl OpenFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.values().flat_map(|open| &open.paths)
    }

    pub fn opened(&mut self, path: &Path, identity: Identity) {
        if self.inotify.is_none() {
            self.inotify =
                inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Arc::new);
        }
        let open = self.files.entry(identity).or_default();
        open.count += 1;
        if let Some(inotify) = self.inotify.as_ref().filter(|_| open.count > 1) {
            closes::keep_apart(inotify, path);
        }
        if let (Some(inotify), Ok(file), None) = (&self.inotify, disk::pin(path), open.watch) {
            open.watch =
                inotify::add_watch(inotify, disk::magic_link(&file), WatchFlags::CLOSE_WRITE).ok();
            self.watches.extend(open.watch.map(|watch| (watch, identity)));
        }
    }

    /// Returns whether the file is open, and then remembers this name for it.
    pub fn add_name(&mut self, identity: Identity, path: &Path) -> bool {
        self.files.get_mut(&identity).map(|open| open.paths.insert(path.to_owned())).is_some()
    }

    /// For a name that now leads to another file, or to none.
    pub fn remove_name(&mut self, identity: Identity, path: &Path) {
        if let Some(open) = self.files.get_mut(&identity) {
            open.paths.remove(path);
        }
    }

    /// Returns the file's names if nothing has it open any more.
    pub fn closed(&mut self, identity: Identity) -> BTreeSet<PathBuf> {
        match self.files.get_mut(&identity) {
            Some(open) if open.count > 1 => {
                open.count -= 1;
                BTreeSet::new()
            }
            _ => self.forget(identity),
        }
    }

    /// The names of the files that have been closed for the last time since the last call.
    pub fn take_closed(&mut self) -> Vec<PathBuf> {
        let Some(inotify) = self.inotify.clone() else { return Vec::new() };
        let (mut buffer, mut paths) = ([MaybeUninit::uninit(); 1024], Vec::new());
        let mut events = inotify::Reader::new(&inotify, &mut buffer);
        while let Ok(event) = events.next() {
            match self.watches.get(&event.wd()).copied() {
                // The file is gone, and its inode's number is free for another.
                Some(file) if event.events().contains(ReadFlags::IGNORED) => {
                    paths.extend(self.forget(file))
                }
                Some(file) => paths.extend(self.closed(file)),
                None => {}
            }
        }
        paths
    }

    pub fn forget_all(&mut self) {
        for identity in Vec::from_iter(self.files.keys().copied()) {
            self.forget(identity);
        }
    }

    fn forget(&mut self, identity: Identity) -> BTreeSet<PathBuf> {
        let Open { watch, paths, .. } = self.files.remove(&identity).unwrap_or_default();
        if let Some((inotify, watch)) = self.inotify.as_ref().zip(watch) {
            self.watches.remove(&watch);
            let _ = inotify::remove_watch(inotify, watch);
        }
        paths
    }
}
