//! Notices a protected name that the host removed, taking its mount away, and that was made again.
//!
//! Nothing shows who made a file. But a host that saves one leaves no time between the old and the
//! new, and saves inside a directory without replacing it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fumehood_sandbox::Plan;
use sha2::{Digest, Sha256};

use crate::git;
use crate::survey::Survey;

/// Every start reads the originals, so a larger one is not recognised when it comes back.
const MAX_ENTRIES: usize = 64;
const MAX_FILE_BYTES: u64 = 64 << 10;

/// The protected paths and git directories that existed at the start, by their real paths.
#[derive(Debug, Default)]
pub(super) struct Originals {
    protected: BTreeMap<PathBuf, Original>,
    git_dirs: BTreeMap<PathBuf, Original>,
    remade_git_dirs: BTreeSet<PathBuf>,
}

#[derive(Debug)]
struct Original {
    identity: Identity,
    digest: Option<[u8; 32]>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Present,
    /// It may be in the middle of being saved.
    MissedOnce,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Identity {
    inode: u64,
    /// An inode's number can be used again.
    created: Option<SystemTime>,
    is_directory: bool,
}

impl Originals {
    pub fn new(survey: &Survey, plan: &Plan) -> Self {
        let mut this = Self::default();
        let existing = survey.protected.iter().filter(|path| path.symlink_metadata().is_ok());
        let targets = existing.filter_map(|path| path.canonicalize().ok());
        let symlinks = survey.start_up_files.iter().filter(|path| path.is_symlink()).cloned();
        // What has no mount of its own, as when the user lifted its rule, cannot lose one.
        for path in targets.filter(|path| !plan.writes_through(path)).chain(symlinks) {
            if path.parent().is_some_and(|parent| plan.writes_through(parent))
                && !this.protected.contains_key(&path)
                && let Some(identity) = Identity::of(&path)
            {
                // No checkout brings back what is in a git directory.
                let is_in_git_dir = path.ancestors().any(|at| survey.git_dirs.contains(at));
                let digest = if is_in_git_dir { None } else { digest(&path) };
                this.protected.insert(path, Original { identity, digest, state: State::Present });
            }
        }
        for git_dir in survey.git_dirs.iter().filter(|git_dir| plan.writes_through(git_dir)) {
            this.git_dirs.extend(Identity::of(git_dir).map(|identity| {
                (git_dir.clone(), Original { identity, digest: None, state: State::Present })
            }));
        }
        this
    }

    pub fn is_empty(&self) -> bool {
        self.protected.is_empty()
    }

    pub fn note_removals(&mut self) {
        for (path, original) in self.protected.iter_mut().chain(&mut self.git_dirs) {
            original.state = match (original.state, Identity::of(path)) {
                (State::Removed, _) | (State::MissedOnce, None) => State::Removed,
                (State::Present, None) => State::MissedOnce,
                (_, Some(_)) => State::Present,
            };
        }
    }

    /// The protected paths that were removed, and now hold something else than they did.
    pub fn remade(&mut self) -> Vec<PathBuf> {
        // A git directory that was made again is a new repository, and is cleaned as one.
        for (git_dir, original) in &mut self.git_dirs {
            if original.is_remade(git_dir) {
                self.protected.retain(|path, _| !path.starts_with(git_dir));
                self.remade_git_dirs.insert(git_dir.clone());
            }
        }
        let mut remade = Vec::new();
        for (path, original) in &mut self.protected {
            if original.is_remade(path) {
                remade.push(path.clone());
            }
        }
        remade
    }

    /// As of the last call of [`Self::remade`].
    pub fn remade_git_dirs(&self) -> &BTreeSet<PathBuf> {
        &self.remade_git_dirs
    }
}

impl Original {
    fn is_remade(&mut self, path: &Path) -> bool {
        let Some(now) = Identity::of(path) else {
            self.state = State::Removed;
            return false;
        };
        // Either can change by itself: the number on FAT, and the time when overlayfs copies up.
        let is_another = now.inode != self.identity.inode && now.created != self.identity.created;
        if is_another && (now.is_directory || self.identity.is_directory) {
            self.state = State::Removed;
        }
        self.state == State::Removed
            && match self.digest {
                Some(before) => digest(path) != Some(before),
                None => now != self.identity,
            }
    }
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            created: metadata.created().ok(),
            is_directory: metadata.is_dir(),
        })
    }
}

/// A hash of the names, types, execute bits and contents at and beneath `top`, unless there is too much.
fn digest(top: &Path) -> Option<[u8; 32]> {
    let mut hash = Sha256::new();
    let mut pending = vec![top.to_owned()];
    let mut entries = 1;
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().ok()?;
        let contents = if metadata.is_dir() {
            let listing = fs::read_dir(&path).ok()?.take(MAX_ENTRIES);
            let inner: BTreeSet<_> =
                listing.map(|entry| Some(entry.ok()?.path())).collect::<Option<_>>()?;
            entries += inner.len();
            if entries > MAX_ENTRIES {
                return None;
            }
            pending.extend(inner);
            Vec::new()
        } else if metadata.is_symlink() {
            path.read_link().ok()?.into_os_string().into_encoded_bytes()
        } else {
            git::read(&path, MAX_FILE_BYTES)?
        };
        hash.update((metadata.mode() & 0o170_100).to_le_bytes());
        for part in [path.as_os_str().as_encoded_bytes(), &contents] {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
    }
    Some(hash.finalize().into())
}
