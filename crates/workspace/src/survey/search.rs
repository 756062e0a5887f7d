//! The search of a workspace for names to hide and protect, and for repositories.
//!
//! Its depth is fixed and it has no budget, because a command could use a budget up to get a file
//! past the next run's search. It remembers each folder's change time, which no command can set, so
//! a later pass lists only the folders that have changed.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{self, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::Errno;

use crate::classify::names;

pub const DEFAULT_DEPTH: u8 = 4;

pub struct Search {
    root: PathBuf,
    max_depth: u8,
    /// Each folder's depth, and its stamp if that was old enough to be trusted.
    folders: HashMap<OsString, (u8, Option<Stamp>)>,
}

#[derive(Default)]
pub struct Found {
    pub hidden: Vec<(PathBuf, &'static str)>,
    pub protected: Vec<(PathBuf, &'static str)>,
    /// Folders, links and pointer files called `.git`.
    pub dot_gits: Vec<PathBuf>,
    /// Folders that git would take for a repository of their own, and read a config from.
    pub bare: Vec<PathBuf>,
    /// Folders that could not be listed.
    pub shut: Vec<(PathBuf, io::Error)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    changed: Duration,
}

impl Search {
    pub fn new(root: &Path, max_depth: u8) -> Self {
        Self {
            root: root.to_owned(),
            max_depth,
            folders: HashMap::from([(root.into(), (0, None))]),
        }
    }

    /// What is in the folders that have changed since the last pass; at first, in all of them.
    pub fn pass(&mut self) -> Found {
        let mut pending = Vec::new();
        for (path, (depth, stamp)) in &mut self.folders {
            if stamp.is_none() || fs::lstat(path.as_os_str()).ok().map(Stamp::of) != *stamp {
                *stamp = None;
                pending.push((PathBuf::from(path), *depth));
            }
        }
        let (mut found, mut buffer) = (Found::default(), Vec::with_capacity(32 * 1024));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        while let Some((path, depth)) = pending.pop() {
            match self.list(&path, depth, buffer.spare_capacity_mut(), &mut found, &mut pending) {
                Ok(stamp) => drop(self.folders.insert(path.into(), (depth, stamp.settled(now)))),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) if depth > 0 => {
                    self.folders.remove(path.as_os_str());
                }
                Err(errno) => found.shut.push((path, errno.into())),
            }
        }
        found
    }

    /// The first name in `path` that a pass would report as protected, and why.
    pub fn protected_part<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'static str)> {
        let names = path.strip_prefix(&self.root).ok()?.iter();
        let searched =
            names.take(usize::from(self.max_depth) + 1).take_while(|name| !names::is_skipped(name));
        let (depth, because) = searched
            .enumerate()
            .find_map(|(depth, name)| Some((depth, names::protected(name)?)))?;
        let below = path.strip_prefix(&self.root).ok()?.iter().count() - depth - 1;
        Some((path.ancestors().nth(below)?, because))
    }

    fn list(
        &mut self,
        folder: &Path,
        depth: u8,
        buffer: &mut [MaybeUninit<u8>],
        found: &mut Found,
        pending: &mut Vec<(PathBuf, u8)>,
    ) -> Result<Stamp, Errno> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = fs::open(folder, flags, Mode::empty())?;
        let stat = fs::fstat(&opened)?;
        if stat.st_mode & 0o111 == 0
            || (stat.st_mode & 0o100 == 0 && stat.st_uid == rustix::process::geteuid().as_raw())
        {
            return Err(Errno::ACCESS);
        }
        let (mut has_head, mut has_objects, mut subfolders) = (false, false, Vec::new());
        let mut entries = RawDir::new(&opened, buffer);
        while let Some(entry) = entries.next().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                FileType::Unknown => fs::lstat(folder.join(name))
                    .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
                kind => kind,
            };
            let is_folder = kind == FileType::Directory;
            has_head |= name.eq_ignore_ascii_case("HEAD");
            has_objects |=
                name.eq_ignore_ascii_case("objects") || name.eq_ignore_ascii_case("commondir");
            // A link may stand for either.
            let hidden = names::hidden(
                name,
                is_folder || (kind == FileType::Symlink && folder.join(name).is_dir()),
            );
            if name.eq_ignore_ascii_case(".git") {
                found.dot_gits.push(folder.join(name));
            } else if name != "." && name != ".." {
                found
                    .protected
                    .extend(names::protected(name).map(|because| (folder.join(name), because)));
                found.hidden.extend(hidden.map(|because| (folder.join(name), because)));
                if is_folder && depth < self.max_depth && !names::is_skipped(name) {
                    subfolders.push(folder.join(name));
                }
            }
        }
        if has_head && has_objects {
            found.bare.push(folder.to_owned());
        }
        for subfolder in subfolders {
            if !self.folders.contains_key(subfolder.as_os_str()) {
                self.folders.insert(subfolder.clone().into(), (depth + 1, None));
                pending.push((subfolder, depth + 1));
            }
        }
        Ok(Stamp::of(stat))
    }
}

impl Stamp {
    fn of(stat: Stat) -> Self {
        Self {
            inode: stat.st_ino,
            changed: Duration::new(stat.st_ctime as u64, stat.st_ctime_nsec as u32),
        }
    }

    /// A change in the same tick of the file system's clock would leave the stamp as it is.
    fn settled(self, now: Duration) -> Option<Self> {
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 2000 } else { 20 });
        (now.saturating_sub(self.changed) > tick).then_some(self)
    }
}
