//! Searches a workspace for key files, start-up files and repositories.
//!
//! The depth is fixed and there is no budget, because a command could use a budget up to get a file
//! past the next run's search. The search remembers each directory's change time, which no command
//! can set, so a later pass lists only the directories that have changed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fumehood_contain::{self as contain, RelPath, Root};
use rustix::fs::{self, Stat};
use rustix::io::Errno;

use crate::classify::{self, Class, Danger, Kind};
use crate::nofollow;

#[derive(Debug)]
pub(crate) struct Search {
    /// A real path.
    pub top: PathBuf,
    pub max_depth: u8,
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
        let mut pending = self.changed_directories();
        if pending.is_empty() {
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
        while let Some(directory) = pending.pop() {
            match self.list(&top, &directory, &mut found) {
                Ok((stamp, subdirectories)) => {
                    self.directories.insert(directory, stamp.if_settled(now));
                    for subdirectory in subdirectories {
                        if !self.directories.contains_key(&subdirectory) {
                            self.directories.insert(subdirectory.clone(), None);
                            pending.push(subdirectory);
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

    /// Adds one directory's entries to `found`. Returns its stamp and the subdirectories to search.
    fn list(
        &self,
        top: &Root,
        directory: &Path,
        found: &mut Found,
    ) -> Result<(Stamp, Vec<PathBuf>), Errno> {
        let opened = nofollow::open_beneath(top, directory)?;
        let stat = fs::fstat(&opened)?;
        if !can_be_entered(&stat) {
            return Err(Errno::ACCESS);
        }
        let entries = opened.list(&RelPath::root()).map_err(nofollow::errno)?;
        let absolute = self.absolute(directory);
        let may_descend = directory.iter().count() < usize::from(self.max_depth);
        let mut subdirectories = Vec::new();
        for entry in &entries {
            let name = entry.name.as_os_str();
            if name.eq_ignore_ascii_case(".git") {
                found.dot_gits.push(absolute.join(name));
                continue;
            }
            let is_directory = entry.kind == contain::Kind::Dir;
            // A rule for a symlink applies to its target, so the target's kind decides.
            let leads_to_directory =
                entry.kind == contain::Kind::Symlink && absolute.join(name).is_dir();
            let kind =
                if is_directory || leads_to_directory { Kind::Directory } else { Kind::File };
            for danger in classify::by_name(name, kind) {
                match danger.class {
                    Class::Key => found.key_files.push((absolute.join(name), danger)),
                    _ => found.start_up_files.push((absolute.join(name), danger)),
                }
            }
            if is_directory && may_descend && !classify::is_dependency_dir(name) {
                subdirectories.push(directory.join(name));
            }
        }
        let has = |name: &str| {
            entries.iter().any(|entry| entry.name.as_os_str().eq_ignore_ascii_case(name))
        };
        if classify::is_git_dir(has) {
            found.bare.push(absolute);
        }
        Ok((Stamp::of(stat), subdirectories))
    }

    /// Unlike `join`, this adds no slash for the empty path.
    fn absolute(&self, directory: &Path) -> PathBuf {
        self.top.components().chain(directory.components()).collect()
    }
}

/// Root can list any directory here, but has no such right in the sandbox.
fn can_be_entered(directory: &Stat) -> bool {
    let is_ours = directory.st_uid == rustix::process::geteuid().as_raw();
    let search_bits = if is_ours { 0o100 } else { 0o111 };
    directory.st_mode & search_bits != 0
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
