//! Searches a workspace for key files, start-up files and repositories.
//!
//! There is no budget, because a command could use a budget up to get a file
//! past the next run's search. The search remembers each directory's change time, which no command
//! can set, so a later pass lists only the directories that have changed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use fumehood_contain::Root;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::Errno;

use super::NO_LIMIT;
use crate::classify::{self, Danger, Kind};
use crate::{git, nofollow};

/// A rule for anything in a directory with a longer path might not fit in the kernel's 4,096 bytes.
const MAX_PATH_BYTES: usize = 3000;
const LISTING_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Search {
    /// A real path.
    pub top: PathBuf,
    max_depth: u8,
    /// Each directory, relative to `top`, with its stamp if that was old enough to be trusted.
    directories: HashMap<PathBuf, Option<Stamp>>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub key_files: Vec<(PathBuf, Danger)>,
    pub start_up_files: Vec<(PathBuf, Danger)>,
    /// Directories, symlinks and files called `.git`.
    pub dot_gits: Vec<PathBuf>,
    /// Directories that git would take for a bare repository, and read a config from.
    pub bare: Vec<PathBuf>,
    /// What may be Python's virtual environments.
    pub environments: Vec<PathBuf>,
    /// Directories that could not be listed.
    pub unlisted: Vec<(PathBuf, Errno)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp {
    inode: u64,
    changed: Duration,
}

impl Search {
    pub fn new(top: &Path, max_depth: u8) -> Self {
        Self {
            top: top.to_owned(),
            max_depth,
            directories: HashMap::from([(PathBuf::new(), None)]),
        }
    }

    /// What is in the directories that have changed since the last pass; at first, in all of them.
    pub fn pass(&mut self) -> Found {
        let mut found = Found::default();
        let changed = self.changed_directories();
        if changed.is_empty() {
            return found;
        }
        let top = match nofollow::open_directory(&self.top) {
            Ok(top) => top,
            Err(errno) => {
                found.unlisted.push((self.top.clone(), errno));
                return found;
            }
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut buffer = vec![MaybeUninit::uninit(); LISTING_BYTES];
        // A directory stays open for as long as one of its subdirectories is waiting here.
        let mut pending: Vec<(PathBuf, Option<Rc<OwnedFd>>)> =
            changed.into_iter().map(|directory| (directory, None)).collect();
        while let Some((directory, parent)) = pending.pop() {
            let listed = self.open(&top, parent.as_deref(), &directory).and_then(|opened| {
                Ok((self.list(&opened, &directory, &mut buffer, &mut found)?, Rc::new(opened)))
            });
            match listed {
                Ok(((stamp, subdirectories), opened)) => {
                    self.directories.insert(directory, stamp.if_settled(now));
                    for subdirectory in subdirectories {
                        if !self.directories.contains_key(&subdirectory) {
                            self.directories.insert(subdirectory.clone(), None);
                            pending.push((subdirectory, Some(Rc::clone(&opened))));
                        }
                    }
                }
                // It is no longer a directory.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) if directory != Path::new("") => {
                    self.directories.remove(&directory);
                }
                Err(errno) => found.unlisted.push((self.absolute(&directory), errno)),
            }
        }
        found
    }

    /// Whether the search lists a directory that is this many levels beneath the top.
    pub fn reaches(&self, depth: usize) -> bool {
        self.max_depth == NO_LIMIT || depth <= usize::from(self.max_depth)
    }

    fn changed_directories(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (directory, stamp) in &mut self.directories {
            let current = || fs::lstat(self.top.join(directory)).ok().map(Stamp::of);
            if stamp.is_none() || current() != *stamp {
                *stamp = None;
                changed.push(directory.clone());
            }
        }
        changed
    }

    /// Opens a directory for listing, following no symlink.
    fn open(
        &self,
        top: &Root,
        parent: Option<&OwnedFd>,
        directory: &Path,
    ) -> Result<OwnedFd, Errno> {
        if self.top.as_os_str().len() + directory.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG);
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match parent.zip(directory.file_name()) {
            Some((parent, name)) => fs::openat(parent, name, flags, Mode::empty()),
            None => fs::openat(nofollow::open_beneath(top, directory)?, ".", flags, Mode::empty()),
        }
    }

    /// Adds one directory's entries to `found`. Returns its stamp and the subdirectories to search.
    fn list(
        &self,
        opened: &OwnedFd,
        directory: &Path,
        buffer: &mut [MaybeUninit<u8>],
        found: &mut Found,
    ) -> Result<(Stamp, Vec<PathBuf>), Errno> {
        let stat = fs::fstat(opened)?;
        if !can_be_entered(&stat) {
            return Err(Errno::ACCESS);
        }
        let type_of = |name: &OsStr| {
            let stat = fs::statat(opened, name, AtFlags::SYMLINK_NOFOLLOW);
            stat.map(|stat| FileType::from_raw_mode(stat.st_mode))
        };
        let may_descend = self.reaches(directory.iter().count() + 1);
        let mut subdirectories = Vec::new();
        let mut may_have_head = false;
        let mut entries = RawDir::new(opened, buffer);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            if name.eq_ignore_ascii_case(".git") {
                found.dot_gits.push(self.absolute(directory).join(name));
                continue;
            }
            let file_type = match entry.file_type() {
                // Some file systems leave the type out of a listing.
                FileType::Unknown => type_of(name).unwrap_or(FileType::Unknown),
                listed => listed,
            };
            let kind = match file_type {
                FileType::Directory => Kind::Directory,
                FileType::Symlink => Kind::Symlink,
                _ => Kind::File,
            };
            self.add_entry(directory, name, kind, found);
            may_have_head |= name.eq_ignore_ascii_case("HEAD");
            if kind == Kind::Directory && may_descend && !classify::is_dependency_dir(name) {
                subdirectories.push(directory.join(name));
            }
        }
        // Only the file system knows whether it ignores case. Git's `HEAD` is never a directory.
        let has =
            |name: &str| type_of(name.as_ref()).is_ok_and(|it| name != "HEAD" || !it.is_dir());
        if may_have_head && classify::is_git_dir(has) {
            found.bare.push(self.absolute(directory));
        }
        Ok((Stamp::of(stat), subdirectories))
    }

    /// Adds one name to `found`, if it is a key file's or a start-up file's.
    fn add_entry(&self, directory: &Path, name: &OsStr, kind: Kind, found: &mut Found) {
        let path = || self.absolute(directory).join(name);
        let parent = directory.file_name().unwrap_or_default();
        if let Some(danger) = classify::start_up(parent, name, kind) {
            found.start_up_files.push((path(), danger));
        }
        if name == ".venv" || name == "venv" {
            found.environments.push(path());
        } else if name == "pyvenv.cfg" {
            found.environments.push(self.absolute(directory));
        }
        let mut key = classify::key(name, kind);
        // A rule for a symlink applies to its target, so the target's kind decides.
        if key.is_some() && kind == Kind::Symlink {
            key = classify::key(name, if path().is_dir() { Kind::Directory } else { Kind::File });
        }
        if key.is_none()
            && let Some(test) = classify::key_test(name)
        {
            key = git::read(&path(), git::MAX_TEXT_BYTES).and_then(|contents| test(&contents));
        }
        found.key_files.extend(key.map(|danger| (path(), danger)));
    }

    /// Unlike `join`, this adds no slash for the empty path.
    fn absolute(&self, directory: &Path) -> PathBuf {
        self.top.components().chain(directory.components()).collect()
    }
}

/// Root can list any directory here, but has no such right in the sandbox.
fn can_be_entered(directory: &Stat) -> bool {
    let is_ours = || directory.st_uid == rustix::process::geteuid().as_raw();
    directory.st_mode & 0o100 != 0 || (directory.st_mode & 0o011 != 0 && !is_ours())
}

impl Stamp {
    fn of(stat: Stat) -> Self {
        Self {
            inode: stat.st_ino,
            changed: Duration::new(stat.st_ctime as u64, stat.st_ctime_nsec as u32),
        }
    }

    /// A change in the same tick of the file system's clock would leave the stamp as it is.
    fn if_settled(self, now: Duration) -> Option<Self> {
        let counts_whole_seconds = self.changed.subsec_nanos() == 0;
        let tick = Duration::from_millis(if counts_whole_seconds { 2000 } else { 20 });
        (now.saturating_sub(self.changed) > tick).then_some(self)
    }
}
