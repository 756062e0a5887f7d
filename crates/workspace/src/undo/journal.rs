//! A run's journal, format 1: a header and then entries, each a line of JSON.
//!
//! Each entry is written before the change that it speaks of, so a kill at any moment leaves a journal
//! that is true. A last line with no newline was cut short, and does not count.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::stage::stored_path::StoredPath;

pub(super) const VERSION: u64 = 1;

/// Seconds and nanoseconds since 1970.
pub(super) type Time = (i64, u32);

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub version: u64,
    pub workspace: StoredPath,
    pub started: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// What a path held before it was changed. `by_host` means that commands had left it otherwise.
    Kept {
        path: StoredPath,
        version: Option<Version>,
        by_host: bool,
    },
    /// It is being changed, through a descriptor to this inode if there is one.
    Changing {
        path: StoredPath,
        inode: Option<u64>,
    },
    /// How the change left it.
    Left {
        path: StoredPath,
        stamp: Option<Stamp>,
    },
    /// Somebody else changed it before that was known.
    TakenOver {
        path: StoredPath,
    },
    Checkpoint(String),
}

/// Enough to tell that a file has changed. A directory's has only its kind and mode, since its names
/// have entries of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub kind: Kind,
    pub mode: u32,
    pub inode: u64,
    pub size: u64,
    pub modified: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    File,
    Directory,
    Symlink,
    Fifo,
    /// A socket or a device, which cannot be made again.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    pub stamp: Stamp,
    pub owner: (u32, u32),
    /// A file's bytes or a symlink's text. A file has none while only its metadata changes.
    pub contents: Option<Extent>,
    /// Commands could not read it, so no diff shows it.
    pub is_hidden: bool,
}

/// A part of the run's file of contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub offset: u64,
    pub length: u64,
}

impl Version {
    pub fn lacks_contents(&self) -> bool {
        self.stamp.kind == Kind::File && self.contents.is_none()
    }
}

/// `path` is the journal's, for errors.
pub(super) fn parse_header(line: &[u8], path: &Path) -> Result<Header, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    match parse::<Versioned>(line, path, 1)?.version {
        VERSION => parse(line, path, 1),
        version => Err(Error::Newer { path: path.to_owned(), version }),
    }
}

pub(super) fn parse<T: for<'a> Deserialize<'a>>(
    text: &[u8],
    path: &Path,
    line: usize,
) -> Result<T, Error> {
    serde_json::from_slice(text).map_err(|cause| Error::Damaged {
        path: path.to_owned(),
        line,
        cause: cause.to_string(),
    })
}
