//! Reads beneath a folder, following no link in any part of a path.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Error;

/// An open folder. Paths are relative to it, and the empty one is the folder itself.
pub(super) struct Tree {
    path: PathBuf,
    top: OwnedFd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    File,
    Folder,
    Link,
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
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let top = fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        Ok(Self { path: path.to_owned(), top })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// With `OFlags::PATH`, a link that is the last name is opened itself.
    pub fn at(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        fs::openat2(&self.top, path, flags, Mode::empty(), resolve)
    }

    /// `None` also if a file or a link is on the way.
    pub fn stamp(&self, path: &Path) -> Result<Option<Stamp>, Error> {
        match self.at(path, OFlags::PATH).and_then(fs::fstat) {
            Ok(stat) => Ok(Some(Stamp::of(&stat))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(self.failed("inspect", path)(errno)),
        }
    }

    pub fn folder(&self, path: &Path) -> Result<OwnedFd, Errno> {
        self.at(path, OFlags::RDONLY | OFlags::DIRECTORY)
    }

    pub fn list(&self, path: &Path) -> Result<Vec<OsString>, Error> {
        self.folder(path).and_then(|folder| names(&folder)).map_err(self.failed("list", path))
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        let file = File::from(self.at(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is no file")) }
    }

    /// `None` if it is longer than `max_bytes`.
    pub fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        self.file(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
        Ok((bytes.len() as u64 <= max_bytes).then_some(bytes))
    }

    pub fn read_link(&self, path: &Path) -> io::Result<OsString> {
        let target = fs::readlinkat(self.at(path, OFlags::PATH)?, "", Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()))
    }

    /// Works on what cannot be opened for reading, and keeps a folder's set-group-id bit.
    pub fn set_mode(&self, path: &Path, mode: u32) -> Result<(), Errno> {
        let opened = self.at(path, OFlags::PATH)?;
        let stat = fs::fstat(&opened)?;
        let kept = match Stamp::of(&stat).kind {
            Kind::Folder => stat.st_mode & 0o7000,
            Kind::File => 0,
            Kind::Link | Kind::Special => return Err(Errno::LOOP),
        };
        fs::chmod(format!("/proc/self/fd/{}", opened.as_raw_fd()), Mode::from_raw_mode(kept | mode))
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

pub(super) fn names(folder: &OwnedFd) -> Result<Vec<OsString>, Errno> {
    let names = Dir::read_from(folder)?
        .map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
    names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between architectures")]
    pub fn of(stat: &Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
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

    pub fn is_folder(self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether `now` is this file, untouched. What happens in a folder does not change it.
    pub fn is_still(self, now: Self) -> bool {
        let Self { has_other_names, changed, .. } = self;
        match self.kind {
            Kind::Folder => now.is_folder(),
            // Replacing one name of a file moves the change time that its other names show.
            _ if has_other_names => self == Self { has_other_names, changed, ..now },
            _ => self == now,
        }
    }

    /// Its mode with the rights that its owner needs to read it. A stage always gives those.
    pub fn readable_mode(self) -> u32 {
        self.mode | if self.is_folder() { 0o500 } else { 0o400 }
    }

    /// Whether a reviewer would want to know the mode of this new file.
    pub fn is_unusual(self) -> bool {
        self.mode & 0o002 != 0 || (self.kind == Kind::File && self.mode & 0o111 != 0)
    }
}
