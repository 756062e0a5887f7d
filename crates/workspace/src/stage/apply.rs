//! Makes the changes that a comparison found ready. It decides nothing.
//!
//! Every step leaves the workspace in a state from which a new comparison finds just the steps
//! that remain, so there is no journal to replay.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use fumehood_contain::Root;
use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::compare::Comparison;
use super::tree::{Kind, Stamp, Tree};
use super::{Action, Change, Error};

const OWNER_RIGHTS: u32 = 0o700;

struct Applier<'a> {
    host: &'a Tree,
    upper: &'a Tree,
    /// The name of a file while it is written.
    draft: String,
    /// The modes that directories get at the end. Until then their owner can write them.
    final_modes: BTreeMap<&'a Path, u32>,
    touched_directories: BTreeSet<&'a Path>,
}

pub(super) fn apply(
    Comparison { host, upper, changes, .. }: &Comparison,
    id: u32,
) -> Result<(), Error> {
    let mut applier = Applier {
        host,
        upper,
        draft: draft_name(id),
        final_modes: BTreeMap::new(),
        touched_directories: BTreeSet::new(),
    };
    let (removals, others): (Vec<_>, Vec<_>) = changes
        .iter()
        .filter(|change| change.is_applicable())
        .partition(|change| change.action == Action::Remove);
    // Other removals come last, so that a file that was moved is in one place or both at all times.
    let new_names: HashSet<_> = others
        .iter()
        .filter(|change| change.action == Action::Add)
        .map(|change| change.path.as_path())
        .collect();
    let (in_the_way, removals): (Vec<_>, Vec<_>) = removals
        .into_iter()
        .rev()
        .partition(|change| change.path.ancestors().any(|at| new_names.contains(at)));
    let (directories, mut files): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|change| change.kind() == Kind::Directory);
    // Build tools compare times, so files are applied in the order in which they were written.
    files.sort_by_key(|change| change.staged.map(|staged| staged.modified));

    let mut steps = in_the_way.into_iter().chain(directories).chain(files).chain(removals);
    let applied = steps
        .try_for_each(|change| applier.make(change).map_err(host.failed("change", &change.path)));
    applied.and(applier.finish())
}

/// Removes what an apply that was killed has left.
pub(super) fn remove_drafts(Comparison { host, changes, .. }: &Comparison, id: u32) {
    let directories: HashSet<_> =
        changes.iter().filter_map(|change| change.path.parent()).collect();
    for directory in directories.into_iter().flat_map(|path| host.enter(path)) {
        remove_draft(&directory, &draft_name(id));
    }
}

fn draft_name(id: u32) -> String {
    format!(".fumehood-stage-{id:08x}.tmp")
}

fn remove_draft(parent: &Root, draft: &str) {
    if fs::unlinkat(parent, draft, AtFlags::empty()) == Err(Errno::ISDIR) {
        let _ = fs::unlinkat(parent, draft, AtFlags::REMOVEDIR);
    }
}

impl<'a> Applier<'a> {
    fn make(&mut self, change: &'a Change) -> io::Result<()> {
        let path = change.path.as_path();
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        // Only its mode changes.
        if let Some(staged) = change.staged
            && staged.is_directory()
            && change.action == Action::Modify
        {
            self.final_modes.insert(path, staged.mode);
            return Ok(());
        }
        let parent = self.enter(directory)?;
        match change.staged {
            None => {
                require_unchanged(&parent, name, change.host)?;
                let is_directory = change.kind() == Kind::Directory;
                fs::unlinkat(
                    &parent,
                    name,
                    if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() },
                )?;
                self.final_modes.remove(path);
                self.touched_directories.remove(path);
            }
            Some(staged) => {
                remove_draft(&parent, &self.draft);
                let published = self
                    .write_draft(&parent, change, staged)
                    .and_then(|()| self.publish(&parent, name, change.host));
                published.inspect_err(|_| remove_draft(&parent, &self.draft))?;
                if staged.is_directory() && staged.mode & OWNER_RIGHTS != OWNER_RIGHTS {
                    self.final_modes.insert(path, staged.mode);
                }
            }
        }
        Ok(())
    }

    /// A command may have made a read-only directory writable for a while, and so may this.
    fn enter(&mut self, directory: &'a Path) -> io::Result<Root> {
        let opened = self.host.enter(directory)?;
        let stat = fs::fstat(&opened)?;
        let mode = Stamp::of(&stat).mode;
        if mode & OWNER_RIGHTS != OWNER_RIGHTS && stat.st_uid == rustix::process::geteuid().as_raw()
        {
            self.host.set_mode(directory, mode | OWNER_RIGHTS)?;
            self.final_modes.entry(directory).or_insert(mode);
        }
        self.touched_directories.insert(directory);
        Ok(opened)
    }

    fn write_draft(&self, parent: &Root, change: &Change, staged: Stamp) -> io::Result<()> {
        let (path, draft) = (&change.path, self.draft.as_str());
        match staged.kind {
            Kind::Symlink => Ok(fs::symlinkat(self.upper.read_link(path)?, parent, draft)?),
            Kind::Directory => {
                fs::mkdirat(parent, draft, Mode::RWXU)?;
                Ok(self.host.set_mode(&path.with_file_name(draft), staged.mode | OWNER_RIGHTS)?)
            }
            Kind::File | Kind::Special => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file =
                    File::from(fs::openat(parent, draft, flags, Mode::RUSR | Mode::WUSR)?);
                match &change.cleaned {
                    Some(contents) => file.write_all(contents)?,
                    None => drop(io::copy(&mut self.upper.file(path)?, &mut file)?),
                }
                fs::fchmod(&file, Mode::from_raw_mode(staged.mode))?;
                file.sync_all()
            }
        }
    }

    /// Replacing the name never writes through a hard link to a file elsewhere.
    fn publish(&self, parent: &Root, name: &OsStr, old: Option<Stamp>) -> io::Result<()> {
        require_unchanged(parent, name, old)?;
        let flags = if old.is_none() { RenameFlags::NOREPLACE } else { RenameFlags::empty() };
        match fs::renameat_with(parent, &self.draft, parent, name, flags) {
            // Some network file systems lack the flag.
            Err(Errno::INVAL) => Ok(fs::renameat(parent, &self.draft, parent, name)?),
            renamed => Ok(renamed?),
        }
    }

    /// The names must be on disk before the stage, which holds the only other copy, is removed.
    fn finish(&self) -> Result<(), Error> {
        let flushed = self.touched_directories.iter().try_for_each(|directory| {
            self.host
                .directory(directory)
                .and_then(fs::fsync)
                .map_err(self.host.failed("flush", directory))
        });
        for (directory, mode) in self.final_modes.iter().rev() {
            self.host
                .set_mode(directory, *mode)
                .map_err(self.host.failed("change the mode of", directory))?;
        }
        flushed
    }
}

/// The comparison was a while ago if there is much to apply.
fn require_unchanged(parent: &Root, name: &OsStr, expected: Option<Stamp>) -> io::Result<()> {
    match (fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW), expected) {
        (Err(Errno::NOENT), None) => Ok(()),
        (Ok(stat), Some(expected)) if expected.is_still(Stamp::of(&stat)) => Ok(()),
        (Ok(_) | Err(Errno::NOENT), _) => {
            Err(io::Error::other("the host has just changed it; apply again"))
        }
        (Err(errno), _) => Err(errno.into()),
    }
}
