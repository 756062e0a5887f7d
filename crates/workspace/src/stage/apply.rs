//! Makes the changes that a comparison found ready. It decides nothing.
//!
//! Every step leaves the workspace in a state from which a new comparison finds just the steps
//! that remain, so there is no journal to replay.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::compare::Comparison;
use super::tree::{Kind, Stamp, Tree};
use super::{Action, Change, Error};

const OWNER_RIGHTS: u32 = 0o700;

struct Landing<'a> {
    host: &'a Tree,
    upper: &'a Tree,
    /// The name of a file while it is written.
    draft: String,
    /// The modes that folders get at the end. Until then their owner can write them.
    final_modes: BTreeMap<&'a Path, u32>,
    touched_folders: BTreeSet<&'a Path>,
}

pub(super) fn land(
    Comparison { host, upper, changes, .. }: &Comparison,
    id: u32,
) -> Result<(), Error> {
    let (final_modes, touched_folders) = Default::default();
    let mut landing = Landing { host, upper, draft: draft_name(id), final_modes, touched_folders };
    let (removals, others): (Vec<_>, Vec<_>) = changes
        .iter()
        .filter(|change| change.lands())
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
    let (folders, mut files): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|change| change.kind() == Kind::Folder);
    // Build tools compare times, so files land in the order in which they were written.
    files.sort_by_key(|change| change.staged.map(|staged| staged.modified));

    let mut steps = in_the_way.into_iter().chain(folders).chain(files).chain(removals);
    let landed = steps
        .try_for_each(|change| landing.make(change).map_err(host.failed("change", &change.path)));
    landed.and(landing.finish())
}

/// Removes what a landing that was killed has left.
pub(super) fn remove_drafts(Comparison { host, changes, .. }: &Comparison, id: u32) {
    let folders: HashSet<_> = changes.iter().filter_map(|change| change.path.parent()).collect();
    for folder in folders.into_iter().flat_map(|path| host.folder(path)) {
        remove_draft(&folder, &draft_name(id));
    }
}

fn draft_name(id: u32) -> String {
    format!(".fumehood-stage-{id:08x}.tmp")
}

fn remove_draft(parent: &OwnedFd, draft: &str) {
    if fs::unlinkat(parent, draft, AtFlags::empty()) == Err(Errno::ISDIR) {
        let _ = fs::unlinkat(parent, draft, AtFlags::REMOVEDIR);
    }
}

impl<'a> Landing<'a> {
    fn make(&mut self, change: &'a Change) -> io::Result<()> {
        let path = change.path.as_path();
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        if let (Some(_), Some(staged), Kind::Folder) = (change.host, change.staged, change.kind()) {
            self.final_modes.insert(path, staged.mode);
            return Ok(());
        }
        let parent = self.enter(folder)?;
        match change.staged {
            None => {
                require_unchanged(&parent, name, change.host)?;
                let is_folder = change.kind() == Kind::Folder;
                fs::unlinkat(
                    &parent,
                    name,
                    if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() },
                )?;
                self.final_modes.remove(path);
                self.touched_folders.remove(path);
            }
            Some(staged) => {
                remove_draft(&parent, &self.draft);
                let published = self
                    .write_draft(&parent, change, staged)
                    .and_then(|()| self.publish(&parent, name, change.host));
                published.inspect_err(|_| remove_draft(&parent, &self.draft))?;
                if staged.is_folder() && staged.mode & OWNER_RIGHTS != OWNER_RIGHTS {
                    self.final_modes.insert(path, staged.mode);
                }
            }
        }
        Ok(())
    }

    /// A command may have made a read-only folder writable for a while, and so may this.
    fn enter(&mut self, folder: &'a Path) -> io::Result<OwnedFd> {
        let opened = self.host.at(folder, OFlags::PATH | OFlags::DIRECTORY)?;
        let stat = fs::fstat(&opened)?;
        let mode = Stamp::of(&stat).mode;
        if mode & OWNER_RIGHTS != OWNER_RIGHTS && stat.st_uid == rustix::process::geteuid().as_raw()
        {
            self.host.set_mode(folder, mode | OWNER_RIGHTS)?;
            self.final_modes.entry(folder).or_insert(mode);
        }
        self.touched_folders.insert(folder);
        Ok(opened)
    }

    fn write_draft(&self, parent: &OwnedFd, change: &Change, staged: Stamp) -> io::Result<()> {
        let (path, draft) = (&change.path, self.draft.as_str());
        match staged.kind {
            Kind::Link => Ok(fs::symlinkat(self.upper.read_link(path)?, parent, draft)?),
            Kind::Folder => {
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
    fn publish(&self, parent: &OwnedFd, name: &OsStr, old: Option<Stamp>) -> io::Result<()> {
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
        let flushed = self.touched_folders.iter().try_for_each(|folder| {
            self.host.folder(folder).and_then(fs::fsync).map_err(self.host.failed("flush", folder))
        });
        for (folder, mode) in self.final_modes.iter().rev() {
            self.host
                .set_mode(folder, *mode)
                .map_err(self.host.failed("change the mode of", folder))?;
        }
        flushed
    }
}

/// The comparison was a while ago if there is much to land.
fn require_unchanged(parent: &OwnedFd, name: &OsStr, expected: Option<Stamp>) -> io::Result<()> {
    match (fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW), expected) {
        (Err(Errno::NOENT), None) => Ok(()),
        (Ok(stat), Some(expected)) if expected.is_still(Stamp::of(&stat)) => Ok(()),
        (Ok(_) | Err(Errno::NOENT), _) => {
            Err(io::Error::other("the host has just changed it; apply again"))
        }
        (Err(errno), _) => Err(errno.into()),
    }
}
