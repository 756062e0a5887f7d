//! Directories, files and sockets that only the current user can reach.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::IoContext;
use crate::publish::create_new;
use crate::read::require_file;
use crate::root::Missing;
use crate::{Error, Kind, Metadata, Refusal, RelPath, Root};

impl Root {
    /// Opens a private directory by its full path, as [`private_dir`](Self::private_dir) does.
    ///
    /// No component may be a symlink. If the start of the path is trusted and may hold one (a home
    /// directory, or `/tmp` on macOS), [`open`](Self::open) that and call `private_dir` instead.
    pub fn private(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = std::path::absolute(&path).context("open", path)?;
        let top = path.ancestors().last().unwrap_or(&path);
        let rest: PathBuf = path.components().skip(top.components().count()).collect();
        let opened = RelPath::new(Path::new(".").join(rest))
            .and_then(|rest| Self::open(top)?.private_dir(&rest));
        opened.map_err(|mut error| {
            let (Error::Refused { path, .. } | Error::Io { path, .. }) = &mut error;
            *path = top.join(&*path).components().collect();
            error
        })
    }

    /// Opens a directory that only the current user can enter, making it and any missing parents with
    /// mode 0700. One that exists with another owner or a looser mode is refused, not repaired:
    /// someone may already have put something in it.
    pub fn private_dir(&self, path: &RelPath) -> Result<Self, Error> {
        let dir = self.walk(path, Missing::Create { mode: 0o700 })?;
        require_private(&dir.dir_metadata().context("inspect", path)?, path)?;
        Ok(Self { dir })
    }

    /// Makes an empty file with mode 0600, or checks the one there with
    /// [`check_private_file`](Self::check_private_file). It is for a file that another library
    /// opens by path, such as a database.
    pub fn private_file(&self, path: &RelPath) -> Result<Metadata, Error> {
        let (parent, name) = self.parent_of(path)?;
        match create_new(&parent, &name, 0o600).map(drop) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                Err(Error::io("create", path, cause))
            }
            _ => self.check_private_file(path),
        }
    }

    /// Checks for a regular file of the current user's, closed to others, with no second name. The
    /// file is not opened, since closing it would release this process's POSIX locks on it.
    pub fn check_private_file(&self, path: &RelPath) -> Result<Metadata, Error> {
        let (parent, name) = self.parent_of(path)?;
        let found = parent.symlink_metadata(name).context("inspect", path)?;
        require_file(&found, path)?;
        require_private(&found, path)?;
        if cap_fs_ext::MetadataExt::nlink(&found) > 1 {
            return Err(Error::refused(path, Refusal::HardLinked));
        }
        Ok(Metadata::of(&found))
    }

    /// Checks for a socket of the current user's in a private directory. Its own mode is not checked:
    /// the directory keeps others out, and some systems ignore a socket's mode.
    pub fn check_private_socket(&self, path: &RelPath) -> Result<Metadata, Error> {
        let (parent, name) = self.parent_of(path)?;
        let directory = path.parent().unwrap_or_else(RelPath::root);
        require_private(&parent.dir_metadata().context("inspect", &directory)?, &directory)?;
        let found = parent.symlink_metadata(name).context("inspect", path)?;
        match Kind::of(found.file_type()) {
            Kind::Socket => require_owner(&found, path).map(|()| Metadata::of(&found)),
            Kind::Symlink => Err(Error::refused(path, Refusal::Symlink)),
            other => Err(Error::refused(path, Refusal::NotASocket(other))),
        }
    }
}

fn require_private(found: &cap_std::fs::Metadata, path: &RelPath) -> Result<(), Error> {
    require_owner(found, path)?;
    match Metadata::of(found).mode & 0o777 {
        mode if mode & 0o077 != 0 => Err(Error::refused(path, Refusal::OpenToOthers(mode))),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn require_owner(found: &cap_std::fs::Metadata, path: &RelPath) -> Result<(), Error> {
    match cap_std::fs::MetadataExt::uid(found) {
        owner if owner == rustix::process::geteuid().as_raw() => Ok(()),
        owner => Err(Error::refused(path, Refusal::ForeignOwner(owner))),
    }
}

/// Access-control lists are not read, so privacy cannot be promised.
#[cfg(not(unix))]
fn require_owner(_: &cap_std::fs::Metadata, path: &RelPath) -> Result<(), Error> {
    Err(Error::io("check the owner of", path, io::ErrorKind::Unsupported.into()))
}
