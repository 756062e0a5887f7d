//! Refusals, told apart from failures of the file system.

use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

use crate::Kind;

/// Why an operation did not happen. The message is safe to print, whatever the path holds.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of this crate's rules forbids it.
    #[error("refused `{}`: {reason}", Escaped(path))]
    #[non_exhaustive]
    Refused {
        /// The path, up to the component that broke the rule.
        path: PathBuf,
        /// The rule.
        reason: Refusal,
    },
    /// The rules allow it, but the operating system failed.
    #[error("cannot {action} `{}`: {cause}", Escaped(path))]
    #[non_exhaustive]
    Io {
        /// What was being done, as a verb.
        action: &'static str,
        /// The path, as the caller gave it.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
}

/// The rule behind an [`Error::Refused`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The path or name is empty.
    #[error("it is empty")]
    Empty,
    /// The path starts at a file-system root or a drive.
    #[error("it is absolute; give a path relative to the root")]
    Absolute,
    /// The path has a `..` component.
    #[error("it has a `..` component; name the target directly")]
    ParentDir,
    /// A NUL byte; on Windows also a colon, or a dot or space that ends a name.
    #[error("it has a character that a file name cannot hold")]
    BadCharacter,
    /// A name is over 255 bytes, or the path over 4,096.
    #[error("it is too long: a name may have 255 bytes and a path 4096")]
    TooLong,
    /// A single name was wanted, and this is a path or `.`.
    #[error("it is not a single file name")]
    NotAName,
    /// The operation needs something beneath the root, and was given the root.
    #[error("it is the root itself; name something beneath it")]
    IsRoot,
    /// Once resolved, the path is not beneath the directory.
    #[error("it leads outside the permitted directory")]
    Outside,
    /// A component is a symlink.
    #[error("it is a symlink, and symlinks are not followed; name its target instead")]
    Symlink,
    /// Resolving the path met more than 40 symlinks.
    #[error("it leads through too many symlinks")]
    SymlinkLoop,
    /// A regular file was wanted.
    #[error("it is a {0}, not a regular file")]
    NotAFile(Kind),
    /// A socket was wanted.
    #[error("it is a {0}, not a socket")]
    NotASocket(Kind),
    /// The file is larger than the caller's cap, given here in bytes.
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(u64),
    /// Something that must be private belongs to the user with this id.
    #[error("it belongs to another user (uid {0}); choose a place of your own")]
    ForeignOwner(u32),
    /// Something that must be private has this mode, which lets others in.
    #[error("other users have access to it (mode {0:03o}); run `chmod go-rwx` on it")]
    OpenToOthers(u32),
    /// A file that must be private has a second name.
    #[error("it has another hard link; replace it with a copy")]
    HardLinked,
    /// A pinned socket has been replaced.
    #[error("it is not the socket that was pinned")]
    OtherSocket,
    /// The process named for a socket has ended, or another one listens there.
    #[error("the process named for it is not running, or is not the one that listens")]
    OtherProcess,
}

impl Error {
    /// The rule that was broken, or `None` for a failure of the file system.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Refused { reason, .. } => Some(*reason),
            Self::Io { .. } => None,
        }
    }

    /// The kind of file-system failure, or `None` for a refusal.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Refused { .. } => None,
            Self::Io { cause, .. } => Some(cause.kind()),
        }
    }

    /// Whether the path, or a directory on the way to it, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    pub(crate) fn refused(path: impl AsRef<Path>, reason: Refusal) -> Self {
        Self::Refused { path: path.as_ref().to_owned(), reason }
    }

    pub(crate) fn io(action: &'static str, path: impl AsRef<Path>, cause: io::Error) -> Self {
        Self::Io { action, path: path.as_ref().to_owned(), cause }
    }
}

/// A refusal becomes [`io::ErrorKind::PermissionDenied`]; a failure keeps its kind.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.io_kind().unwrap_or(io::ErrorKind::PermissionDenied), error)
    }
}

/// Says what was being done when an I/O call failed.
pub(crate) trait IoContext<T> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|cause| Error::io(action, path, cause))
    }
}

/// Shows a path with controls, invisible characters and stray bytes spelled out.
pub(crate) struct Escaped<'a>(pub(crate) &'a Path);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.as_os_str().as_encoded_bytes().utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\'' | '"' => f.write_char(c)?,
                    '\\' if cfg!(windows) => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}
