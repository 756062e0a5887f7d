//! Why the offline source could not be opened.

use std::io;
use std::path::{Path, PathBuf};

/// Why a [`Database`](crate::Database) could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DatabaseError {
    /// A file or directory could not be read.
    #[error("cannot read {path}")]
    #[non_exhaustive]
    Read {
        /// The file or directory.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// An archive or a record is damaged. Skipping it could hide an advisory.
    #[error("{}{path} is corrupt: {cause}", member.as_ref().map(|name| format!("{name} in ")).unwrap_or_default())]
    #[non_exhaustive]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// The record's name inside the archive.
        member: Option<String>,
        /// What is wrong with it.
        cause: String,
    },
    /// There is no record at all.
    #[error(
        "{0} holds no OSV records; give an all.zip export, or a directory of .zip or .json files"
    )]
    Empty(PathBuf),
}

impl DatabaseError {
    pub(super) fn corrupt(path: &Path, member: Option<String>, cause: impl ToString) -> Self {
        Self::Corrupt {
            path: path.to_owned(),
            member,
            cause: crate::text::line(&cause.to_string(), 200),
        }
    }
}
