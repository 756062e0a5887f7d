//! Reads beneath a directory, following no symlink in any part of a path.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fumehood_contain::{RelPath, Root};
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Error;
use crate::{classify, nofollow};

/// An open directory. Paths are relative to it, and the empty one is the directory itself.
pub(super) struct Tree {
    path: PathBuf,
    top: Root,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    File,
    #[serde(rename = "folder")]
    Directory,
    #[serde(rename = "link")]
    Symlink,
    Special,
}

/// Enough about a file to tell later whether it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub kind: Kind,
    /// Without set-id and sticky bits.
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub has_other_names: bool,
    /// Seconds and nanoseconds.
    pub modified: (i64, u32),
    pub changed: (i64, u32),
}

impl Tree {
    /// `path` is real.
    pub fn open(path: &Path) -> Result<Self, Errno> {
        Ok(Self { path: path.to_owned(), top: nofollow::open_directory(path)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A handle for reaching the entries of a directory, which need not be readable.
    pub fn enter(&self, path: &Path) -> Result<Root, Errno> {
        nofollow::open_beneath(&self.top, path)
    }

    /// `None` also if a file or a symlink is on the way.
    pub fn stamp(&self, path: &Path) -> Result<Option<Stamp>, Error> {
        let stat = match path.parent().zip(path.file_name()) {
            Some((parent, name)) => self
                .enter(parent)
                .and_then(|parent| fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)),
            None => fs::fstat(&self.top),
        };
        match stat {
            Ok(stat) => Ok(Some(Stamp::of(&stat))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(self.failed("inspect", path)(errno)),
        }
    }

    /// A directory, opened for reading: listing it, its attributes and `fsync` need that.
    pub fn directory(&self, path: &Path) -> Result<OwnedFd, Errno> {
        fs::openat(self.enter(path)?, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
    }

    pub fn list(&self, path: &Path) -> Result<Vec<OsString>, Error> {
        self.directory(path)
            .and_then(|directory| names(&directory))
            .map_err(self.failed("list", path))
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        Ok(self.top.open_file(&RelPath::new(path)?)?)
    }

    /// `None` if it is longer than `max_bytes`.
    pub fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        self.file(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
        Ok((bytes.len() as u64 <= max_bytes).then_some(bytes))
    }

    pub fn read_link(&self, path: &Path) -> io::Result<OsString> {
        Ok(self.top.read_link(&RelPath::new(path)?)?.into_os_string())
    }

    /// Works on what cannot be opened for reading, and keeps a directory's set-group-id bit.
    pub fn set_mode(&self, path: &Path, mode: u32) -> Result<(), Errno> {
        // The top may have been made impossible to enter, so it too is reached from its parent.
        let (parent, name) = match path.parent().zip(path.file_name()) {
            Some((parent, name)) => (self.enter(parent)?, name),
            None => {
                let (parent, name) =
                    self.path.parent().zip(self.path.file_name()).ok_or(Errno::INVAL)?;
                (nofollow::open_directory(parent)?, name)
            }
        };
        let new_mode = |stat: &Stat| match Stamp::of(stat).kind {
            Kind::Directory => Some(stat.st_mode & 0o7000 | mode),
            Kind::File => Some(mode),
            Kind::Symlink | Kind::Special => None,
        };
        if nofollow::chmod(&parent, name.as_ref(), new_mode)? { Ok(()) } else { Err(Errno::INVAL) }
    }

    /// For `map_err`.
    pub fn failed<E: Into<io::Error>>(
        &self,
        doing: &'static str,
        path: &Path,
    ) -> impl FnOnce(E) -> Error {
        move |cause| Error::io(doing, &self.path.join(path))(cause)
    }
}

pub(super) fn names(directory: &OwnedFd) -> Result<Vec<OsString>, Errno> {
    let mut names = Vec::new();
    for entry in Dir::read_from(directory)? {
        let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
        if name != "." && name != ".." {
            names.push(name);
        }
    }
    Ok(names)
}

impl From<Kind> for classify::Kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::File | Kind::Special => Self::File,
            Kind::Directory => Self::Directory,
            Kind::Symlink => Self::Symlink,
        }
    }
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between architectures")]
    pub fn of(stat: &Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Symlink,
            _ => Kind::Special,
        };
        Self {
            kind,
            mode: stat.st_mode & 0o777,
            size: stat.st_size as u64,
            inode: stat.st_ino,
            has_other_names: stat.st_nlink > 1,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as u32),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as u32),
        }
    }

    pub fn is_directory(self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether `now` is this file, untouched. What happens in a directory does not change it.
    pub fn is_still(self, now: Self) -> bool {
        let Self { has_other_names, changed, .. } = self;
        match self.kind {
            Kind::Directory => now.is_directory(),
            // Replacing one name of a file moves the change time that its other names show.
            _ if has_other_names => self == Self { has_other_names, changed, ..now },
            _ => self == now,
        }
    }

    /// Its mode with the rights that its owner needs to read it. A stage always gives those.
    pub fn readable_mode(self) -> u32 {
        self.mode | if self.is_directory() { 0o500 } else { 0o400 }
    }

    /// Whether a reviewer would want to know the mode of this new file.
    pub fn is_unusual(self) -> bool {
        self.mode & 0o002 != 0 || (self.kind == Kind::File && self.mode & 0o111 != 0)
    }
}
