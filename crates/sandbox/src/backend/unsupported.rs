//! The names of `linux`, for a platform with no backend. No plan can be made there, so no sandbox
//! starts, and what only a running one could reach is never called.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::Descriptor;
use crate::error::PlanError;
use crate::plan::Host;

/// A pseudo-terminal of a sandbox. There is none on this platform.
#[derive(Debug)]
pub struct Terminal(Infallible);

/// Always `None` on this platform.
pub fn apparmor_profile(_: &Path) -> Option<String> {
    None
}

/// Always `None` on this platform.
pub fn delegate_own_cgroup() -> Option<PathBuf> {
    None
}

pub(crate) fn host() -> Result<&'static dyn Host, PlanError> {
    Err(PlanError::Unsupported)
}

pub(crate) fn blocks_namespaces() -> bool {
    false
}

pub(crate) fn may_fall_back() -> bool {
    false
}

/// `nobody`.
pub(crate) fn user_and_group() -> (u32, u32) {
    (65534, 65534)
}

impl Terminal {
    pub(crate) fn new(_: Descriptor) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn master(&self) -> Arc<File> {
        match self.0 {}
    }

    /// Sets the size.
    pub fn resize(&self, _rows: u16, _columns: u16) -> io::Result<()> {
        match self.0 {}
    }
}

impl Read for &Terminal {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        match self.0 {}
    }
}

impl Write for &Terminal {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        match self.0 {}
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.0 {}
    }
}

pub(crate) mod pipes {
    use std::io::{self, PipeReader};

    use crate::backend::job::Descriptor;

    pub fn wait(_: &Descriptor, _: [Option<&PipeReader>; 2]) -> io::Result<[bool; 2]> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn unread_bytes(_: &PipeReader) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(feature = "tokio")]
pub(crate) mod pipes_async {
    use std::convert::Infallible;
    use std::io::{self, PipeReader, PipeWriter};

    use crate::backend::job::Descriptor;

    /// The caller's end of a command's output, on tokio.
    pub type AsyncReader = tokio::io::Empty;
    /// The caller's end of a command's input, on tokio.
    pub type AsyncWriter = tokio::io::Sink;

    #[derive(Debug)]
    pub struct Readiness(Infallible);

    pub fn reader(_: PipeReader) -> io::Result<AsyncReader> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn writer(_: PipeWriter) -> io::Result<AsyncWriter> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn into_std(_: AsyncReader) -> io::Result<PipeReader> {
        Err(io::ErrorKind::Unsupported.into())
    }

    impl Readiness {
        pub fn new(_: &Descriptor) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub async fn peer_finishes(&self) -> io::Result<()> {
            match self.0 {}
        }

        pub async fn retry<T>(&self, _: impl FnMut() -> io::Result<T>) -> io::Result<T> {
            match self.0 {}
        }
    }
}
