//! Renaming, with and without replacing.

use std::io;

use cap_std::fs::Dir;

use crate::error::IoContext;
use crate::{Error, Name, RelPath, Root};

/// What to do when the destination's name is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Leave it, and fail with [`io::ErrorKind::AlreadyExists`]. Of several racers, one wins.
    Keep,
    /// Take its place in one step. A symlink is itself replaced; its target is untouched.
    Replace,
}

impl Root {
    /// Moves a file, symlink or directory within this root. As in `rename(2)`, a directory can replace only
    /// an empty directory.
    pub fn rename(&self, from: &RelPath, to: &RelPath, existing: Existing) -> Result<(), Error> {
        self.rename_into(from, self, to, existing)
    }

    /// Like [`rename`](Self::rename), into another root on the same mount.
    pub fn rename_into(
        &self,
        from: &RelPath,
        destination: &Root,
        to: &RelPath,
        existing: Existing,
    ) -> Result<(), Error> {
        let (from_dir, from_name) = self.parent_of(from)?;
        let (to_dir, to_name) = destination.parent_of(to)?;
        rename(&from_dir, &from_name, &to_dir, &to_name, existing).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::NotFound => Error::io("rename", from, cause),
                _ => Error::io("rename to", to, cause),
            }
        })
    }

    /// Swaps `path` with `other_path` in `other`, in one step. Both must exist, on the same mount.
    /// Only Linux and macOS can do this.
    pub fn exchange(
        &self,
        path: &RelPath,
        other: &Root,
        other_path: &RelPath,
    ) -> Result<(), Error> {
        let (dir, name) = self.parent_of(path)?;
        let (other_dir, other_name) = other.parent_of(other_path)?;
        exchange(&dir, &name, &other_dir, &other_name).context("replace", other_path)
    }

    /// Makes a symlink at `path`, in one step. `target` is stored as given, unchecked.
    #[cfg(unix)]
    pub fn symlink(
        &self,
        target: impl AsRef<std::path::Path>,
        path: &RelPath,
        existing: Existing,
    ) -> Result<(), Error> {
        let draft = crate::publish::Draft::beside(self, path)?;
        draft.parent.symlink_contents(target, &draft.temporary).context("create", path)?;
        draft.publish(existing)
    }
}

pub(crate) fn rename(
    from_dir: &Dir,
    from: &Name,
    to_dir: &Dir,
    to: &Name,
    existing: Existing,
) -> io::Result<()> {
    if existing == Existing::Replace {
        return from_dir.rename(from, to_dir, to);
    }
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::fs::{RenameFlags, renameat_with};
        use rustix::io::Errno;
        match renameat_with(from_dir, &from.0, to_dir, &to.0, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)
                if from_dir.symlink_metadata(from).is_ok_and(|found| !found.is_dir()) => {}
            done => return Ok(done?),
        }
    }
    // NFS and Windows lack the flag, but making a hard link never replaces either.
    from_dir.hard_link(from, to_dir, to)?;
    from_dir.remove_file(from)
}

/// Swaps two names in one step.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
pub(crate) fn exchange(a_dir: &Dir, a: &Name, b_dir: &Dir, b: &Name) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(a_dir, &a.0, b_dir, &b.0, rustix::fs::RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
pub(crate) fn exchange(_: &Dir, _: &Name, _: &Dir, _: &Name) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
