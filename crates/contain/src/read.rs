//! Looking beneath a root: contents, listings and metadata.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::OpenOptions;

use crate::error::IoContext;
use crate::root::{Missing, open_failure};
use crate::{Entry, Error, Kind, Metadata, Name, Refusal, RelPath, Root};

impl Root {
    /// Reads a regular file whole. One over `max_bytes` is refused, never cut short.
    pub fn read(&self, path: &RelPath, max_bytes: u64) -> Result<Vec<u8>, Error> {
        let too_large = || Error::refused(path, Refusal::TooLarge(max_bytes));
        let file = self.open_file(path)?;
        let size = file.metadata().context("inspect", path)?.len();
        if size > max_bytes {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        let room = bytes.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX));
        room.map_err(io::Error::from).context("read", path)?;
        // The size was only a hint: the file may grow, and those in /proc report none.
        file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).context("read", path)?;
        if bytes.len() as u64 > max_bytes { Err(too_large()) } else { Ok(bytes) }
    }

    /// Like [`read`](Self::read), for a file that must be UTF-8.
    pub fn read_to_string(&self, path: &RelPath, max_bytes: u64) -> Result<String, Error> {
        String::from_utf8(self.read(path, max_bytes)?)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.utf8_error()))
            .context("read", path)
    }

    /// Opens a regular file for reading, with no cap. Any other kind is refused without blocking.
    pub fn open_file(&self, path: &RelPath) -> Result<File, Error> {
        let (parent, name) = self.parent_of(path)?;
        // Merely opening a device can act on it, so look first; then check what was really opened.
        require_file(&parent.symlink_metadata(&name).context("open", path)?, path)?;
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(
            &mut options,
            rustix::fs::OFlags::NOCTTY.bits().cast_signed(),
        );
        let file = parent
            .open_with(&name, &options)
            .map_err(|cause| open_failure(&parent, &name, path.as_ref(), cause))?;
        require_file(&file.metadata().context("inspect", path)?, path)?;
        Ok(file.into_std())
    }

    /// Describes what is at `path`. A symlink in the last component is described, not followed.
    pub fn metadata(&self, path: &RelPath) -> Result<Metadata, Error> {
        let found = if path.is_root() {
            self.dir.dir_metadata()
        } else {
            let (parent, name) = self.parent_of(path)?;
            parent.symlink_metadata(name)
        };
        Ok(Metadata::of(&found.context("inspect", path)?))
    }

    /// The text of a symlink. It is untrusted, and may point anywhere.
    pub fn read_link(&self, path: &RelPath) -> Result<PathBuf, Error> {
        let (parent, name) = self.parent_of(path)?;
        parent.read_link_contents(name).context("read the symlink", path)
    }

    /// The entries of a directory, sorted by name.
    pub fn list(&self, path: &RelPath) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        for entry in self.walk(path, Missing::Fail)?.entries().context("list", path)? {
            let entry = entry.context("list", path)?;
            let kind = match entry.file_type().map(Kind::of).context("list", path)? {
                // Some file systems leave the type out of a listing.
                Kind::Other => entry.metadata().map_or(Kind::Other, |m| Kind::of(m.file_type())),
                kind => kind,
            };
            entries.push(Entry { name: Name(entry.file_name()), kind });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }
}

pub(crate) fn require_file(found: &cap_std::fs::Metadata, path: &RelPath) -> Result<(), Error> {
    match Kind::of(found.file_type()) {
        Kind::File => Ok(()),
        Kind::Symlink => Err(Error::refused(path, Refusal::Symlink)),
        other => Err(Error::refused(path, Refusal::NotAFile(other))),
    }
}
