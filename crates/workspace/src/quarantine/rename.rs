//! The quarantine's changes to the host. A command may still be running, so none follows a symlink.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_contain::{Existing, RelPath, Root};
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use super::{Action, Check};
use crate::nofollow;

/// No program reads a name that ends with this.
pub(super) const SUFFIX: &str = ".fumehood-blocked";
const OWNER_RIGHTS: u32 = 0o700;

impl Check<'_> {
    /// Whether a command's change to this real path would reach the host.
    pub(super) fn can_change(&self, path: &Path) -> bool {
        self.plan.writes_through(path) || path.ancestors().any(|at| self.unmounted.contains(at))
    }

    pub(super) fn quarantine(&mut self, path: &Path) {
        match self.rename(path) {
            Ok(Some(to)) => self.actions.push(Action::Quarantined { from: path.to_owned(), to }),
            Ok(None) => {}
            Err(cause) => self.fail(path, &cause),
        }
    }

    /// `path` was real and absent at the start, so a symlink on the way to it is new as well.
    pub(super) fn quarantine_if_present(&mut self, path: &Path) {
        let mut found = nofollow::lstat(path);
        if matches!(found, Err(Errno::ACCESS)) && self.restore_access(path.parent().unwrap_or(path))
        {
            found = nofollow::lstat(path);
        }
        match found {
            Ok(_) => self.quarantine(path),
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(errno) => match path.ancestors().filter(|above| above.is_symlink()).last() {
                Some(outermost_symlink) => self.quarantine(outermost_symlink),
                None => self.fail(path, &errno.into()),
            },
        }
    }

    /// Puts a symlink back, and quarantines whatever has taken its place.
    pub(super) fn restore_symlink(&mut self, symlink: &Path, target: &Path) {
        if symlink.read_link().is_ok_and(|found| found == target) {
            return;
        }
        self.quarantine(symlink);
        let restored = open_parent(symlink)
            .and_then(|(parent, name)| Ok(parent.symlink(target, &name, Existing::Keep)?));
        if let Err(cause) = restored {
            self.fail(symlink, &cause);
        }
    }

    /// Quarantines a file and puts `contents` in its place. Returns where the file went.
    pub(super) fn replace(&mut self, path: &Path, contents: &[u8]) -> Option<PathBuf> {
        match self.try_replace(path, contents) {
            Ok(original) => original,
            Err(cause) => {
                self.fail(path, &cause);
                None
            }
        }
    }

    /// Gives the owner back its rights on `directory` and those above it, which a command can take
    /// away to shield what is in them. Returns whether it changed any.
    pub(super) fn restore_access(&mut self, directory: &Path) -> bool {
        let writable: Vec<_> =
            directory.ancestors().take_while(|above| self.can_change(above)).collect();
        let mut has_changed = false;
        for directory in writable.into_iter().rev() {
            if let Ok((parent, name)) = open_parent(directory) {
                has_changed |=
                    nofollow::chmod(&parent, name.as_path(), mode_with_access) == Ok(true);
            }
        }
        has_changed
    }

    fn try_replace(&mut self, path: &Path, contents: &[u8]) -> io::Result<Option<PathBuf>> {
        let Some(original) = self.rename(path)? else { return Ok(None) };
        let (parent, name) = open_parent(path)?;
        parent.write(&name, contents, Existing::Keep)?;
        Ok(Some(original))
    }

    /// Returns the new path, or `None` if there is nothing that a command could have put there.
    fn rename(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let is_lifted = self.lifted.iter().any(|grant| grant == path);
        let Some(directory) = path.parent().filter(|_| self.can_change(path) && !is_lifted) else {
            return Ok(None);
        };
        self.restore_access(directory);
        match open_parent(path).and_then(|(parent, name)| rename_within(&parent, &name)) {
            Ok(renamed) => Ok(Some(directory.join(renamed))),
            // It is gone, perhaps with a directory that has just been quarantined.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub(super) fn fail(&mut self, path: &Path, cause: &io::Error) {
        self.actions.push(Action::Failed { path: path.to_owned(), cause: cause.to_string() });
    }
}

pub(super) fn is_quarantined(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(SUFFIX))
}

fn rename_within(parent: &Root, name: &RelPath) -> io::Result<RelPath> {
    let with_ending = |ending: &str| {
        let mut renamed = name.as_path().as_os_str().to_owned();
        renamed.push(OsStr::new(ending));
        RelPath::new(renamed)
    };
    let plain = with_ending(SUFFIX)?;
    if parent.rename(name, &plain, Existing::Keep).is_ok() {
        return Ok(plain);
    }
    // The plain name is taken, or this file system cannot rename without replacing. Nobody can have
    // guessed a random one.
    let random =
        with_ending(&format!("{SUFFIX}-{:x}", RandomState::new().hash_one(name.as_path())))?;
    parent.rename(name, &random, Existing::Replace)?;
    Ok(random)
}

fn open_parent(path: &Path) -> io::Result<(Root, RelPath)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    Ok((nofollow::open_directory(parent)?, RelPath::new(name)?))
}

/// The new mode for a directory of ours that lacks some of the owner's rights.
fn mode_with_access(stat: &Stat) -> Option<u32> {
    let is_directory = FileType::from_raw_mode(stat.st_mode).is_dir();
    let is_ours = stat.st_uid == rustix::process::geteuid().as_raw();
    let lacks_rights = stat.st_mode & OWNER_RIGHTS != OWNER_RIGHTS;
    (is_directory && is_ours && lacks_rights).then_some(stat.st_mode | OWNER_RIGHTS)
}
