//! What a backend gives the rest of the crate.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::{Descriptor, Job, Spawned};
use crate::enforcement::Enforcement;
use crate::error::SpawnError;
use crate::plan::LateGrant;

/// A running sandbox, as its backend sees it. What a backend cannot do fails with
/// [`io::ErrorKind::Unsupported`]. Paths are absolute, and are the sandbox's.
pub(crate) trait Confinement: Send + Sync {
    fn spawn(&self, job: &Job) -> Result<Spawned, SpawnError>;

    fn open(&self, path: &Path, purpose: OpenFor) -> io::Result<File>;

    fn list(&self, path: &Path) -> io::Result<Names>;

    fn read_link(&self, _path: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn edit(&self, edit: Edit<'_>) -> io::Result<()>;

    fn hide(&self, path: &Path, shown: Option<Vec<u8>>) -> io::Result<bool>;

    /// Lets commands read one more path.
    fn grant(&self, _grant: &LateGrant) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn stranded(&self) -> StrandedPaths {
        StrandedPaths::default()
    }

    /// The master side of a new pseudo-terminal.
    fn open_terminal(&self) -> io::Result<Descriptor>;

    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener>;

    fn connect(&self, address: SocketAddr) -> io::Result<TcpStream>;

    fn while_suspended(&self, meanwhile: &mut dyn FnMut()) -> io::Result<()>;

    /// Returns once nothing is left of the sandbox. It can be called again.
    fn end(&self);
}

/// A sandbox that is ready for commands.
pub(crate) struct Started {
    pub confinement: Arc<dyn Confinement>,
    pub enforcement: Enforcement,
    pub env: BTreeMap<OsString, OsString>,
    pub current_dir: PathBuf,
    /// With no mounts, where each private directory is, by the path that it stands in for.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
}

/// From [`Sandbox::stranded`](crate::Sandbox::stranded). The paths of each list are in order.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct StrandedPaths {
    /// The host's files that commands moved there.
    pub moved_out: Vec<PathBuf>,
    /// What they made by a relative path beside a writable grant. It may as well be scratch.
    pub made_beside: Vec<PathBuf>,
}

/// What to open a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenFor {
    /// Reading.
    Reading,
    /// Reading and writing. It is made if absent, and not truncated.
    Updating,
}

#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    MakeDirectory(&'a Path),
    RemoveDirectory(&'a Path),
    RemoveFile(&'a Path),
    Rename { from: &'a Path, to: &'a Path },
}

/// The names in a directory, each with whether it is a directory itself.
pub(crate) type Names = Box<dyn Iterator<Item = io::Result<(OsString, bool)>> + Send>;
