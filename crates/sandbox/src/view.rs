//! File operations that are made inside the sandbox, so that the kernel judges them as a command's.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::backend::{Confinement, Edit, OpenFor};

/// The sandbox's files, with the view and the refusals that a command gets. Relative paths start
/// from the sandbox's working directory.
///
/// # Security
///
/// Paths are resolved inside the sandbox, so no symlink that a command made can lead out of it.
#[derive(Clone)]
pub struct View {
    confinement: Arc<dyn Confinement>,
    current_dir: PathBuf,
}

impl View {
    pub(crate) fn new(confinement: Arc<dyn Confinement>, current_dir: PathBuf) -> Self {
        Self { confinement, current_dir }
    }

    /// Opens a regular file. A pipe, a device or a file of `/proc` is refused without blocking.
    pub fn open(&self, path: impl AsRef<Path>, purpose: OpenFor) -> io::Result<File> {
        let file = self.confinement.open(&self.current_dir.join(path), purpose)?;
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(file),
            kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
        }
    }

    /// The names in a directory, in no order, each with whether it is a directory itself.
    pub fn list(
        &self,
        path: impl AsRef<Path>,
    ) -> io::Result<impl Iterator<Item = io::Result<(OsString, bool)>>> {
        self.confinement.list(&self.current_dir.join(path))
    }

    /// A symlink's text.
    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        self.confinement.read_link(&self.current_dir.join(path))
    }

    /// Makes one directory.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.confinement.edit(Edit::MakeDirectory(&self.current_dir.join(path)))
    }

    /// Renames, replacing what is at `to`.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        let (from, to) = (&self.current_dir.join(from), &self.current_dir.join(to));
        self.confinement.edit(Edit::Rename { from, to })
    }

    /// Removes a file, a symlink or an empty directory.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = &self.current_dir.join(path);
        match self.confinement.edit(Edit::RemoveFile(path)) {
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => {
                self.confinement.edit(Edit::RemoveDirectory(path))
            }
            removed => removed,
        }
    }
}

impl fmt::Debug for View {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("View").field(&self.current_dir).finish()
    }
}
