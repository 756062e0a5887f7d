//! The handle, and the symlink-free walk that every operation starts with.

use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirBuilder};

use crate::error::IoContext;
use crate::{Error, Name, Refusal, RelPath};

/// An open directory, and the authority to use what is beneath it.
///
/// # Security
///
/// No method follows a symlink in any component, even one that stays inside. Each component
/// is opened from the descriptor of the one before, so swapping a directory for a symlink midway
/// redirects nothing. Hard links and mount points beneath the root count as part of it.
#[derive(Debug)]
pub struct Root {
    pub(crate) dir: Dir,
}

/// What a walk does about a directory that is not there.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    Fail,
    Create { mode: u32 },
}

impl Root {
    /// Opens a directory that the caller trusts. Symlinks in `path` itself are followed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let dir =
            Dir::open_ambient_dir(&path, cap_std::ambient_authority()).context("open", path)?;
        Ok(Self { dir })
    }

    /// Takes over an open directory: a [`File`](std::fs::File) or an `OwnedFd`, `O_PATH` or not.
    pub fn from_dir(dir: impl Into<std::fs::File>) -> Result<Self, Error> {
        let file = dir.into();
        if !file.metadata().context("inspect", ".")?.is_dir() {
            return Err(Error::io("open", ".", io::ErrorKind::NotADirectory.into()));
        }
        Ok(Self { dir: Dir::from_std_file(file) })
    }

    /// A second handle on the same directory.
    pub fn try_clone(&self) -> Result<Self, Error> {
        Ok(Self { dir: self.dir.try_clone().context("open", ".")? })
    }

    /// A narrower root: the directory at `path`.
    pub fn open_dir(&self, path: &RelPath) -> Result<Self, Error> {
        Ok(Self { dir: self.walk(path, Missing::Fail)? })
    }

    /// Makes one directory. Its parent must exist, and it must not.
    pub fn create_dir(&self, path: &RelPath) -> Result<(), Error> {
        let (parent, name) = self.parent_of(path)?;
        make_dir(&parent, &name, 0o777).context("create", path)
    }

    /// Makes a directory and any missing parents, and opens it. It may already exist.
    pub fn create_dir_all(&self, path: &RelPath) -> Result<Self, Error> {
        Ok(Self { dir: self.walk(path, Missing::Create { mode: 0o777 })? })
    }

    pub(crate) fn walk(&self, path: &RelPath, missing: Missing) -> Result<Dir, Error> {
        let mut reached: Option<Dir> = None;
        let mut walked = PathBuf::new();
        for name in path.names() {
            walked.push(&name);
            let parent = reached.as_ref().unwrap_or(&self.dir);
            let next = enter(parent, &name, missing);
            reached = Some(next.map_err(|cause| open_failure(parent, &name, &walked, cause))?);
        }
        reached.map_or_else(|| self.dir.try_clone().context("open", path), Ok)
    }

    /// Opens the directory that holds `path`, leaving the last component untouched.
    pub(crate) fn parent_of(&self, path: &RelPath) -> Result<(Dir, Name), Error> {
        let Some((parent, name)) = path.parent().zip(path.name()) else {
            return Err(Error::refused(path, Refusal::IsRoot));
        };
        Ok((self.walk(&parent, Missing::Fail)?, name))
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Root {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.dir.as_fd()
    }
}

fn enter(parent: &Dir, name: &Name, missing: Missing) -> io::Result<Dir> {
    match (parent.open_dir_nofollow(name), missing) {
        (Err(error), Missing::Create { mode }) if error.kind() == io::ErrorKind::NotFound => {
            match make_dir(parent, name, mode) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
                _ => parent.open_dir_nofollow(name),
            }
        }
        (opened, _) => opened,
    }
}

#[cfg_attr(not(unix), allow(unused_mut, unused_variables))]
pub(crate) fn make_dir(parent: &Dir, name: &Name, mode: u32) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    cap_std::fs::DirBuilderExt::mode(&mut builder, mode);
    parent.create_dir_with(name, &builder)
}

/// Systems disagree on the error that a no-follow open of a symlink gives, so look at what is there.
pub(crate) fn open_failure(parent: &Dir, name: &Name, path: &Path, cause: io::Error) -> Error {
    if parent.symlink_metadata(name).is_ok_and(|found| found.is_symlink()) {
        Error::refused(path, Refusal::Symlink)
    } else {
        Error::io("open", path, cause)
    }
}
