//! The host's `/tmp` and its like, where no mount can put a private directory in their place.
//!
//! The kernel resolves `stat`, `chdir` and `execve` by itself, so what commands make must really be
//! there. They can take a name that is free, reach only what they made, and leave nothing behind.
//!
//! Every local user can take a free name there, so a program that is careful trusts only what its own
//! user made. Commands have that user's id. So they are refused the names that such programs look for:
//! those that are listed here, and those that hold the user's name or id.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, Statx};

use super::pinned::Pinned;
use crate::guard::{Change, Denial, Node};

/// Programs outside trust these, or look for them in each directory above the one that they work in.
/// So they do many names that start with a dot, and no such name is allowed. `*` stands for any text.
#[rustfmt::skip]
const TRUSTED: &[&str] = &[
    ".*", "*.config.js", "*.config.cjs", "*.config.mjs", "*.config.ts", "AGENTS.md", "CLAUDE*",
    "Cargo.toml", "Directory.Build.*", "Gemfile", "HEAD", "conftest.py", "emacs0", "fumehood-run-*", "go.work",
    "jest", "jest_*", "krb5cc_*", "metro-cache", "mysql.sock", "node-compile-cache", "node_modules",
    "package.json", "pyproject.toml", "pytest.ini", "rust-toolchain*", "setup.cfg", "tmux-*", "tox.ini",
    "v8-compile-cache*",
];
/// Bounds the descriptors and the stack that a hostile tree can use up.
const DEEPEST_REMOVED: usize = 256;

/// One of the host's directories that the plan makes private.
#[derive(Clone)]
pub(crate) struct SharedDirectory {
    pub path: PathBuf,
    /// The words by which programs outside mark a name there as this user's.
    pub users_words: Vec<String>,
}

#[derive(Default)]
pub(super) struct Shared {
    pub directories: Vec<SharedDirectory>,
    made: Mutex<Made>,
}

#[derive(Default)]
struct Made {
    /// What commands have made directly in those directories.
    tops: HashSet<PathBuf>,
    /// All that they have made there, at any depth. A program outside may add files of its own.
    files: HashSet<Birth>,
}

/// A file's inode and when it was made, since an inode's number is soon used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Birth(u64, i64, u32);

impl Shared {
    /// The shared directory above `path`, if commands made the file there, or may make one.
    pub fn directory_of(&self, path: &Path, file: Option<&Pinned>) -> Option<&Path> {
        let (directory, top) = self.directory_and_top(path)?;
        let made = self.made();
        let is_own = match file {
            Some(file) => made.has(file),
            None if top == path => true,
            // The nearest that exists, so that a missing directory gives its usual error.
            None => path.ancestors().skip(1).find_map(look).is_some_and(|it| made.has(&it)),
        };
        is_own.then_some(&directory.path)
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.directory_and_top(path).is_some()
    }

    pub fn refusal(&self, change: Change<'_>) -> Option<Denial> {
        let (path, is_symlink) = match change {
            Change::Create(path, node) => (path, matches!(node, Node::Symlink(_))),
            Change::Rename(from, to) | Change::Link(from, to) => (to, from.is_symlink()),
            Change::Exchange(first, second) => {
                let arrives = |from, to| self.refusal(Change::Rename(from, to));
                return arrives(first, second).or_else(|| arrives(second, first));
            }
            _ => return None,
        };
        let (directory, _) = self.directory_and_top(path).filter(|(_, top)| *top == path)?;
        let name = path.file_name()?.to_string_lossy();
        let is_trusted = is_symlink
            || TRUSTED.iter().any(|pattern| matches(pattern, &name))
            || directory.users_words.iter().any(|word| has_word(&name, word));
        let because =
            "programs outside would trust that there, so it must be made in a directory or $TMPDIR";
        is_trusted.then(|| Denial::new(path, &directory.path, because))
    }

    /// The file that would lose its last name by this change. Pass it to [`Self::record`].
    pub fn destroyed_by(&self, change: Change<'_>) -> Option<Birth> {
        let (Change::Remove(path) | Change::Rename(_, path)) = change else { return None };
        let file = self.directory_and_top(path).and_then(|_| look(path))?;
        (file.kind().is_dir() || file.stat.stx_nlink == 1).then(|| Birth::of(&file.stat))
    }

    /// Call it once `change` has been made.
    pub fn record(&self, change: Change<'_>, destroyed: Option<Birth>) {
        let (paths, is_new) = match change {
            Change::Create(path, _) => ([Some(path), None], true),
            Change::Remove(path) | Change::Link(_, path) => ([Some(path), None], false),
            Change::Rename(one, other) | Change::Exchange(one, other) => {
                ([Some(one), Some(other)], false)
            }
            _ => return,
        };
        let (mut made, mut destroyed) = (self.made(), destroyed);
        for path in paths.into_iter().flatten() {
            let Some((_, top)) = self.directory_and_top(path) else { continue };
            let birth = look(path).map(|file| Birth::of(&file.stat));
            // A file can be renamed to its own name.
            destroyed = destroyed.filter(|_| destroyed != birth);
            made.files.extend(birth.filter(|_| is_new));
            if birth.is_none() {
                made.tops.remove(path);
            } else if top == path {
                made.tops.insert(path.to_owned());
            }
        }
        if let Some(birth) = destroyed {
            made.files.remove(&birth);
        }
    }

    pub fn remove_all(&self) {
        let made = std::mem::take(&mut *self.made());
        for path in &made.tops {
            let directory = path.parent().and_then(look);
            if let Some((directory, name)) = directory.zip(path.file_name()) {
                made.remove(directory.as_fd(), name.as_ref(), DEEPEST_REMOVED);
            }
        }
    }

    /// The shared directory above `path`, and the name directly in it that leads there.
    fn directory_and_top<'a>(&self, path: &'a Path) -> Option<(&SharedDirectory, &'a Path)> {
        let directory = self.directories.iter().find(|it| path.starts_with(&it.path))?;
        let top = path.ancestors().find(|at| at.parent() == Some(&directory.path))?;
        Some((directory, top))
    }

    fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Made {
    fn has(&self, file: &Pinned) -> bool {
        self.files.contains(&Birth::of(&file.stat))
    }

    /// Leaves what a program outside has put there, and the directories that hold it.
    fn remove(&self, directory: BorrowedFd<'_>, name: &Path, levels: usize) {
        let Some(file) = Pinned::beneath(directory, name).ok().filter(|it| self.has(it)) else {
            return;
        };
        let is_directory = file.kind().is_dir();
        if is_directory && levels > 0 {
            // Some tools, such as Go, leave read-only directories.
            let _ = fs::chmod(file.magic_link(), Mode::RWXU);
            for entry in std::fs::read_dir(file.magic_link()).into_iter().flatten().flatten() {
                self.remove(file.as_fd(), entry.file_name().as_ref(), levels - 1);
            }
        }
        let flags = if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        let _ = fs::unlinkat(directory, name, flags);
    }
}

impl Birth {
    fn of(stat: &Statx) -> Self {
        Self(stat.stx_ino, stat.stx_btime.tv_sec, stat.stx_btime.tv_nsec)
    }
}

fn look(path: &Path) -> Option<Pinned> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Pinned::new(fs::openat(CWD, path, flags, Mode::empty()).ok()?).ok()
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    }
}

/// As `1000` is in `emacs1000`, and `ada` in `pytest-of-ada`, but neither in a longer number or word.
fn has_word(name: &str, word: &str) -> bool {
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    // Root's id is in many a version and random name.
    if is_number && word.len() < 3 {
        return name.strip_suffix(word).is_some_and(|start| start.ends_with(['-', '_']));
    }
    let continues = |next: char| next.is_ascii_digit() || (!is_number && next.is_alphabetic());
    name.match_indices(word).any(|(at, _)| {
        !name[..at].ends_with(continues) && !name[at + word.len()..].starts_with(continues)
    })
}

#[cfg(test)]
#[test]
fn only_a_whole_name_or_id_marks_a_name_as_the_users() {
    for (name, word) in [("emacs1000", "1000"), ("pytest-of-ada", "ada"), ("runtime-0", "0")] {
        assert!(has_word(name, word), "{name}");
    }
    for (name, word) in [("a10000", "1000"), ("adapter", "ada"), ("pkg-1.0", "0"), ("x.a0b", "0")] {
        assert!(!has_word(name, word), "{name}");
    }
}
