//! What a plan needs to know of the host, besides what `std::fs` tells on any platform.

use std::io;
use std::path::{Path, PathBuf};

use crate::guard::Brokering;
use crate::spec::{Capabilities, Container};

/// Answers questions about the host. No answer changes anything.
pub(crate) trait Host: Sync {
    /// What is at `path`. A symlink there is not followed.
    fn identify(&self, path: &Path) -> io::Result<Identity>;

    /// Whether the permissions of the file, or of the directory that it would be made in, allow a
    /// command this.
    fn permits(&self, intent: Intent, path: &Path) -> bool;

    fn mount_points(&self) -> io::Result<Vec<PathBuf>>;

    /// Whether Landlock, up to ABI `cap`, can refuse a connection to a unix socket by its path.
    fn confines_sockets(&self, cap: Option<u32>) -> bool;

    fn brokering(&self, capabilities: Capabilities, container: Option<&Container>) -> Brokering;
}

/// What a command wants to do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intent {
    /// Read the host's file, or list its directory.
    Read,
    /// Change it, or make it.
    Write,
    /// Connect to the host's unix socket.
    Connect,
}

/// Which file a path named when the plan was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub device: u64,
    pub inode: u64,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Regular,
    Directory,
    Symlink,
    Socket,
    Device,
    Fifo,
}

impl Identity {
    pub fn is_directory(self) -> bool {
        self.kind == FileKind::Directory
    }
}
