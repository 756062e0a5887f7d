//! The host's `/tmp` and its like, where no mount can put a private directory in their place.
//!
//! The kernel resolves `stat`, `chdir` and `execve` by itself, so what commands make must really be
//! there. They can take a name that is free, reach only what they made, and leave nothing behind.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, AtFlags, CWD, StatxFlags};

use crate::backend::linux::scratch;
use crate::guard::{Change, Denial, Node};

/// Programs outside trust these, or look for them in each directory above the one that they work in.
/// So they do many names that start with a dot, and no such name is allowed. `*` stands for any text.
#[rustfmt::skip]
const TRUSTED: &[&str] = &[
    ".*", "*.config.js", "*.config.cjs", "*.config.mjs", "*.config.ts", "AGENTS.md", "CLAUDE*",
    "Cargo.toml", "Directory.Build.*", "Gemfile", "HEAD", "conftest.py", "fumehood-run-*", "go.work",
    "krb5cc_*", "mysql.sock", "node-compile-cache", "node_modules", "package.json", "pyproject.toml",
    "pytest.ini", "rust-toolchain*", "setup.cfg", "tmux-*", "tox.ini", "v8-compile-cache*",
];

/// One of the host's directories that the plan makes private.
#[derive(Clone)]
pub(crate) struct SharedDirectory {
    pub path: PathBuf,
    /// Whether commands may make anything there. If not, they are told why.
    pub is_usable: bool,
}

#[derive(Default)]
pub(super) struct Shared {
    pub directories: Vec<SharedDirectory>,
    /// What commands have made directly in those.
    made: Mutex<HashMap<PathBuf, Birth>>,
}

/// A file's inode and when it was made, since an inode's number is soon used again.
type Birth = (u64, i64, u32);

impl Shared {
    /// The shared directory above `path`, if `path` is the sandbox's own or a free name there.
    pub fn directory_of(&self, path: &Path, is_absent: bool) -> Option<&Path> {
        let (directory, top) = path.ancestors().find_map(|at| Some((self.holding(at)?, at)))?;
        let is_own = || self.made().get(top).is_some_and(|made| birth(top) == Some(*made));
        ((is_absent && top == path) || is_own()).then_some(&directory.path)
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
        let directory = self.holding(path)?;
        let name = path.file_name()?.to_string_lossy();
        let because = if !directory.is_usable {
            "your other programs trust what is there, so commands must use $TMPDIR"
        } else if is_symlink || TRUSTED.iter().any(|pattern| matches(pattern, &name)) {
            "programs outside would trust that there, so it must be made in a directory or $TMPDIR"
        } else {
            return None;
        };
        Some(Denial::new(path, &directory.path, because))
    }

    /// Call it once `change` has been made.
    pub fn record(&self, change: Change<'_>) {
        let (left, arrived) = match change {
            Change::Create(path, _) | Change::Link(_, path) => (None, [Some(path), None]),
            Change::Remove(path) => (Some(path), [None, None]),
            Change::Rename(from, to) => (Some(from), [Some(to), None]),
            Change::Exchange(first, second) => (None, [Some(first), Some(second)]),
            _ => return,
        };
        let mut made = self.made();
        // Renaming a file to another of its own names leaves both.
        if let Some(path) =
            left.filter(|path| made.get(*path).is_some_and(|it| birth(path) != Some(*it)))
        {
            made.remove(path);
        }
        for path in arrived.into_iter().flatten().filter(|path| self.holding(path).is_some()) {
            made.extend(birth(path).map(|birth| (path.to_owned(), birth)));
        }
    }

    pub fn remove_all(&self) {
        for (path, made) in self.made().drain() {
            if birth(&path) == Some(made) {
                scratch::remove_tree(&path);
            }
        }
    }

    /// The shared directory that `path` is directly in.
    fn holding(&self, path: &Path) -> Option<&SharedDirectory> {
        self.directories.iter().find(|directory| path.parent() == Some(&directory.path))
    }

    fn made(&self) -> MutexGuard<'_, HashMap<PathBuf, Birth>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn birth(path: &Path) -> Option<Birth> {
    let wanted = StatxFlags::INO | StatxFlags::BTIME;
    let stat = fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, wanted).ok()?;
    Some((stat.stx_ino, stat.stx_btime.tv_sec, stat.stx_btime.tv_nsec))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    }
}
