//! What a name is, seen without following it.

use std::fmt;
use std::time::SystemTime;

use crate::Name;

/// The type of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Dir,
    /// A symlink.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A Unix socket.
    Socket,
    /// A character or block device.
    Device,
    /// Anything else.
    Other,
}

/// A name in a directory, from [`Root::list`](crate::Root::list).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its name.
    pub name: Name,
    /// Its type; a symlink is [`Kind::Symlink`], wherever it points.
    pub kind: Kind,
}

/// Tells a file from one that later takes its name. A deleted file's id can be used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FileId {
    /// The file system.
    pub device: u64,
    /// The file within it.
    pub inode: u64,
}

/// Facts about a file or, for a symlink, about the symlink itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// Its type.
    pub kind: Kind,
    /// Its length in bytes.
    pub size: u64,
    /// Its Unix permission bits (`0o7777`). Windows gives `0o444` or `0o666`.
    pub mode: u32,
    /// When its contents last changed, where the file system records that.
    pub modified: Option<SystemTime>,
    /// Its identity.
    pub id: FileId,
}

impl Kind {
    pub(crate) fn of(file_type: cap_std::fs::FileType) -> Self {
        use cap_fs_ext::FileTypeExt;
        match file_type {
            t if t.is_symlink() => Self::Symlink,
            t if t.is_file() => Self::File,
            t if t.is_dir() => Self::Dir,
            t if t.is_fifo() => Self::Fifo,
            t if t.is_socket() => Self::Socket,
            t if t.is_char_device() || t.is_block_device() => Self::Device,
            _ => Self::Other,
        }
    }
}

impl Metadata {
    pub(crate) fn of(found: &cap_std::fs::Metadata) -> Self {
        use cap_fs_ext::MetadataExt;
        #[cfg(unix)]
        let mode = cap_std::fs::MetadataExt::mode(found) & 0o7777;
        #[cfg(not(unix))]
        let mode = if found.permissions().readonly() { 0o444 } else { 0o666 };
        Self {
            kind: Kind::of(found.file_type()),
            size: found.len(),
            mode,
            modified: found.modified().ok().map(|time| time.into_std()),
            id: FileId { device: found.dev(), inode: found.ino() },
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File => "regular file",
            Self::Dir => "directory",
            Self::Symlink => "symlink",
            Self::Fifo => "named pipe",
            Self::Socket => "socket",
            Self::Device => "device",
            Self::Other => "special file",
        })
    }
}
