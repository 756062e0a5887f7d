//! Makes the changes that a comparison found ready. It decides nothing.
//!
//! It first writes everything and destroys nothing, so a full disk costs the workspace no file. Only
//! then does it rename and remove. Every step leaves a state from which a new comparison finds just
//! the steps that remain, so there is no journal to replay.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use fumehood_contain::Root;
use rustix::fs::{self, AtFlags, RenameFlags};
use rustix::io::Errno;

use super::compare::Comparison;
use super::draft::{self, Drafts, OWNER_RIGHTS, split};
use super::tree::{Kind, Stamp, Tree};
use super::{Action, Change, Error};

struct Applier<'a> {
    host: &'a Tree,
    drafts: Drafts<'a>,
    /// The drafts that take the place of something that the host has, each with its change.
    waiting: Vec<(&'a Change, PathBuf)>,
    /// The modes that directories get at the end. Until then their owner can write them.
    final_modes: BTreeMap<&'a Path, u32>,
    touched_directories: BTreeSet<&'a Path>,
}

/// `before_destroying` is called when all is written, and nothing yet replaced or removed.
pub(super) fn apply(
    comparison: &Comparison,
    id: u32,
    before_destroying: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    draft::remove_all(comparison, id);
    let mut applier = Applier {
        host: &comparison.host,
        drafts: Drafts::new(comparison, id),
        waiting: Vec::new(),
        final_modes: BTreeMap::new(),
        touched_directories: BTreeSet::new(),
    };
    let (removals, writes): (Vec<_>, Vec<_>) = comparison
        .changes
        .iter()
        .filter(|change| change.is_applicable())
        .partition(|change| change.action == Action::Remove);
    let applied = applier
        .write_all(writes, &removals)
        .and_then(|()| before_destroying())
        .and_then(|()| applier.replace_and_remove(removals));
    if applied.is_err() {
        draft::remove_all(comparison, id);
    }
    applied.and(applier.finish())
}

impl<'a> Applier<'a> {
    fn write_all(&mut self, writes: Vec<&'a Change>, removals: &[&Change]) -> Result<(), Error> {
        let removed: HashSet<_> = removals.iter().map(|change| change.path.as_path()).collect();
        let (directories, mut files): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|change| change.kind() == Kind::Directory);
        // Build tools compare times, so files are written in the order in which commands wrote them.
        files.sort_by_key(|change| change.staged.map(|staged| staged.modified));
        for change in directories.into_iter().chain(files) {
            let obstacle = change.path.ancestors().find(|at| removed.contains(at));
            self.write(change, obstacle).map_err(self.host.failed("change", &change.path))?;
        }
        Ok(())
    }

    /// `obstacle` is the path, at or above the change's, that must be removed to make room for it.
    fn write(&mut self, change: &'a Change, obstacle: Option<&'a Path>) -> io::Result<()> {
        let staged = change.staged.ok_or(Errno::INVAL)?;
        // Only its mode changes.
        if staged.is_directory() && change.action == Action::Modify {
            self.final_modes.insert(&change.path, staged.mode);
            return Ok(());
        }
        let (directory, _) = split(obstacle.unwrap_or(&change.path))?;
        self.enter(directory)?;
        let draft = self.drafts.write(directory, change, staged)?;
        if change.action == Action::Add && obstacle.is_none() {
            return self.publish(change, &draft);
        }
        self.waiting.push((change, draft));
        Ok(())
    }

    fn replace_and_remove(&mut self, removals: Vec<&'a Change>) -> Result<(), Error> {
        let (host, waiting) = (self.host, std::mem::take(&mut self.waiting));
        let needed: HashSet<_> = waiting.iter().map(|(change, _)| change.path.as_path()).collect();
        let (in_the_way, others): (Vec<_>, Vec<_>) = removals
            .into_iter()
            .rev()
            .partition(|change| change.path.ancestors().any(|at| needed.contains(at)));
        for change in in_the_way {
            self.remove(change).map_err(host.failed("remove", &change.path))?;
        }
        for (change, draft) in waiting {
            self.publish(change, &draft).map_err(host.failed("change", &change.path))?;
        }
        for change in others {
            self.remove(change).map_err(host.failed("remove", &change.path))?;
        }
        Ok(())
    }

    fn remove(&mut self, change: &'a Change) -> io::Result<()> {
        let (directory, name) = split(&change.path)?;
        let parent = self.enter(directory)?;
        require_unchanged(&parent, name, change.host)?;
        let is_directory = change.kind() == Kind::Directory;
        let flags = if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        fs::unlinkat(&parent, name, flags)?;
        self.final_modes.remove(change.path.as_path());
        self.touched_directories.remove(change.path.as_path());
        Ok(())
    }

    /// Replacing the name never writes through a hard link to a file elsewhere.
    fn publish(&mut self, change: &'a Change, draft: &Path) -> io::Result<()> {
        let ((from, draft), (to, name)) = (split(draft)?, split(&change.path)?);
        let (from, to) = (self.host.enter(from)?, self.enter(to)?);
        require_unchanged(&to, name, change.host)?;
        let flags =
            if change.host.is_none() { RenameFlags::NOREPLACE } else { RenameFlags::empty() };
        match fs::renameat_with(&from, draft, &to, name, flags) {
            // Some network file systems lack the flag.
            Err(Errno::INVAL) => fs::renameat(&from, draft, &to, name)?,
            renamed => renamed?,
        }
        self.drafts.note_published(change);
        if let Some(staged) = change.staged
            && staged.is_directory()
            && staged.mode & OWNER_RIGHTS != OWNER_RIGHTS
        {
            self.final_modes.insert(&change.path, staged.mode);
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
