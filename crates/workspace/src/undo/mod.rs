//! Undo: a record of what commands changed, and the way back.
//!
//! The broker asks a [`Recorder`] before each change. That copies what the path holds into the run's
//! store, and afterwards notes how the command left it. Whatever differs from that note later is
//! somebody else's work, and is never touched.
//!
//! - `journal`, `store`: the format, and where runs are kept
//! - `history`: what a journal says of each path; pure
//! - `disk`: looks at and changes the host's files, following no symlink
//! - `run`: writes the journal
//! - `recorder`, `affected`, `open_files`, `build_directories`: what to write, as commands work
//! - `changes`, `git_in_use`, `diff`: what differs, and whose it is
//! - `rollback`: puts it back

mod affected;
mod build_directories;
mod changes;
mod diff;
mod disk;
mod git_in_use;
mod history;
mod journal;
mod open_files;
mod recorder;
mod rollback;
mod run;
mod store;

use std::io;
use std::path::{Path, PathBuf};

pub use self::changes::{Action, Change, Obstacle};
pub use self::recorder::Recorder;
pub use self::rollback::Rollback;
pub use self::run::Run;
pub use self::store::Store;

/// The checkpoint with which every run begins.
pub const START: &str = "start";

/// Why a run's changes could not be recorded, shown or undone.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("this sandbox keeps no record of its changes; start it from `Policy::undo`")]
    NotRecorded,
    #[error("this project has no recorded run {0:?}")]
    NoRun(String),
    #[error("the run {0} is still going on, or is being undone")]
    InUse(String),
    #[error("there is no checkpoint {name:?}; there are {known:?}")]
    NoCheckpoint { name: String, known: Vec<String> },
    #[error("a checkpoint's name has 1 to 200 bytes and is not \"start\"")]
    CheckpointName,
    #[error("the undo store holds its limit of {0} bytes for this run")]
    Full(u64),
    #[error("the diff is over 32 MiB; list the changes")]
    LongDiff,
    #[error("{path:?} has format {version}, which only a newer fumehood can read")]
    Newer { path: PathBuf, version: u64 },
    #[error("line {line} of {path:?} is damaged: {cause}")]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error("cannot {doing} {path:?}: {cause}")]
    Io { doing: &'static str, path: PathBuf, cause: io::Error },
}

fn failed(doing: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { doing, path: path.to_owned(), cause }
}
