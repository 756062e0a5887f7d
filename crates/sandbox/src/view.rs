//! File operations that the init does for the caller, so that the kernel judges them as a command's.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use rustix::fs::{AtFlags, Dir, FileType, OFlags, PROC_SUPER_MAGIC, fstatfs};

use crate::keeper::Keeper;
use crate::sandbox::Shared;
use crate::wire::Request;

/// The sandbox's files, with the view and the refusals that a command gets. Relative paths start
/// from the sandbox's working folder.
///
/// # Security
///
/// Paths are resolved inside the sandbox, so no link that a command made can lead out of it.
#[derive(Clone)]
pub struct View(Arc<Shared>);

/// What to open a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenFor {
    /// Reading.
    Reading,
    /// Reading and writing. It is made if absent, and not truncated.
    Updating,
}

impl View {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    /// Opens a regular file. A pipe, a device or a file of `/proc` is refused without blocking.
    pub fn open(&self, path: impl AsRef<Path>, purpose: OpenFor) -> io::Result<File> {
        let file = match purpose {
            OpenFor::Reading => self.open_with(path.as_ref(), OFlags::RDONLY, 0),
            OpenFor::Updating => {
                self.open_with(path.as_ref(), OFlags::RDWR | OFlags::CREATE, 0o666)
            }
        }?;
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(file),
            kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
        }
    }

    /// The names in a folder, in no order, each with whether it is a folder itself.
    pub fn list(
        &self,
        path: impl AsRef<Path>,
    ) -> io::Result<impl Iterator<Item = io::Result<(OsString, bool)>>> {
        let folder =
            Dir::new(self.open_with(path.as_ref(), OFlags::RDONLY | OFlags::DIRECTORY, 0)?)?;
        let names = folder.map(|entry| {
            let entry = entry?;
            let name = OsString::from_vec(entry.file_name().to_bytes().to_vec());
            Ok((name, entry.file_type() == FileType::Directory))
        });
        Ok(names.filter(|entry| !matches!(entry, Ok((name, _)) if name == "." || name == "..")))
    }

    /// Makes one folder.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.ask(Request::MakeFolder { path: &self.absolute(path.as_ref())? })
    }

    /// Renames, replacing what is at `to`.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        self.ask(Request::Rename {
            from: &self.absolute(from.as_ref())?,
            to: &self.absolute(to.as_ref())?,
        })
    }

    /// Removes a file, a link or an empty folder.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = &self.absolute(path.as_ref())?;
        match self.ask(Request::Remove { flags: 0, path }) {
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => {
                self.ask(Request::Remove { flags: AtFlags::REMOVEDIR.bits().into(), path })
            }
            removed => removed,
        }
    }

    fn open_with(&self, path: &Path, flags: OFlags, mode: u64) -> io::Result<File> {
        Keeper::check_before_command(&self.0);
        let flags = (flags | OFlags::NONBLOCK | OFlags::NOCTTY).bits().into();
        let file = self.0.supervisor.control()?.borrow(Request::Open {
            flags,
            mode,
            path: &self.absolute(path)?,
        })?;
        // The init opened it, so `/proc/self` would be the init's, which no command may read.
        if fstatfs(&file)?.f_type == PROC_SUPER_MAGIC {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "only commands can read /proc",
            ));
        }
        Ok(file.into())
    }

    fn ask(&self, request: Request<'_>) -> io::Result<()> {
        Keeper::check_before_command(&self.0);
        self.0.supervisor.control()?.ask(request).map(drop)
    }

    fn absolute(&self, path: &Path) -> io::Result<CString> {
        Ok(CString::new(self.0.current_dir.join(path).as_os_str().as_bytes())?)
    }
}

impl fmt::Debug for View {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("View").field(&self.0.current_dir).finish()
    }
}
