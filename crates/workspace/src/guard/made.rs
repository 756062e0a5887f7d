//! The directories and guarded files that commands made. A file is theirs until the host writes to it.
//!
//! Writes are not brokered, only opens. So a file that a command opened is watched, and a write while
//! no command has it open is the host's.

use std::collections::{BTreeMap, HashMap};
use std::mem::MaybeUninit;
use std::ops::Bound::{Included, Unbounded};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::{closes, disk};

/// What is made past this counts as the user's, which only refuses more.
const MAX_PATHS: usize = 500_000;

#[derive(Debug, Default)]
pub(super) struct Made {
    paths: BTreeMap<PathBuf, Own>,
    inotify: Option<OwnedFd>,
    /// How often commands have each watched file open. One that the host wrote to is taken out.
    writers: HashMap<i32, usize>,
}

#[derive(Debug)]
struct Own {
    stamp: Stamp,
    proof: Proof,
}

/// How it is known that the host has not written to it.
#[derive(Debug)]
enum Proof {
    /// It is a directory, or could not be watched.
    Identity,
    /// No command has opened it, so its stamp must not change.
    Stamp,
    Watch(i32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    /// An inode's number can be used again.
    identity: (u64, Option<SystemTime>),
    contents: (u64, Option<SystemTime>),
    is_directory: bool,
}

impl Made {
    pub fn has(&mut self, path: &Path) -> bool {
        if !self.paths.contains_key(path) {
            return false;
        }
        self.read_events();
        let (Own { stamp, proof }, Some(now)) = (&self.paths[path], Stamp::of(path)) else {
            return false;
        };
        now.identity == stamp.identity
            && match proof {
                Proof::Identity => true,
                Proof::Stamp => now == *stamp,
                Proof::Watch(watch) => self.writers.contains_key(watch),
            }
    }

    pub fn add(&mut self, path: &Path) {
        if !self.has(path)
            && let Some(stamp) = Stamp::of(path)
        {
            self.insert(
                path,
                stamp,
                if stamp.is_directory { Proof::Identity } else { Proof::Stamp },
            );
        }
    }

    /// Call it before the command can close the file.
    pub fn add_with_writer(&mut self, path: &Path) {
        let Some(stamp) = Stamp::of(path) else { return };
        self.read_events();
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let events = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::DONT_FOLLOW;
        let watch = self.inotify.as_ref().and_then(|it| inotify::add_watch(it, path, events).ok());
        if let Some((watch, inotify)) = watch.zip(self.inotify.as_ref()) {
            let count = self.writers.entry(watch).or_default();
            *count += 1;
            if *count > 1 {
                closes::keep_apart(inotify, path);
            }
        }
        self.insert(path, stamp, watch.map_or(Proof::Identity, Proof::Watch));
    }

    pub fn remove_writer(&mut self, path: &Path) {
        if let Some(Own { proof: Proof::Watch(watch), .. }) = self.paths.get(path) {
            self.writers.entry(*watch).and_modify(|count| *count = count.saturating_sub(1));
        }
    }

    pub fn remove(&mut self, path: &Path) {
        self.paths.remove(path);
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        self.paths.remove(to);
        let after = self.paths.range::<Path, _>((Included(from), Unbounded)).map(|(path, _)| path);
        let moved: Vec<_> = after.take_while(|path| path.starts_with(from)).cloned().collect();
        for old in moved {
            if let Some((own, rest)) = self.paths.remove(&old).zip(old.strip_prefix(from).ok()) {
                self.paths.insert(disk::join(to, rest), own);
            }
        }
    }

    fn insert(&mut self, path: &Path, stamp: Stamp, proof: Proof) {
        if self.paths.len() < MAX_PATHS {
            self.paths.insert(path.to_owned(), Own { stamp, proof });
        }
    }

    fn read_events(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let is = |flag| event.events().contains(flag);
            match self.writers.get_mut(&event.wd()) {
                _ if is(ReadFlags::QUEUE_OVERFLOW) => self.writers.clear(),
                Some(count) if is(ReadFlags::CLOSE_WRITE) => *count = count.saturating_sub(1),
                Some(1..) if is(ReadFlags::MODIFY) => {}
                _ => drop(self.writers.remove(&event.wd())),
            }
        }
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        Some(Self {
            identity: (file.ino(), file.created().ok()),
            contents: (file.len(), file.modified().ok()),
            is_directory: file.is_dir(),
        })
    }
}
