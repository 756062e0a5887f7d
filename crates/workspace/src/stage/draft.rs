//! Copies a staged file into the workspace under a temporary name.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fumehood_contain::Root;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::Change;
use super::compare::Comparison;
use super::tree::{Kind, Stamp, Tree};
use crate::copy_with_holes;

pub(super) const OWNER_RIGHTS: u32 = 0o700;

pub(super) struct Drafts<'a> {
    comparison: &'a Comparison,
    id: u32,
    count: usize,
    /// Where the workspace has each staged file that has several names, by its inode in the stage.
    copies: HashMap<u64, PathBuf>,
}

impl<'a> Drafts<'a> {
    pub fn new(comparison: &'a Comparison, id: u32) -> Self {
        let changed: HashSet<_> = comparison.changes.iter().map(|change| &change.path).collect();
        let unchanged = comparison.linkable.iter().filter(|(path, _)| !changed.contains(path));
        let copies = unchanged.map(|(path, inode)| (*inode, path.clone())).collect();
        Self { comparison, id, count: 0, copies }
    }

    /// Returns the draft's path, which is in `directory`.
    pub fn write(
        &mut self,
        directory: &Path,
        change: &Change,
        staged: Stamp,
    ) -> io::Result<PathBuf> {
        let Comparison { host, upper, linkable, .. } = self.comparison;
        self.count += 1;
        let name = format!("{}-{}.tmp", prefix(self.id), self.count);
        let (parent, draft) = (host.enter(directory)?, directory.join(&name));
        match staged.kind {
            Kind::Symlink => fs::symlinkat(upper.read_link(&change.path)?, &parent, &name)?,
            Kind::Directory => {
                fs::mkdirat(&parent, &name, Mode::RWXU)?;
                host.set_mode(&draft, staged.mode | OWNER_RIGHTS)?;
            }
            Kind::File | Kind::Special => {
                let inode = linkable.get(&change.path);
                let copy = inode.and_then(|inode| self.copies.get(inode));
                // Some file systems have no hard links, and all have a limit.
                if copy.is_none_or(|copy| link(host, copy, &parent, &name).is_err()) {
                    write_file(upper, change, staged, &parent, &name)?;
                    self.copies.extend(inode.map(|inode| (*inode, draft.clone())));
                }
            }
        }
        Ok(draft)
    }

    pub fn note_published(&mut self, change: &Change) {
        let inode = self.comparison.linkable.get(&change.path);
        self.copies.extend(inode.map(|inode| (*inode, change.path.clone())));
    }
}

/// Removes the drafts of an apply that failed or was killed.
pub(super) fn remove_all(Comparison { host, changes, .. }: &Comparison, id: u32) {
    let directories: HashSet<_> =
        changes.iter().flat_map(|change| change.path.ancestors().skip(1)).collect();
    let prefix = prefix(id);
    for directory in directories {
        let (Ok(parent), Ok(names)) = (host.enter(directory), host.list(directory)) else {
            continue;
        };
        for name in names.iter().filter(|name| name.as_bytes().starts_with(prefix.as_bytes())) {
            if fs::unlinkat(&parent, name, AtFlags::empty()) == Err(Errno::ISDIR) {
                let _ = fs::unlinkat(&parent, name, AtFlags::REMOVEDIR);
            }
        }
    }
}

/// A path's directory and its last name.
pub(super) fn split(path: &Path) -> Result<(&Path, &OsStr), Errno> {
    path.parent().zip(path.file_name()).ok_or(Errno::INVAL)
}

fn prefix(id: u32) -> String {
    format!(".fumehood-stage-{id:08x}")
}

fn link(host: &Tree, existing: &Path, parent: &Root, name: &str) -> Result<(), Errno> {
    let (directory, existing) = split(existing)?;
    fs::linkat(host.enter(directory)?, existing, parent, name, AtFlags::empty())
}

fn write_file(
    upper: &Tree,
    change: &Change,
    staged: Stamp,
    parent: &Root,
    name: &str,
) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?);
    match &change.cleaned {
        Some(contents) => file.write_all(contents)?,
        None => copy_with_holes(&upper.file(&change.path)?, &mut file)?,
    }
    fs::fchmod(&file, Mode::from_raw_mode(staged.mode))?;
    file.sync_all()
}
