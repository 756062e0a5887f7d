//! Where a command's standard streams lead.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{FileType, fstat, makedev};

use crate::sandbox::Shared;

/// Where a standard stream leads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stdio {
    /// The caller's own stream.
    Inherit,
    /// Nowhere.
    Null,
    /// A pipe to the caller.
    Piped,
    /// This descriptor.
    Descriptor(Arc<OwnedFd>),
}

impl From<OwnedFd> for Stdio {
    fn from(fd: OwnedFd) -> Self {
        Self::Descriptor(Arc::new(fd))
    }
}

macro_rules! from_descriptor {
    ($($source:ty),*) => {$(
        impl From<$source> for Stdio {
            fn from(source: $source) -> Self {
                OwnedFd::from(source).into()
            }
        }
    )*};
}
from_descriptor!(File, PipeReader, PipeWriter);

/// The command's end of a stream.
pub(super) enum End<'a> {
    Borrowed(BorrowedFd<'a>),
    Owned(OwnedFd),
}

impl AsFd for End<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Borrowed(fd) => *fd,
            Self::Owned(fd) => fd.as_fd(),
        }
    }
}

impl Stdio {
    /// The command's end of stream `number`, and the caller's if it is a pipe.
    pub(super) fn open<'a>(
        &'a self,
        number: usize,
        shared: &'a Shared,
    ) -> io::Result<(End<'a>, Option<OwnedFd>)> {
        use rustix::stdio::{stderr, stdin, stdout};
        let fd = match self {
            Self::Piped => {
                let (reader, writer) = io::pipe()?;
                let (reader, writer) = (reader.into(), writer.into());
                let (theirs, ours) = if number == 0 { (reader, writer) } else { (writer, reader) };
                return Ok((End::Owned(theirs), Some(ours)));
            }
            Self::Inherit => Some([stdin(), stdout(), stderr()][number]),
            Self::Descriptor(fd) => Some(fd.as_fd()),
            Self::Null => None,
        };
        match fd {
            Some(fd) if !is_null(fd) => Ok((End::Borrowed(fd), None)),
            _ => Ok((End::Borrowed(shared.null.as_fd()), None)),
        }
    }
}

fn is_null(fd: BorrowedFd<'_>) -> bool {
    fstat(fd).is_ok_and(|stat| {
        FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice
            && stat.st_rdev == makedev(1, 3)
    })
}
