//! The host's directories that the broker writes, and where in them a sandbox's path is.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, OFlags};
use rustix::io::{Errno, Result};

use super::pinned::{Pinned, open_beneath};
use super::resolve::Found;
use super::shared::{Shared, SharedDirectory};
use crate::backend::linux::pre_exec::{identify, open_same_file};
use crate::plan::{Identity, Kind, Plan, Rules};

pub(super) struct Trees {
    pub rules: Rules,
    pub shared: Shared,
    /// By their paths in the sandbox.
    trees: BTreeMap<PathBuf, Tree>,
    /// The directories that those of the host's are in.
    holders: HashSet<PathBuf>,
}

struct Tree {
    /// On the host's own mount, which is writable.
    top: OwnedFd,
    on_host: PathBuf,
    is_private: bool,
}

/// A path in one of those trees.
pub(super) struct Place<'a> {
    tree: &'a Tree,
    relative: &'a Path,
    pub inside: &'a Path,
    pub on_host: PathBuf,
}

impl Trees {
    pub fn of(plan: &Plan) -> Result<Self> {
        let (shared, trees, holders) = Default::default();
        let mut this = Self { rules: Rules::of(plan), shared, trees, holders };
        for (path, entry) in plan.entries.iter() {
            if let Some(on_host) = plan.trees.get(path)
                && let Kind::Write(identity) | Kind::Mapped { identity, .. } = entry.kind
            {
                this.add(path, on_host, identity, false)?;
                this.holders.extend(path.parent().map(Path::to_owned));
            }
        }
        Ok(this)
    }

    /// Adds a file of the backend's own that commands can read, or a directory that they can write.
    pub fn add_own(&mut self, path: &Path) -> Result<()> {
        let identity = identify(path)?;
        if !identity.is_directory() {
            self.rules.add(path.to_owned(), Kind::Read(identity));
            return Ok(());
        }
        self.rules.add(path.to_owned(), Kind::Write(identity));
        self.add(path, path, identity, true)
    }

    pub fn add_shared(&mut self, directory: SharedDirectory) -> Result<()> {
        self.add(&directory.path, &directory.path, identify(&directory.path)?, true)?;
        self.shared.directories.push(directory);
        Ok(())
    }

    /// Hides a directory of the backend's own, if a tree holds it.
    pub fn withhold(&mut self, path: &Path) -> Result<()> {
        if self.place(path).is_some() {
            self.rules.add(path.to_owned(), Kind::Hide(identify(path)?));
        }
        Ok(())
    }

    fn add(
        &mut self,
        at: &Path,
        on_host: &Path,
        identity: Identity,
        is_private: bool,
    ) -> Result<()> {
        let top = open_same_file(CWD, on_host, identity)?;
        self.trees.insert(at.to_owned(), Tree { top, on_host: on_host.to_owned(), is_private });
        Ok(())
    }

    /// `None` if `path` is in no tree, or is in something else that is mounted within one. A part of a
    /// tree that is hidden or read-only is in it, so that a change there is refused with its rule.
    pub fn place<'a>(&'a self, path: &'a Path) -> Option<Place<'a>> {
        let (mut at, mut kind) = self.rules.matching(path)?;
        while matches!(kind, Kind::Hide(_) | Kind::Protect(_) | Kind::Read(_)) {
            (at, kind) = self.rules.matching(at.parent()?)?;
        }
        self.place_in(at, path)
    }

    /// Like [`Self::place`], for what no rule is about and commands have made in a shared directory.
    /// `file` is what is at `path`. With none, a free name there will do too.
    pub fn shared_place<'a>(&'a self, path: &'a Path, file: Option<&Pinned>) -> Option<Place<'a>> {
        let at = self.shared.directory_of(path, file)?;
        self.place_in(at, path).filter(|_| self.rules.matching(path).is_none())
    }

    /// Either of those, for the path at which a file was found or would be made.
    pub fn place_of<'a>(&'a self, found: &'a Found) -> Option<Place<'a>> {
        let Found { path, file, is_at_path, .. } = found;
        let place = self.place(path).or_else(|| self.shared_place(path, file.as_ref().ok()));
        place.filter(|_| *is_at_path)
    }

    /// Whether one of the host's trees is in this very directory.
    pub fn is_directly_above_a_tree(&self, directory: &Path) -> bool {
        self.holders.contains(directory)
    }

    fn place_in<'a>(&'a self, at: &Path, path: &'a Path) -> Option<Place<'a>> {
        let tree = self.trees.get(at)?;
        let relative = path.strip_prefix(at).ok()?;
        let mut on_host = tree.on_host.clone();
        on_host.extend(relative);
        Some(Place { tree, relative, inside: path, on_host })
    }
}

impl Place<'_> {
    /// The host's file.
    pub fn pin(&self) -> Result<Pinned> {
        let file = Pinned::beneath(self.tree.top.as_fd(), self.relative)?;
        if file.is_of_proc()? { Err(Errno::ACCESS) } else { Ok(file) }
    }

    /// The host's directory, and the name in it. A tree's own top has none.
    pub fn entry(&self) -> Result<(OwnedFd, &OsStr)> {
        let (parent, name) =
            self.relative.parent().zip(self.relative.file_name()).ok_or(Errno::BUSY)?;
        Ok((open_beneath(self.tree.top.as_fd(), parent, OFlags::DIRECTORY)?, name))
    }

    /// Whether it is the sandbox's own, which no guard is asked about.
    pub fn is_private(&self) -> bool {
        self.tree.is_private
    }

    pub fn is_in_same_tree(&self, other: &Self) -> bool {
        std::ptr::eq(self.tree, other.tree)
    }

    /// Where another of the host's paths in this tree is in the sandbox.
    pub fn inside_path_of(&self, on_host: &Path) -> Option<PathBuf> {
        Some(self.top().join(on_host.strip_prefix(&self.tree.on_host).ok()?))
    }

    /// Where the tree is in the sandbox.
    pub fn top(&self) -> &Path {
        self.inside.ancestors().nth(self.relative.iter().count()).unwrap_or(self.inside)
    }
}
