//! Removing files and trees.

use std::io;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::error::IoContext;
use crate::publish::temporary_name;
use crate::{Error, Name, RelPath, Root};

/// Directories below this depth are moved up and removed later, which bounds stack and descriptors.
const MAX_OPEN_DEPTH: usize = 48;

impl Root {
    /// Removes anything but a directory. A symlink is itself removed; its target is untouched.
    pub fn remove_file(&self, path: &RelPath) -> Result<(), Error> {
        let (parent, name) = self.parent_of(path)?;
        parent.remove_file_or_symlink(name).context("remove", path)
    }

    /// Removes an empty directory.
    pub fn remove_dir(&self, path: &RelPath) -> Result<(), Error> {
        let (parent, name) = self.parent_of(path)?;
        parent.remove_dir(name).context("remove", path)
    }

    /// Removes whatever is at `path` and everything beneath it, at any depth, following no symlink.
    /// The user's own read-only directories in it, such as a Go module cache, go too.
    pub fn remove_tree(&self, path: &RelPath) -> Result<(), Error> {
        let (parent, name) = self.parent_of(path)?;
        remove_tree(&parent, &name).context("remove", path)
    }
}

pub(crate) fn remove_tree(parent: &Dir, name: &Name) -> io::Result<()> {
    if !parent.symlink_metadata(name)?.is_dir() {
        return parent.remove_file_or_symlink(name);
    }
    let top = open_for_emptying(parent, name)?;
    // Each pass may move deep directories up into `top`, for the next pass to remove.
    while remove_contents(&top, &top, 0)? > 0 {}
    drop(top); // Windows cannot remove an open directory.
    parent.remove_dir(name)
}

/// Empties `dir`, and counts the deep directories that it moved to `top` instead of entering.
fn remove_contents(top: &Dir, dir: &Dir, depth: usize) -> io::Result<usize> {
    let names = dir.entries()?.map(|entry| Ok(Name(entry?.file_name())));
    let mut moved = 0;
    for name in names.collect::<io::Result<Vec<_>>>()? {
        match remove_entry(top, dir, &name, depth) {
            Ok(count) => moved += count,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(moved)
}

fn remove_entry(top: &Dir, dir: &Dir, name: &Name, depth: usize) -> io::Result<usize> {
    if !dir.symlink_metadata(name)?.is_dir() {
        return dir.remove_file_or_symlink(name).map(|()| 0);
    }
    let child = open_for_emptying(dir, name)?;
    if depth == MAX_OPEN_DEPTH {
        drop(child);
        return dir.rename(name, top, temporary_name()).map(|()| 1);
    }
    let moved = remove_contents(top, &child, depth + 1)?;
    drop(child);
    dir.remove_dir(name).map(|()| moved)
}

fn open_for_emptying(parent: &Dir, name: &Name) -> io::Result<Dir> {
    let dir = parent.open_dir_nofollow(name)?;
    #[cfg(unix)]
    if cap_std::fs::MetadataExt::mode(&dir.dir_metadata()?) & 0o700 != 0o700 {
        // If this fails, the removal that follows reports what matters.
        let _ = give_owner_access(&dir);
    }
    Ok(dir)
}

/// By descriptor, so that a symlink put in the directory's place is not changed instead.
#[cfg(unix)]
fn give_owner_access(dir: &Dir) -> rustix::io::Result<()> {
    use rustix::fs::Mode;
    use std::os::fd::AsRawFd;
    if cfg!(target_os = "linux") {
        // `fchmod` refuses the `O_PATH` descriptors that directories are held by here.
        rustix::fs::chmod(format!("/proc/self/fd/{}", dir.as_raw_fd()), Mode::RWXU)
    } else {
        rustix::fs::fchmod(dir, Mode::RWXU)
    }
}
